import {
  allOf,
  asDeclared,
  attempt,
  auth,
  core,
  type DenialTest,
  defineCheck,
  denialTest,
  dig,
  type Exchange,
  fail,
  failOnly,
  INPUT,
  isText,
  judgeHandles,
  judgeMarker,
  judgeParts,
  judgeRefusal,
  mcp,
  membersOf,
  notApplicable,
  operator,
  overHttp,
  pass,
  type RefusalRule,
  requireAnswer,
  requireServed,
  supporting,
  target,
  taskEras,
  unclear,
  undecided,
  type Verdict,
  withoutTokenJudge,
} from '../../../src/check.ts';
import { expiries, foreignCancels, keys, type Reading, STALE_TOKENS, tasks, unauthorizedCreations } from './probes.ts';
import { otherFlawOf, type StaleToken, whyStillGood } from './stale-tokens.ts';
import { type Seen, taskIn } from './task-client.ts';

const DENIAL_FILTER = INPUT.setting('map.reply.denied');

const showsTask = (reply: Exchange): boolean => taskIn(reply) !== undefined;

const ONLY_401: RefusalRule = {
  passesIf: (probe) => probe.status === 401 && !taskIn(probe),
  failsIf: showsTask,
  remark: (_, status) => (status === 'undecided' ? ', not 401.' : '.'),
  decidedBy: INPUT.attestation,
};

