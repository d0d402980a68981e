import type { Assertion } from '../define/check.ts';
import type { Admission } from '../evidence/auth/admission.ts';
import { audiencesOf, type Claims, READABLE_CLAIMS, wrongAudience } from '../evidence/auth/claims.ts';
import { canonicalUri, isThisServer } from '../evidence/auth/names.ts';
import { fail, INPUT, pass, undecided, type Verdict } from '../model/verdict.ts';
import { listSome, quote } from '../model/words.ts';
import { parseHttpUrl } from '../readers/urls.ts';
import type { Target } from '../settings/target.ts';
import { judgeRefusal, type RefusalRule, withStatus } from './refusal.ts';

const ANSWER_OF_TOKEN_CHECK = 'an answer from the part that checks tokens';

export function judgeAudience({ values, isJwt, cited }: Claims, scanned: Target): Verdict {
  const audiences = audiencesOf(values);
  const ours = audiences.find((name) => isThisServer(name, scanned));
  if (ours) return pass(`The accepted token is for ${quote(ours)}.`, ...cited);
  if (audiences.length === 0 && isJwt) return fail('The server accepted a JWT that names no audience.', ...cited);
  if (audiences.length === 0)
    return undecided('The token is opaque, and its audience is not stated.', READABLE_CLAIMS, ...cited);
  const named = `The accepted token is for ${listSome(audiences.map(quote))}`;
  const canonical = canonicalUri(scanned);
  if (!canonical) return undecided(`${named}, which is not the scanned URL.`, INPUT.inBaseline('resource'), ...cited);
  return audiences.every((name) => parseHttpUrl(name))
    ? fail(`${named}, not for ${quote(canonical)}.`, ...cited)
    : undecided(`${named}, which may be an alias of this server.`, INPUT.inBaseline('resourceAliases'), ...cited);
}

const EITHER_STATUS: RefusalRule = {
  passesIf: ({ status }) => status === 401 || status === 403,
  remark: ({ status }) => (status === 403 ? '; the usual refusal is 401.' : undefined),
};

/** `judgeRefusal` for a request with a bad token or none, which any result or a refused TLS handshake settles. */
export function judgeKeptOut(sent: Admission, rule = EITHER_STATUS): Verdict {
  const { control, probe, isRefusedByTls } = sent;
  if (probe.isServed) return fail(`${probe.label} was served.`, control, probe);
  if (isRefusedByTls) return pass(`${probe.description}.`, control, probe);
  const remark: RefusalRule['remark'] = (_, status) =>
    rule.remark?.(probe, status) ?? (status === 'undecided' ? ', which is no clear refusal.' : undefined);
  return judgeRefusal(sent, { ...rule, remark, decidedBy: ANSWER_OF_TOKEN_CHECK });
}

/** An assertion that holds when the token for another audience is refused: with this status, or else 401 or 403. */
export function refusesWrongAudience(expects: string, status?: number): Assertion<{ sent: typeof wrongAudience }> {
  const rule = status === undefined ? EITHER_STATUS : withStatus(status, ANSWER_OF_TOKEN_CHECK);
  return { expects, needs: { sent: wrongAudience }, judge: ({ sent }) => judgeKeptOut(sent, rule) };
}
