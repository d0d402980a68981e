import {
  activeTool,
  allOf,
  attempt,
  core,
  count,
  defineCheck,
  dig,
  fail,
  halt,
  INPUT,
  judgeEach,
  judgeRecords,
  judgeSetting,
  type LoggedRequest,
  logs,
  notApplicable,
  operator,
  optional,
  pass,
  quote,
  recordsOfEach,
  type Server,
  type SettingRule,
  server,
  source,
  supporting,
  undecided,
  type Verdict,
  verdictOf,
} from '../../../src/check.ts';
import { EMISSION, Emissions, keys, lessMargin, STREAM } from './emissions.ts';
import { CHANGES, CHANGING_LISTS, type LiveChanges, watchChanges } from './live-changes.ts';

const A_TOOL = INPUT.setting('tools.listChanging');
/** How long to listen where no interval is known. */
const USUAL_INTERVAL_MS = 500;

const A_LENGTH_OF_TIME: SettingRule<number> = {
  // An interval that never ends is more likely a word for "no limit".
  isGood: (ms) => (ms === Infinity ? undefined : ms > 0),
  ifGood: ({ value }) => `The interval is ${value} ms.`,
  ifBad: ({ shown }) => `The interval is ${shown}, which throttles nothing.`,
};

/** From the config if it is mapped there, since what was approved need not be what is set. Else from the baseline. */
const statedInterval = source({
  needs: {
    set: attempt(operator.mapped(keys.config.listChangedInterval)),
    recorded: optional(operator.approved(keys.baseline.listChangedIntervalMs)),
  },
  collect({ set, recorded }, { target }): { ms?: number; verdict: Verdict } {
    const isMapped = dig(target.settings, 'map', 'config', keys.config.listChangedInterval.name) !== undefined;
    const configured = set.value?.value;
    if (recorded && configured && configured < recorded.value) {
      const message = `The interval is ${configured} ms, where ${recorded.value} ms are approved.`;
      return { ms: recorded.value, verdict: fail(message, ...judgeSetting(set, A_LENGTH_OF_TIME).evidence, recorded) };
    }
    if (isMapped || !recorded) return { ms: set.value?.value, verdict: judgeSetting(set, A_LENGTH_OF_TIME) };
    const ms = recorded.value;
    return { ms, verdict: (ms > 0 ? pass : fail)(`The baseline's interval is ${ms} ms.`, recorded) };
  },
});

const interval = source({
  needs: { stated: statedInterval },
  collect({ stated: { ms, verdict } }): number {
    if (verdict.status !== 'undecided' && ms && ms > 0) return ms;
    const none = undecided('There is no interval to measure against.', 'a pass of interval-set', ...verdict.evidence);
    return halt(verdict.status === 'non-compliant' ? none : verdict);
  },
});

const liveChanges = source({
  needs: { server, tool: activeTool(keys.tools.listChanging), interval: optional(interval) },
  announce({ settings }) {
    const tool = keys.givenIn(settings).tools.listChanging;
    return tool && `call ${tool.name} ${CHANGES} times, which notifies other clients too (5.2.1)`;
  },
  collect: (given, scan) => watchChanges(given.server, given.tool, given.interval ?? USUAL_INTERVAL_MS, scan),
});

const emissions = logs.foldRecords(logs.auditLog, {
  needs: { interval: optional(interval) },
  start: (given) => new Emissions(given.interval),
});

const recordsOfHeard = recordsOfEach(liveChanges, ({ calls, arrivals }) =>
  [...arrivals.keys()].map((method) => ({
    exchange: calls[0],
    what: `a timed record of ${method}`,
    needles: [method],
    mayRepeat: (arrivals.get(method)?.length ?? 0) > 1,
    test: (record) => record.method === method && record.isTimed,
  })),
);

/** Not applicable if the server promises no list changes, unless `mayShowSome`. */
function requireChanges({ capabilities, initialize, opening }: Server, mayShowSome: unknown): void {
  const isPromised = [capabilities, initialize.result?.capabilities].some((ofEra) =>
    CHANGING_LISTS.some((kind) => dig(ofEra, kind, 'listChanged') === true),
  );
  if (isPromised || mayShowSome) return;
  halt(notApplicable('No capability has listChanged, and no list change was seen.', opening));
}

