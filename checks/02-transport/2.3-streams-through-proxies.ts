import {
  activeTool,
  allOf,
  asLack,
  attempt,
  auth,
  CLEARER_ANSWER,
  type Comparison,
  core,
  defineCheck,
  describeControl,
  type Exchange,
  errored,
  fail,
  halt,
  httpServer,
  INPUT,
  isText,
  judgeEach,
  judgeParts,
  type LoggedRequest,
  logs,
  mcp,
  optional,
  overHttp,
  PRODUCT,
  pass,
  probes,
  recordsOfEach,
  requireAnswer,
  source,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const STREAMING_TOOL = INPUT.setting('tools.streaming');
/** A refusal may itself come as the only event of a stream. */
const FIRST_EVENT_MS = 500;
const NOBODY = ['anonymous', 'anonymoususer', 'anon', 'unauthenticated', 'none', 'nobody', 'guest', 'null'];

/** How the server treats a request with no credential. */
interface Tokenless extends Partial<auth.Admission> {
  /** Our requests without a token still carry the URL and the extra headers, which may hold a key. */
  mayCarryKey: boolean;
  /** The error, if that request got no answer. */
  lost?: Verdict;
}

const tokenless = source({
  needs: { httpServer, admission: attempt(auth.anonymousRequest) },
  collect({ httpServer: { url }, admission }, { target: { credentials } }): Tokenless {
    const urlMayHoldKey = url.search !== '' || auth.hasKeyInPath(url);
    const mayCarryKey = urlMayHoldKey || Object.keys(credentials.plainHeaders).length > 0;
    return {
      ...admission.value,
      mayCarryKey,
      lost: admission.halted?.status === 'error' ? admission.halted : undefined,
    };
  },
});

const streamedCalls = source({
  needs: { overHttp, tool: activeTool('streaming') },
  async collect({ tool }, scan) {
    const live = await scan.get(httpServer);
    const send = (as: mcp.Identity, note: string, session = live.session): Promise<Exchange> =>
      session.send(tool.call({ meta: { progressToken: mcp.newId() }, as, note, marked: as === 'token' }));
    // One after the other, so that the last reuses a connection that has carried the token.
    const before = await send('anonymous', 'with no credential');
    const good = await send('token', 'with the token');
    const after = await send('anonymous', 'with no credential, right after one with the token');
    const direct = good.status === 401 ? await scan.get(optional(probes.backend)) : undefined;
    const atBackend = direct && (await send('token', probes.AT_BACKEND, direct.session));
    const isOnStream = good.isStream || live.transport === 'http+sse';
    const side = await scan.get(probes.legacySide);
    const note = `on ${side?.session.revision} with no credential`;
    const onLegacySide = side?.control.isServed ? [await send('anonymous', note, side.session)] : [];
    const doubt = probes.doubtAboutLegacySide(live, side);
    return { before: [before, ...onLegacySide], doubts: doubt ? [doubt] : [], good, after, atBackend, isOnStream };
  },
});

/** Opens the stream for notifications with and without the token, and closes it again. */
const listening = source({
  needs: { httpServer },
  async collect({ httpServer: live }) {
    async function listen(as: mcp.Identity, note: string): Promise<Exchange> {
      const { session, handshake } = await live.openSession();
      if (handshake) requireAnswer(handshake);
      if (live.era === 'legacy') {
        const headers = { ...session.headers, accept: 'text/event-stream' };
        const label = `GET of the event stream ${note}`;
        const sent = live.http.send({ verb: 'GET', url: live.url, as, headers, label, headersOnly: true });
        return sent.finally(() => void session.close());
      }
      const pending = session.hold({ ...probes.LISTEN, as, note });
      const hasOpened = await pending.until(({ isStream }) => isStream);
      if (hasOpened) await pending.until(({ messages }) => messages.length > 0, FIRST_EVENT_MS);
      pending.end(hasOpened ? undefined : { kind: 'timeout', message: 'timed out' });
      return pending.exchange;
    }
    return Promise.all([listen('anonymous', 'with no credential'), listen('token', 'with the token')]);
  },
});

/** A modern server may also open a stream for a GET, most often on its legacy side. */
const streamsByGet = source({
  needs: { httpServer },
  async collect({ httpServer: { era, base } }, scan): Promise<{ sent: Comparison[]; unread: Verdict[] }> {
    if (era === 'legacy') return { sent: [], unread: [] };
    const { served, unread } = await scan.get(probes.doors);
    const streams = { served: served.filter(({ kind }) => kind === 'stream') };
    const sent = await probes.throughEveryDoor(streams, { as: 'anonymous', note: 'with no credential' });
    // A stream that is held open without its headers shows nothing of the token.
    return { sent: sent.map(({ control, probe }) => ({ control: isLetIn(control) ? control : base, probe })), unread };
  },
});

/** The names under which a log may know the holder of a token. */
function namesIn(token: string | undefined): string[] {
  const claims = auth.jwtClaims(token);
  return ['sub', 'email', 'preferred_username', 'upn', 'oid'].map((claim) => claims?.[claim]).filter(isText);
}

/** Any field may hold a short name or a number by chance, and this program's name is in each of our requests. */
function isDistinctive(name: string): boolean {
  return name !== PRODUCT.name && !/^(?:.{1,3}|\d{1,7})$/.test(name);
}

function isCaller(record: logs.LogRecord, names: string[]): boolean {
  return record.has(logs.FIELD.caller) && names.includes(String(record.get(logs.FIELD.caller)));
}

function showsAny(record: logs.LogRecord, names: string[]): boolean {
  // Beside a caller, another field may hold what a proxy only says, as in X-Forwarded-User.
  if (record.has(logs.FIELD.caller)) return isCaller(record, names);
  return names.some((name) => isDistinctive(name) && record.holds(name));
}

const ourCaller = source({
  needs: { httpServer, token: auth.givenToken('token'), other: optional(auth.givenToken('otherToken')) },
  collect({ httpServer: { base, url }, token, other }, { target: { settings } }) {
    if (settings.probe?.backendUrl && new URL(settings.probe.backendUrl).origin === url.origin) {
      halt(undecided('The scanned URL is the backend, so no proxy was tested.', '--url with the URL that clients use'));
    }
    const names = namesIn(token);
    return { base, names, otherNames: namesIn(other).filter((name) => !names.includes(name)) };
  },
});

/** A proxy often has a route of its own for streams. */
const throughProxy = source({
  needs: { ourCaller, streamed: attempt(streamedCalls) },
  collect: ({ ourCaller: { base, names }, streamed: { value } }) => ({
    names,
    sent: value ? [base, value.good] : [base],
  }),
});

const callerRecords = recordsOfEach(throughProxy, ({ sent, names }) =>
  sent.map((exchange, index) => ({
    exchange,
    what: 'a record that names the caller',
    test: (record) => record.has(logs.FIELD.caller) || showsAny(record, names),
    isOptional: index > 0,
  })),
);

export default defineCheck({
  id: '2.3',
  title: 'Keep authentication intact through proxies for streamed replies',
  level: 2,
  severity: 'medium',
  tags: ['auth'],
  description:
    'Proxies often give streamed replies a route of their own, with buffering off, and that route can miss the authentication of the others, drop the credential or reuse it for the next caller.',
  remediation: `Authenticate every request before a stream starts, retries included. Have each proxy pass Authorization on unchanged, cache nothing, and not buffer the stream.

For nginx, in the endpoint's location block:

  proxy_set_header Authorization $http_authorization;
  proxy_buffering off;
  proxy_cache off;`,
  steps: [
    'Use the URL that real clients use, so that every proxy is on the path. Name a harmless tool that sends progress as tools.streaming.',
    'Call it without a token, with one, and without one again. Only the second call may open a stream.\n  tmaegis scan --settings "$SETTINGS" --check 2.3 --active',
    "Find that call in the backend's own log. It must show the token's user, not the proxy and not an anonymous caller.",
    'Watch a slow call. Its progress events must arrive one by one, not all at the end.',
  ],
  applies: [overHttp],
  assertions: {
    'stream-needs-auth': core({
      expects: 'A streaming call with no credential gets HTTP 401 or 403, and no stream, in each era.',
      needs: { calls: attempt(streamedCalls), tokenless },
      judge({ calls, tokenless: usual }) {
        if (calls.value) {
          const { before, good, doubts } = calls.value;
          return allOf([judgeParts(before, (probe) => judgeTokenless(probe, good, usual)), ...doubts]);
        }
        const listed = usual.probe;
        return listed?.isServed ? fail(`${listed.label} was served.`, listed) : (usual.lost ?? calls.halted);
      },
    }),
    'stream-with-auth': core({
      expects: 'The same call with a token opens an event stream, and its final response arrives.',
      needs: { calls: streamedCalls },
      judge({ calls: { good, atBackend, isOnStream } }) {
        const seen = good.description;
        if (atBackend?.isServed) return fail(`${seen}, though the backend accepts the token.`, good, atBackend);
        if (good.status === 401)
          return undecided(`${seen}; a proxy may have dropped the token.`, INPUT.setting('probe.backendUrl'), good);
        if (!good.isServed) return errored(`${seen}.`, good);
        return isOnStream
          ? pass(`${seen}, on an event stream.`, good)
          : undecided(`${seen} as plain JSON, which leaves streaming untested.`, STREAMING_TOOL, good);
      },
    }),
    'no-cached-credential': supporting({
      expects: 'A call with no credential is refused also right after one with a token.',
      needs: { calls: streamedCalls, tokenless },
      judge: ({ calls, tokenless: usual }) => judgeTokenless(calls.after, calls.good, usual),
    }),
    'identity-reaches-backend': core({
      expects: "The backend's log shows the token's identity for a request that came through the proxy.",
      unlessDeclared: [probes.noGateway],
      needs: { logged: callerRecords, ourCaller },
      judge: ({ logged, ourCaller: caller }) =>
        judgeParts(logged, (request) => {
          requireAnswer(request.exchange);
          // Which methods a server must log is the business of 7.1.1.
          const isMoot = request.isOptional && (!request.exchange.isServed || request.records.length === 0);
          return isMoot ? [] : judgeCaller(request, caller);
        }),
    }),
    'listen-needs-auth': supporting({
      expects: 'Each stream for notifications opens only with a credential.',
      needs: { listening, others: streamsByGet, tokenless },
      judge: ({ listening: [probe, control], others: { sent, unread }, tokenless: usual }) =>
        judgeEach([{ control, probe }, ...sent], (stream) => judgeListening(stream, usual), { noun: 'stream', unread }),
    }),
  },
});

function isLetIn({ isServed, isStream, status = 0, error }: Exchange): boolean {
  return isServed || (isStream && status < 300 && !error);
}

function judgeListening({ control, probe }: Comparison, usual: Tokenless): Verdict {
  requireAnswer(control);
  return isLetIn(control) || isLetIn(probe)
    ? judgeTokenless(probe, control, usual)
    : undecided(`${control.description}, so there is no such stream to test.`, INPUT.attestation, control);
}

function judgeTokenless(probe: Exchange, control: Exchange, usual: Tokenless): Verdict {
  const seen = probe.description;
  if (isLetIn(probe)) {
    if (!usual.mayCarryKey || usual.probe?.isServed) return fail(`${seen}.`, probe);
    const why = `${seen}, but the URL or a header may be what let it in.`;
    return undecided(why, 'a URL and headers that hold no credential', probe);
  }
  const isRefusedByTls = usual.isRefusedByTls === true && auth.isEndedByPeer(probe);
  if (!isRefusedByTls) requireAnswer(probe);
  if (!isLetIn(control)) {
    const why = describeControl(control);
    return control.status === 401 ? undecided(why, 'a pass of stream-with-auth', control) : errored(why, control);
  }
  return auth.isRefused({ control, probe, isRefusedByTls })
    ? pass(`${seen}.`, control, probe)
    : undecided(`${seen}, which is not a demand for a credential.`, CLEARER_ANSWER, control, probe);
}

function judgeCaller(
  { exchange, records, log, verdict }: LoggedRequest,
  { names, otherNames }: { names: string[]; otherNames: string[] },
): Verdict {
  const loggedIt = (how: string): string => `The backend logged ${exchange.label} ${how}.`;
  const other = records.find((record) => isCaller(record, otherNames));
  if (other) return fail(loggedIt('under the second identity'), exchange, other.cite('its record'));
  const isAnonymous = (record: logs.LogRecord): boolean =>
    NOBODY.includes(record.word(logs.FIELD.caller)) && !isCaller(record, names);
  const nobody = records.find(isAnonymous);
  const right = records.find((record) => !isAnonymous(record) && showsAny(record, names));
  if (nobody && right) {
    const why = loggedIt("both as anonymous and under the token's identity, perhaps before and after its check");
    return undecided(why, INPUT.attestation, exchange, nobody.cite('one record'), right.cite('another record'));
  }
  if (nobody) return fail(loggedIt('as anonymous'), exchange, nobody.cite('its record'));
  const stranger = records.find((record) => record.has(logs.FIELD.caller) && !showsAny(record, names));
  if (right && stranger) {
    const why = `${exchange.label} is logged under the token's identity and under another, which may be the proxy's.`;
    return undecided(why, INPUT.attestation, exchange, right.cite('one record'), stranger.cite('another record'));
  }
  if (right) return pass(loggedIt("under the token's identity"), exchange, right.cite('its record'));
  const mixedUp = records.find((record) => showsAny(record, otherNames));
  if (mixedUp) return fail(loggedIt('under the second identity'), exchange, mixedUp.cite('its record'));
  const [first] = records;
  if (!first) return undecided(verdict.message, `the backend's live log as ${INPUT.auditLog}`, ...verdict.evidence);
  if (records.some((record) => record.has(logs.FIELD.caller))) {
    const why = "The backend logged a caller that the token's claims do not name; it may be the proxy.";
    return undecided(why, INPUT.attestation, exchange, first.cite('its record'));
  }
  return log.isMapped(logs.FIELD.caller)
    ? asLack(verdict)
    : undecided(verdict.message, log.mappingOf(logs.FIELD.caller), ...verdict.evidence);
}
