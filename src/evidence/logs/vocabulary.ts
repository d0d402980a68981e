/** The fields, events and words that several checks look for in a log. */

import { optional, type Source, source } from '../../define/source.ts';
import { dig, isObject, isText, membersOf } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { INPUT } from '../../model/verdict.ts';
import { flag, readAs } from '../../readers/setting-types.ts';
import { nonEmptyList } from '../catalog/lists.ts';
import { autoApprovals } from '../clients/approvals.ts';
import { serverEntry } from '../clients/configs.ts';
import { approved } from '../operator/baseline.ts';
import { defineField, defineWords, FIELD, isIdentity, type LogField, looseName } from './fields.ts';
import { foldRecords } from './folds.ts';
import {
  answerIn,
  deciderIn,
  endingIn,
  filterRunIn,
  hintsAtDecision,
  hintsAtRefusal,
  hintsAtRun,
} from './host-words.ts';
import { hostLog } from './log.ts';
import { likenessTo } from './own-records.ts';
import { defineEvent, keyOf, type LogRecord } from './record.ts';

/** For the `has` of a rule on records. */
export const TIMED = { field: FIELD.time, isMet: ({ isTimed }: LogRecord): boolean => isTimed };

export const TASK_ID = defineField('taskId', 'task id, params task id');

const START_EVENTS = new Set('start started startup serverstart serverstarted listening serverlistening'.split(' '));

export function isServerStart({ name }: LogRecord): boolean {
  return START_EVENTS.has(name);
}

export function isAboutTask(record: LogRecord): boolean {
  const { method } = record;
  if (method?.startsWith('tasks/')) return method !== 'tasks/list';
  return record.name.startsWith('task') && record.name !== 'taskslist' && record.has(FIELD.event);
}

const DECIDER_NAMES = 'decision source, consent source, grant source, decided by, granted by, approved by';

/** This and all below is for the host application's log. */
export const HOST = {
  /** Not `FIELD.server`: here, the logger's own name is the host's. */
  server: defineField('server', 'server identity, server, server info, server name, server id', isIdentity),
  source: defineWords('decisionSource', `${DECIDER_NAMES}, source`),
  consent: defineEvent('toolDecision', 'tool consent, tool allowlist'),
  run: defineEvent(
    'toolRun',
    'tool call, tool called, tool run, tool invocation, tool invoked, tool execution, tool executed, mcp tool call, mcp call started',
  ),
};

/** Not a bare `source`, which loggers also use for the code that wrote the record. */
const CERTAIN_SOURCE = defineWords('decisionSource', DECIDER_NAMES, isIdentity);

export function serverOf(record: LogRecord): unknown {
  const server = record.get(HOST.server);
  return keyOf(typeof server === 'object' ? (dig(server, 'name') ?? server) : server);
}

/** Staging and production often share a name. */
export function addressOf(record: LogRecord): unknown {
  const server = record.get(HOST.server);
  return keyOf(dig(server, 'url') ?? dig(server, 'endpoint'));
}

export function areApart(address: unknown, other: unknown): boolean {
  return address !== undefined && other !== undefined && address !== other;
}

/** Without the prefix of `mcp__orders__pay`, if it names this server. */
export function bareToolName(tool: unknown, names: ServerNames): unknown {
  const [, server, bare] = (isText(tool) && /^mcp__(.+?)__(.+)$/.exec(tool)) || [];
  return server !== undefined && names.has(server) ? bare : tool;
}

export interface Decision {
  answer: 'yes' | 'no' | 'waiting' | 'unknown' | 'absent';
  by: 'user' | 'allowlist' | 'automatic' | 'unknown' | 'unnamed';
}

const DECISIONS: Record<ReturnType<typeof answerIn>, Decision> = {
  userYes: { answer: 'yes', by: 'user' },
  yes: { answer: 'yes', by: 'unnamed' },
  allowlisted: { answer: 'yes', by: 'allowlist' },
  automaticYes: { answer: 'yes', by: 'automatic' },
  userNo: { answer: 'no', by: 'user' },
  no: { answer: 'no', by: 'unnamed' },
  automaticNo: { answer: 'no', by: 'automatic' },
  waiting: { answer: 'waiting', by: 'unnamed' },
  unknown: { answer: 'unknown', by: 'unnamed' },
};
const NO_DECISION: Decision = { answer: 'absent', by: 'unnamed' };

