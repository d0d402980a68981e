/** Whom a token is for, and what the server does with one that is for somebody else. */

import { source, target } from '../../define/source.ts';
import type { JsonObject } from '../../model/json.ts';
import { halt, INPUT, undecided } from '../../model/verdict.ts';
import type { Target } from '../../settings/target.ts';
import { type Admission, requestWithToken } from './admission.ts';
import { audiencesOf, jwtClaims } from './claims.ts';
import { givenToken } from './identities.ts';
import { canonicalUri, isSameResource, resourceOf } from './names.ts';

/** The canonical URI and its aliases. Until the operator states one, the scanned URL stands in. */
export function isThisServer(name: string, scanned: Target): boolean {
  const { endpoint, baseline } = scanned;
  const canonical = canonicalUri(scanned) ?? (endpoint?.kind === 'http' ? resourceOf(endpoint.url) : '');
  return [canonical, ...(baseline?.entry?.resourceAliases ?? [])].some((ours) => isSameResource(ours, name));
}

/** Why a token that is to be refused for one reason might be refused for another. Opaque ones are taken on trust. */
export function otherReasonToRefuse(token: string, good: string | undefined): string | undefined {
  const [claims, goodClaims] = [jwtClaims(token), jwtClaims(good)];
  if (!goodClaims) return claims && 'is a JWT, unlike the accepted one';
  if (!claims) return 'is not a JWT, unlike the accepted one';
  if (token.split('.')[2] === good?.split('.')[2]) return 'was edited, so its signature no longer fits';
  return claims.iss === goodClaims.iss ? undefined : 'is from another issuer than the accepted one';
}

function isCurrent({ exp, nbf }: JsonObject, now: number): boolean {
  return !(typeof exp === 'number' && exp <= now) && !(typeof nbf === 'number' && nbf > now);
}

/** The base request with the wrong-audience token: served, or refused for its audience. All else is undecided. */
export const wrongAudience = source({
  needs: { sent: requestWithToken('wrongAudienceToken'), token: givenToken('wrongAudienceToken'), target },
  collect({ sent, token, target: scanned }): Admission {
    const { probe } = sent;
    const input = INPUT.setting('wrongAudienceToken');
    const reject = (flaw: string): never =>
      halt(undecided(`The wrong-audience token ${flaw}, so it tests nothing.`, input, probe));
    const good = scanned.credentials.tokens.token;
    const claims = jwtClaims(token) ?? {};
    const [audiences, goodAudiences] = [audiencesOf(claims), audiencesOf(jwtClaims(good))];
    const hasSameAudience = goodAudiences.length > 0 && goodAudiences.every((name) => audiences.includes(name));
    if (token === good || hasSameAudience || audiences.some((name) => isThisServer(name, scanned))) {
      reject('is meant for this server');
    }
    if (probe.isServed) return sent;
    if (good === undefined) halt(undecided('No accepted token stands beside the refusal.', INPUT.token, probe));
    const flaw = isCurrent(claims, probe.sentAt / 1000) ? otherReasonToRefuse(token, good) : 'is not current';
    if (flaw) reject(flaw);
    return sent;
  },
});