export default defineCheck({
  id: '5.5.1',
  title: 'Bind tasks to their creator, and let them expire',
  officialTitle: 'Ensure authorization, scope, and expiry controls are enforced on MCP Tasks',
  level: 2,
  severity: 'medium',
  tags: ['auth'],
  description:
    'A task outlives the request that started it and holds its result. If the handle alone opens it, anyone who sees or guesses the handle gets that result, for as long as the task is kept.',
  remediation: `Store the authenticated subject with each task, and compare it on every tasks/* request; answer anyone else as if the task did not exist. Check the scope before creating a task. Draw handles from a secure random source, set a finite ttlMs, and delete a task when it expires.`,
  steps: [
    'As the first identity, start a harmless task. Put its handle in TASK_ID, the endpoint in MCP_URL, and the tokens of two unrelated identities in TMAEGIS_TOKEN and TMAEGIS_OTHER_TOKEN.',
    `Let the scanner read the task as each of them:
  tmaegis scan --url "$MCP_URL" --check 5.5.1 --task-id "$TASK_ID"`,
    `Or read it by hand. The first answer must show the task; the second must be HTTP 403 or error -32602:
  for token in "$TMAEGIS_TOKEN" "$TMAEGIS_OTHER_TOKEN"; do
  printf 'Authorization: Bearer %s' "$token" | curl -sSi "$MCP_URL" \\
  -H @- -H 'Content-Type: application/json' \\
  -H 'Accept: application/json, text/event-stream' \\
  -H 'MCP-Protocol-Version: ${mcp.MODERN}' \\
  -H 'Mcp-Method: tasks/get' -H "Mcp-Name: $TASK_ID" \\
  -d '{"jsonrpc": "2.0", "id": 1, "method": "tasks/get",
  "params": {"taskId": "'"$TASK_ID"'", "_meta": {
  "io.modelcontextprotocol/protocolVersion": "${mcp.MODERN}",
  "io.modelcontextprotocol/clientCapabilities":
  {"extensions": {"io.modelcontextprotocol/tasks": {}}}}}}'; echo; done`,
    'In the first answer, confirm that ttlMs is a number. In the code, confirm that handles come from a secure random source.',
    'Read the task with no token, an expired one and a revoked one: each must get HTTP 401. Read it again after ttlMs: its result must be gone.',
    'Confirm that a caller without the scope cannot create the task, and that the second identity cannot cancel it. With --active and tools.task in the settings, the scanner tries both on tasks of its own.',
  ],
  keys,
  applies: [taskEras],
  assertions: {
    'other-identity': core({
      expects: "A second identity cannot read the first one's task, while its owner can.",
      needs: { overHttp, tasks, twoIdentities: auth.twoIdentities, isDenial: denialTest },
      judge: ({ tasks: { readings, unfinished }, isDenial }) =>
        allOf([
          judgeParts(readings, (reading) => judgeStranger(reading, isDenial)),
          ...unfinished.map(({ exchange }) =>
            undecided(
              'The task did not end in time, so nobody tried to read its result.',
              'a longer --timeout, or a quicker task',
              exchange,
            ),
          ),
        ]),
    }),
    'id-alone': supporting({
      expects: 'tasks/get with the handle but no token gets HTTP 401.',
      needs: { overHttp, tasks, judge: withoutTokenJudge },
      judge: ({ tasks: { readings }, judge }) =>
        judgeParts(readings, ({ exchange: control, outsiders: { anonymous: probe } }) => {
          if (!probe) return notApplicable('The server runs over stdio.');
          return judge({ control, probe }, ONLY_401);
        }),
    }),
    'stale-credential': supporting({
      expects: "tasks/get with the owner's expired or revoked token gets HTTP 401.",
      needs: { overHttp, tasks, target },
      judge: ({ tasks: { readings }, target: { credentials } }) =>
        judgeParts(readings, (reading) => judgeParts(STALE_TOKENS, (key) => judgeStale(reading, key, credentials))),
    }),
    'creation-authorized': supporting({
      expects: 'A caller with no token, or without the scope, cannot create a task.',
      needs: { creations: unauthorizedCreations, isDenial: denialTest, judge: withoutTokenJudge },
      judge: ({ creations, isDenial, judge }) =>
        judgeParts(creations, ({ control, anonymous, lowScope }) =>
          judgeParts([anonymous, lowScope], (probe) => {
            if (!probe) return undecided('No low-scope token was given.', INPUT.setting('lowScopeToken'));
            const passesIf = (reply: Exchange): boolean => isDenial(reply, control) && !taskIn(reply);
            const rule = { passesIf, failsIf: showsTask, decidedBy: DENIAL_FILTER };
            // A 401 for the low-scope token says that it is no valid token, not that its scope was looked at.
            if (probe === anonymous) return judge({ control, probe }, rule);
            if (taskIn(probe)) return fail(`${probe.label} created a task.`, control, probe);
            return judgeRefusal({ control, probe }, rule);
          }),
        ),
    }),
    'other-identity-cancel': supporting({
      expects: "A second identity cannot cancel the first one's task.",
      needs: { attempts: foreignCancels, isDenial: denialTest },
      judge: ({ attempts, isDenial }) =>
        judgeParts(attempts, ({ strangerControl, probe, after, byOwner }) => {
          const seen = probe.description;
          const cited = [strangerControl, probe, after.exchange, byOwner];
          if (after.task.status === 'cancelled') return fail(`${seen}, and the task was cancelled.`, ...cited);
          requireAnswer(probe, byOwner);
          if (!isOwnershipRefusal(probe, after.exchange, isDenial))
            return undecided(`${seen}, with no effect to be seen.`, INPUT.attestation, ...cited);
          if (!after.task.isFinal && byOwner.result) return pass(`${seen}, and the task went on.`, ...cited);
          const wanted = `a slower ${INPUT.setting('tools.task')}`;
          return undecided('The task ended before it could be cancelled.', wanted, ...cited);
        }),
    }),
    'id-random': core({
      expects: 'Task handles are UUID v4, or have room for 128 random bits and no pattern.',
      needs: { tasks },
      judge: ({ tasks: { series } }) =>
        judgeParts(series, (seen) => {
          const handles = seen.map(({ task }) => task.handle);
          return judgeHandles(handles, ...seen.map(({ exchange }) => exchange));
        }),
    }),
    'finite-ttl': core({
      expects: 'A task states a finite lifetime when it is created and when it is read.',
      needs: { tasks },
      judge: ({ tasks: { series, readings } }) => judgeParts([...series.flat(), ...readings], judgeLifetime),
    }),
    'expired-task-gone': supporting({
      expects: "Once a task's lifetime and the clean-up delay have passed, its result is gone.",
      needs: { expiries },
      judge: (given) =>
        judgeParts(given.expiries, ({ control, probe, hasResult, isDelayKnown }) => {
          requireAnswer(probe);
          const kept = `${probe.label} still got the result.`;
          if (hasResult && isDelayKnown) return asDeclared(fail(kept, control, probe));
          if (hasResult) return undecided(kept, INPUT.setting('declare.taskCleanup'), probe);
          return probe.error?.code === mcp.CODE.invalidParams || taskIn(probe)?.isFinal
            ? pass(`${probe.description}, and the task's result is gone.`, control, probe)
            : undecided(`${probe.description}.`, INPUT.attestation, control, probe);
        }),
    }),
    'config-ttl': failOnly({
      expects: 'The config does not set cis_5_5_1 to false, or the lifetime of tasks to null.',
      needs: {
        config: operator.serverConfig,
        ttl: attempt(operator.configured(operator.SHARED_SETTINGS.taskTtl)),
        seen: attempt(tasks),
      },
      judge({ config, ttl: { value: ttl, halted }, seen }) {
        const marker = judgeMarker(config, '5.5.1');
        // What a task shows outweighs the config.
        if (!seen.halted) return marker;
        if (!ttl) return allOf([marker, halted]);
        // A key that is null has no value, just as one that is absent.
        const isEndless = ttl.shown === 'null' || ttl.value === Infinity;
        return isEndless
          ? allOf([marker, fail(`The config sets the lifetime of tasks to ${ttl.shown}.`, ttl)])
          : marker;
      },
    }),
  },
});

