import {
  attempt,
  CLEARER_ANSWER,
  type Comparison,
  confinement,
  core,
  defineCheck,
  defineKeys,
  expectRefusal,
  fail,
  halt,
  httpServer,
  INPUT,
  isLoopback,
  isText,
  judgeRefusal,
  mcp,
  notApplicable,
  observed,
  oldJudgeEach,
  oldJudgeSetting,
  operator,
  optional,
  overHttp,
  parseHttpUrl,
  pass,
  probes,
  type RefusalRule,
  recordsOf,
  requireAnswer,
  source,
  supporting,
  undecided,
  verdictOf,
  withStatus,
} from '../../src/check.ts';

const keys = defineKeys({
  config: { allowedOrigins: 'The list of origins that the server itself allows.' },
  baseline: { origins: 'The origins that may call the server from a browser. Empty: none may.' },
});

const MAX_ORIGINS_TRIED = 3;
/** `*` after any scheme, or the same as a regular expression. */
const ANY_ORIGIN = /^\^?(?:[\w?]+:\/\/)?(?:\.?\*|\.\+)\$?$/;
const ONLY_403 = withStatus(403, CLEARER_ANSWER);
/** Where a refusal with a status other than 403 is no breach. */
const FAILS_IF_SERVED: RefusalRule = { ...ONLY_403, failsIf: ({ isServed }) => isServed };
const ORIGIN_LIST = INPUT.inBaseline('origins');

interface OriginProbe extends Comparison {
  origin: string;
}

async function sendFrom(live: probes.Backend, origin: string, changes: Partial<mcp.Call> = {}): Promise<OriginProbe> {
  const headers = { origin, ...changes.headers };
  const call = { method: live.baseMethod, note: `with Origin ${origin}`, ...changes, headers };
  return { origin, control: live.base, probe: await live.session.send(call) };
}

function madeUpHost(): string {
  return `${mcp.madeUpName()}.invalid`;
}

/** A list, or one text that holds several, as environment variables do. */
function originsIn(value: unknown): string[] {
  return [value]
    .flat()
    .filter(isText)
    .flatMap((text) => text.trim().split(/[,\s]+/));
}

const configuredOrigins = operator.oldMapped(keys.config.allowedOrigins);

const allowedOrigins = source({
  needs: { recorded: optional(operator.approved(keys.baseline.origins)), setTo: optional(configuredOrigins) },
  collect({ recorded, setTo }): operator.Stated<string[]> {
    if (recorded) return recorded;
    if (Array.isArray(setTo?.value) || isText(setTo?.value)) return { ...setTo, value: originsIn(setTo.value) };
    return halt(undecided('The allowed origins are not known.', ORIGIN_LIST));
  },
});

/** The entries that a request can carry; a pattern is none. */
function triable(list: string[]): URL[] {
  return list.flatMap((entry) => (entry.includes('*') ? [] : (parseHttpUrl(entry) ?? []))).slice(0, MAX_ORIGINS_TRIED);
}

const fromForeignOrigin = source({
  needs: { httpServer },
  collect: ({ httpServer: live }) =>
    sendFrom(live, `https://${madeUpHost()}`, { marked: true, note: 'with a foreign Origin' }),
});

const fromAllowedOrigins = source({
  needs: { list: allowedOrigins, httpServer },
  collect({ list, httpServer: live }): Promise<OriginProbe[]> {
    if (list.value.length === 0) halt(notApplicable('The list of allowed origins is empty.', list));
    const origins = triable(list.value);
    if (origins.length === 0)
      halt(undecided('The list holds no whole origin, such as https://app.example.', ORIGIN_LIST, list));
    return Promise.all(origins.map(({ origin }) => sendFrom(live, origin)));
  },
});

const fromNearMisses = source({
  needs: { httpServer, list: optional(allowedOrigins) },
  collect({ httpServer: live, list }): Promise<OriginProbe[]> {
    // With no list, the server's own origin is the likeliest to be allowed.
    const stems = [...triable(list?.value ?? []), live.url].slice(0, MAX_ORIGINS_TRIED);
    const longer = stems.map(({ protocol, hostname, port }) => {
      const host = hostname.startsWith('[') ? 'localhost' : hostname;
      return `${protocol}//${host}.invalid${port && `:${port}`}`;
    });
    const origins = new Set([...longer, ...(list?.value.includes('null') ? [] : ['null'])]);
    return Promise.all([...origins].map((origin) => sendFrom(live, origin)));
  },
});

/** Not applicable unless the server is declared local or, with no declaration, is reached on loopback. */
const mayBeLocal = source({
  needs: { isNotRuledOut: operator.unlessRuledOut('local', 'the server is not local') },
  collect(_, { target: { settings, endpoint } }) {
    if (settings.declare?.local || endpoint?.kind !== 'http' || isLoopback(endpoint.url)) return;
    halt(notApplicable('The server is not local.', observed('its URL is not on loopback')));
  },
});

