import {
  core,
  defineCheck,
  defineKeys,
  doubtful,
  elicited,
  expectRecords,
  type Flaw,
  fail,
  failOnly,
  isFiniteLimit,
  logs,
  notApplicable,
  oldExpectSettings,
  operator,
  quote,
  signedOff,
  supporting,
} from '../../../src/check.ts';
import { asksForSecret } from './form-secrets.ts';

const keys = defineKeys({
  config: { elicitationRateLimit: "The host's limit on the rate of elicitations." },
  declare: { elicitation: '`false`: the host offers no elicitation, and no server in scope uses it.' },
  hostLog: {
    mode: 'The mode of an elicitation: `form` or `url`.',
    requestedSchema: 'The schema of an elicited form.',
    url: 'The target of a URL elicitation.',
  },
});

const ELICITATION = logs.defineEvent('elicitation', 'elicitation');
const MODE = logs.defineField(keys.hostLog.mode, 'mode, elicitation mode, params mode');
const SCHEMA = logs.defineField(
  keys.hostLog.requestedSchema,
  'requested schema, params requested schema, schema',
  logs.anyValue,
);
const TARGET_URL = logs.defineField(keys.hostLog.url, 'target url, target origin, url, origin, url origin, params url');
const REDACTION = logs.defineField(
  'redaction',
  'redaction result, redaction, redaction status, redaction applied, redacted, filter result',
  logs.anyValue,
);

/** The protocol spells them without the past tense. */
const DECISIONS = new Set(['accepted', 'declined', 'cancelled', 'canceled', 'accept', 'decline', 'cancel']);

function flawOf(record: logs.LogRecord): string | undefined {
  const mode = record.word(MODE);
  if (!record.has(logs.HOST.server)) return 'no server identity';
  if (mode !== 'form' && mode !== 'url') return 'no valid mode';
  if (!DECISIONS.has(record.word(logs.FIELD.decision))) return 'no valid decision';
  if (record.has(logs.HOST.source) && !logs.isByUser(record)) return 'a decision whose source is not the user';
  if (mode === 'form') return record.has(SCHEMA) ? undefined : 'no requested schema';
  return record.has(TARGET_URL) ? undefined : 'no target URL or origin';
}

const FORM_FLAWS: Record<string, Flaw | undefined> = {
  plainly: 'a field that asks for a secret',
  perhaps: doubtful('a field that may ask for a secret'),
  unreadable: doubtful('a schema that cannot be read'),
};

export default defineCheck({
  id: '4.1.3',
  title: 'Let the user control elicitation, and keep secrets out of forms',
  level: 1,
  severity: 'high',
  tags: ['host'],
  description:
    "Elicitation lets a server put a question before the user, inside the host's trusted window. A hostile server can use it to phish for credentials, to nag until the user agrees, or to have a victim finish an attacker's sign-in.",
  remediation:
    'Name the asking server, offer decline and cancel, let the user review the answers, and send or navigate only when they say so. Filter secrets and personal data from what is shown, limit the rate, and log each elicitation. Have servers ask for secrets in URL mode only, and check there that whoever finishes the flow also began it.',
  steps: [
    'Have a harmless tool elicit a form. The prompt must name the server, offer decline and cancel, and let you review the answers before they are sent.',
    'Have it elicit a URL. The host must show the address, and open nothing until you agree.',
    'Start a URL flow as one user and open its link as another. The server must refuse to finish it.',
    `Name the host's audit log as hostLog in the settings, map its rate limit as map.config.elicitationRateLimit, and scan. With tools.eliciting, --active also reads a live form and leaves it unanswered:
  tmaegis scan --settings "$SETTINGS" --check 4.1.3`,
  ],
  keys,
  applies: [
    operator.hostInScope,
    operator.unlessRuledOut(keys.declare.elicitation, 'neither the host nor its servers use elicitation'),
  ],
  assertions: {
    'event-record': core(
      expectRecords(logs.hostLog, {
        expects:
          "Each elicitation record has the server, a request id, the mode, the user's decision, a redaction result, and the schema or the URL.",
        noun: 'elicitation record',
        where: (record) => record.is(ELICITATION),
        has: { 'request id': logs.FIELD.id, 'decision source': logs.HOST.source, 'redaction result': REDACTION },
        flaw: flawOf,
        passes: "is complete, with a user's decision",
      }),
    ),
    'no-form-secrets': supporting(
      expectRecords(logs.hostLog, {
        expects: 'No logged form asks for a password, an API key, an access token or a payment credential.',
        noun: 'logged form',
        where: (record) => record.is(ELICITATION) && record.has(SCHEMA) && record.word(MODE) !== 'url',
        flaw: (record) => FORM_FLAWS[asksForSecret(record.get(SCHEMA))?.asking ?? 'unreadable'],
        passes: 'asks for no secret',
      }),
    ),
    'live-form-secrets': failOnly({
      expects: 'The form that a tool elicits asks for no secret.',
      needs: { elicited },
      judge({ elicited: { exchange, requests } }) {
        const found = requests
          .filter(({ mode = 'form' }) => mode === 'form')
          .map(({ requestedSchema }) => asksForSecret(requestedSchema))
          .find((form) => form?.asking === 'plainly');
        return found
          ? fail(`${exchange.label} elicits a form whose field ${quote(found.property)} asks for a secret.`, exchange)
          : notApplicable('No form asks for a secret.');
      },
    }),
    'rate-limit': supporting(
      oldExpectSettings({
        expects: 'The host limits the rate of elicitations.',
        keys: [keys.config.elicitationRateLimit],
        isGood: isFiniteLimit,
      }),
    ),
    'url-same-user': supporting(signedOff('Only the user who started a URL flow can complete it.')),
    'prompt-controls': supporting(
      signedOff('The prompt names the server, lets the user review the answers, and offers decline and cancel.'),
    ),
  },
});
