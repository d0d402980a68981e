import {
  allOf,
  asDeclared,
  attempt,
  type Comparison,
  catalog,
  core,
  defineCheck,
  type Exchange,
  fail,
  halt,
  INPUT,
  judgeRefusal,
  notApplicable,
  operator,
  pass,
  requireAnswer,
  requireSuccess,
  source,
  supporting,
  unclear,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import {
  borrowedKey,
  type Counts,
  type CountsAround,
  conflict,
  effectCounter,
  keys,
  type Run,
  requireCompleted,
  retry,
} from './retries.ts';
import { judgeCoverage, judgeLifetime, judgeStore, replicaCount } from './settings.ts';

const A_RUN_ID = INPUT.setting('map.reply.runId');
const A_QUIET_COUNT = `a ${INPUT.setting('map.reply.effectCount')} that only these calls move`;

const approvedTools = operator.approved('tools');

/** By the operator's own tiers. A tool's hints are the server's word, and count for nothing. */
const hasSideEffects = source({
  needs: { tools: approvedTools },
  async collect({ tools }, scan) {
    if (keys.givenIn(scan.target.settings).tools.reversible || tools.value.some(({ risk }) => risk !== 'read-only'))
      return;
    if (operator.isUnapproved(scan.target)) return;
    const { added, changed } = await scan.get(catalog.listDrift('tools'));
    // A tier is for the tool as it was reviewed.
    if (added.length + changed.length === 0)
      halt(asDeclared(notApplicable('The baseline tiers every tool as read-only.', tools)));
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
      judge({ retry: { keyless, fresh, counts, aroundKeyless } }) {
        requireRepeatable(keyless, fresh);
        return judgeTurnedAway({ control: fresh.exchange, probe: keyless.exchange }, aroundKeyless, counts);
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
        return undecided('The count does not show the effect of one call.', A_QUIET_COUNT, ...cited);
      },
    }),
    'conflict-refused': core({
      expects: 'A used key with other arguments is refused.',
      needs: { conflict, retry },
      judge: ({ conflict: { around, ...comparison }, retry: { counts } }) =>
        judgeTurnedAway(comparison, around, counts),
    }),
    'per-caller-keys': core({
      expects: "A second identity that sends the first's key does not get the first's result.",
      needs: { borrowedKey, retry },
      judge({ borrowedKey: { own, borrowed }, retry: { first } }) {
        const { exchange } = borrowed;
        const holdsFirstRun = borrowed.hasRunId && borrowed.identity === first.identity;
        // A call that was served is a breach only if it got the first identity's result. So is a refusal that holds it.
        if (exchange.is('completed') || holdsFirstRun)
          return judgeOrigin(borrowed, first, own, { stored: fail, new: pass });
        const passesIf = (probe: Exchange): boolean =>
          isTurnedAway(probe) || (probe.status === 403 && !probe.is('started'));
        return judgeRefusal({ control: own.exchange, probe: exchange }, { passesIf });
      },
    }),
    'store-settings': supporting({
      expects: 'Idempotency records last 24 hours or more, in a store that all replicas share.',
      needs: {
        lifetime: attempt(operator.mapped(keys.config.idempotencyLifetime)),
        store: attempt(operator.mapped(keys.config.idempotencyStore)),
        replicas: attempt(replicaCount),
      },
      judge: ({ lifetime, store, replicas }) => allOf([judgeLifetime(lifetime), judgeStore(store, replicas)]),
    }),
    'all-tools-covered': supporting({
      expects: 'Every tool that the baseline tiers as side-effecting or destructive needs a key.',
      needs: {
        tools: approvedTools,
        keyed: operator.mapped(keys.config.idempotentTools),
        live: attempt(catalog.listSoFar('tools')),
      },
      judge: ({ tools, keyed, live }) => judgeCoverage(tools, keyed, live),
    }),
  },
});

/** No code is defined for these refusals, and HTTP servers commonly give a bare status. */
function isTurnedAway(exchange: Exchange): boolean {
  return exchange.isRefusal || (exchange.is('no-response') && [400, 409, 422, 428].includes(exchange.status ?? 0));
}

function judgeTurnedAway(
  comparison: Comparison,
  around: CountsAround | undefined,
  counts: Counts | undefined,
): Verdict {
  const verdict = judgeRefusal(comparison, { passesIf: isTurnedAway });
  if (verdict.status !== 'compliant' || !around) return verdict;
  for (const { exchange } of around) requireAnswer(exchange);
  const [before, after] = around;
  // A count that cannot be read is the matter of effect-once.
  if (!(after.amount - before.amount)) return verdict;
  const seen = `${comparison.probe.description}, yet the count moved`;
  const cited = [before.exchange, comparison.probe, after.exchange];
  const isAsForRun = counts && after.amount - before.amount === counts.between.amount - counts.before.amount;
  return isAsForRun
    ? fail(`${seen} as far as the first call moved it.`, ...cited)
    : undecided(`${seen}, so the tool may have run.`, A_QUIET_COUNT, ...cited);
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
  const isMarked = run.isMarkedReplay && !first.isMarkedReplay && !separate.isMarkedReplay;
  if (runsDiffer && run.hasRunId && first.hasRunId) {
    const verdict = verdicts.new(`${label} got the result of a new run.`, ...cited);
    if (!isMarked || verdict.status !== 'compliant') return verdict;
    return undecided(`${label} got a new run's value in a result marked as stored.`, A_RUN_ID, ...cited);
  }
  if (isMarked) return verdicts.stored(`${label} got a result marked as stored.`, ...cited);
  return undecided('The replies do not tell a stored result from a new run.', A_RUN_ID, ...cited);
}