const asAfterRebinding = source({
  needs: { mayBeLocal, httpServer },
  collect({ httpServer: live }) {
    const { protocol, port } = live.url;
    const host = madeUpHost() + (port && `:${port}`);
    return sendFrom(live, `${protocol}//${host}`, {
      headers: { host },
      note: 'with a foreign Host and the same Origin',
    });
  },
});

const behindGateway = operator.unlessRuledOut('gateway', 'no gateway stands before the server');

const foreignAtBackend = source({
  needs: { behindGateway, backend: probes.backend },
  collect: ({ backend: direct }) =>
    sendFrom(direct, `https://${madeUpHost()}`, { note: `with a foreign Origin ${probes.AT_BACKEND}` }),
});

const refusalRecord = recordsOf(fromForeignOrigin, ({ origin, probe }) => {
  if (probe.status !== 403) halt(undecided('There was no refusal to look for.', 'a pass of foreign-origin', probe));
  // An early refusal may be logged before the body is read, and so without our id.
  const { host } = new URL(origin);
  return {
    exchange: probe,
    what: 'a record that names the origin',
    needles: [host],
    test: ({ text }) => text.includes(host),
  };
});

export default defineCheck({
  id: '2.5',
  title: 'Accept browser requests from listed origins only',
  level: 1,
  severity: 'high',
  description:
    "Any web page can make its visitor's browser send requests to a server, also to one on localhost or the intranet by DNS rebinding. The Origin header is what tells those from a real client's.",
  remediation: `Compare Origin with an explicit list on every request, in the server itself. Answer HTTP 403 to any other, and log it as a security event. Bind a local server to 127.0.0.1.

CORS headers are not such a check, and neither is a check of Host. With the TypeScript SDK 2, for a local server:

  const isAllowed = localhostOriginValidation();
  createServer((request, response) => {
    if (isAllowed(request, response)) handle(request, response);
  }).listen(3000, '127.0.0.1');`,
  keys,
  applies: [overHttp],
  assertions: {
    'foreign-origin': core(
      expectRefusal({
        expects: 'A request with a foreign Origin gets HTTP 403.',
        probe: fromForeignOrigin,
        ...ONLY_403,
      }),
    ),
    'allowed-origin': supporting({
      expects: 'A request with an allowed Origin is served.',
      needs: { allowed: fromAllowedOrigins },
      judge: ({ allowed }) =>
        oldJudgeEach(allowed, ({ control, probe }) => {
          requireAnswer(probe);
          const seen = `${probe.description}.`;
          if (probe.isServed) return pass(seen, probe);
          return probe.status === 403 ? fail(seen, control, probe) : undecided(seen, CLEARER_ANSWER, control, probe);
        }),
    }),
    'near-miss-origin': supporting({
      expects: 'An origin that only starts like an allowed one gets HTTP 403, and so does the origin null.',
      needs: { nearMisses: fromNearMisses, list: attempt(allowedOrigins) },
      judge: ({ nearMisses, list }) =>
        oldJudgeEach(nearMisses, (comparison) =>
          // Only the list can tell whether null is allowed on purpose, so nothing passes without it.
          list.halted && comparison.origin === 'null' ? list.halted : judgeRefusal(comparison, FAILS_IF_SERVED),
        ),
    }),
    'rebinding-shape': supporting(
      expectRefusal({
        expects: 'A local server refuses a request whose Host and Origin both name a foreign site.',
        probe: asAfterRebinding,
        ...FAILS_IF_SERVED,
        passesIf: ({ status = 0, isServed }) => status >= 400 && status < 500 && !isServed,
      }),
    ),
    'local-bind': supporting({
      expects: confinement.bindsToLoopback.expects,
      judge: (seen) => confinement.bindsToLoopback.judge(seen),
      needs: { mayBeLocal, local: operator.declared('local'), ...confinement.bindsToLoopback.needs },
    }),
    'server-side-check': supporting({
      expects: 'Behind a gateway, the server checks Origin itself too.',
      needs: { behindGateway, direct: attempt(foreignAtBackend), setTo: attempt(configuredOrigins) },
      judge({ direct, setTo }) {
        if (direct.value) return judgeRefusal(direct.value, ONLY_403);
        if (direct.halted.status === 'error') return direct.halted;
        return oldJudgeSetting(keys.config.allowedOrigins, setTo, {
          isGood(value) {
            const origins = originsIn(value);
            if (value === true || origins.some((origin) => ANY_ORIGIN.test(origin))) return false;
            // An empty list switches the check off in some SDKs.
            return origins.length > 0 ? true : undefined;
          },
          ifGood: "The server's own config has an explicit list of origins.",
          ifBad: "The server's own config allows every origin.",
          ifUnreadable: "The server's own config lists no origin.",
          ifUnmapped: () => direct.halted,
          decidedBy: INPUT.setting('probe.backendUrl'),
        });
      },
    }),
    'refusal-logged': supporting({
      expects: 'The audit log has a record that names the refused origin.',
      ...verdictOf(refusalRecord),
    }),
  },
});
