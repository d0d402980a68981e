import {
  allOf,
  attempt,
  codeSignedOff,
  contentLimit,
  core,
  defineCheck,
  defineKeys,
  doubtful,
  type Exchange,
  everyRecord,
  expectSettings,
  type Flaw,
  fail,
  halt,
  INPUT,
  isModelCall,
  isObject,
  isText,
  isTooDeep,
  type JsonObject,
  judgeEach,
  logs,
  mayBeModelCall,
  noModel,
  ofThisCode,
  operator,
  optional,
  parseJson,
  pass,
  quote,
  SENT_TO_MODEL,
  sampled,
  secrets,
  setting,
  source,
  supporting,
  types,
  undecided,
  type Verdict,
  type WeightedAssertion,
} from '../../../src/check.ts';
import { doubtIfWithheld, flawInContent, memberOf, showsContent, textBytesOf, textsOf } from './content-blocks.ts';

const keys = defineKeys({
  baseline: {
    includeContext: ({ choice, listOf }) =>
      listOf(choice('thisServer', 'allServers')).describe('The context that sampling may ask for.'),
  },
  config: { contextLimit: setting(contentLimit, 'The most that the server sends to a model, in bytes or as `64kb`.') },
  log: {
    payloadBytes: 'The size of that payload.',
    payload: 'That payload, with its `messages`.',
    includeContext: 'Its `includeContext`.',
  },
});

const BYTES = logs.defineField(keys.log.payloadBytes, 'payload bytes');
const PAYLOAD = logs.defineField(keys.log.payload, 'payload, params', (value) =>
  isObject(value) ? Array.isArray(value.messages) : isText(value) && value.startsWith('{'),
);
const INCLUDE_CONTEXT = logs.defineWords(keys.log.includeContext, 'include context');

const limitInBytes = source({
  needs: { limit: operator.mapped(keys.config.contextLimit) },
  collect({ limit }): number {
    if (limit.value?.isInBytes && types.isLimit(limit.value.most)) return limit.value.most;
    const mapping = INPUT.setting('map.config.contextLimit');
    return halt(undecided('No limit in bytes is set to compare with.', mapping, limit));
  },
});

const loggedSizes = everyRecord(logs.auditLog, {
  needs: { auditLog: logs.auditLog, limit: limitInBytes },
  noun: 'model payload record',
  where: (record) => record.is(SENT_TO_MODEL) || (isModelCall(record) && record.has(BYTES)),
  lookalikes: { event: SENT_TO_MODEL, isOne: mayBeModelCall },
  has: { size: BYTES },
  flaw(record, { limit }) {
    const bytes = record.has(BYTES) ? record.number(BYTES) : 0;
    if (Number.isNaN(bytes) || bytes < 0) return doubtful('a size that is no number of bytes', 'map.log.payloadBytes');
    // A logger may count characters.
    const text = hasPayload(record) ? textBytesOf(payloadIn(record)) : 0;
    return Math.max(bytes, text) > limit ? `more than the limit of ${limit} bytes` : undefined;
  },
  passes: 'is within the limit',
  isOutbound: true,
});

/** One small request shows no cap, so the live one can only show a breach. */
const oversizedRequest = source({
  needs: { limit: limitInBytes, sampled },
  collect({ limit, sampled: { exchange, requests } }): Verdict | undefined {
    const bytes = requests.map(textBytesOf).find((size) => size > limit);
    if (bytes === undefined) return undefined;
    return fail(
      `The sampling request of ${exchange.label} has ${bytes} bytes of text, over the limit of ${limit}.`,
      exchange,
    );
  },
});

const optIns = optional(operator.approved(keys.baseline.includeContext));

function flawInContext(asked: unknown, allowed: string[] = []): Flaw | undefined {
  if (asked === undefined || asked === null || asked === 'none' || allowed.some((scope) => scope === asked))
    return undefined;
  const known = ['thisServer', 'allServers'].find((scope) => scope === asked);
  return known ? `includeContext ${quote(known)} with no opt-in` : doubtful('an unknown includeContext');
}

