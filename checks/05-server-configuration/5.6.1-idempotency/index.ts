import {
  type Attempt,
  allOf,
  attempt,
  type ConfigValue,
  catalog,
  core,
  defineCheck,
  durationOf,
  type Exchange,
  expectRefusal,
  fail,
  halt,
  INPUT,
  isObject,
  isText,
  judgeRefusal,
  listSome,
  mcp,
  notApplicable,
  oldJudgeSetting,
  operator,
  optional,
  pass,
  quote,
  requireSuccess,
  runtime,
  source,
  supporting,
  unclear,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { borrowedKey, conflict, effectCounter, keys, type Run, requireCompleted, retry } from './retries.ts';

const DAY_MS = 86_400_000;
const A_RUN_ID = INPUT.setting('map.reply.runId');
const A_TOOL_LIST = INPUT.setting('map.config.idempotentTools');
const PER_PROCESS = /memory(?!store|db)|in.?proc|process|^local|^lru|^map$/i;
const SHARED =
  /redis|valkey|memory(?:store|db)|memcached|postgres|mysql|mariadb|mssql|mongo|dynamo|cassandra|cosmos|firestore|spanner|etcd|shared/i;

const approvedTools = operator.approved('tools');

/** By the operator's own tiers. A tool's hints are the server's word, and count for nothing. */
const hasSideEffects = source({
  needs: { tools: approvedTools },
  async collect({ tools }, scan) {
    if (keys.givenIn(scan.target.settings).tools.reversible || tools.value.some(({ risk }) => risk !== 'read-only'))
      return;
    const { added } = await scan.get(catalog.listDrift('tools'));
    if (added.length === 0) halt(notApplicable('The baseline tiers every tool as read-only.', tools));
  },
});

const replicaCount = source({
  needs: { stated: attempt(operator.declared('replicas')), deployed: optional(runtime.workloads) },
  collect({ stated, deployed = [] }): operator.Stated<number> {
    if (stated.value) return stated.value;
    // Workloads may be the containers of one pod or separate servers, so only a single one can show a single replica.
    const counts = deployed.map(({ replicas }) => replicas);
    const { value, evidence } = counts.find((fact) => (fact.value ?? 0) > 1 || counts.length === 1) ?? {};
    return value && evidence ? { value, evidence } : halt(stated.halted);
  },
});

export default defineCheck({
  id: '5.6.1',
  title: 'Make side-effecting calls safe to retry',
  level: 2,
  severity: 'medium',
  description:
    'A client that loses a response cannot know whether the tool ran, so it sends the call again. Without an idempotency key, the payment or the deletion happens twice.',
  remediation:
    'Require an Idempotency-Key on every side-effecting tool. Keep each result for 24 hours or more, in a store that all nodes share, under the caller, the tool and the key, with a digest of the arguments that ignores their order. Give a duplicate the stored result, and refuse a used key with other arguments.',
  steps: [
    'In the baseline, set the risk of each tool to read-only, side-effecting or destructive, by what its code does.',
    'Name a tool whose effect you can undo as tools.reversible, with arguments and otherArguments. Name one that counts its effects as tools.effectCounter, set map.reply.effectCount, and scan with the tokens of two people in TMAEGIS_TOKEN and TMAEGIS_OTHER_TOKEN:\n\n  tmaegis scan --settings settings.yaml --check 5.6.1 --active',
    'Undo the effects of those calls.',
    'Confirm that every other side-effecting tool goes through the same code, and that its records last 24 hours or more in a store that all nodes share.',
  ],
  keys,
  applies: [catalog.nonEmptyList('tools'), hasSideEffects],
  assertions: {
    'key-required': core({
      expects: 'A side-effecting call without an idempotency key is refused.',
      needs: { retry },
      judge({ retry: { keyless, fresh } }) {
        requireRepeatable(keyless, fresh);
        return judgeRefusal({ control: fresh.exchange, probe: keyless.exchange }, { passesIf: isTurnedAway });
      },
    }),
    'duplicate-replayed': core({
      expects: 'A call with the same key and arguments, in any order, gets the stored result.',
      needs: { retry },
      judge({ retry: { first, duplicate, fresh } }) {
        const { exchange } = duplicate;
        requireRepeatable(duplicate, fresh);
        if (isTurnedAway(exchange))
          return fail(`${exchange.description}, not the stored result.`, first.exchange, exchange);
        if (!exchange.is('completed')) return unclear(exchange, first.exchange);
        return judgeOrigin(duplicate, first, fresh, { stored: pass, new: fail });
      },
    }),
    'effect-once': core({
      expects: 'That duplicate has no second effect.',
      needs: { retry, effectCounter },
      judge({ retry: { counts, duplicate, fresh } }) {
        if (!counts) throw new Error('the effects were not counted');
        const { before, between, after } = counts;
        const cited = [before.exchange, between.exchange, duplicate.exchange, after.exchange];
        for (const { exchange } of [before, between, after]) requireSuccess(exchange);
        requireRepeatable(duplicate, fresh);
        if (!duplicate.exchange.is('completed') && !isTurnedAway(duplicate.exchange))
          return unclear(duplicate.exchange);
        const [byFirst, byDuplicate] = [between.amount - before.amount, after.amount - between.amount];
        if (byFirst && byDuplicate === byFirst)
          return fail('The duplicate moved the count as far as the first call did.', ...cited);
        if (byFirst && byDuplicate === 0)
          return pass('The first call moved the count, and its duplicate did not.', ...cited);
        const wanted = `a ${INPUT.setting('map.reply.effectCount')} that only these calls move`;
        return undecided('The count does not show the effect of one call.', wanted, ...cited);
      },
    }),
    'conflict-refused': core(
      expectRefusal({
        expects: 'A used key with other arguments is refused.',
        probe: conflict,
        passesIf: isTurnedAway,
      }),
    ),
    'per-caller-keys': core({
      expects: "A second identity that sends the first's key does not get the first's result.",
      needs: { borrowedKey, retry },
      judge({ borrowedKey: { own, borrowed }, retry: { first } }) {
        const passesIf = (probe: Exchange): boolean => isTurnedAway(probe) || probe.status === 403;
        const verdict = judgeRefusal({ control: own.exchange, probe: borrowed.exchange }, { passesIf });
        // A call that ran is a breach only if it got the first identity's result.
        return verdict.status === 'non-compliant'
          ? judgeOrigin(borrowed, first, own, { stored: fail, new: pass })
          : verdict;
      },
    }),
    'store-settings': supporting({
      expects: 'Idempotency records last 24 hours or more, in a store that all replicas share.',
      needs: {
        lifetime: attempt(operator.oldMapped(keys.config.idempotencyLifetime)),
        store: attempt(operator.oldMapped(keys.config.idempotencyStore)),
        replicas: attempt(replicaCount),
      },
      judge: ({ lifetime, store, replicas }) => allOf([judgeLifetime(lifetime), judgeStore(store, replicas)]),
    }),
    'all-tools-covered': supporting({
      expects: 'Every tool that the baseline tiers as side-effecting or destructive needs a key.',
      needs: {
        tools: approvedTools,
        keyed: operator.oldMapped(keys.config.idempotentTools),
        live: optional(catalog.nonEmptyList('tools')),
      },
      judge({ tools, keyed, live }) {
        const names: unknown[] = [keyed.value].flat();
        if (names.includes(true) || names.includes('*')) return pass('Every tool needs a key.', keyed);
        if (names.some(isObject)) return undecided('The mapped setting is not a list of names.', A_TOOL_LIST, keyed);
        const without = tools.value.filter(({ name, risk }) => risk !== 'read-only' && !names.includes(name));
        const exposed = without.filter(({ risk }) => risk !== undefined).map(({ name }) => quote(name));
        if (exposed.length > 0) return fail(`No key is needed for ${listSome(exposed)}.`, tools, keyed);
        const known = [...names, ...tools.value.map(({ name }) => name)];
        if (without.length > 0 || live?.items.some(({ name }) => !known.includes(name)))
          return undecided('Some tools have no tier.', INPUT.inBaseline('risk'), tools);
        return pass('Each tool that is not read-only needs a key.', tools, keyed);
      },
    }),
  },
});

/** No code is defined for these refusals, and HTTP servers commonly give a bare status. */
function isTurnedAway(exchange: Exchange): boolean {
  const isBare =
    [400, 409, 422, 428].includes(exchange.status ?? 0) && exchange.error?.code !== mcp.CODE.headerMismatch;
  return exchange.isRefusal || (isBare && !exchange.is('unanswered'));
}

/** A refusal says something about its key only if the same call then ran under a new one. */
function requireRepeatable(run: Run, fresh: Run): void {
  if (!run.exchange.is('completed')) requireCompleted(fresh.exchange, 'a tool that can run twice alike');
}

/** Whether `run` is the stored result of `first`. Equal replies show that only if `separate`, a real run, differs. */
function judgeOrigin(run: Run, first: Run, separate: Run, verdicts: Record<'stored' | 'new', typeof pass>): Verdict {
  const cited = [first.exchange, separate.exchange, run.exchange];
  const { label } = run.exchange;
  const runsDiffer = separate.exchange.is('completed') && separate.identity !== first.identity;
  if (runsDiffer && run.identity === first.identity)
    return verdicts.stored(`${label} got the first call's own result.`, ...cited);
  if (runsDiffer && run.hasRunId && first.hasRunId)
    return verdicts.new(`${label} got the result of a new run.`, ...cited);
  if (run.isMarkedReplay && !first.isMarkedReplay)
    return verdicts.stored(`${label} got a result marked as stored.`, ...cited);
  return undecided('The replies do not tell a stored result from a new run.', A_RUN_ID, ...cited);
}

function judgeLifetime(lifetime: Attempt<ConfigValue>): Verdict {
  const ms = (lifetime.value && durationOf(lifetime.value.value, lifetime.value.key ?? '', 'seconds')) ?? 0;
  const seen = `Records last ${Number((ms / 3_600_000).toFixed(2))} hours.`;
  return oldJudgeSetting(keys.config.idempotencyLifetime, lifetime, {
    // Zero, or nothing at all, means "for ever" to some stores and "not at all" to others.
    isGood: () => (ms > 0 ? ms >= DAY_MS : undefined),
    ifGood: seen,
    ifBad: seen,
    ifUnreadable: 'The mapped setting gives no length of time.',
  });
}

function judgeStore(read: Attempt<ConfigValue>, replicas: Attempt<operator.Stated<number>>): Verdict {
  if (replicas.value?.value === 1) return pass('There is one replica.', replicas.value);
  if (read.halted) return read.halted;
  const store = read.value;
  // Of a URL, only the scheme: its host may be called anything.
  const [kind = ''] = isText(store.value) ? store.value.split('://') : [];
  if (PER_PROCESS.test(kind)) {
    if (replicas.halted) return replicas.halted;
    return fail(`Each of ${replicas.value.value} replicas keeps its own records.`, store, replicas.value);
  }
  if (SHARED.test(kind)) return pass('The store is of a kind that replicas share.', store);
  return undecided('We do not know whether replicas share this kind of store.', INPUT.attestation, store);
}