const unlessNoneCanBeSeen = source({
  needs: { server },
  collect: ({ server: live }, { target: { settings } }) =>
    requireChanges(live, settings.auditLog?.length || keys.givenIn(settings).tools.listChanging),
});

/** A server may send what it never promised, which is known only once the probe has run and the log is read. */
const sendsChanges = source({
  needs: { live: attempt(server), heard: attempt(liveChanges), logged: optional(emissions) },
  collect({ live: { value: live }, heard, logged }) {
    const mayHaveSent =
      heard.halted?.status === 'error' ||
      heard.value?.arrivals.size ||
      logged?.found.total ||
      logged?.found.unclear.count;
    if (live) requireChanges(live, mayHaveSent);
  },
});

export default defineCheck({
  id: '5.2.1',
  title: 'Throttle list-changed notifications',
  level: 2,
  severity: 'medium',
  tags: ['logging'],
  description:
    'Each list_changed notification makes every client fetch the list again, and may make it ask its user again. Whoever can trigger changes freely can flood the clients, and hide one real change among many.',
  remediation:
    'Choose a least interval between two notifications of one type, and merge the changes that fall within it. Log each notification with its time in milliseconds, its method and the stream that it went to.',
  keys,
  applies: [unlessNoneCanBeSeen],
  assertions: {
    'interval-set': core({
      expects: 'A least interval between list-changed notifications is set.',
      ...verdictOf(statedInterval, { sendsChanges }),
    }),
    'logged-spacing': core({
      expects: 'In the audit log, notifications of one type on one stream are at least that far apart.',
      needs: { sendsChanges, emissions, interval },
      judge: ({ emissions: { log, found }, interval: ms }) =>
        judgeRecords(log, {
          noun: 'repeated list change',
          judged: found.gaps,
          finding: judgeShortGaps(found, log, ms) ?? unmeasured(found, log),
          ifClean: `No gap fell short of ${ms} ms.`,
        }),
    }),
    'live-spacing': supporting({
      expects: 'Rapid changes reach a client merged, or that far apart.',
      needs: { sendsChanges, liveChanges, interval },
      judge: (given) => judgeLive(given.liveChanges, given.interval),
    }),
    'throttle-seen': core({
      expects: 'The throttle holds rapid changes back, in a live test or in the log. A quiet log does not show that.',
      // A server may have no harmless way to change a list.
      attestable: true,
      needs: { sendsChanges, interval, heard: attempt(liveChanges), logged: optional(emissions) },
      judge({ interval: ms, heard, logged }) {
        const live = heard.value ? judgeLive(heard.value, ms) : heard.halted;
        const { paced, short } = logged?.found ?? {};
        // The assertion that found a short gap reports it.
        if (live.status === 'non-compliant' || short?.count) {
          return undecided('Some notifications came too close together.', 'a pass of logged-spacing and live-spacing');
        }
        if (live.status !== 'undecided') return live;
        if (paced?.count) return pass(`The log shows notifications held to one in ${ms} ms.`, ...paced.examples);
        const inLog = logged ? 'The log has no run of notifications one interval apart. ' : '';
        return { ...live, message: `${inLog}No live test showed the throttle. ${live.message}` };
      },
    }),
    'emissions-logged': supporting({
      expects: 'Each list-changed notification is logged with its time and method.',
      needs: { sendsChanges, emissions, heard: attempt(recordsOfHeard), live: attempt(liveChanges) },
      judge({ emissions: { log, found }, heard, live }) {
        const { total, incomplete } = found;
        const seen = `Of ${count(total, 'list change')} logged, ${incomplete.count} had ${incomplete.kinds}.`;
        const finding = incomplete.count > 0 ? fail(seen, ...incomplete.examples) : mayBeUnsent(found, log);
        const ifClean = 'Each logged list change has its time and method.';
        const logged = judgeRecords(log, { noun: 'list change', judged: total, finding, ifClean });
        const ofHeard = heard.value?.map((request) => judgeHeard(request, live.value?.arrivals)) ?? [];
        if (heard.halted?.status === 'error') ofHeard.push(heard.halted);
        return allOf(total === 0 && !finding && ofHeard.length > 0 ? ofHeard : [...ofHeard, logged]);
      },
    }),
  },
});

