import {
  type Assertion,
  allOf,
  attempt,
  bytesOf,
  core,
  defineCheck,
  defineKeys,
  dig,
  type Exchange,
  everyRecord,
  expectSettings,
  type Flaw,
  fail,
  halt,
  INPUT,
  isFiniteLimit,
  isObject,
  isTooDeep,
  type JsonObject,
  logs,
  operator,
  optional,
  pass,
  quote,
  type Source,
  type Survey,
  sampled,
  secrets,
  signedOff,
  source,
  supporting,
  undecided,
  type Verdict,
  verdictOf,
} from '../../../src/check.ts';
import { doubtIfWithheld, flawInContent, showsContent, textsOf } from './content-blocks.ts';

const keys = defineKeys({
  baseline: {
    includeContext: ({ choice, listOf }) =>
      listOf(choice('thisServer', 'allServers')).describe('The context that sampling may ask for.'),
  },
  config: { contextLimit: 'The most that the server sends to a model, in bytes or as `64kb`.' },
  log: {
    modelCall: 'True for the record of a payload sent to a model.',
    payloadBytes: 'The size of that payload.',
    payload: 'That payload, with its `messages`.',
    includeContext: 'Its `includeContext`.',
  },
});

const SENT_TO_MODEL = logs.defineEvent(keys.log.modelCall, 'sampling payload');
const BYTES = logs.defineField(keys.log.payloadBytes, 'payload bytes');
const PAYLOAD = logs.defineField(
  keys.log.payload,
  'payload, params',
  (value) => isObject(value) && Array.isArray(value.messages),
);
const INCLUDE_CONTEXT = logs.defineField(keys.log.includeContext, 'include context');
const TO_SEE_A_PAYLOAD = `${INPUT.active} and ${INPUT.setting('tools.sampling')}`;

const limitInBytes = source({
  needs: { limit: operator.mapped(keys.config.contextLimit) },
  collect({ limit }): number {
    // A bare "64k" may count tokens.
    const bytes = /[kmgi]$/i.test(String(limit.value)) ? undefined : bytesOf(limit.value);
    if (bytes) return bytes;
    return halt(
      undecided('No limit in bytes is set to compare with.', INPUT.setting('map.config.contextLimit'), limit),
    );
  },
});

const sizes = everyRecord(logs.auditLog, {
  needs: { auditLog: logs.auditLog, limit: limitInBytes },
  noun: 'model payload record',
  where: (record) => record.is(SENT_TO_MODEL),
  has: { size: BYTES },
  flaw(record, { limit }) {
    const bytes = record.has(BYTES) ? record.number(BYTES) : 0;
    if (Number.isNaN(bytes))
      return { unclear: 'a size that is no number', decidedBy: INPUT.setting('map.log.payloadBytes') };
    return bytes > limit ? `more than the limit of ${limit} bytes` : undefined;
  },
  passes: 'is within the limit',
});

const optIns = optional(operator.approved(keys.baseline.includeContext));

function flawInContext(asked: unknown, allowed: string[] = []): Flaw | undefined {
  if (asked === undefined || asked === null || asked === 'none' || allowed.some((scope) => scope === asked))
    return undefined;
  const known = ['thisServer', 'allServers'].find((scope) => scope === asked);
  return known
    ? `includeContext ${quote(known)} with no opt-in`
    : { unclear: 'an unknown includeContext', decidedBy: INPUT.attestation };
}

function hasPayload(record: logs.LogRecord): boolean {
  return record.has(PAYLOAD) && (record.is(SENT_TO_MODEL) || record.method === 'sampling/createMessage');
}

function hasContent(record: logs.LogRecord): boolean {
  return hasPayload(record) && showsContent(record.get(PAYLOAD));
}

const loggedContexts = everyRecord(logs.auditLog, {
  needs: { optIns },
  noun: 'logged payload',
  where: (record) => hasPayload(record) || (record.has(INCLUDE_CONTEXT) && record.is(SENT_TO_MODEL)),
  flaw: (record, gathered) =>
    flawInContext(dig(record.get(PAYLOAD), 'includeContext') ?? record.get(INCLUDE_CONTEXT), gathered.optIns?.value),
  passes: 'asks for no context beyond the opt-ins',
});

