/** What the operator's tokens say of themselves, and whether that makes the server's answer to them count. */

import { type Attempt, attempt, source, target } from '../../define/source.ts';
import { isObject, isText, type JsonObject } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, inFile, judgePart, observed, undecided } from '../../model/verdict.ts';
import { listSome, quote } from '../../model/words.ts';
import { missingScopes, tokenChallenges, valuesOf } from '../../protocol/challenge.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import type { Credentials } from '../../settings/credentials.ts';
import type { Target } from '../../settings/target.ts';
import { gotThrough } from '../probes/doors.ts';
import { httpServer } from '../server/server.ts';
import {
  type Admission,
  type Admissions,
  randomTokenRequest,
  requestWithToken,
  tokenAtEveryDoor,
} from './admission.ts';
import { givenToken, payloadOf } from './identities.ts';
import { isThisServer } from './names.ts';

export interface Claims {
  values: JsonObject;
  /** A claim that a JWT lacks is not there at all; an issuer may just leave it out of an introspection result. */
  isJwt: boolean;
  evidence: Evidence;
  /** That evidence, and the request that the server served with this token. */
  cited: Evidence[];
  /** When it was served, in seconds since the epoch. */
  now: number;
  /** The `expires_in` of our own sign-in. */
  grantedFor?: number;
}

export const READABLE_CLAIMS = INPUT.setting('introspection');

/** The claims of a JWT, unverified; undefined for an opaque token, and for none. */
export function jwtClaims(token = ''): JsonObject | undefined {
  const payload = payloadOf(token);
  return isObject(payload) ? payload : undefined;
}

export function audiencesOf({ aud }: JsonObject = {}): string[] {
  return [aud].flat().filter(isText);
}

/** Undefined without a scope claim that can be read whole, which is not the same as an empty grant. */
export function scopesOf({ scope, scp }: JsonObject = {}): string[] | undefined {
  const claims = [scope, scp].filter((claim) => claim !== undefined && claim !== null);
  const written: unknown[] = claims.flat();
  if (claims.length === 0 || !written.every((scopes) => typeof scopes === 'string')) return undefined;
  return written.flatMap((scopes) => scopes.split(/\s+/)).filter(isText);
}

/** What the issuer says of an opaque token. */
function claimsFromIssuer({ grant, introspection }: Credentials, now: number): Pick<Claims, 'values' | 'evidence'> {
  const atSignIn = observed("the issuer's answer at the sign-in");
  if (grant) return { values: { iss: grant.issuer, scope: grant.scope }, evidence: atSignIn };
  if (!introspection) halt(undecided('The token is opaque, so its claims cannot be read.', READABLE_CLAIMS));
  const { value: values, path } = introspection;
  const evidence = inFile(path, introspection.lineOf([]), 'the introspection result');
  if (values.active !== true || Number(values.exp ?? Infinity) < now) {
    halt(undecided('The introspection result is for an inactive or expired token.', READABLE_CLAIMS, evidence));
  }
  return { values, evidence };
}

/** The claims of the first identity's token. They count only if the server checked the token and accepted it. */
export const acceptedClaims = source({
  needs: { httpServer, token: givenToken('token'), random: randomTokenRequest },
  collect({ httpServer: { base }, token, random: { probe } }, scan): Claims {
    if (probe.isServed) {
      const message = 'The server also serves a random token, so the claims of ours show nothing.';
      halt(undecided(message, 'a server that validates tokens', probe));
    }
    const { credentials } = scan.target;
    if (credentials.introspection) scan.addInput(credentials.introspection);
    const [jwt, now] = [jwtClaims(token), base.sentAt / 1000];
    const read = jwt
      ? { values: jwt, evidence: observed('the claims of the token') }
      : claimsFromIssuer(credentials, now);
    const cited = [read.evidence, base.evidence];
    return { ...read, cited, now, grantedFor: credentials.grant?.lifetime, isJwt: jwt !== undefined };
  },
});

/** Those, and then the claims of each other identity's JWT that the server serves. */
export const everyAcceptedClaims = source({
  needs: {
    first: attempt(acceptedClaims),
    otherToken: attempt(requestWithToken('otherToken')),
    lowScopeToken: attempt(requestWithToken('lowScopeToken')),
  },
  collect({ first, ...others }, { target: { credentials } }): Attempt<Claims>[] {
    const further = (['otherToken', 'lowScopeToken'] as const).flatMap((key): Attempt<Claims>[] => {
      const values = jwtClaims(credentials.tokens[key]);
      const { value: sent, halted } = others[key];
      if (!values) return [];
      if (halted) return [{ halted }];
      if (!sent.probe.isServed || sent.isUnguarded) return [];
      const evidence = observed(`the claims of ${key}`);
      const cited = [evidence, sent.probe.evidence];
      return [{ value: { values, isJwt: true, evidence, cited, now: sent.probe.sentAt / 1000 } }];
    });
    return [first, ...further];
  },
});

