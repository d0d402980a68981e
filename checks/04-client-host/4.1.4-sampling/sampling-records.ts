/** Sampling, as the host's log and the server's log tell of it. */
import {
  attempt,
  blindSpots,
  count,
  defineKeys,
  dig,
  everyRecord,
  type Flaw,
  fail,
  halt,
  INPUT,
  isObject,
  logs,
  noRecords,
  notApplicable,
  passIfAllRead,
  secrets,
  source,
  undecided,
} from '../../../src/check.ts';

export const keys = defineKeys({
  config: {
    samplingRateLimit: "The host's limit on the rate of sampling.",
    samplingFilter: 'True if the host filters secrets and personal data from sampling.',
    samplingApproval: 'True if the host asks the user before each sampling.',
  },
  declare: { sampling: '`false`: the host neither advertises nor receives sampling.' },
  hostLog: {
    sampling: 'True for the record of a decision on sampling.',
    samplingForwarded: 'True for the record of a sampling request sent to the model.',
    requestType: 'The type of a sampling request.',
  },
});

const DECIDED = logs.defineEvent(
  keys.hostLog.sampling,
  'sampling, sampling consent, sampling decision, sampling event',
);
const FORWARDED = logs.defineEvent(
  keys.hostLog.samplingForwarded,
  'sampling forwarded, sampling forward, sampling sent',
);
const REQUEST_TYPE = logs.defineField(keys.hostLog.requestType, 'request type, sampling type, method');
const FILTER_RESULT = logs.defineField(
  'redaction',
  'filter result, filter status, filter, redaction result, redaction, filter applied, filtered',
  logs.anyValue,
);
const MAX_PENDING = 20_000;

/** `sampling_request` is either the whole event or only its arrival. */
function isDecision(record: logs.LogRecord): boolean {
  return (
    record.is(DECIDED) ||
    (!record.has(DECIDED.filter) && record.name === 'samplingrequest' && record.has(logs.FIELD.decision))
  );
}

function isAboutSampling(record: logs.LogRecord): boolean {
  return (
    record.name.startsWith('sampling') ||
    record.method === 'sampling/createMessage' ||
    record.is(DECIDED) ||
    record.is(FORWARDED)
  );
}

const UNCLEAR_RUN: Flaw = {
  unclear: 'a filter result that is not understood',
  decidedBy: INPUT.setting('map.hostLog.redaction'),
};

const NOT_RUN =
  /skip|(?:not.?|un)(?:run|appl|filt|compl|succe)|incompl|disabled|fail|error|pending|bypass|pass.?thr|timeout|^(?:false|off|no)$/i;
const RUN =
  /complet|pass|clean|redact|appl|filtered|success|done|removed|masked|blocked|no.?(?:find|match)|^(?:true|ok|yes|\d+)$/i;
const QUALIFIED = /^(?:not|un|partial)/i;

const judgeRun = logs.remembering((word): Flaw | false => {
  if (NOT_RUN.test(word)) return 'a filter run that was not completed';
  return RUN.test(word) && !QUALIFIED.test(word) ? false : UNCLEAR_RUN;
});

function flawOf(record: logs.LogRecord): Flaw | undefined {
  if (!logs.isNotAutomatic(record) || record.word(logs.FIELD.decision).startsWith('auto'))
    return 'a decision whose source is not the user';
  const result = record.get(FILTER_RESULT);
  if (result === undefined) return undefined;
  const word = isObject(result) ? (result.completed ?? result.ran ?? result.status ?? result.result) : result;
  return ['string', 'boolean', 'number'].includes(typeof word) ? judgeRun(String(word)) || undefined : UNCLEAR_RUN;
}

export const samplingEvents = everyRecord(logs.hostLog, {
  noun: 'sampling record',
  where: isDecision,
  has: {
    'server identity': logs.HOST.server,
    'request id': logs.FIELD.id,
    'request type': REQUEST_TYPE,
    decision: logs.FIELD.decision,
    'decision source': logs.HOST.source,
    'filter result': FILTER_RESULT,
  },
  flaw: flawOf,
  passes: "is complete, with a user's decision and a completed filter run",
  whenNone: `a host log with sampling records, or ${INPUT.setting('declare.sampling')}`,
});

