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
  type mcp,
  membersOf,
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
const NO_PERSON =
  /^(?:auto(?:matic)?(?:approved?|approval)?|system|default|policy|tbd|todo|unassigned|pending|approved)$/;
const MAX_NAMES = 50_000;

interface Change extends operator.Stated<string> {
  server: unknown;
  /** Undefined if the record does not say. */
  kind: string | undefined;
}

/** What the gate's log says about new tools, prompts and resources. The verdict is on whether it is complete. */
export interface ChangeLog extends Survey {
  /** The state in the latest record that adds this name to this server. */
  latest(this: void, name: string, kind: mcp.ListKind): Change | undefined;
  /** For a name that `latest` lacks: a record has it for another server or list. */
  isNamedElsewhere(this: void, name: string): boolean;
  /** Some record names an addition. */
  hasNames: boolean;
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

function kindIn(text: unknown): string | undefined {
  const [kind, other] = new Set(isText(text) ? text.toLowerCase().match(/tool|prompt|resource/g) : []);
  return other ? undefined : kind;
}

/** Each added name, with its kind if the record or the list that it stands in says one. */
function additionsIn(record: logs.LogRecord): { name: string; kind: string | undefined }[] {
  const added = record.get(ADDED);
  const fieldNames = Object.keys(record.data).filter((key) => record.data[key] === added);
  const ofRecord = [record.data.kind, record.data.list, record.data.type, record.method, ...fieldNames]
    .map(kindIn)
    .find(Boolean);
  const kindOf = (name: string): string | undefined => {
    const lists = membersOf(added).filter(([, items]) => itemsIn(items).includes(name));
    return kindIn(lists.map(([key]) => key).join()) ?? ofRecord;
  };
  return itemsIn(added)
    .filter(isText)
    .map((name) => ({ name, kind: kindOf(name) }));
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
      const byName = new Map<string, Change[]>();
      let firstMs: number | undefined;
      let hasUnnamed = false;
      let kept = 0;
      return {
        add(record) {
          firstMs ??= record.instant?.ms;
          if (!record.is(CHANGE) || kept >= MAX_NAMES) return;
          hasUnnamed ||= hasUnnamedAddition(record);
          const stated = { value: stateOf(record) ?? '', evidence: record.cite('the change record') };
          // The audit log's other servers never come here.
          const server = log === logs.hostLog ? logs.serverOf(record) : undefined;
          for (const { name, kind } of additionsIn(record)) {
            const earlier = byName.get(name) ?? [];
            const others = earlier.filter((change) => change.server !== server || change.kind !== kind);
            kept += others.length + 1 - earlier.length;
            byName.set(name, [...others, { ...stated, server, kind }]);
          }
        },
        finish: (read) => ({
          byName,
          mentioned: new Set([...byName.keys()].flatMap((name) => partsOf(name).filter((part) => part !== name))),
          firstMs,
          isWhole: !hasUnnamed && kept < MAX_NAMES && gapsIn(read).length === 0,
        }),
      };
    },
  });
  return source({
    needs: { all, decided, names, ours: logs.namesOfThisServer },
    collect({ all: changes, decided: decisions, names: { byName, ...found }, ours }) {
      const verdict = decisions.judged > 0 ? allOf([changes.verdict, decisions.verdict]) : changes.verdict;
      const changesTo = (name: string, wanted: mcp.ListKind): Change[] =>
        (byName.get(name) ?? []).filter(({ kind = '' }) => wanted.startsWith(kind));
      return {
        ...changes,
        ...found,
        verdict,
        hasNames: byName.size > 0,
        latest: (name, kind) => changesTo(name, kind).findLast(({ server }) => ours.has(server)),
        isNamedElsewhere: (name) => byName.has(name),
      };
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
