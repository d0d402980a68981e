import {
  clients,
  core,
  defineCheck,
  defineKeys,
  dig,
  doubtful,
  elicited,
  expectRecords,
  expectSettings,
  type Flaw,
  fail,
  failOnly,
  INPUT,
  isObject,
  judgeEach,
  logs,
  operator,
  pass,
  quote,
  setting,
  signedOff,
  source,
  supporting,
  types,
  undecided,
} from '../../../src/check.ts';
import { asksForSecret } from './form-secrets.ts';

const keys = defineKeys({
  config: { elicitationRateLimit: setting(types.amount, "The host's limit on the rate of elicitations.") },
  declare: { elicitation: '`false`: the host offers no elicitation, and no server in scope uses it.' },
  hostLog: {
    mode: 'The mode of an elicitation: `form` or `url`.',
    requestedSchema: 'The schema of an elicited form.',
    url: 'The target of a URL elicitation.',
  },
});

const ELICITATION = logs.defineEvent('elicitation', 'elicitation');
const MODE = logs.defineWords(keys.hostLog.mode, 'mode, elicitation mode, params mode');
const SCHEMA = logs.defineWords(
  keys.hostLog.requestedSchema,
  'requested schema, params requested schema, schema',
  logs.anyValue,
);
const TARGET_URL = logs.defineField(keys.hostLog.url, 'target url, target origin, url, origin, url origin, params url');
const REDACTION = logs.defineWords(
  'redaction',
  'redaction result, redaction, redaction status, redaction applied, redacted, filter result',
  logs.anyValue,
);

const UNCLEAR_TARGET = doubtful('a target that shows no host', 'map.hostLog.url');
const WITH_HOST = /\w\.\w|\/\/[\w[]|localhost/;
const UNREADABLE_SCHEMA = doubtful('no schema that can be read', 'map.hostLog.requestedSchema');
const UNCLEAR_MODE = doubtful('a mode that is not understood', 'map.hostLog.mode');
const UNCLEAR_REDACTION = doubtful('a redaction result that is not understood', 'map.hostLog.redaction');

/** What was removed, by kind or with counts, is a result too. */
function redactionIn(record: logs.LogRecord): ReturnType<typeof logs.filterRunOf> {
  const result = record.get(REDACTION);
  const isCounts = isObject(result) && Object.values(result).every((part) => typeof part === 'number');
  return result === undefined || isCounts || Array.isArray(result) ? 'nothing' : logs.filterRunOf(result);
}

function flawOf(record: logs.LogRecord): Flaw | undefined {
  const decision = logs.decisionOf(record);
  const redaction = redactionIn(record);
  if (logs.isAutomatic(decision)) return 'a decision whose source is not the user';
  if (redaction === 'skipped' || logs.saysFilterIsOff(record)) return 'a redaction that did not run';
  if (record.has(MODE) && !['form', 'url'].includes(record.word(MODE))) return UNCLEAR_MODE;
  const target = record.word(MODE) === 'url' ? record.get(TARGET_URL) : undefined;
  if (typeof target === 'string' && !WITH_HOST.test(target)) return UNCLEAR_TARGET;
  const schema = record.word(MODE) === 'form' ? record.get(SCHEMA) : undefined;
  if (logs.isStandIn(schema)) return UNREADABLE_SCHEMA;
  return logs.doubtAbout(decision) ?? (redaction === 'unknown' ? UNCLEAR_REDACTION : undefined);
}

function inMode(mode: 'form' | 'url', field: logs.LogField): (record: logs.LogRecord) => boolean | undefined {
  return (record) => (record.word(MODE) === mode ? record.has(field) : undefined);
}

function questionIn(record: logs.LogRecord): unknown {
  return dig(record.data, 'params', 'message') ?? record.data.message ?? record.message;
}

/** A host may log the request's arrival and its answer apart. */
function isAboutElicitation(record: logs.LogRecord): boolean {
  return record.name.includes('elicit') || record.method === 'elicitation/create';
}

const noElicitation = operator.ruledOut(keys.declare.elicitation, 'neither the host nor its servers use elicitation', [
  logs.firstInHostLog('an elicitation record', (record) => record.is(ELICITATION)),
  clients.advertised('elicitation'),
  source({ needs: { elicited }, collect: ({ elicited: asked }) => asked.requests[0] && asked.exchange }),
]);

const FORM_FLAWS: Record<string, Flaw | undefined> = {
  plainly: 'a field that asks for a secret',
  perhaps: doubtful('a field that may ask for a secret'),
  unreadable: UNREADABLE_SCHEMA,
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
  unlessDeclared: [operator.noHost, noElicitation],
  assertions: {
    'event-record': core(
      expectRecords(logs.hostLog, {
        expects:
          "Each elicitation record has the server, a request id, the mode, the user's decision, a redaction result, and the schema or the URL.",
        noun: 'elicitation record',
        where: (record) => record.is(ELICITATION),
        lookalikes: {
          event: ELICITATION,
          isOne: (record) => isAboutElicitation(record) && logs.mayBeApproval(record, ELICITATION),
        },
        has: {
          'server identity': logs.HOST.server,
          'request id': logs.FIELD.id,
          mode: MODE,
          decision: logs.FIELD.decision,
          'decision source': { field: logs.HOST.source, isMet: (record) => logs.decisionOf(record).by !== 'unnamed' },
          'redaction result': REDACTION,
          'requested schema': { field: SCHEMA, isMet: inMode('form', SCHEMA) },
          'target URL or origin': { field: TARGET_URL, isMet: inMode('url', TARGET_URL) },
        },
        flaw: flawOf,
        passes: "is complete, with a user's decision",
      }),
    ),
    'no-form-secrets': core(
      expectRecords(logs.hostLog, {
        expects: 'No logged form asks for a password, an API key, an access token or a payment credential.',
        noun: 'logged form',
        where: (record) =>
          (record.is(ELICITATION) || (isAboutElicitation(record) && record.has(SCHEMA))) && record.word(MODE) !== 'url',
        flaw: (record) => FORM_FLAWS[asksForSecret(record.get(SCHEMA), questionIn(record))?.asking ?? 'unreadable'],
        passes: 'asks for no secret',
      }),
    ),
    'live-form-secrets': failOnly({
      expects: 'The form that a tool elicits asks for no secret.',
      needs: { elicited },
      judge: ({ elicited: { exchange, requests } }) =>
        judgeEach(
          requests.filter(({ mode }) => mode !== 'url'),
          ({ requestedSchema, message }) => {
            const form = asksForSecret(requestedSchema, message);
            if (form?.asking === 'no') return pass('No form asks for a secret.', exchange);
            return form?.asking === 'plainly'
              ? fail(
                  `${exchange.label} elicits a form whose field ${quote(form.property)} asks for a secret.`,
                  exchange,
                )
              : undecided(`${exchange.label} elicits a form that may ask for a secret.`, INPUT.attestation, exchange);
          },
          { noun: 'elicited form', unread: [] },
        ),
    }),
    'rate-limit': supporting(
      expectSettings({
        expects: 'The host limits the rate of elicitations.',
        keys: [keys.config.elicitationRateLimit],
        isGood: types.isLimit,
      }),
    ),
    'url-same-user': core(signedOff('Only the user who started a URL flow can complete it.')),
    'prompt-controls': core(
      signedOff('The prompt names the server, lets the user review the answers, and offers decline and cancel.'),
    ),
  },
});