function hasAutomaticFlag({ data }: LogRecord): boolean {
  return membersOf(data).some(
    ([key, value]) => value === true && /^auto(?:matic|_?(?:approved?|granted|allowed|accepted))$/i.test(key),
  );
}

function deciderOf(record: LogRecord): Decision['by'] {
  const named = namedDeciderOf(record);
  return (named === 'user' || named === 'unnamed') && hasAutomaticFlag(record) ? 'unknown' : named;
}

function namedDeciderOf(record: LogRecord): Decision['by'] {
  const isCertain = record.has(CERTAIN_SOURCE);
  if (!isCertain && !record.has(HOST.source)) return 'unnamed';
  const decider = deciderIn(record.word(isCertain ? CERTAIN_SOURCE : HOST.source));
  if (decider !== 'part') return decider;
  return isCertain ? 'automatic' : 'unknown';
}

/** What was decided, and by whom. If the answer or its source says that no person decided, none did. */
export function decisionOf(record: LogRecord, field: LogField = FIELD.decision): Decision {
  const said = record.has(field) ? DECISIONS[answerIn(record.word(field))] : NO_DECISION;
  const by = deciderOf(record);
  const isSettled = by === 'unnamed' || said.by === 'allowlist' || (said.by === 'automatic' && by !== 'allowlist');
  return isSettled ? said : { answer: said.answer, by };
}

export function isAllowlistMatch(record: LogRecord): boolean {
  const { answer, by } = decisionOf(record);
  return answer === 'yes' && (by === 'allowlist' || (by !== 'user' && record.name === 'toolallowlist'));
}

export function isAutomatic({ by }: Decision): boolean {
  return by === 'automatic' || by === 'allowlist';
}

/** What cannot be read of a decision, in words that follow "it has", and the mapping that would explain it. */
export function doubtAbout({ answer, by }: Decision): { unclear: string; decidedBy: string } | undefined {
  if (answer === 'unknown' || answer === 'waiting') {
    return { unclear: 'a decision that is no known yes or no', decidedBy: INPUT.setting('map.hostLog.decision') };
  }
  if (by !== 'unknown') return undefined;
  const decidedBy = INPUT.setting('map.hostLog.decisionSource');
  return { unclear: 'a decision source that may or may not be a person', decidedBy };
}

/** For a record that is not of the known kind: whether it may be such a decision under another name. */
export function mayBeDecision(record: LogRecord, { filter }: { filter: LogField }): boolean {
  return !record.has(filter) && (record.has(FIELD.decision) || hintsAtDecision(record.name));
}

export function mayBeRefusal(record: LogRecord): boolean {
  return decisionOf(record).answer === 'no' || hintsAtRefusal(record.name);
}

/** As `mayBeDecision`, without those that let nothing through. */
export function mayBeApproval(record: LogRecord, event: { filter: LogField }): boolean {
  return mayBeDecision(record, event) && !mayBeRefusal(record) && decisionOf(record).answer !== 'waiting';
}

/** The record itself reports a success, which `passageOf` also assumes of one that reports nothing. */
export function reportsSuccess(record: LogRecord): boolean {
  return (record.has(FIELD.outcome) || record.has(FIELD.status)) && passageOf(record) === 'ran';
}

/** For a record that is not of the known kind: whether it may show a tool's run under another name. */
export function mayBeRun(record: LogRecord): boolean {
  if (record.has(HOST.run.filter) || record.name === 'appmessage' || mayBeRefusal(record)) return false;
  return hintsAtRun(record.name) || (record.method === 'tools/call' && reportsSuccess(record));
}