function hasPayload(record: logs.LogRecord): boolean {
  return record.has(PAYLOAD) && isModelCall(record);
}

/** A logger may write a large one as JSON text. Undefined if that is cut short. */
function payloadIn(record: logs.LogRecord): unknown {
  const payload = record.get(PAYLOAD);
  return isText(payload) && payload.startsWith('{') ? parseJson(payload) : payload;
}

function hasContent(record: logs.LogRecord): boolean {
  if (!hasPayload(record)) return false;
  const payload = payloadIn(record);
  return payload === undefined || showsContent(payload);
}

function flawInSecrets(found: secrets.Secret[]): Flaw | undefined {
  const confirmed = found.find(({ certainty }) => certainty === 'confirmed');
  if (confirmed) return `a credential (${confirmed.rule})`;
  return found.length > 0 ? doubtful('text that may be a credential') : undefined;
}

const findSecrets = source({ collect: secrets.loadFinder });

interface ForLog {
  optIns?: { value: string[] };
  findSecrets(this: void, value: unknown): secrets.Secret[];
}

interface PayloadRule {
  expects: string;
  /** What a pass shows, to follow "Each logged payload". */
  passes: string;
  /** A pass rests on the baseline's opt-ins, so it cites them. */
  usesOptIns?: true;
  where(this: void, record: logs.LogRecord): boolean;
  /** The flaw of a logged payload, and of one that the operator's sampling tool sends. */
  logged(this: void, payload: unknown, record: logs.LogRecord, gathered: ForLog): Flaw | undefined;
  live(this: void, payload: JsonObject, allowed?: string[]): Flaw | undefined | Promise<Flaw | undefined>;
}

/** A supporting assertion about every payload that was seen, in the log or live. */
function payloadAssertion({ expects, passes, usesOptIns, where, logged, live }: PayloadRule): WeightedAssertion {
  const inLog = everyRecord(logs.auditLog, {
    needs: { auditLog: logs.auditLog, optIns, findSecrets },
    noun: 'logged payload',
    where,
    lookalikes: { event: SENT_TO_MODEL, isOne: (record) => record.has(PAYLOAD) && mayBeModelCall(record) },
    flaw(record, gathered) {
      const payload = payloadIn(record);
      const isCut = payload === undefined && record.has(PAYLOAD);
      return isCut ? doubtful('a payload that is cut short') : logged(payload, record, gathered);
    },
    passes,
    isOutbound: true,
  });
  const inRequests = source({
    needs: { sampled, optIns },
    collect: async ({ sampled: { exchange, requests }, optIns: allowed }) => ({
      exchange,
      flaws: await Promise.all(requests.map(async (payload) => live(payload, allowed?.value))),
    }),
  });
  return supporting({
    expects,
    needs: { survey: optional(inLog), sent: attempt(inRequests), optIns, ofThisCode },
    judge(gathered) {
      const { survey, sent } = gathered;
      const { value, halted } = sent;
      // A log may rightly keep payloads out, so having none is no gap. A line that cannot be read is one.
      const verdicts = survey && (survey.judged > 0 || survey.verdict.items?.unread) ? [survey.verdict] : [];
      if (halted?.status === 'error') verdicts.push(halted);
      if (value?.flaws.length) {
        const judge = (flaw?: Flaw): Verdict => judgeRequest(value.exchange, flaw, passes);
        verdicts.push(judgeEach(value.flaws, judge, { noun: 'sampling request', unread: [] }));
      }
      if (verdicts.length === 0)
        return undecided('No sampling payload was seen.', INPUT.tool('sampling'), ...(value ? [value.exchange] : []));
      const verdict = allOf(verdicts);
      const allowed = usesOptIns && gathered.optIns;
      return allowed ? { ...verdict, evidence: [...verdict.evidence, allowed.evidence] } : verdict;
    },
  });
}

