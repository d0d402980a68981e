/** How long a token lives, from what the issuer granted and what the token says. All times are in seconds. */

import { auth, fail, INPUT, pass, undecided, type Verdict } from '../../../src/check.ts';

/** Servers allow this much for clocks that differ, and some issuers set `iat` back by as much for the same reason. */
export const LEEWAY = 300;
const USUAL_CLOCK_ERROR = 60;
/** Entra ID sets `iat` back by the whole leeway. */
const ENTRA_ID =
  /^https:\/\/(?:sts\.(?:windows\.net|chinacloudapi\.cn)|login\.(?:partner\.)?microsoftonline\.(?:com|us|cn)|[\w-]+\.ciamlogin\.com)\//;

/** Some issuers write their numbers as text. */
function secondsIn(claim: unknown): number | undefined {
  if (typeof claim === 'string' && /^\d+$/.test(claim)) return Number(claim);
  return typeof claim === 'number' ? claim : undefined;
}

export function judgeLifetime({ values, isJwt, now, grantedFor, cited }: auth.Claims, limit: number): Verdict {
  const open = (why: string): Verdict => undecided(why, INPUT.attestation, ...cited);
  const lives = (lifetime = 0): Verdict => {
    if (lifetime <= 0) return open('The token does not show when it was issued and when it expires.');
    return lifetime <= limit
      ? pass(`The accepted token lives ${lifetime} s, within the limit of ${limit} s.`, ...cited)
      : fail(`The accepted token lives ${lifetime} s, over the limit of ${limit} s.`, ...cited);
  };
  if (isJwt && (values.exp === undefined || values.exp === null))
    return fail('The server accepted a JWT that never expires.', ...cited);
  if (grantedFor !== undefined && grantedFor > limit) return lives(grantedFor);

  const [exp, iat] = [secondsIn(values.exp), secondsIn(values.iat)];
  // Time left is not the lifetime, but the lifetime is no shorter, whatever was granted.
  const left = Math.round((exp ?? now) - now);
  if (exp === undefined || iat === undefined) {
    return left > limit + LEEWAY
      ? fail(`The accepted token has ${left} s left, over the limit of ${limit} s.`, ...cited)
      : lives(grantedFor ?? secondsIn(values.expires_in));
  }

  const span = exp - iat;
  if (span <= limit) return lives(grantedFor || span);
  // A token that was backdated looks old from its first moment.
  const mayBeBackdated = left <= limit + USUAL_CLOCK_ERROR && now - iat >= USUAL_CLOCK_ERROR / 4;
  const isWithinLeeway = span <= limit + LEEWAY;
  if (ENTRA_ID.test(String(values.iss)) && isWithinLeeway) return lives(grantedFor || span - LEEWAY);
  if (!mayBeBackdated) return lives(span);
  if (grantedFor) {
    return isWithinLeeway
      ? lives(grantedFor)
      : open(`The token was granted for ${grantedFor} s, but spans ${span} s: the issuer may have reused an old one.`);
  }
  return isWithinLeeway
    ? open(`The token spans ${span} s, which is within the limit of ${limit} s only if its issuer backdates iat.`)
    : lives(span);
}
