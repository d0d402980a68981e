import {
  type Attempt,
  attempt,
  CLEARER_ANSWER,
  type Comparison,
  confinement,
  core,
  defineCheck,
  expectRefusal,
  fail,
  halt,
  isLoopback,
  judgeEach,
  judgeRefusal,
  judgeSetting,
  type LoggedRequest,
  logs,
  notApplicable,
  operator,
  optional,
  overHttp,
  parseHttpUrl,
  pass,
  probes,
  type RefusalRule,
  recordsOfEach,
  requireAnswer,
  supporting,
  undecided,
  type Verdict,
  withStatus,
} from '../../../src/check.ts';
import { type AllowedOrigins, allowedOrigins, configuredOrigins, keys, ORIGIN_LIST } from './allowed-list.ts';
import {
  asAfterRebinding,
  atOtherDoors,
  foreignAtBackend,
  fromAllowedOrigins,
  fromForeignOrigin,
  fromNearMisses,
  mayBeLocal,
  type OriginProbe,
  sampleOf,
} from './probes.ts';

const WITH_403 = withStatus(403, CLEARER_ANSWER);
const ONLY_403: RefusalRule = {
  ...WITH_403,
  // A second stream in one session gets 409, whatever its origin.
  failsIf: (probe) => probes.gotThrough(probe) || (probe.status !== 409 && WITH_403.failsIf?.(probe) === true),
  remark: (probe, status) => (probes.gotThrough(probe) ? undefined : WITH_403.remark?.(probe, status)),
};
const AT_EVERY_DOOR: RefusalRule = {
  ...ONLY_403,
  // A gateway may refuse an unknown tool before the server sees the origin.
  failsIf: (probe) => (probe.request?.method === 'tools/call' ? probe.isServed : ONLY_403.failsIf?.(probe) === true),
  message: (_, status) => (status === 'compliant' ? 'Each request with a foreign Origin got HTTP 403.' : undefined),
};
/** Where a refusal with a status other than 403 is no breach. */
const FAILS_IF_SERVED: RefusalRule = { ...WITH_403, failsIf: probes.gotThrough };
const notLocal = operator.ruledOut('local', 'the server is not local', []);

const REFUSAL_WORDS =
  /refus|reject|den(?:y|ied)|block|forbid|invalid|unlisted|not.?allowed|disallow|violation|security/i;

/** An access log has the origin of every request, refused or not. */
function speaksOfRefusal(record: logs.LogRecord, host: string): boolean {
  const { event, message, outcome, decision, errorCode } = logs.FIELD;
  const words = [event, message, outcome, decision, errorCode].map((field) => record.get(field)).join(' ');
  return REFUSAL_WORDS.test(words.replaceAll(host, ''));
}

const refusalRecords = recordsOfEach(fromForeignOrigin, ({ origin, probe }) => {
  requireAnswer(probe);
  if (probe.status !== 403) halt(undecided('There was no refusal to look for.', 'a pass of foreign-origin', probe));
  // An early refusal may be logged before the body is read, and so without our id.
  const { host } = new URL(origin);
  const sought = { exchange: probe, needles: [host] };
  const namesOrigin = ({ text }: logs.LogRecord): boolean => text.includes(host);
  return [
    {
      ...sought,
      what: 'a refusal that names the origin',
      test: (record) => namesOrigin(record) && speaksOfRefusal(record, host),
    },
    { ...sought, test: namesOrigin, isOptional: true },
  ];
});