export const promptSecrets = everyRecord(logs.hostLog, {
  noun: 'sampling log record',
  where: isAboutSampling,
  flaw(record) {
    const rule = secrets.secretInLine(record.text);
    return rule && `a credential (${rule})`;
  },
  passes: 'is free of credentials',
});

export const consentOrder = logs.foldRecords(logs.hostLog, {
  start() {
    /** Decisions that no forwarding has used up, by server and request id. */
    const pending = new Map<string, boolean>();
    const breaches = new logs.Tally();
    const unsure = new logs.Tally();
    let forwarded = 0;
    let hasForgotten = false;
    let isFirst = true;
    const requestOf = (record: logs.LogRecord): string =>
      JSON.stringify([logs.serverOf(record), logs.keyOf(record.get(logs.FIELD.id))]);
    return {
      add(record) {
        if (isDecision(record)) {
          if (pending.size >= MAX_PENDING) {
            pending.clear();
            hasForgotten = true;
          }
          pending.set(requestOf(record), logs.saysYes(record.word(logs.FIELD.decision)));
        }
        if (record.is(FORWARDED) || (isDecision(record) && dig(record.data, 'forwarded') === true)) {
          forwarded += 1;
          const request = requestOf(record);
          const isApproved = pending.get(request);
          pending.delete(request);
          if (!record.has(logs.FIELD.id)) unsure.add(record, 'no request id');
          else if (isApproved === false) breaches.add(record, 'a decision that was no approval');
          else if (!isApproved) (isFirst || hasForgotten ? unsure : breaches).add(record, 'no approval before it');
        }
        isFirst = false;
      },
      finish(log) {
        if (forwarded === 0)
          return noRecords(log, 'forwarded sampling request', INPUT.setting('map.config.samplingApproval'));
        const of = `Of ${count(forwarded, 'forwarded sampling request')}`;
        if (breaches.count > 0) return fail(`${of}, ${breaches.description}.`, ...breaches.examples);
        return unsure.count > 0
          ? undecided(`${of}, ${unsure.description}.`, 'a fuller host log', ...unsure.examples)
          : passIfAllRead(log, `Each forwarded sampling request follows its approval (${forwarded} judged).`);
      },
    };
  },
});

/** Sampling is a client capability, so only the server's log of other clients' requests shows it. */
const advertised = logs.foldRecords(logs.auditLog, {
  start() {
    const without = new logs.Tally();
    let isAdvertised = false;
    return {
      add(record) {
        if (isAdvertised) return;
        const capabilities = record.get(logs.FIELD.clientCapabilities);
        if (
          record.method === 'sampling/createMessage' ||
          (capabilities !== undefined && mayNameSampling(capabilities))
        ) {
          isAdvertised = !record.isOurs;
        } else if (capabilities !== undefined && without.count === 0 && record.isRequest && !record.isOurs) {
          without.add(record, 'client capabilities without sampling');
        }
      },
      finish: (log) => (isAdvertised || blindSpots(log).length > 0 ? [] : without.examples),
    };
  },
});

/** A digest or a count of the capabilities says nothing either way. */
function mayNameSampling(capabilities: unknown): boolean {
  if (isObject(capabilities)) return Boolean(capabilities.sampling);
  if (Array.isArray(capabilities))
    return capabilities.some((name) => typeof name !== 'string' || name.includes('sampling'));
  return typeof capabilities !== 'string' || !/^[[{]/.test(capabilities) || capabilities.includes('sampling');
}

/** Not applicable once the server's log shows clients without sampling only, and the host's log has none either. */
export const samplingInUse = source({
  needs: { without: attempt(advertised), mentions: attempt(promptSecrets) },
  collect({ without, mentions }) {
    if (without.value?.length && !mentions.value?.judged) {
      halt(notApplicable("No client in the server's audit log advertises sampling.", ...without.value));
    }
  },
});
