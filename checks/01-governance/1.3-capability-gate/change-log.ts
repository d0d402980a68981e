/** What the gate's log says about new tools, prompts and resources. */
import {
  allOf,
  attempt,
  dig,
  doubtful,
  everyRecord,
  type Flaw,
  gapsIn,
  halt,
  isObject,
  isText,
  logs,
  operator,
  type Source,
  type Survey,
  source,
  types,
} from '../../../src/check.ts';
import { gate, keys } from './keys.ts';

const { capabilityChange, addedNames, changeState, changeApprover } = keys.hostLog;
export const CHANGE = logs.defineEvent(
  capabilityChange,
  'capability change, capability changed, capabilities changed, capability drift',
);
export const ADDED = logs.defineWords(
  addedNames,
  'added, added names, added capabilities, added tools, additions',
  logs.anyValue,
);
const STATE = logs.defineWords(changeState, 'approval state, approval status, state, decision, status');
const APPROVER = logs.defineField(changeApprover, 'approver, approved by, decided by, reviewer', logs.isIdentity);
const changeStates = types.word('state', {
  pending: /^(?:pending|(?:pending|awaiting)(?:approval|review))$/,
  approved: /^(?:approved|accepted|granted)$/,
  denied: /^(?:denied|rejected|declined)$/,
  // Each says what the gate does, and not whether anyone has decided.
  unclear: /^(?:blocked|held|staged|quarantined|allowed)$/,
});
const NO_PERSON = /^(?:auto(?:matic)?(?:approved?|approval)?|system|default|policy)$/;
const MAX_NAMES = 50_000;
/** What the gate's log says about new tools, prompts and resources. The verdict is on whether it is complete. */
export interface ChangeLog extends Survey {
  /** The state in the latest record of each added name. */
  latest: Map<string, operator.Stated<string>>;
  /** The parts of those names: `tool:export` and `export,report` may each mean `export`. */
  mentioned: Set<string>;
  /** The time of the log's first record. */
  firstMs?: number;
  /** No line was left unread, and no name was dropped. */
  isWhole: boolean;
}

/** A list, one name, or lists by kind. An item may be a block with a name. */
function itemsIn(added: unknown): unknown[] {
  const nameOf = (item: unknown): unknown => dig(item, 'uriTemplate') ?? dig(item, 'uri') ?? dig(item, 'name') ?? item;
  const listed = isObject(added) && nameOf(added) === added ? Object.values(added) : [added ?? []];
  return listed.flat().map(nameOf);
}

function partsOf(name: string): string[] {
  return name.split(/[\s,]+/).flatMap((item) => [item, item.replace(/^[^:/.]*[:/.]/, '')]);
}

function namesIn(record: logs.LogRecord): string[] {
  return itemsIn(record.get(ADDED)).filter(isText);
}

/** A count, a flag or a stand-in says that something was added, and not what. */
function hasUnnamedAddition(record: logs.LogRecord): boolean {
  return itemsIn(record.get(ADDED)).some((item) => Boolean(item) && (!isText(item) || logs.isStandIn(item)));
}

function flawInDecision(record: logs.LogRecord): Flaw | undefined {
  const mayBeAutomatic = stateOf(record) === 'approved' && NO_PERSON.test(record.word(APPROVER));
  return mayBeAutomatic ? doubtful('an approver that may be no person') : undefined;
}

function stateOf(record: logs.LogRecord): string | undefined {
  return types.readAs(changeStates, record.word(STATE));
}

function flawInState(record: logs.LogRecord): Flaw | undefined {
  const state = stateOf(record);
  if (!record.has(STATE) || (state !== undefined && state !== 'unclear')) return undefined;
  // A field named "status" may be about the request, and not about the approval.
  const mayBeValid = state === 'unclear' || record.get(STATE) === record.get(logs.FIELD.status);
  return mayBeValid ? doubtful('a state that is not plainly pending, approved or denied') : 'an unknown state';
}

function changesIn(log: Source<logs.Log>): Source<ChangeLog> {
  const all = everyRecord(log, {
    noun: 'capability change record',
    where: (record) => record.is(CHANGE),
    has: { 'added names': ADDED, state: STATE },
    flaw: (record) =>
      flawInState(record) ?? (hasUnnamedAddition(record) ? doubtful('an addition that is no name') : undefined),
    passes: 'has the added names and a valid state',
    judgesRefused: true,
  });
  const decided = everyRecord(log, {
    noun: 'decided change',
    where: (record) => record.is(CHANGE) && ['approved', 'denied'].includes(stateOf(record) ?? ''),
    has: { approver: APPROVER, time: logs.TIMED },
    flaw: flawInDecision,
    passes: 'has an approver and a time',
    judgesRefused: true,
  });
  const names = logs.foldRecords(log, {
    start() {
      const latest: ChangeLog['latest'] = new Map();
      let firstMs: number | undefined;
      let hasUnnamed = false;
      return {
        add(record) {
          firstMs ??= record.instant?.ms;
          if (!record.is(CHANGE) || latest.size >= MAX_NAMES) return;
          hasUnnamed ||= hasUnnamedAddition(record);
          const change = { value: stateOf(record) ?? '', evidence: record.cite('the change record') };
          for (const name of namesIn(record)) latest.set(name, change);
        },
        finish: (read) => ({
          latest,
          mentioned: new Set([...latest.keys()].flatMap(partsOf)),
          firstMs,
          isWhole: !hasUnnamed && latest.size < MAX_NAMES && gapsIn(read).length === 0,
        }),
      };
    },
  });
  return source({
    needs: { all, decided, names },
    collect({ all: changes, decided: decisions, names: found }) {
      const verdict = decisions.judged > 0 ? allOf([changes.verdict, decisions.verdict]) : changes.verdict;
      return { ...changes, ...found, verdict };
    },
  });
}

/** From the host's log if the gate is declared to sit in the host, else from the audit log. */
export const changeLog = source({
  needs: { gate, inHost: attempt(changesIn(logs.hostLog)), inServer: attempt(changesIn(logs.auditLog)) },
  collect({ gate: place, inHost, inServer }, scan): ChangeLog {
    if (place !== 'host') return inServer.value ?? halt(inServer.halted);
    const seen = inServer.value;
    if (seen?.judged && (seen.verdict.status === 'non-compliant' || !inHost.value?.judged)) {
      scan.note('declare.capabilityGate is "host", but 1.3 goes by the change records in the audit log.');
      return seen;
    }
    return inHost.value ?? halt(inHost.halted);
  },
});