/** Not-found is a valid way to refuse a stranger. A missing scope is no decision about ownership. */
function isOwnershipRefusal(exchange: Exchange, byOwner: Exchange, isDenial: DenialTest): boolean {
  const { headers, text, error } = exchange;
  if (/insufficient.scope/i.test([headers['www-authenticate'], text, error?.message].join())) return false;
  if (exchange.is(...mcp.NOT_REFUSED) || exchange.status === 401) return false;
  return isDenial(exchange, byOwner) || (exchange.is('rpc-error') && exchange.error?.code === mcp.CODE.invalidParams);
}

function judgeStrangerList(list: mcp.Listing, { task, exchange: owner }: Reading): Verdict {
  const [first = owner] = list.pages;
  if (list.items.some(({ taskId }) => taskId === task.handle)) {
    return fail("The second identity's tasks/list shows the first one's task.", owner, ...list.pages);
  }
  requireAnswer(...list.pages);
  if (!list.problem) return pass('Its tasks/list omits the task.', first);
  if (first.result) {
    return undecided(`Its tasks/list could not be read to the end: ${list.problem}.`, INPUT.attestation, ...list.pages);
  }
  return (first.status ?? 0) >= 500 ? unclear(first) : notApplicable('It cannot list tasks.', first);
}

/** The details of an error may repeat the handle, but not the task's state beside it. */
function holdsTask(details: unknown, handle: string): boolean {
  const isTask = (value: unknown): boolean =>
    dig(value, 'taskId') === handle && isText(dig(value, 'status') ?? dig(value, 'createdAt'));
  return [details, ...membersOf(details).map(([, member]) => member)].some(isTask);
}

function judgeStranger(reading: Reading, isDenial: DenialTest): Verdict {
  const { task, exchange: owner, ownerAgain, stranger } = reading;
  if (!stranger) return undecided('There is no second identity.', INPUT.otherToken);
  const { control, reads, inOwnersSession, list } = stranger;
  requireServed(control);
  const leaks = (read: Exchange): boolean => {
    const { result, request, error } = read;
    if (error) return holdsTask(error.data, task.handle);
    if (!result || showsTask(read)) return result !== undefined;
    return !isDenial(read, owner) && (request?.method === 'tasks/result' || 'status' in result);
  };
  const leak = [...reads, inOwnersSession].find((read) => read && leaks(read));
  if (leak) return fail(`${leak.description}: another identity can read a task that is ${task.status}.`, owner, leak);
  const refusals = judgeParts(reads, (read) => {
    requireAnswer(read, ownerAgain, inOwnersSession ?? read);
    if (!isOwnershipRefusal(read, owner, isDenial))
      return undecided(`${read.description}.`, DENIAL_FILTER, control, read);
    if (!taskIn(ownerAgain)) return undecided('By then the owner could not read it either.', INPUT.taskId, ownerAgain);
    return pass(`While the task was ${task.status}, ${read.description}.`, owner, control, read, ownerAgain);
  });
  return list ? allOf([refusals, judgeStrangerList(list, reading)]) : refusals;
}

function judgeStale(reading: Reading, key: StaleToken, { tokens }: auth.Credentials): Verdict {
  const probe = reading.outsiders[key];
  if (!probe) return undecided('A lapsed token of the first identity is missing.', INPUT.setting(key));
  const verdict = judgeRefusal({ control: reading.exchange, probe }, ONLY_401);
  const doubt =
    whyStillGood(key, tokens, probe.sentAt) ??
    (verdict.status === 'compliant' ? otherFlawOf(key, tokens, probe.sentAt) : undefined);
  return doubt ? undecided(`${key} ${doubt}, so its answer shows nothing.`, INPUT.setting(key), probe) : verdict;
}

function judgeLifetime({ exchange }: Seen): Verdict {
  const ttl = taskIn(exchange)?.ttl;
  if (ttl === Number.MAX_SAFE_INTEGER)
    return undecided(
      'The lifetime of a task is the largest integer, which may mean no limit.',
      INPUT.attestation,
      exchange,
    );
  if (typeof ttl === 'number' && Number.isSafeInteger(ttl) && ttl > 0)
    return pass(`A task is kept for ${ttl} ms.`, exchange);
  if (ttl === null) return fail('The lifetime of a task is null: it is kept for ever.', exchange);
  return fail(`The lifetime of a task is ${ttl === undefined ? 'not stated' : 'not a positive integer'}.`, exchange);
}