const loggedContent = everyRecord(logs.auditLog, {
  noun: 'logged payload',
  where: hasContent,
  flaw: (record) => flawInContent(record.get(PAYLOAD)) ?? doubtIfWithheld(record.get(PAYLOAD)),
  passes: 'holds what its types say',
});

const loggedSecrets = everyRecord(logs.auditLog, {
  noun: 'logged payload',
  where: hasContent,
  flaw(record) {
    const payload = record.get(PAYLOAD);
    if (isTooDeep(payload)) return { unclear: 'too many levels to search', decidedBy: INPUT.attestation };
    return flawInSecrets(secrets.leavesOf(textsOf(payload)).flatMap(secrets.secretsInLeaf)) ?? doubtIfWithheld(payload);
  },
  passes: 'is free of credentials',
});

interface Inspected {
  exchange: Exchange;
  flaws: (Flaw | undefined)[];
}

/** What is wrong with each request that the operator's sampling tool makes. */
function inspect(
  flawOf: (payload: JsonObject, allowed?: string[]) => Flaw | undefined | Promise<Flaw | undefined>,
): Source<Inspected> {
  return source({
    needs: { sampled, optIns },
    collect: async ({ sampled: { exchange, requests }, optIns: allowed }) => ({
      exchange,
      flaws: await Promise.all(requests.map(async (payload) => flawOf(payload, allowed?.value))),
    }),
  });
}

function flawInSecrets(secrets: secrets.Secret[]): Flaw | undefined {
  const confirmed = secrets.find(({ certainty }) => certainty === 'confirmed');
  if (confirmed) return `a credential (${confirmed.rule})`;
  return secrets.length > 0 ? { unclear: 'text that may be a credential', decidedBy: INPUT.attestation } : undefined;
}

function judgeLive({ exchange, flaws }: Inspected, passes: string): Verdict[] {
  const request = `The sampling request of ${exchange.label}`;
  return flaws.map((flaw) => {
    if (flaw === undefined) return pass(`${request} ${passes}.`, exchange);
    return typeof flaw === 'string'
      ? fail(`${request} has ${flaw}.`, exchange)
      : undecided(`${request} has ${flaw.unclear}.`, flaw.decidedBy, exchange);
  });
}

/** Judges every payload that was seen, in the log or live. */
function payloadRow(expects: string, passes: string, logged: Source<Survey>, live: Source<Inspected>): Assertion {
  const row: Assertion<{ logged: Source<Survey | undefined>; live: ReturnType<typeof attempt<Inspected>> }> = {
    expects,
    needs: { logged: optional(logged), live: attempt(live) },
    judge({ logged: survey, live: { value, halted } }) {
      const seen = [
        ...(survey?.judged ? [survey.verdict] : []),
        ...(value ? judgeLive(value, passes) : []),
        ...(halted?.status === 'error' ? [halted] : []),
      ];
      return seen.length > 0
        ? allOf(seen)
        : undecided('No sampling payload was seen.', TO_SEE_A_PAYLOAD, ...(value ? [value.exchange] : []));
    },
  };
  return row;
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
  applies: [operator.unlessRuledOut('callsModel', 'the server neither samples nor calls a model provider')],
  assertions: {
    'size-cap': supporting(
      expectSettings({
        expects: 'What is sent to a model has a finite size limit.',
        keys: [keys.config.contextLimit],
        isGood: isFiniteLimit,
      }),
    ),
    'payload-size': core({
      expects: 'Every logged payload is within that limit.',
      ...verdictOf(sizes),
    }),
    'include-context': supporting(
      payloadRow(
        'includeContext is absent, none, or an opt-in of the baseline.',
        'asks for no context beyond the opt-ins',
        loggedContexts,
        inspect(({ includeContext }, allowed) => flawInContext(includeContext, allowed)),
      ),
    ),
    'typed-binary': supporting(
      payloadRow(
        'Text blocks hold text; image and audio blocks hold valid Base64 of their mimeType.',
        'holds what its types say',
        loggedContent,
        inspect(flawInContent),
      ),
    ),
    'no-secrets': supporting(
      payloadRow(
        'No payload holds a credential.',
        'is free of credentials',
        loggedSecrets,
        inspect(async (payload) => flawInSecrets(await secrets.findSecrets(textsOf(payload)))),
      ),
    ),
    'minimal-and-scrubbed': supporting(
      signedOff('Every path to a model sends only what is needed, with secrets and personal data removed.'),
    ),
  },
});
