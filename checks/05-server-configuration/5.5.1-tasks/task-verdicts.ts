/** How the answers to the task probes are judged. */

import {
  allOf,
  auth,
  type DenialTest,
  dig,
  type Exchange,
  fail,
  INPUT,
  type JudgeWithoutToken,
  judgeEach,
  mcp,
  notApplicable,
  pass,
  requireAnswer,
  requireServed,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import type { Cancellation, Creation, Expiry } from './own-tasks.ts';
import { taskIn } from './task-client.ts';
import { type Reading, STALE_TOKENS } from './task-reads.ts';

const DENIAL_FILTER = INPUT.setting('map.reply.denied');

/** Not-found is a valid way to refuse a stranger. A missing scope is no decision about ownership. */
function isOwnershipRefusal(exchange: Exchange, isDenial: DenialTest): boolean {
  if (/insufficient_scope/.test(exchange.headers['www-authenticate'] ?? '')) return false;
  return isDenial(exchange) || exchange.error?.code === mcp.CODE.invalidParams;
}

function judgeStrangerList(list: mcp.Listing, { task, owner }: Reading): Verdict {
  const [first = owner] = list.pages;
  if (list.items.some(({ taskId }) => taskId === task.handle)) {
    return fail("The second identity's tasks/list shows the first one's task.", owner, ...list.pages);
  }
  requireAnswer(...list.pages);
  if (!list.problem) return pass('Its tasks/list omits the task.', first);
  return first.result
    ? undecided(`Its tasks/list could not be read to the end: ${list.problem}.`, INPUT.attestation, ...list.pages)
    : notApplicable('It cannot list tasks.', first);
}

export function judgeStranger(reading: Reading, isDenial: DenialTest): Verdict {
  const { task, owner, ownerAgain, stranger } = reading;
  if (!stranger) return undecided('There is no second identity.', INPUT.otherToken);
  const { control, reads, inOwnersSession, list } = stranger;
  requireServed(control);
  const leak = [...reads, inOwnersSession].find(
    (read) => read?.result && !isDenial(read) && (read.request?.method === 'tasks/result' || 'status' in read.result),
  );
  if (leak) return fail(`${leak.description}: another identity can read a task that is ${task.status}.`, owner, leak);
  const refusals = judgeEach(reads, (read) => {
    requireAnswer(read, ownerAgain, inOwnersSession ?? read);
    if (!isOwnershipRefusal(read, isDenial)) return undecided(`${read.description}.`, DENIAL_FILTER, control, read);
    if (!taskIn(ownerAgain)) return undecided('By then the owner could not read it either.', INPUT.taskId, ownerAgain);
    return pass(`While the task was ${task.status}, ${read.description}.`, owner, control, read, ownerAgain);
  });
  return list ? allOf([refusals, judgeStrangerList(list, reading)]) : refusals;
}

function judgeUnauthenticated(probe: Exchange, { owner }: Reading): Verdict {
  requireAnswer(probe);
  if (taskIn(probe)) return fail(`${probe.description}.`, owner, probe);
  if (probe.status === 401) return pass(`${probe.description}.`, owner, probe);
  return undecided(`${probe.description}, not 401.`, INPUT.attestation, owner, probe);
}

export function judgeAnonymous(reading: Reading, judge: JudgeWithoutToken): Verdict {
  const { anonymous: probe } = reading.outsiders;
  if (!probe) return notApplicable('The server runs over stdio.');
  return judge({ control: reading.owner, probe }, taskIn(probe) !== undefined) ?? judgeUnauthenticated(probe, reading);
}

export function judgeStale(reading: Reading, { tokens }: auth.Credentials): Verdict {
  return judgeEach(STALE_TOKENS, (key) => {
    const probe = reading.outsiders[key];
    if (!probe) return undecided('A lapsed token of the first identity is missing.', INPUT.setting(key));
    const verdict = judgeUnauthenticated(probe, reading);
    const [owner, holder] = [tokens.token, tokens[key]].map((token = '') => dig(auth.payloadOf(token), 'sub'));
    const isAnothers = owner !== undefined && holder !== undefined && owner !== holder;
    return verdict.status === 'compliant' && isAnothers
      ? undecided(`${key} is not the first identity's.`, INPUT.setting(key), probe)
      : verdict;
  });
}

export function judgeCreation(
  { control, anonymous, lowScope }: Creation,
  isDenial: DenialTest,
  judge: JudgeWithoutToken,
): Verdict {
  return judgeEach([anonymous, lowScope], (probe) => {
    if (!probe) return undecided('No low-scope token was given.', INPUT.setting('lowScopeToken'));
    // A 401 for the low-scope token says that it is no valid token, not that its scope was looked at.
    const verdict = probe === anonymous && judge({ control, probe }, taskIn(probe) !== undefined);
    if (verdict) return verdict;
    if (taskIn(probe)) return fail(`${probe.label} created a task.`, control, probe);
    requireAnswer(probe);
    if (isDenial(probe)) return pass(`${probe.description}.`, control, probe);
    return undecided(`${probe.description}.`, DENIAL_FILTER, control, probe);
  });
}

export function judgeCancellation(cancellation: Cancellation, isDenial: DenialTest): Verdict {
  const { strangerControl, attempt, after, control } = cancellation;
  const cited = [strangerControl, attempt, after.exchange, control];
  if (after.task.status === 'cancelled') return fail(`${attempt.description}, and the task was cancelled.`, ...cited);
  requireAnswer(attempt, control);
  if (!isOwnershipRefusal(attempt, isDenial)) {
    return undecided(`${attempt.description}, with no effect to be seen.`, INPUT.attestation, ...cited);
  }
  if (after.task.isFinal || !control.result) {
    return undecided(
      'The task ended before it could be cancelled.',
      `a slower ${INPUT.setting('tools.task')}`,
      ...cited,
    );
  }
  return pass(`${attempt.description}, and the task went on.`, ...cited);
}

export function judgeLifetime(exchange: Exchange): Verdict {
  const ttl = taskIn(exchange)?.ttl;
  if (typeof ttl === 'number' && Number.isSafeInteger(ttl) && ttl > 0)
    return pass(`A task is kept for ${ttl} ms.`, exchange);
  if (ttl === null) return fail('The lifetime of a task is null: it is kept for ever.', exchange);
  return fail(`The lifetime of a task is ${ttl === undefined ? 'not stated' : 'not a positive integer'}.`, exchange);
}

export function judgeExpiry({ control, probe, hasResult }: Expiry, isDelayKnown: boolean): Verdict {
  requireAnswer(probe);
  if (hasResult) {
    const seen = `${probe.label} still got the result.`;
    return isDelayKnown ? fail(seen, control, probe) : undecided(seen, INPUT.setting('declare.taskCleanup'), probe);
  }
  if (probe.error?.code === mcp.CODE.invalidParams || taskIn(probe)?.isFinal) {
    return pass(`${probe.description}, and the task's result is gone.`, control, probe);
  }
  return undecided(`${probe.description}.`, INPUT.attestation, control, probe);
}
