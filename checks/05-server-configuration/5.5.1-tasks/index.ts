import {
  allOf,
  attempt,
  auth,
  core,
  defineCheck,
  denialTest,
  fail,
  failOnly,
  halt,
  judgeEach,
  judgeHandles,
  judgeMarker,
  mcp,
  operator,
  overHttp,
  source,
  supporting,
  target,
  taskEras,
  withoutTokenJudge,
} from '../../../src/check.ts';
import { expiries, foreignCancellations, keys, ownTasks, unauthorizedCreations } from './own-tasks.ts';
import { suppliedTask } from './task-reads.ts';
import {
  judgeAnonymous,
  judgeCancellation,
  judgeCreation,
  judgeExpiry,
  judgeLifetime,
  judgeStale,
  judgeStranger,
} from './task-verdicts.ts';

/** The operator's task and our own, whichever there are. */
const tasks = source({
  needs: { supplied: attempt(suppliedTask), own: attempt(ownTasks), target },
  collect({ supplied, own, target: { active, settings } }) {
    for (const { halted } of [supplied, own]) if (halted?.status === 'error') halt(halted);
    if (supplied.halted && own.halted) halt(active && keys.givenIn(settings).tools.task ? own.halted : supplied.halted);
    const studies = own.value ?? [];
    return {
      readings: [...(supplied.value ?? []), ...studies.flatMap(({ readings }) => readings)],
      /** Tasks made one after the other. */
      series: [
        ...(supplied.value ?? []).map(({ task, owner }) => [{ task, exchange: owner }]),
        ...studies.map(({ creations }) => creations),
      ],
    };
  },
});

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
      judge: ({ tasks: { readings }, isDenial }) => judgeEach(readings, (reading) => judgeStranger(reading, isDenial)),
    }),
    'id-alone': supporting({
      expects: 'tasks/get with the handle but no token gets HTTP 401.',
      needs: { overHttp, tasks, judge: withoutTokenJudge },
      judge: ({ tasks: { readings }, judge }) => judgeEach(readings, (reading) => judgeAnonymous(reading, judge)),
    }),
    'stale-credential': supporting({
      expects: "tasks/get with the owner's expired or revoked token gets HTTP 401.",
      needs: { overHttp, tasks, target },
      judge: ({ tasks: { readings }, target: { credentials } }) =>
        judgeEach(readings, (reading) => judgeStale(reading, credentials)),
    }),
    'creation-authorized': supporting({
      expects: 'A caller with no token, or without the scope, cannot create a task.',
      needs: { creations: unauthorizedCreations, isDenial: denialTest, judge: withoutTokenJudge },
      judge: ({ creations, isDenial, judge }) =>
        judgeEach(creations, (creation) => judgeCreation(creation, isDenial, judge)),
    }),
    'other-identity-cancel': supporting({
      expects: "A second identity cannot cancel the first one's task.",
      needs: { attempts: foreignCancellations, isDenial: denialTest },
      judge: ({ attempts, isDenial }) => judgeEach(attempts, (made) => judgeCancellation(made, isDenial)),
    }),
    'id-random': core({
      expects: 'Task handles are UUID v4, or have room for 128 random bits and no pattern.',
      needs: { tasks },
      judge: ({ tasks: { series } }) =>
        judgeEach(series, (seen) =>
          judgeHandles(
            seen.map(({ task }) => task.handle),
            ...seen.map(({ exchange }) => exchange),
          ),
        ),
    }),
    'finite-ttl': core({
      expects: 'A task states a finite lifetime when it is created and when it is read.',
      needs: { tasks },
      judge: ({ tasks: { series, readings } }) =>
        judgeEach(
          [...series.flat().map(({ exchange }) => exchange), ...readings.map(({ owner }) => owner)],
          judgeLifetime,
        ),
    }),
    'expired-task-gone': supporting({
      expects: "Once a task's lifetime and the clean-up delay have passed, its result is gone.",
      needs: { expiries, target },
      judge: ({ expiries: seen, target: { settings } }) =>
        judgeEach(seen, (expiry) => judgeExpiry(expiry, keys.givenIn(settings).declare.taskCleanup !== undefined)),
    }),
    'config-ttl': failOnly({
      expects: 'The config does not set cis_5_5_1 to false, or the lifetime of tasks to null.',
      needs: { config: operator.serverConfig, ttl: operator.configured('taskTtl'), seen: attempt(tasks) },
      judge({ config, ttl, seen }) {
        const keptForEver = fail('The config sets the lifetime of tasks to null.', ttl);
        return allOf([judgeMarker(config, '5.5.1'), ...(seen.halted && ttl.value === null ? [keptForEver] : [])]);
      },
    }),
  },
});