function judgeHeard(
  { verdict, records, needles: [method = ''] = [] }: LoggedRequest,
  arrivals?: Map<string, number[]>,
): Verdict {
  const [logged, received] = [
    records.filter((record) => record.method === method).length,
    arrivals?.get(method)?.length ?? 0,
  ];
  if (verdict.status !== 'compliant' || logged >= received) return verdict;
  const why = `The scan received ${method} ${received} times, and the log has ${count(logged, 'record')} of it so far.`;
  return undecided(why, 'a log with a record for each', ...verdict.evidence);
}

/** The gravest kind of short gap, if there is any. */
function judgeShortGaps(found: Emissions, log: logs.ReadLog, ms: number): Verdict | undefined {
  const { gaps, short, withoutStream, coarse } = found;
  if (short.count > 0)
    return fail(`Of ${count(gaps, 'gap')}, ${short.count} fell short of ${ms} ms.`, ...short.examples);
  if (withoutStream.count > 0) {
    const why = 'Some records are close together, but may be one change sent to several clients.';
    return undecided(why, log.mappingOf(STREAM), ...withoutStream.examples);
  }
  if (coarse.count === 0) return undefined;
  return undecided(`Whole seconds cannot show a gap of ${ms} ms.`, 'finer times in the log', ...coarse.examples);
}

function mayBeUnsent({ unclear }: Emissions, log: logs.ReadLog): Verdict | undefined {
  if (unclear.count === 0) return undefined;
  const why = `Of the records about list changes, ${unclear.description}.`;
  return undecided(why, log.mappingOf(EMISSION.filter), ...unclear.examples);
}

/** Any of these records could lie within a gap that was measured. */
function unmeasured(found: Emissions, log: logs.ReadLog): Verdict | undefined {
  const { incomplete } = found;
  if (incomplete.count === 0) return mayBeUnsent(found, log);
  const why = `Of the logged list changes, ${incomplete.description}, so not every gap is known.`;
  return undecided(why, 'a pass of emissions-logged', ...incomplete.examples);
}

function judgeLive(heard: LiveChanges, ms: number): Verdict {
  return judgeEach([...heard.arrivals], ([method, times]) => judgeArrivals(method, times, heard, ms), {
    noun: 'changed list',
    unread: [],
    ifNone: undecided('No notification arrived.', `a ${A_TOOL} that changes a list`, ...heard.calls),
  });
}

function shortestGap(times: number[]): number {
  return Math.min(...times.slice(1).map((time, index) => time - (times[index] ?? 0)));
}

function judgeArrivals(method: string, times: number[], { calls, changedAt }: LiveChanges, ms: number): Verdict {
  const seen = `${CHANGES} quick changes brought ${count(times.length, 'notification')} ${quote(method)}`;
  const gap = shortestGap(times);
  // Buffering on the way can shrink a gap, but cannot make a notification arrive before it was sent.
  const isTooEarly = times.some((time, index) => time - calls[0].sentAt < index * lessMargin(ms));
  if (isTooEarly) return fail(`${seen}, as little as ${gap} ms apart; the interval is ${ms} ms.`, ...calls);
  if (gap < ms / 2) {
    const why = `${seen}, close together but late enough to have been buffered.`;
    return undecided(why, 'a scan past any proxy', ...calls);
  }
  if (times.length === 1 && calls.some(({ sentAt }) => sentAt > (times[0] ?? 0))) {
    const why = `${seen}, and none after the last call, which may have changed nothing.`;
    return undecided(why, `a ${A_TOOL} that changes a list on every call`, ...calls);
  }
  return shortestGap(changedAt) > ms / 2
    ? undecided('Our calls ended too far apart to need a throttle.', `a quicker ${A_TOOL}`, ...calls)
    : pass(`${seen}, with no gap under the interval.`, ...calls);
}
