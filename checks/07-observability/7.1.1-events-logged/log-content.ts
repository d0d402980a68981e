/** What 7.1.1 reads from the records that are in the audit log already. */

import {
  allOf,
  count,
  defineKeys,
  doubtful,
  type Evidence,
  everyRecord,
  type Flaw,
  fail,
  logs,
  setting,
  source,
} from '../../../src/check.ts';
import { shippingTarget, storeProtection } from './store.ts';

export const keys = defineKeys({
  config: {
    logShipping: setting(shippingTarget, 'Where the audit log is shipped to.'),
    logProtection: setting(storeProtection, 'Write-once storage, or the signing of batches, for the audit log.'),
  },
  log: {
    arguments: "A tool call's arguments.",
    authentication: 'True for the record of a failed authentication.',
    approval: 'True for the record of an approval.',
    denial: 'True for the record of a denial.',
  },
});

/** Only a sentence says what it is about. */
function isInWords(record: logs.LogRecord): boolean {
  return !record.has(logs.FIELD.event) && record.method === undefined && /\s/.test(record.message);
}

/** A sentence about no request, such as "Listening on port 3000": the application's log may share the file. */
function isRemark(record: logs.LogRecord): boolean {
  return (
    isInWords(record) && !record.has(logs.FIELD.id) && !record.has(logs.FIELD.correlationId) && !record.isAccessLine
  );
}

const REMARK = doubtful('only a message, and may be no audit record', 'map.log.audit');
const CHANGING_MESSAGE = doubtful('a message that may not name a kind of event', 'map.log.event');

/** pino and its like put the event type in the message. */
function doubtAboutEventType(record: logs.LogRecord): Flaw | undefined {
  if (!isInWords(record)) return undefined;
  if (isRemark(record)) return REMARK;
  return record.hasKind || record.isAccessLine ? undefined : CHANGING_MESSAGE;
}

/** The logger adds these itself, so a refused request is no excuse. */
const loggerFields = everyRecord(logs.auditLog, {
  noun: 'record',
  where: () => true,
  flaw: doubtAboutEventType,
  judgesRefused: true,
  has: {
    timestamp: logs.TIMED,
    'event type': { field: logs.FIELD.event, isMet: (record) => !record.isOfNoKind },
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

/** The logger has a field for it, so no other id stands in. */
const EMPTY_CORRELATION_ID = /correlation[-_.]?id"\s*:\s*""/i;

const correlationIds = everyRecord(logs.auditLog, {
  noun: 'operation record',
  where: (record) =>
    record.method !== undefined || !(isRemark(record) || logs.isServerStart(record) || isLifecycle(record.name)),
  has: {
    'correlation id': {
      field: logs.FIELD.correlationId,
      isMet: (record) =>
        record.has(logs.FIELD.correlationId) ||
        ((record.has(logs.FIELD.rpcId) || record.has(REQUEST_ID)) && !EMPTY_CORRELATION_ID.test(record.text)),
    },
  },
  passes: 'has a correlation id',
});

export const coreFields = source({
  needs: { own: loggerFields, correlated: correlationIds, nested: logs.nestedTimes },
  collect({ own, correlated, nested }) {
    const { records, unparsed, isMapped } = own.log;
    const verdicts = records > 0 ? [own.verdict, correlated.verdict] : [own.verdict];
    if (nested) verdicts.push(nested);
    // With `map.log.audit`, the operator says that the file holds other things too.
    if (records > 0 && unparsed.count > 0 && !isMapped(logs.FIELD.isAudit)) {
      const lines = count(unparsed.count, 'line');
      verdicts.push(fail(`The audit log has ${lines} with no structured record.`, ...unparsed.examples));
    }
    return allOf(verdicts);
  },
});

const isAboutSignal = logs.remembering((name) => /progress|cancel|notification/.test(name));

export const earlierToolCalls = everyRecord(logs.auditLog, {
  noun: 'tools/call record',
  // Other records of the same call, such as its progress, need not repeat the name.
  where: (record) => (record.method === 'tools/call' ? !isAboutSignal(record.name) : record.is(logs.HOST.run)),
  has: { "tool's name": logs.FIELD.tool },
  passes: 'names the tool',
});

export const EVENT_KINDS = ['elicitation', 'approval', 'denial', 'task'] as const;
type EventKind = (typeof EVENT_KINDS)[number];

/** The whole name has to be about a request: `invoice_approved` is a tool's own business. */
function inNameOrDecision(words: string): (record: logs.LogRecord) => boolean {
  const about = '(?:mcp|tool|call|request|user|human|access|permission|policy|scope|authz|authori[sz]ation)*';
  const pattern = new RegExp(`^${about}(?:${words})(?:granted|given|decision|recorded|requested)?$`);
  const matches = logs.remembering((word) => pattern.test(word));
  return (record) =>
    matches(record.name) || (record.has(logs.FIELD.decision) && matches(record.word(logs.FIELD.decision)));
}

const mentionsElicitation = logs.remembering((name) => name.includes('elicit'));

function isElicitation({ name, method }: logs.LogRecord): boolean {
  return mentionsElicitation(name) || method === 'elicitation/create';
}

const EVENTS = {
  elicitation: logs.defineEvent('elicitation', '', isElicitation),
  approval: logs.defineEvent(keys.log.approval, '', inNameOrDecision('approv(?:al|ed?)|consent(?:ed)?')),
  denial: logs.defineEvent(keys.log.denial, '', inNameOrDecision('deny|denied|denial|forbidden')),
};

const IS_OF_KIND: Record<EventKind, (record: logs.LogRecord) => boolean> = {
  elicitation: (record) => record.is(EVENTS.elicitation),
  approval: (record) => record.is(EVENTS.approval),
  denial: (record) => record.is(EVENTS.denial),
  task: (record) => record.has(logs.TASK_ID) || logs.isAboutTask(record),
};

/** The first record of each kind. */
export const eventKinds = logs.foldRecords(logs.auditLog, {
  start() {
    const found = new Map<EventKind, Evidence>();
    function addAll(records: logs.LogRecord[]): void {
      for (const kind of EVENT_KINDS) {
        const first = found.has(kind) ? undefined : records.find(IS_OF_KIND[kind]);
        if (first) found.set(kind, first.cite(`a record of the kind ${kind}`));
      }
    }
    return { add: (record) => addAll([record]), addAll, finish: ({ searched }) => ({ found, searched }) };
  },
});