export default defineCheck({
  id: '2.5',
  title: 'Accept browser requests from listed origins only',
  level: 1,
  severity: 'high',
  description:
    "Any web page can make its visitor's browser send requests to a server, also to one on localhost or the intranet by DNS rebinding. The Origin header is what tells those from a real client's.",
  remediation: `Compare Origin with an explicit list on every request, in the server itself. Answer HTTP 403 to any other, and log it as a security event. Bind a local server to 127.0.0.1.

Compare the whole value, with its scheme and port, before any routing by method or revision. CORS headers are not such a check, and neither is a check of Host. With Node.js, for a local server:

  const allowed = new Set(['http://localhost:6274']);
  createServer((request, response) => {
    const { origin } = request.headers;
    if (origin === undefined || allowed.has(origin)) return handle(request, response);
    console.error(JSON.stringify({ event: 'origin_refused', origin }));
    response.writeHead(403).end();
  }).listen(3000, '127.0.0.1');`,
  keys,
  applies: [overHttp],
  assertions: {
    'foreign-origin': core({
      expects: 'A request with a foreign Origin gets HTTP 403, in each era and with each HTTP method that is served.',
      needs: { probe: fromForeignOrigin, others: atOtherDoors },
      judge: ({ probe, others: { sent, unread } }) =>
        judgeEach([probe, ...sent], (comparison) => judgeRefusal(comparison, AT_EVERY_DOOR), {
          noun: ['way in', 'ways in'],
          unread,
        }),
    }),
    'allowed-origin': supporting({
      expects: 'A request with an allowed Origin is served, and a local server allows no remote site.',
      needs: { list: allowedOrigins, allowed: fromAllowedOrigins, local: optional(operator.declared('local')) },
      judge: ({ list, allowed, local }) =>
        judgeEach(
          list.tried,
          (entry) => {
            const sent = allowed.find(({ origin }) => origin === sampleOf(entry));
            // The server may rightly allow less than a pattern does.
            const isExempt = !sent || (entry.kind !== 'origin' && sent.probe.status === 403);
            return isExempt
              ? notApplicable('a pattern, of which no served origin is known')
              : judgeAllowed(sent, list, local);
          },
          {
            noun: 'listed origin',
            unread: list.unread,
            ifNone: undecided('The list holds no whole origin, such as https://app.example.', ORIGIN_LIST, list),
          },
        ),
    }),
    'near-miss-origin': supporting({
      expects:
        'An origin that only resembles an allowed one gets HTTP 403, and so do null and localhost unless listed.',
      needs: { nearMisses: fromNearMisses, list: attempt(allowedOrigins), doors: probes.doorsBesideBase },
      judge: ({ nearMisses, list, doors }) =>
        judgeEach(nearMisses, (sent) => judgeNearMiss(sent, list), {
          noun: 'unlisted origin',
          unread: [...(list.halted ? [list.halted] : list.value.unread), ...doors.unread],
        }),
    }),
    'rebinding-shape': supporting({
      ...expectRefusal({
        expects: 'A local server refuses a request whose Host and Origin both name a foreign site.',
        probe: asAfterRebinding,
        ...FAILS_IF_SERVED,
        passesIf: ({ status = 0, isServed }) => status >= 400 && status < 500 && status !== 409 && !isServed,
      }),
      unlessDeclared: [notLocal],
    }),
    'local-bind': supporting({
      expects: confinement.bindsToLoopback.expects,
      unlessDeclared: [notLocal],
      needs: { mayBeLocal, local: operator.declared('local'), ...confinement.bindsToLoopback.needs },
      judge(seen) {
        // Only the declaration makes a wide bind wrong.
        if (!seen.local.value) return notApplicable('The server is not local.', seen.local);
        return confinement.bindsToLoopback.judge(seen);
      },
    }),
    'server-side-check': supporting({
      expects: 'Behind a gateway, the server checks Origin itself too.',
      unlessDeclared: [probes.noGateway],
      needs: { direct: attempt(foreignAtBackend), setTo: attempt(configuredOrigins) },
      judge({ direct, setTo }) {
        if (direct.value) {
          const { main, sent, unread } = direct.value;
          // The other doors had their controls through the gateway, so another refusal there may have any cause.
          const rule = { ...ONLY_403, failsIf: probes.gotThrough };
          const judge = (one: Comparison): Verdict => judgeRefusal(one, one === main ? ONLY_403 : rule);
          return judgeEach([main, ...sent], judge, { noun: ['way in', 'ways in'], unread });
        }
        const isUnmapped = setTo.halted?.evidence.length === 0;
        if (direct.halted.status === 'error' || isUnmapped) return direct.halted;
        return judgeSetting(setTo, {
          // An empty list switches the check off in some SDKs.
          isGood: (listed) => (listed.length === 0 ? undefined : !listed.some((entry) => entry?.kind === 'any')),
          ifGood: "The server's own config has an explicit list of origins.",
          ifBad: "The server's own config allows every origin.",
          mayHaveSafeDefault: true,
        });
      },
    }),
    'refusal-logged': supporting({
      expects: 'The audit log has a security event that names the refused origin.',
      needs: { refusalRecords },
      judge({ refusalRecords: found }) {
        const [{ verdict, match, exchange }, { match: mention }] = found as [LoggedRequest, LoggedRequest];
        if (match || !mention) return verdict;
        const why = 'A record names the origin, but not as a refusal: it may be a line of an access log.';
        return undecided(why, 'an event such as origin_refused', exchange, mention.cite('the record'));
      },
    }),
  },
});

function judgeAllowed(
  { origin, control, probe }: OriginProbe,
  list: AllowedOrigins,
  local?: operator.Stated<boolean>,
): Verdict {
  requireAnswer(probe);
  const seen = `${probe.description}.`;
  const site = parseHttpUrl(origin);
  if (probe.isServed && local?.value && site && !isLoopback(site))
    return fail(`The server is declared local, and serves the remote origin ${origin}.`, local, list, probe);
  if (probe.isServed) return pass(seen, list, probe);
  return probe.status === 403 ? fail(seen, list, control, probe) : undecided(seen, CLEARER_ANSWER, control, probe);
}

function judgeNearMiss({ origin, control, probe }: OriginProbe, list: Attempt<AllowedOrigins>): Verdict {
  const doubt = list.halted ?? list.value.unreadable;
  // Only a whole list can tell whether an origin that may exist is allowed on purpose.
  if (doubt && probe.isServed && !/\.invalid(?::|$)/.test(origin)) return doubt;
  return judgeRefusal(
    { control, probe },
    {
      ...FAILS_IF_SERVED,
      message(_, status) {
        if (status === 'compliant') return 'Each unlisted origin that was tried got HTTP 403.';
        return status === 'non-compliant' ? `The unlisted origin ${origin} was served.` : undefined;
      },
      cites: [...[list.value ?? []].flat(), control, probe],
    },
  );
}