function judgeRequest(exchange: Exchange, flaw: Flaw | undefined, passes: string): Verdict {
  const request = `The sampling request of ${exchange.label}`;
  if (flaw === undefined) return pass(`${request} ${passes}.`, exchange);
  return typeof flaw === 'string'
    ? fail(`${request} has ${flaw}.`, exchange)
    : undecided(`${request} has ${flaw.unclear}.`, flaw.decidedBy, exchange);
}

export default defineCheck({
  id: '6.1',
  title: 'Give the model little context, and in the right type',
  level: 1,
  severity: 'high',
  tags: ['data'],
  description:
    'Whatever a server puts before a model leaves its control: it may be stored by the provider, repeated to another user, or read as an instruction. Whole documents, secrets and raw bytes in a prompt widen that exposure for no gain.',
  remediation:
    "On every path to a model, send only what the operation needs, cap its size, and remove secrets and personal data. Send images and audio as validated blocks of their own type, never inside text. Leave includeContext at none, or record the opt-in under includeContext in the baseline. Log each payload's size as payload_bytes of a sampling_payload event, without the prompt itself.",
  steps: [
    'List every place where the server samples or calls a model provider. If there is none, set declare.callsModel to false.',
    'For each, confirm that it selects only the fields that it needs, removes secrets and personal data, and enforces the size limit before sending.',
    `Map that limit as map.config.contextLimit, and name a harmless tool that samples as tools.sampling. The scanner reads its request and never forwards it:
  tmaegis scan --settings "$SETTINGS" --audit-log "$AUDIT_LOG" \\
    --check 6.1 --active`,
  ],
  keys,
  unlessDeclared: [noModel],
  assertions: {
    'size-cap': supporting(
      expectSettings({
        expects: 'What is sent to a model has a finite size limit.',
        keys: [keys.config.contextLimit],
        isGood: ({ most }) => types.isLimit(most),
      }),
    ),
    'payload-size': core({
      expects: 'Every payload that is logged or seen is within that limit.',
      needs: { logged: attempt(loggedSizes), sent: attempt(oversizedRequest), ofThisCode },
      judge({ logged, sent }) {
        const inLog = logged.value ? logged.value.verdict : logged.halted;
        const against = sent.halted?.status === 'error' ? sent.halted : sent.value;
        return against ? allOf([inLog, against]) : inLog;
      },
    }),
    'include-context': payloadAssertion({
      expects: 'includeContext is absent, none, or an opt-in of the baseline.',
      passes: 'asks for no context beyond the opt-ins',
      usesOptIns: true,
      where: (record) => hasPayload(record) || (record.has(INCLUDE_CONTEXT) && record.is(SENT_TO_MODEL)),
      logged: (payload, record, gathered) =>
        flawInContext(memberOf(payload, 'includeContext') ?? record.get(INCLUDE_CONTEXT), gathered.optIns?.value),
      live: ({ includeContext }, allowed) => flawInContext(includeContext, allowed),
    }),
    'typed-binary': payloadAssertion({
      expects: 'Text blocks hold text; image and audio blocks hold valid Base64 of their mimeType.',
      passes: 'holds what its types say',
      where: hasContent,
      logged: (payload) => flawInContent(payload, memberOf) ?? doubtIfWithheld(payload),
      live: (payload) => flawInContent(payload),
    }),
    'no-secrets': payloadAssertion({
      expects: 'No payload holds a credential.',
      passes: 'is free of credentials',
      where: hasContent,
      logged(payload, _, gathered) {
        if (isTooDeep(payload)) return doubtful('too many levels to search');
        return flawInSecrets(gathered.findSecrets(textsOf(payload))) ?? doubtIfWithheld(payload);
      },
      live: async (payload) => flawInSecrets(await secrets.findSecrets(textsOf(payload))),
    }),
    'minimal-and-scrubbed': core(
      codeSignedOff('Every path to a model sends only what is needed, with secrets and personal data removed.'),
    ),
  },
});
