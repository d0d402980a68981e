/** What the capability gate's log says about new tools, prompts and resources. */

import {
  allOf,
  attempt,
  defineKeys,
  type Evidence,
  everyRecord,
  halt,
  isText,
  logs,
  type Source,
  source,
  target,
  type Verdict,
} from '../../../src/check.ts';

export const keys = defineKeys({
  tools: { staged: 'A harmless tool that is not approved yet, and that the capability gate should hold.' },
  declare: {
    capabilityGate: ({ choice }) =>
      choice('server', 'gateway', 'host').describe('Where new tools are held until they are approved.'),
  },
  config: {
    watchedLists: "The capability gate's subscriptions, such as `toolsListChanged`: a list, or flags.",
    comparesOnRefresh: 'Whether the gate compares each fresh list, also after it reconnects.',
  },
  log: {
    capabilityChange: 'True for the record of a change in tools, prompts or resources.',
    addedNames: 'The names that such a change added, as a list.',
    changeState: 'The state of such a change: pending, approved or denied.',
    changeApprover: 'Who decided on such a change.',
  },
  hostLog: {
    capabilityChange: 'True for the record of a change in tools, prompts or resources.',
    addedNames: 'The names that such a change added, as a list.',
    changeState: 'The state of such a change: pending, approved or denied.',
    changeApprover: 'Who decided on such a change.',
  },
});

const CHANGE = logs.defineEvent(
  keys.hostLog.capabilityChange,
  'capability change, capability changed, capabilities changed, capability drift',
);
const ADDED = logs.defineField(
  keys.hostLog.addedNames,
  'added, added names, added capabilities, added tools, additions',
  logs.anyValue,
);
const STATE = logs.defineField(keys.hostLog.changeState, 'approval state, approval status, state, decision, status');
const APPROVER = logs.defineField(
  keys.hostLog.changeApprover,
  'approver, approved by, decided by, reviewer',
  logs.isIdentity,
);
const STATES = ['pending', 'approved', 'denied'];
const MAX_NAMES = 50_000;

export interface ChangeLog {
  /** Whether the change records are complete. */
  verdict: Verdict;
  /** The latest record of each added name. */
  latest: Map<string, { state: string; evidence: Evidence }>;
  /** The day of the log's first record, in UTC. */
  firstDay?: string;
  log: logs.ReadLog;
  /** What would decide an assertion when no record is known to be about a change. */
  mapping?: string;
}

function namesIn(record: logs.LogRecord): string[] {
  const added = record.get(ADDED);
  // A list, one name, or lists by kind.
  return (typeof added === 'object' ? Object.values(added ?? {}) : [added]).flat().filter(isText);
}

function changesIn(log: Source<logs.Log>): Source<ChangeLog> {
  const all = everyRecord(log, {
    noun: 'capability change record',
    where: (record) => record.is(CHANGE),
    has: { 'added names': ADDED, state: STATE },
    flaw: (record) => (record.has(STATE) && !STATES.includes(record.word(STATE)) ? 'an unknown state' : undefined),
    passes: 'has the added names and a valid state',
    judgesRefused: true,
  });
  const decided = everyRecord(log, {
    noun: 'decided change',
    where: (record) => record.is(CHANGE) && ['approved', 'denied'].includes(record.word(STATE)),
    has: { approver: APPROVER, time: logs.FIELD.time },
    passes: 'has an approver and a time',
    judgesRefused: true,
  });
  const names = logs.foldRecords(log, {
    start() {
      const latest: ChangeLog['latest'] = new Map();
      let firstMs: number | undefined;
      return {
        add(record) {
          firstMs ??= record.instant?.ms;
          if (!record.is(CHANGE) || latest.size >= MAX_NAMES) return;
          const change = { state: record.word(STATE), evidence: record.cite('the change record') };
          for (const name of namesIn(record)) latest.set(name, change);
        },
        finish: () => ({
          latest,
          firstDay: firstMs === undefined ? undefined : new Date(firstMs).toISOString().slice(0, 10),
        }),
      };
    },
  });
  return source({
    needs: { all, decided, names },
    collect({ all: { verdict, judged, log: read }, decided: decisions, names: found }) {
      const unknown = judged === 0 ? CHANGE.filter : found.latest.size === 0 ? ADDED : undefined;
      return {
        ...found,
        verdict: decisions.judged > 0 ? allOf([verdict, decisions.verdict]) : verdict,
        log: read,
        mapping: unknown && !read.isMapped(unknown) ? read.mappingOf(unknown) : undefined,
      };
    },
  });
}

/** From the host's log if the gate sits in the host, else from the audit log. */
export const changeLog = source({
  needs: { target, inHost: attempt(changesIn(logs.hostLog)), inServer: attempt(changesIn(logs.auditLog)) },
  collect({ target: { settings }, inHost, inServer }): ChangeLog {
    const { value, halted } = keys.givenIn(settings).declare.capabilityGate === 'host' ? inHost : inServer;
    return value ?? halt(halted);
  },
});
