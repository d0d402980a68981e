/** What 7.1.1 reads from the records that are in the audit log already. */

import {
  count,
  defineKeys,
  doubtful,
  type Evidence,
  everyRecord,
  fail,
  isObject,
  isTooDeep,
  logs,
  oldJudgeSet,
  operator,
  source,
  undecided,
} from '../../../src/check.ts';

export const keys = defineKeys({
  config: {
    logShipping: 'Where the audit log is shipped to.',
    logProtection: 'Write-once storage, or the signing of batches, for the audit log.',
  },
  log: {
    arguments: "A tool call's arguments.",
    authentication: 'True for the record of a failed authentication.',
    approval: 'True for the record of an approval.',
    denial: 'True for the record of a denial.',
  },
});

/** pino and its like put the event type in the message. A sentence there is none. */
function hasEventType(record: logs.LogRecord): boolean {
  return record.has(logs.FIELD.event) || record.method !== undefined || /^\S+$/.test(record.message);
}

/** A sentence about no request, such as "Listening on port 3000": the application's log may share the file. */
function isRemark(record: logs.LogRecord): boolean {
  if (hasEventType(record) || !record.has(logs.FIELD.message)) return false;
  return !record.has(logs.FIELD.id) && !record.has(logs.FIELD.correlationId);
}

const REMARK = doubtful('only a message, and may be no audit record', 'map.log.audit');

/** The logger adds these itself, so a refused request is no excuse. */
const loggerFields = everyRecord(logs.auditLog, {
  noun: 'record',
  where: () => true,
  flaw: (record) => (isRemark(record) ? REMARK : undefined),
  judgesRefused: true,
  has: {
    timestamp: logs.FIELD.time,
    'event type': { field: logs.FIELD.event, isMet: (record) => (isRemark(record) ? undefined : hasEventType(record)) },
    'server identity': {
      field: logs.FIELD.server,
      isMet: (record) => record.has(logs.FIELD.server) || (isRemark(record) ? undefined : false),
    },
  },
  passes: 'has a timestamp, an event type and a server identity',
});

const isLifecycle = logs.remembering((name) => /^(?:server)?(?:ready|stop|stopp(?:ed|ing)|shutdown|exit)$/.test(name));

/** Whichever request it counts, it ties records together. A bare `id` may be the record's own. */
const REQUEST_ID = logs.defineField('correlationId', 'request id');

const correlationIds = everyRecord(logs.auditLog, {
  noun: 'operation record',
  where: (record) =>
    record.method !== undefined || !(isRemark(record) || logs.isServerStart(record) || isLifecycle(record.name)),
  has: {
    'correlation id': {
      field: logs.FIELD.correlationId,
      isMet: (record) => record.has(logs.FIELD.correlationId) || record.has(logs.FIELD.rpcId) || record.has(REQUEST_ID),
    },
  },
  passes: 'has a correlation id',
});

export const coreFields = source({
  needs: { own: loggerFields, correlated: correlationIds },
  collect({ own, correlated }) {
    const { records, unparsed, overlong, isMapped } = own.log;
    const verdicts = records > 0 ? [own.verdict, correlated.verdict] : [own.verdict];
    // With `map.log.audit`, the operator says that the file holds other things too.
    if (records > 0 && unparsed.count > 0 && !isMapped(logs.FIELD.isAudit)) {
      const lines = count(unparsed.count, 'line');
      verdicts.push(fail(`The audit log has ${lines} with no structured record.`, ...unparsed.examples));
    }
    if (overlong.count > 0) {
      const lines = count(overlong.count, 'line');
      verdicts.push(undecided(`${lines} could not be read.`, 'shorter lines', ...overlong.examples));
    }
    return oldJudgeSet({ verdicts });
  },
});

export const earlierToolCalls = everyRecord(logs.auditLog, {
  noun: 'tools/call record',
  // Other records of the same call, such as its progress, need not repeat the name.
  where: (record) => record.method === 'tools/call' && !/progress|cancel|notification/.test(record.name),
  has: { "tool's name": logs.FIELD.tool },
  passes: 'names the tool',
});

export const EVENT_KINDS = ['elicitation', 'approval', 'denial', 'task'] as const;
type EventKind = (typeof EVENT_KINDS)[number];

function inNameOrDecision(pattern: RegExp): (record: logs.LogRecord) => boolean {
  const matches = logs.remembering((word) => pattern.test(word));
  return (record) => matches(record.name) || matches(record.word(logs.FIELD.decision));
}

function isElicitation({ name, method }: logs.LogRecord): boolean {
  return name.includes('elicit') || method === 'elicitation/create';
}

const EVENTS = {
  elicitation: logs.defineEvent('elicitation', '', isElicitation),
  approval: logs.defineEvent(keys.log.approval, '', inNameOrDecision(/approv|consent/)),
  denial: logs.defineEvent(keys.log.denial, '', inNameOrDecision(/deny|denied|denial|forbidden/)),
};

function isOfKind(record: logs.LogRecord, kind: EventKind): boolean {
  return kind === 'task' ? record.has(logs.TASK_ID) || logs.isAboutTask(record) : record.is(EVENTS[kind]);
}

/** The first record of each kind. */
export const eventKinds = logs.foldRecords(logs.auditLog, {
  start() {
    const found = new Map<EventKind, Evidence>();
    let wanted: readonly EventKind[] = EVENT_KINDS;
    return {
      add(record) {
        for (const kind of wanted) {
          if (!isOfKind(record, kind)) continue;
          found.set(kind, record.cite(`a record of the kind ${kind}`));
          wanted = EVENT_KINDS.filter((candidate) => !found.has(candidate));
        }
      },
      finish: ({ searched }) => ({ found, searched }),
    };
  },
});

const ARGUMENTS = logs.defineField(
  keys.log.arguments,
  'arguments, params arguments, tool arguments, gen ai tool call arguments, tool args, args, tool input, input',
  logs.anyValue,
);
const MASK =
  /redact|masked|withheld|omitted|hidden|filtered|\*{3}|^sha\d+[:-]|^[\da-f]{32,128}$|^[<[].*[>\]]$|^(?:string|number|boolean|object|array)$/i;

/** Every value is there as it was sent. A list is taken for argument names. */
function isInFull(written: unknown): boolean {
  if (typeof written === 'string') return /^\{\s*"/.test(written) && !MASK.test(written);
  const values = isObject(written) && !isTooDeep(written) ? Object.values(written) : [];
  const texts = values.map((value) => (typeof value === 'string' ? value : JSON.stringify(value).slice(1)));
  return texts.length > 0 && !texts.some((text) => MASK.test(text));
}

const sensitiveTools = source({
  needs: { tools: operator.approved('tools') },
  collect: ({ tools }) => new Set<unknown>(tools.value.filter(({ sensitive }) => sensitive).map(({ name }) => name)),
});

export const sensitiveCalls = everyRecord(logs.auditLog, {
  needs: { sensitive: sensitiveTools },
  noun: 'sensitive call record',
  where: (record, { sensitive }) => record.has(ARGUMENTS) && sensitive.has(record.get(logs.FIELD.tool)),
  judgesRefused: true,
  flaw: (record) => (isInFull(record.get(ARGUMENTS)) ? 'the full arguments' : undefined),
  passes: 'withholds the arguments',
});
