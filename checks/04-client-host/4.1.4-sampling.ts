import {
  attempt,
  clients,
  core,
  defineCheck,
  defineKeys,
  dig,
  doubtful,
  everyRecord,
  expectSettings,
  type Flaw,
  failOnly,
  halt,
  INPUT,
  judgeRecords,
  judgeSetting,
  logs,
  notApplicable,
  operator,
  secrets,
  setting,
  source,
  supporting,
  types,
  unreadLines,
  verdictOf,
} from '../../src/check.ts';

/** "Always" and "never" are left out: they may be about asking, or about approving. */
const APPROVAL_MODE = types.flagOr('approval mode', {
  on: /^(?:(?:always)?(?:ask|prompt|confirm)(?:always|user|everytime)?|manual|required?|interactive|user|human)$/,
  off: /^(?:auto(?:matic)?|(?:auto|always)(?:approved?|allow|accept)|allow(?:all|always)?|bypass|skip|neverask)$/,
});

const keys = defineKeys({
  config: {
    samplingRateLimit: setting(types.amount, "The host's limit on the rate of sampling."),
    samplingFilter: setting(
      types.flagOr('flag', { on: /^(?:redact|mask|block|enforced?|strict)$/, off: /^(?:warn|log|audit)(?:only)?$/ }),
      'True if the host filters secrets and personal data from sampling.',
    ),
    samplingApproval: setting(APPROVAL_MODE, 'True if the host asks the user before each sampling.'),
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
/** Under these names `false` says that the filter did not run. Under the others it may have found nothing. */
const FILTER_RAN = logs.defineField('redaction', 'filter, filter applied');
const MAX_PENDING = 20_000;

function isSampling(record: logs.LogRecord): boolean {
  return record.is(DECIDED) || record.is(FORWARDED) || record.method === 'sampling/createMessage';
}

function mayBeSampling(record: logs.LogRecord): boolean {
  return record.name.includes('sampling') || isSampling(record);
}

/** An event such as `sampling_approved`, which may hold a decision that the known events do not. */
function isUnknownDecision(record: logs.LogRecord): boolean {
  const isKnown = record.is(DECIDED) || record.is(FORWARDED);
  return !isKnown && mayBeSampling(record) && logs.mayBeDecision(record, DECIDED);
}

const UNKNOWN_EVENT = doubtful('an event name that is not known', 'map.hostLog.sampling');
const UNCLEAR_RUN = doubtful('a filter result that is not understood', 'map.hostLog.redaction');

function flawOf(record: logs.LogRecord): Flaw | undefined {
  if (!record.is(DECIDED)) return UNKNOWN_EVENT;
  const decision = logs.decisionOf(record);
  if (logs.isAutomatic(decision)) return 'a decision whose source is not the user';
  const run = record.has(FILTER_RESULT) ? logs.filterRunOf(record.get(FILTER_RESULT)) : undefined;
  if (run === 'skipped' || record.get(FILTER_RAN) === false) return 'a filter run that was not completed';
  return logs.doubtAbout(decision) ?? (run && run !== 'completed' ? UNCLEAR_RUN : undefined);
}

const FIELDS = {
  'server identity': logs.HOST.server,
  'request id': logs.FIELD.id,
  'request type': REQUEST_TYPE,
  decision: logs.FIELD.decision,
  'decision source': logs.HOST.source,
  'filter result': FILTER_RESULT,
};

const samplingEvents = everyRecord(logs.hostLog, {
  noun: 'sampling record',
  where: (record) => record.is(DECIDED) || isUnknownDecision(record),
  has: Object.fromEntries(
    Object.entries(FIELDS).map(([name, field]) => [
      name,
      { field, isMet: (record: logs.LogRecord) => (record.is(DECIDED) ? record.has(field) : undefined) },
    ]),
  ),
  flaw: flawOf,
  passes: "is complete, with a user's decision and a completed filter run",
  whenNone: `a host log with sampling records, or ${INPUT.setting('declare.sampling')}`,
});

const promptSecrets = everyRecord(logs.hostLog, {
  noun: 'sampling log record',
  where: mayBeSampling,
  flaw(record) {
    const rule = secrets.secretInLine(record.text);
    return rule && `a credential (${rule})`;
  },
  passes: 'is free of credentials',
});

type Consent = 'given' | 'withheld' | 'unclear';

function consentIn(record: logs.LogRecord): Consent {
  const decision = logs.decisionOf(record);
  if (decision.answer === 'no' || decision.answer === 'waiting' || logs.isAutomatic(decision)) return 'withheld';
  return decision.answer === 'yes' && decision.by === 'user' ? 'given' : 'unclear';
}

function idOf(record: logs.LogRecord): string {
  return String(logs.keyOf(record.get(logs.FIELD.id)));
}

const consentOrder = logs.foldRecords(logs.hostLog, {
  start() {
    /** Decisions that no forwarding has used up. */
    let pending = new logs.PerServer<Consent>('unclear');
    const [breaches, unsure] = [new logs.Tally(), new logs.Tally()];
    let forwarded = 0;
    let isFirst = true;
    let hasLostDecision = false;
    let hasOddDecision = false;

    const take = (record: logs.LogRecord): Consent | undefined => pending.take(idOf(record), logs.serverOf(record));

    function keep(record: logs.LogRecord, consent: Consent): void {
      const isFull = pending.size >= MAX_PENDING;
      if (isFull) pending = new logs.PerServer<Consent>('unclear');
      hasLostDecision ||= isFull || !record.has(logs.FIELD.id);
      if (record.has(logs.FIELD.id)) pending.set(idOf(record), logs.serverOf(record), consent);
    }

    function addDecision(record: logs.LogRecord, consent: Consent): void {
      keep(record, consent);
      hasOddDecision ||= consent === 'unclear' || logs.isAutomatic(logs.decisionOf(record));
    }

    function addForwarding(record: logs.LogRecord): void {
      forwarded += 1;
      const earlier = take(record);
      const own = record.has(logs.FIELD.decision) ? consentIn(record) : undefined;
      const consent = own === 'unclear' ? (earlier ?? own) : (own ?? earlier);
      const mayBeUnseen = isFirst || hasLostDecision;
      if (consent === 'withheld') breaches.add(record, "a decision that was no user's approval");
      else if (consent === 'unclear') unsure.add(record, 'a decision that is not understood');
      else if (consent === 'given') return;
      else if (!record.has(logs.FIELD.id)) unsure.add(record, 'no request id');
      else (mayBeUnseen ? unsure : breaches).add(record, 'no approval before it');
    }

    return {
      add(record) {
        const isDecided = record.is(DECIDED);
        if (isDecided) addDecision(record, consentIn(record));
        if (record.is(FORWARDED) || (isDecided && dig(record.data, 'forwarded') === true)) addForwarding(record);
        else if (isUnknownDecision(record)) addDecision(record, 'unclear');
        else if (!isDecided && mayBeUnnamedDecision(record)) keep(record, take(record) ?? 'unclear');
        isFirst = false;
      },
      finish: (log) => ({
        isSilent: forwarded === 0 && !hasOddDecision && unreadLines(log).length === 0,
        verdict: judgeRecords(log, {
          noun: 'forwarded sampling request',
          judged: forwarded,
          breaches: [breaches],
          unclear: { records: unsure, decidedBy: `a fuller host log, or ${INPUT.setting('map.hostLog')}` },
          ifClean: 'Each forwarded sampling request follows its approval.',
          whenNone: `${INPUT.setting('map.hostLog.samplingForwarded')}, or ${INPUT.setting('map.config.samplingApproval')}`,
        }),
      }),
    };
  },
});

/** An event such as `user_approval`, which only its request id may tie to a sampling. */
function mayBeUnnamedDecision(record: logs.LogRecord): boolean {
  return record.has(logs.FIELD.id) && !record.has(logs.FIELD.tool) && logs.mayBeDecision(record, DECIDED);
}

/** Not applicable once the server's log shows clients without sampling only, and the host's log has none either. */
const samplingInUse = source({
  needs: { advertising: attempt(clients.advertising('sampling')), mentions: attempt(promptSecrets) },
  collect({ advertising: { value: inAuditLog }, mentions: { value: inHostLog } }) {
    if (!inAuditLog?.absent || inHostLog?.judged) return;
    if ([inAuditLog, inHostLog].some((read) => read && unreadLines(read.log).length > 0)) return;
    halt(notApplicable("No client in the server's audit log advertises sampling.", inAuditLog.absent));
  },
});

const noSampling = operator.ruledOut(keys.declare.sampling, 'the host neither advertises nor receives sampling', [
  logs.firstInHostLog('a sampling record', isSampling),
  clients.advertised('sampling'),
]);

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
  unlessDeclared: [operator.noHost, noSampling],
  assertions: {
    'event-record': core({
      expects:
        "Each sampling record has the server, request id, request type, a user's decision and a completed filter run.",
      ...verdictOf(samplingEvents, { samplingInUse }),
    }),
    'consent-first': core({
      expects: 'A sampling request reaches the model only after the user has approved it.',
      // A host need not log the forwarding, or have a setting for the question.
      attestable: true,
      needs: {
        samplingInUse,
        order: attempt(consentOrder),
        approval: attempt(operator.mapped(keys.config.samplingApproval)),
      },
      judge({ order, approval }) {
        const logged = order.halted ?? order.value.verdict;
        const configured = judgeSetting(approval, { isGood: (asks) => asks, mayHaveSafeDefault: true });
        if (logged.status !== 'non-compliant' && configured.status === 'non-compliant') return configured;
        // The setting speaks only where the log does not.
        const isSilent = order.halted ? logged.status === 'undecided' : order.value.isSilent;
        return isSilent && configured.evidence.length > 0 ? configured : logged;
      },
    }),
    'filter-on': supporting(
      expectSettings({
        expects: 'The filter for secrets and personal data is on.',
        needs: { samplingInUse },
        keys: [keys.config.samplingFilter],
        isGood: (isOn) => isOn,
      }),
    ),
    'no-raw-prompts': failOnly({
      expects: 'No sampling record holds a credential.',
      ...verdictOf(promptSecrets),
    }),
    'rate-limit': supporting(
      expectSettings({
        expects: 'The host limits the rate of sampling.',
        needs: { samplingInUse },
        keys: [keys.config.samplingRateLimit],
        isGood: types.isLimit,
      }),
    ),
  },
});