/** Whether the host let a call or a message through. An error may be the host's refusal, or the tool's own. */
export function passageOf(record: LogRecord): 'ran' | 'stopped' | 'unknown' {
  const outcome = record.has(FIELD.outcome) && endingIn(record.word(FIELD.outcome));
  const status = record.has(FIELD.status) && endingIn(record.word(FIELD.status));
  if (outcome === 'stopped' || status === 'stopped') return 'stopped';
  if (outcome === 'ran' || (status === 'ran' && !outcome)) return 'ran';
  const { answer } = decisionOf(record);
  if (answer === 'no' || answer === 'waiting') return 'stopped';
  return outcome || status || answer === 'unknown' || hasFlagAgainstRun(record) ? 'unknown' : 'ran';
}

function hasFlagAgainstRun({ data }: LogRecord): boolean {
  return [data.blocked, data.denied].includes(true) || [data.executed, data.allowed, data.success].includes(false);
}

/** The result of the filter for secrets and personal data: a word, a count, or a block that holds one. */
export function filterRunOf(result: unknown): ReturnType<typeof filterRunIn> {
  if (Array.isArray(result)) return result.length === 0 ? 'nothing' : 'unknown';
  if (!isObject(result)) return Number(result) < 0 ? 'unknown' : filterRunIn(looseName(String(result)));
  const states = [result.enabled, result.completed, result.ran, result.applied];
  if (states.some((state) => readAs(flag, state) === false)) return 'skipped';
  if (result.error) return 'unknown';
  const word = result.status ?? result.result ?? result.completed ?? result.ran ?? result.applied;
  return typeof word === 'object' ? 'unknown' : filterRunOf(word ?? '');
}

/** A switch beside the result outranks it: a filter that is off finds nothing either. */
export function saysFilterIsOff({ data }: LogRecord): boolean {
  return membersOf(data).some(([key, value]) => {
    const [, state] =
      /(?:filter(?:ing)?|redaction)(enabled|active|ran|disabled|skipped|bypassed|)$/.exec(looseName(key)) ?? [];
    if (state === '') return isObject(value) && filterRunOf(value) === 'skipped';
    return state !== undefined && readAs(flag, value) === /^(?:disabled|skipped|bypassed)$/.test(state);
  });
}

/** The place of the first such record in the host's log, which shows that a feature is in use. */
export function firstInHostLog(summary: string, isOne: (record: LogRecord) => boolean): Source<Evidence | undefined> {
  return foldRecords(hostLog, {
    start() {
      let first: Evidence | undefined;
      return {
        add(record) {
          if (!first && isOne(record)) first = record.cite(summary);
        },
        finish: () => first,
      };
    },
  });
}

export interface ServerNames {
  /** Whether a record for which `serverOf` gives this is about the scanned server. */
  has(server: unknown): boolean;
  /** It may be, as `orders-eu` may be `orders`. */
  mayHave(server: unknown): boolean;
}

export const namesOfThisServer = source({
  needs: { entry: optional(serverEntry), identity: optional(approved('identity')) },
  collect({ entry, identity }, { target }): ServerNames {
    const { name, endpoint } = target;
    const url = endpoint?.kind === 'http' ? endpoint.url.href : undefined;
    const known = [name, url, entry?.name, ...(identity?.value.map((software) => software.name) ?? [])];
    const exact = new Set<unknown>([undefined, ...known.filter(isText)]);
    const likenessOf = likenessTo(target, [...known, ...(target.settings.declare?.loggedAs ?? [])].filter(isText));
    return {
      has: (server) => exact.has(server) || (isText(server) && likenessOf(server) === 'same'),
      mayHave: (server) => exact.has(server) || !isText(server) || likenessOf(server) !== 'other',
    };
  },
});

/** For `applies`. A host log covers other servers' tools too, and a blanket approval those that are yet to come. */
export const toolsInScope = source({
  needs: { approvals: optional(autoApprovals) },
  async collect({ approvals }, scan) {
    if (scan.target.settings.hostLog?.length || approvals?.some(({ isBlanket }) => isBlanket)) return;
    await scan.get(nonEmptyList('tools'));
  },
});
