/** Whom a token is for, and what the server does with one that is for somebody else. */
import {
  fail,
  halt,
  INPUT,
  type JsonObject,
  listSome,
  pass,
  quote,
  source,
  target,
  undecided,
  type Verdict,
} from '../check.ts';
import { parseHttpUrl } from '../settings/addresses.ts';
import type { Target } from '../settings/target.ts';
import { type Admission, isRefused, requestWithToken } from './admission.ts';
import { audiencesOf, type Claims, jwtClaims, READABLE_CLAIMS } from './claims.ts';
import { givenToken } from './identities.ts';
import { canonicalUri, isSameResource, resourceOf } from './oauth-names.ts';
import { isServed } from './probes.ts';

export const CLEAR_ANSWER = 'an answer from the part that checks tokens';

/** The canonical URI and its aliases. Until the operator states one, the scanned URL stands in. */
export function isThisServer(name: string, scanned: Target): boolean {
  const { endpoint, baseline } = scanned;
  const canonical = canonicalUri(scanned) ?? (endpoint?.kind === 'http' ? resourceOf(endpoint.url) : '');
  return [canonical, ...(baseline?.entry?.resourceAliases ?? [])].some((ours) => isSameResource(ours, name));
}

export function judgeAudience(claims: Claims, scanned: Target): Verdict {
  const audiences = audiencesOf(claims.values);
  const cited = [claims, claims.accepted];
  const ours = audiences.find((name) => isThisServer(name, scanned));
  if (ours) return pass(`The accepted token is for ${quote(ours)}.`, ...cited);
  if (audiences.length === 0) {
    return claims.isJwt
      ? fail('The server accepted a JWT that names no audience.', ...cited)
      : undecided('The token is opaque, and its audience is not stated.', READABLE_CLAIMS, ...cited);
  }
  const named = `The accepted token is for ${listSome(audiences.map(quote))}`;
  const canonical = canonicalUri(scanned);
  if (!canonical) return undecided(`${named}, which is not the scanned URL.`, INPUT.inBaseline('resource'), ...cited);
  return audiences.every((name) => parseHttpUrl(name))
    ? fail(`${named}, not for ${quote(canonical)}.`, ...cited)
    : undecided(`${named}, which may be an alias of this server.`, INPUT.inBaseline('resourceAliases'), ...cited);
}

/** Why a token that is to be refused for one reason might be refused for another. Opaque ones are taken on trust. */
export function otherReasonToRefuse(token: string, good: string | undefined): string | undefined {
  const [claims, goodClaims] = [jwtClaims(token), jwtClaims(good ?? '')];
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
    const reject = (flaw: string): never =>
      halt(
        undecided(`The wrong-audience token ${flaw}, so it tests nothing.`, INPUT.setting('wrongAudienceToken'), probe),
      );
    const good = scanned.credentials.tokens.token;
    const claims = jwtClaims(token) ?? {};
    const [audiences, goodAudiences] = [audiencesOf(claims), audiencesOf(jwtClaims(good ?? '') ?? {})];
    const hasSameAudience = goodAudiences.length > 0 && goodAudiences.every((name) => audiences.includes(name));
    if (token === good || hasSameAudience || audiences.some((name) => isThisServer(name, scanned))) {
      reject('is meant for this server');
    }
    if (isServed(probe)) return sent;
    if (good === undefined) halt(undecided('No accepted token stands beside the refusal.', INPUT.token, probe));
    const flaw = isCurrent(claims, probe.sentAt / 1000) ? otherReasonToRefuse(token, good) : 'is not current';
    if (flaw) reject(flaw);
    return sent;
  },
});

/** Either 401 or 403 keeps the token out. */
export function judgeKeptOut(sent: Admission): Verdict {
  const { control, probe } = sent;
  const seen = `${probe.label} got ${probe.outcome}`;
  if (isServed(probe)) return fail(`${probe.label} was served.`, control, probe);
  if (!isRefused(sent)) return undecided(`${seen}, which is no clear refusal.`, CLEAR_ANSWER, control, probe);
  return pass(probe.status === 403 ? `${seen}; the usual refusal is 401.` : `${seen}.`, control, probe);
}
