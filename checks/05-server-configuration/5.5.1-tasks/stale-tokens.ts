/** Whether a lapsed token differs from the owner's only in having lapsed. Otherwise its refusal says nothing of that. */
import { auth, canonicalJson, dig } from '../../../src/check.ts';
import type { STALE_TOKENS } from './probes.ts';

export type StaleToken = (typeof STALE_TOKENS)[number];
type Tokens = auth.Credentials['tokens'];

function hasExpired(token: string, at: number): boolean | undefined {
  const expiry = dig(auth.payloadOf(token), 'exp');
  return typeof expiry === 'number' ? expiry * 1000 <= at : undefined;
}

/** Why the server may rightly serve it. Each reason follows the token's name. */
export function whyStillGood(key: StaleToken, tokens: Tokens, at: number): string | undefined {
  if (tokens[key] !== undefined && tokens[key] === tokens.token) return "is the first identity's current token";
  return key === 'expiredToken' && hasExpired(tokens[key] ?? '', at) === false ? 'has not expired' : undefined;
}

/** What else the server may have refused it for. Two opaque tokens show nothing either way. */
export function otherFlawOf(key: StaleToken, tokens: Tokens, at: number): string | undefined {
  const [owner, holder] = [tokens.token, tokens[key]].map((token = '') => auth.payloadOf(token));
  const valuesOf = (payload: unknown, claim: string): string[] =>
    [dig(payload, claim) ?? null].flat().map((value) => canonicalJson(value));
  const differs = (claim: string): boolean =>
    !valuesOf(owner, claim).some((value) => valuesOf(holder, claim).includes(value));
  if (tokens.token !== undefined && (differs('iss') || differs('sub'))) return "is not the first identity's";
  if (tokens.token !== undefined && differs('aud')) return 'is for another audience';
  return key === 'revokedToken' && hasExpired(tokens[key] ?? '', at) ? 'has also expired' : undefined;
}
