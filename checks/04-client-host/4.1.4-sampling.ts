import {
  attempt,
  core,
  defineCheck,
  defineKeys,
  dig,
  doubtful,
  type Evidence,
  everyRecord,
  type Flaw,
  failOnly,
  halt,
  INPUT,
  isFiniteLimit,
  isObject,
  isOn,
  judgeRecords,
  logs,
  notApplicable,
  oldExpectSettings,
  oldJudgeSetting,
  operator,
  secrets,
  source,
  supporting,
  unreadLines,
  verdictOf,
} from '../../src/check.ts';

const keys = defineKeys({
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
  // `sampling_request` is either the whole event or only its arrival.
  (record) => record.name === 'samplingrequest' && record.has(logs.FIELD.decision),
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

function isAboutSampling(record: logs.LogRecord): boolean {
  const isNamed = record.name.startsWith('sampling') || record.method === 'sampling/createMessage';
  return isNamed || record.is(DECIDED) || record.is(FORWARDED);
}

const UNCLEAR_RUN = doubtful('a filter result that is not understood', 'map.hostLog.redaction');
const NOT_RUN =
  /skip|(?:not.?|un)(?:run|appl|filt|compl|succe)|incompl|disabled|fail|error|pending|bypass|pass.?thr|timeout|^(?:false|off|no)$/i;
const RUN =
  /complet|pass|clean|redact|appl|filtered|success|done|removed|masked|blocked|no.?(?:find|match)|^(?:true|ok|yes|\d+)$/i;
const QUALIFIED = /^(?:not|un|partial)/i;

const flawInRun = logs.remembering((word): Flaw | false => {
  if (NOT_RUN.test(word)) return 'a filter run that was not completed';
  return RUN.test(word) && !QUALIFIED.test(word) ? false : UNCLEAR_RUN;
});

function flawOf(record: logs.LogRecord): Flaw | undefined {
  if (!logs.isNotAutomatic(record) || record.word(logs.FIELD.decision).startsWith('auto'))
    return 'a decision whose source is not the user';
  const result = record.get(FILTER_RESULT);
  if (result === undefined) return undefined;
  const word = isObject(result) ? (result.completed ?? result.ran ?? result.status ?? result.result) : result;
  return ['string', 'boolean', 'number'].includes(typeof word) ? flawInRun(String(word)) || undefined : UNCLEAR_RUN;
}

const samplingEvents = everyRecord(logs.hostLog, {
  noun: 'sampling record',
  where: (record) => record.is(DECIDED),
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

const promptSecrets = everyRecord(logs.hostLog, {
  noun: 'sampling log record',
  where: isAboutSampling,
  flaw(record) {
    const rule = secrets.secretInLine(record.text);
    return rule && `a credential (${rule})`;
  },
  passes: 'is free of credentials',
});

const consentOrder = logs.foldRecords(logs.hostLog, {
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
        if (record.is(DECIDED)) {
          if (pending.size >= MAX_PENDING) {
            pending.clear();
            hasForgotten = true;
          }
          pending.set(requestOf(record), logs.saysYes(record.word(logs.FIELD.decision)));
        }
        if (record.is(FORWARDED) || (record.is(DECIDED) && dig(record.data, 'forwarded') === true)) {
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
      finish: (log) =>
        judgeRecords(log, {
          noun: 'forwarded sampling request',
          judged: forwarded,
          breaches: [breaches],
          unclear: { records: unsure, decidedBy: 'a fuller host log' },
          ifClean: `Each forwarded sampling request follows its approval (${forwarded} judged).`,
          whenNone: INPUT.setting('map.config.samplingApproval'),
        }),
    };
  },
});

/** A request of another client, if the server's log shows that none of them advertises sampling. */
const withoutSampling = logs.foldRecords(logs.auditLog, {
  start() {
    let example: Evidence | undefined;
    let isAdvertised = false;
    return {
      add(record) {
        if (isAdvertised) return;
        const capabilities = record.get(logs.FIELD.clientCapabilities);
        if (record.method === 'sampling/createMessage' || mayNameSampling(capabilities)) isAdvertised = !record.isOurs;
        else if (capabilities !== undefined && !example && record.isRequest && !record.isOurs) {
          example = record.cite('client capabilities without sampling');
        }
      },
      finish: (log) => (isAdvertised || unreadLines(log).length > 0 ? undefined : example),
    };
  },
});

/** A digest or a count of the capabilities says nothing either way. */
function mayNameSampling(capabilities: unknown): boolean {
  if (capabilities === undefined) return false;
  if (isObject(capabilities)) return Boolean(capabilities.sampling);
  if (Array.isArray(capabilities))
    return capabilities.some((name) => typeof name !== 'string' || name.includes('sampling'));
  return typeof capabilities !== 'string' || !/^[[{]/.test(capabilities) || capabilities.includes('sampling');
}

/** Not applicable once the server's log shows clients without sampling only, and the host's log has none either. */
const samplingInUse = source({
  needs: { without: attempt(withoutSampling), mentions: attempt(promptSecrets) },
  collect({ without, mentions }) {
    if (without.value && !mentions.value?.judged) {
      halt(notApplicable("No client in the server's audit log advertises sampling.", without.value));
    }
  },
});

function demandsApproval(value: unknown): boolean {
  return isOn(value) || (typeof value === 'string' && /^(?:ask|prompt|confirm|manual|required?)$/i.test(value));
}

export default defineCheck({
  id: '4.1.4',
  title: 'Ask before sampling, and filter what reaches the model',
  level: 2,
  severity: 'medium',
  tags: ['host'],
  description:
    "Sampling lets a server send its own prompt to the user's model and read the answer. Unchecked, it spends the user's budget and can draw secrets and personal data out of the conversation.",
  remediation: `Forward a sampling request only after the user approves it, and filter secrets and personal data out first. Limit the rate. Log who asked for what under which id, who decided and how, and what the filter did. Leave the prompt out.

If the host has no use for sampling, stop advertising it, and set declare.sampling to false in the settings.`,
  keys,
  applies: [
    operator.hostInScope,
    operator.unlessRuledOut(keys.declare.sampling, 'the host neither advertises nor receives sampling'),
  ],
  assertions: {
    'event-record': core({
      expects:
        "Each sampling record has the server, request id, request type, a user's decision and a completed filter run.",
      ...verdictOf(samplingEvents, { samplingInUse }),
    }),
    'consent-first': supporting({
      expects: 'A sampling request reaches the model only after the user has approved it.',
      needs: {
        samplingInUse,
        order: attempt(consentOrder),
        approval: attempt(operator.oldMapped(keys.config.samplingApproval)),
      },
      judge({ order, approval }) {
        const logged = order.halted ?? order.value;
        if (!approval.value || logged.status === 'non-compliant') return logged;
        const configured = oldJudgeSetting(keys.config.samplingApproval, approval, { isGood: demandsApproval });
        return logged.status === 'compliant' && configured.status === 'compliant' ? logged : configured;
      },
    }),
    'filter-on': supporting(
      oldExpectSettings({
        expects: 'The filter for secrets and personal data is on.',
        needs: { samplingInUse },
        keys: [keys.config.samplingFilter],
        isGood: isOn,
      }),
    ),
    'no-raw-prompts': failOnly({
      expects: 'No sampling record holds a credential.',
      ...verdictOf(promptSecrets),
    }),
    'rate-limit': supporting(
      oldExpectSettings({
        expects: 'The host limits the rate of sampling.',
        needs: { samplingInUse },
        keys: [keys.config.samplingRateLimit],
        isGood: isFiniteLimit,
      }),
    ),
  },
});