/** Why a token that is to be refused for one reason might be refused for another. Opaque ones are taken on trust. */
export function otherReasonToRefuse(token: string, good: string | undefined): string | undefined {
  const [claims, goodClaims] = [jwtClaims(token), jwtClaims(good)];
  if (!goodClaims) return claims && 'is a JWT, unlike the accepted one';
  if (!claims) return 'is not a JWT, unlike the accepted one';
  if (token.split('.')[2] === good?.split('.')[2]) return 'was edited, so its signature no longer fits';
  return claims.iss === goodClaims.iss ? undefined : 'is from another issuer than the accepted one';
}

const OF_CLIENT_OR_TENANT = ['azp', 'client_id', 'cid', 'appid', 'tid'];

/** Why the refusal of a token might be about its client or its scopes. Some servers answer 401 to those too. */
export function lackOfRights(token: string, good: string, refusal: Exchange): string | undefined {
  const [claims, goodClaims] = [jwtClaims(token), jwtClaims(good)];
  const other = OF_CLIENT_OR_TENANT.find((name) => isText(goodClaims?.[name]) && claims?.[name] !== goodClaims[name]);
  if (other) return `has another ${other} than the accepted one`;
  const held = scopesOf(jwtClaims(token)) ?? [];
  const lacking = (scopesOf(jwtClaims(good)) ?? []).filter((scope) => !held.includes(scope));
  if (lacking.length > 0) return `lacks ${listSome(lacking.map(quote))} of the accepted one's scopes`;
  return missingScopes(refusal) && 'was refused for its scopes';
}

/** The server itself gives the audience as its reason, and not the scopes. */
function blamesAudience(refusal: Exchange): boolean {
  const reasons = valuesOf('error_description', tokenChallenges(refusal));
  const words = [...reasons, refusal.text ?? ''].join(' ');
  return /(?<![a-z])aud(?:iences?)?(?![a-z])/i.test(words) && !/scope/i.test(words) && !missingScopes(refusal);
}

/**
 * Halts as undecided unless the wrong-audience token was served, or refused for its audience.
 * The reason is read at the main door, since the body of a stream is not.
 */
function vetWrongAudience(sent: Admission, scanned: Target, atMainDoor = sent): Admission {
  const { probe } = sent;
  const input = INPUT.setting('wrongAudienceToken');
  const reject = (flaw: string): never =>
    halt(undecided(`The wrong-audience token ${flaw}, so it tests nothing.`, input, probe));
  const { token: good, wrongAudienceToken: token = '' } = scanned.credentials.tokens;
  const claims = jwtClaims(token) ?? {};
  const [audiences, goodAudiences] = [audiencesOf(claims), audiencesOf(jwtClaims(good))];
  const hasSameAudience = goodAudiences.length > 0 && goodAudiences.every((name) => audiences.includes(name));
  if (token === good || hasSameAudience || audiences.some((name) => isThisServer(name, scanned))) {
    reject('is meant for this server');
  }
  if (gotThrough(probe)) return sent;
  if (good === undefined) halt(undecided('No accepted token stands beside the refusal.', INPUT.token, probe));
  const [{ exp, nbf }, now] = [claims, probe.sentAt / 1000];
  if ((typeof exp === 'number' && exp <= now) || (typeof nbf === 'number' && nbf > now)) reject('is not current');
  const flaw =
    otherReasonToRefuse(token, good) ??
    (blamesAudience(atMainDoor.probe) ? undefined : lackOfRights(token, good, probe));
  return flaw ? reject(flaw) : sent;
}

/** The base request with the wrong-audience token, once that is known to test the audience. */
export const wrongAudience = source({
  needs: { sent: requestWithToken('wrongAudienceToken'), target },
  collect: ({ sent, target: scanned }): Admission => vetWrongAudience(sent, scanned),
});

export const wrongAudienceAtEveryDoor = source({
  needs: { sent: tokenAtEveryDoor('wrongAudienceToken'), target },
  collect: ({ sent: { tried, unread }, target: scanned }): Admissions => ({
    tried: tried.map((one) => {
      const vetted = one.halted ?? judgePart(() => vetWrongAudience(one.value, scanned, tried[0]?.value));
      return 'status' in vetted ? { halted: vetted } : { value: vetted };
    }),
    unread,
  }),
});
