/** The one judge of callers with a bad token or none, at every door. */
import type { Assertion } from '../define/check.ts';
import { type Attempt, attempt, type Source, source } from '../define/source.ts';
import { type Admission, type Admissions, alteredTokenAtEveryDoor } from '../evidence/auth/admission.ts';
import { wrongAudienceAtEveryDoor } from '../evidence/auth/claims.ts';
import { acceptedJwt } from '../evidence/auth/signature.ts';
import { gotThrough } from '../evidence/probes/doors.ts';
import { fail, lacks, pass, type Verdict } from '../model/verdict.ts';
import { judgeEach } from './items.ts';
import { judgeRefusal, type RefusalRule, withStatus } from './refusal.ts';

const ANSWER_OF_TOKEN_CHECK = 'an answer from the part that checks tokens';

const EITHER_STATUS: RefusalRule = {
  passesIf: ({ status }) => status === 401 || status === 403,
  remark: ({ status }) => (status === 403 ? '; the usual refusal is 401.' : undefined),
};

/** A session that is bound to its opener is unknown to anyone else. The control differs only in the token. */
const AT_INNER_DOOR: RefusalRule = { passesIf: ({ status = 0 }) => [400, 401, 403, 404, 405].includes(status) };

/** `judgeRefusal` for a request with a bad token or none, which any result or a refused TLS handshake settles. */
export function judgeKeptOut(sent: Admission, ruleAtEntry = EITHER_STATUS): Verdict {
  const { control, probe, isRefusedByTls, isUnguarded, isInner, mayBeRefused } = sent;
  if (gotThrough(probe)) return (isUnguarded ? lacks : fail)(`${probe.label} was served.`, control, probe);
  if (isRefusedByTls) return pass('Without the client certificate, the server ends the connection.', control, probe);
  const atEntry = mayBeRefused ? { ...ruleAtEntry, failsIf: undefined } : ruleAtEntry;
  const rule = isInner ? AT_INNER_DOOR : atEntry;
  const remark: RefusalRule['remark'] = (_, status) =>
    rule.remark?.(probe, status) ?? (status === 'undecided' ? ', which is no clear refusal.' : undefined);
  return judgeRefusal(sent, { ...rule, remark, decidedBy: ANSWER_OF_TOKEN_CHECK });
}

/** One verdict on these callers at all doors. */
export function judgeEveryDoor(callers: Admissions[], judge: (sent: Admission) => Verdict): Verdict {
  const tried = callers.flatMap((caller) => caller.tried);
  const unread = [...new Set(callers.flatMap((caller) => caller.unread))];
  const judgeBriefly = (sent: Admission): Verdict => {
    const verdict = judge(sent);
    const { status } = sent.probe;
    if (tried.length === 1 || verdict.status !== 'compliant' || status === undefined) return verdict;
    // The evidence names each probe, and a pass need not list them again.
    const remark = sent.isInner ? undefined : EITHER_STATUS.remark?.(sent.probe, verdict.status);
    return { ...verdict, message: `The server refused with HTTP ${status}${remark ?? '.'}` };
  };
  return judgeEach(tried, ({ value, halted }) => halted ?? judgeBriefly(value), { noun: 'probe', unread });
}

/** Our JWT with its signature altered. There is no such probe for an opaque token. */
export const forgedToken: Source<Admissions> = source({
  needs: { jwt: attempt(acceptedJwt), altered: attempt(alteredTokenAtEveryDoor) },
  collect({ jwt, altered }): Admissions {
    if (jwt.halted?.status === 'not-applicable') return { tried: [], unread: [] };
    const { tried, unread } = altered.value ?? { tried: [{ halted: altered.halted }], unread: [] };
    if (jwt.value?.isSigned !== false || tried[0]?.value?.isUnguarded) return { tried, unread };
    const unsigned: Attempt<Admission> = { halted: fail('A JWT with no signature was served.', jwt.value.control) };
    return { tried: [unsigned, ...tried], unread };
  },
});

/** An assertion that holds when the token for another audience is refused: with this status, or else 401 or 403. */
export function refusesWrongAudience(expects: string, status?: number): Assertion<{ sent: Source<Admissions> }> {
  const rule = status === undefined ? EITHER_STATUS : withStatus(status, ANSWER_OF_TOKEN_CHECK);
  return {
    expects,
    needs: { sent: wrongAudienceAtEveryDoor },
    judge: ({ sent }) => judgeEveryDoor([sent], (admission) => judgeKeptOut(admission, rule)),
  };
}
