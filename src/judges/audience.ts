import { type Admission, isRefused } from '../evidence/auth/admission.ts';
import { isThisServer } from '../evidence/auth/audience.ts';
import { audiencesOf, type Claims, READABLE_CLAIMS } from '../evidence/auth/claims.ts';
import { canonicalUri } from '../evidence/auth/names.ts';
import { fail, INPUT, pass, undecided, type Verdict } from '../model/verdict.ts';
import { listSome, quote } from '../model/words.ts';
import { parseHttpUrl } from '../readers/urls.ts';
import type { Target } from '../settings/target.ts';

export const CLEAR_ANSWER = 'an answer from the part that checks tokens';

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

/** Either 401 or 403 keeps the token out. */
export function judgeKeptOut(sent: Admission): Verdict {
  const { control, probe } = sent;
  const seen = probe.description;
  if (probe.isServed) return fail(`${probe.label} was served.`, control, probe);
  if (!isRefused(sent)) return undecided(`${seen}, which is no clear refusal.`, CLEAR_ANSWER, control, probe);
  return pass(probe.status === 403 ? `${seen}; the usual refusal is 401.` : `${seen}.`, control, probe);
}
