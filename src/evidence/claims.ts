/** What the operator's tokens say of themselves. It counts only for a token that the server checked and accepted. */
import {
  halt,
  INPUT,
  inFile,
  isObject,
  isText,
  type JsonObject,
  observed,
  type Scan,
  source,
  undecided,
} from '../check.ts';
import type { Evidence } from '../report/model.ts';
import { UsageError } from '../usage-error.ts';
import { randomTokenRequest } from './admission.ts';
import { givenToken, payloadOf } from './identities.ts';
import { isServed } from './probes.ts';
import { httpServer } from './server.ts';

export interface Claims {
  values: JsonObject;
  /** A claim that a JWT lacks is not there at all; an issuer may just leave it out of its account of a token. */
  isJwt: boolean;
  evidence: Evidence;
  /** The request that the server served with this token. */
  accepted: Evidence;
  /** When it did, in seconds since the epoch. */
  now: number;
  /** The `expires_in` of our own sign-in. */
  grantedFor?: number;
}

export const READABLE_CLAIMS = INPUT.setting('introspection');

/** The claims of a JWT, unverified; undefined for an opaque token. */
export function jwtClaims(token: string): JsonObject | undefined {
  const payload = payloadOf(token);
  return isObject(payload) ? payload : undefined;
}

export function audiencesOf({ aud }: JsonObject): string[] {
  return [aud].flat().filter(isText);
}

/** Undefined without a scope claim, which is not the same as an empty grant. */
export function scopesOf({ scope, scp }: JsonObject): string[] | undefined {
  const claims = [scope, scp].filter((claim) => typeof claim === 'string' || Array.isArray(claim));
  const written = claims.flat().filter(isText);
  return claims.length > 0 ? written.flatMap((scopes) => scopes.trim().split(/\s+/)) : undefined;
}

async function issuersAccount(scan: Scan): Promise<Pick<Claims, 'values' | 'evidence'>> {
  const { settings, credentials } = scan.target;
  if (credentials.grant) {
    const values = { iss: credentials.grant.issuer, scope: credentials.grant.scope };
    return { values, evidence: observed("the issuer's answer at the sign-in") };
  }
  if (settings.introspection === undefined) {
    halt(undecided('The token is opaque, so its claims cannot be read.', READABLE_CLAIMS));
  }
  const { readDocument } = await import('../settings/document.ts');
  const document = await readDocument(settings.introspection, 'introspection result');
  const { value, path } = document;
  scan.addInput(document);
  if (!isObject(value) || typeof value.active !== 'boolean') {
    throw UsageError.at(path, undefined, 'this is no introspection result: it needs "active": true.');
  }
  const evidence = inFile(path, document.lineOf([]), 'the introspection result');
  if (!value.active) halt(undecided('The introspection result is for an inactive token.', READABLE_CLAIMS, evidence));
  return { values: value, evidence };
}

/** The claims of the first identity's token. */
export const acceptedClaims = source({
  needs: { httpServer, token: givenToken('token'), random: randomTokenRequest },
  async collect({ httpServer: { base }, token, random: { probe } }, scan): Promise<Claims> {
    if (isServed(probe)) {
      const message = 'The server also serves a random token, so the claims of ours show nothing.';
      halt(undecided(message, 'a server that validates tokens', probe));
    }
    const values = jwtClaims(token);
    const read = values ? { values, evidence: observed('the claims of the token') } : await issuersAccount(scan);
    const grantedFor = scan.target.credentials.grant?.lifetime;
    return { ...read, grantedFor, isJwt: values !== undefined, accepted: base.evidence, now: base.sentAt / 1000 };
  },
});
