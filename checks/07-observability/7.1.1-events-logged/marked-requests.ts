/** The requests of 7.1.1, and the records that each should leave. None is sent without a log to look in. */

import {
  activeTool,
  auth,
  catalog,
  connection,
  dig,
  type Exchange,
  halt,
  httpServer,
  isText,
  judgeParts,
  type LoggedRequest,
  logs,
  mcp,
  notApplicable,
  offers,
  optional,
  overHttp,
  PRODUCT,
  recordsOf,
  recordsOfEach,
  requireAnswer,
  server,
  source,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { keys } from './log-content.ts';

/** Loggers leave out an empty object, so the request declares a capability that asks for nothing. */
const CAPABILITY = 'experimental';

const discovery = source({
  needs: { auditLog: logs.auditLog, server },
  async collect({ server: live }) {
    const how = { marked: true, capabilities: { [CAPABILITY]: { 'tmaegis/marker': {} } } };
    const own = live.era === 'legacy' ? await live.openSession(how) : undefined;
    const exchange = own?.handshake ?? (await live.session.send({ method: 'server/discover', ...how }));
    await own?.session.close();
    requireAnswer(exchange);
    if (!exchange.isServed) halt(undecided(`${exchange.description}.`, 'another scan', exchange));
    return { exchange, revision: live.session.revision };
  },
});

function holdsClientInfo(record: logs.LogRecord, { marker }: Exchange): boolean {
  const { name, version } = mcp.clientInfo(marker);
  const [before, after] = record.text.split(version);
  // The name may be joined to the version, as in `name/1.0`.
  return after !== undefined && (record.holds(name) || (before ?? '').slice(-name.length - 3).includes(name));
}

/** Not a bare `capabilities`, which may be the server's. */
const CLIENTS_OWN = logs.defineField('clientCapabilities', 'client capabilities, params capabilities', logs.anyValue);
const CAPABILITIES = "the client's capabilities";

export const loggedDiscovery = recordsOfEach(discovery, ({ exchange, revision }): logs.Sought[] => [
  { exchange, what: 'the protocol version', test: (record) => record.holds(revision) },
  {
    exchange,
    what: CAPABILITIES,
    test: (record) => record.has(CLIENTS_OWN) || record.text.includes(CAPABILITY),
  },
  {
    exchange,
    what: "the client's name and version",
    test: (record) =>
      (record.word(logs.FIELD.clientName).includes(PRODUCT.name) && record.has(logs.FIELD.clientVersion)) ||
      holdsClientInfo(record, exchange),
  },
]);

export function judgeDiscovery(logged: LoggedRequest[]): Verdict {
  return judgeParts(logged, ({ what, verdict, records, log }) => {
    const isMissing = what === CAPABILITIES && verdict.status === 'non-compliant';
    const unclear = isMissing && records.find((record) => record.has(logs.FIELD.clientCapabilities));
    if (!unclear) return verdict;
    const message = "The record has capabilities that may be the server's own.";
    return undecided(message, log.mappingOf(CLIENTS_OWN), unclear.cite('the record of that request'));
  });
}

const reads = source({
  needs: {
    auditLog: logs.auditLog,
    server,
    resources: catalog.listSoFar('resources'),
    calls: catalog.sampleReads,
  },
  async collect({ server: live, resources, calls }): Promise<Exchange[]> {
    if (!offers(live, 'resources') && !offers(live, 'prompts')) {
      halt(notApplicable('The server offers no resources and no prompts.', live.opening));
    }
    if (calls.length === 0)
      halt(undecided('The server lists nothing to read.', 'a listed resource or prompt', resources));
    return Promise.all(calls.map((call) => live.session.send({ ...call, marked: true })));
  },
});

/** An access log may have the request's trace, and not say what it was for. */
function isAboutRead(record: logs.LogRecord, { request }: Exchange): boolean {
  const subject = dig(request, 'params', 'uri') ?? dig(request, 'params', 'name');
  if (record.text.includes(String(request?.method)) || /resource|prompt/.test(record.name)) return true;
  return isText(subject) && record.text.includes(subject);
}

export const loggedReads = recordsOfEach(reads, (sent) =>
  sent.map((exchange) => ({ exchange, what: 'a record of the read', test: (record) => isAboutRead(record, exchange) })),
);

const toolCall = source({
  needs: { auditLog: logs.auditLog, server, tool: activeTool('safe') },
  async collect({ server: live, tool }) {
    const exchange = await live.session.send(tool.call({ marked: true }));
    requireAnswer(exchange);
    return { exchange, name: tool.name };
  },
});

export const loggedToolCall = optional(
  recordsOf(toolCall, ({ exchange, name }) => ({
    exchange,
    what: "a record with the tool's name",
    test: (record) => record.holds(name) || record.get(logs.FIELD.tool) === name,
  })),
);

const AUTHENTICATION_FAILURE = logs.defineEvent(keys.log.authentication, '', (record) => {
  if (record.word(logs.FIELD.status) === '401') return true;
  return /auth|token|login|credential/.test(record.name) && record.isRefused;
});

const badToken = source({
  needs: { overHttp, auditLog: logs.auditLog },
  async collect(_, scan): Promise<{ exchange: Exchange; path: string }> {
    const { probe } = await scan.get(auth.randomTokenRequest);
    if (probe.isServed) halt(notApplicable('The server checks no token, so it has no such event to log.', probe));
    if (probe.status !== 401 && probe.status !== 403) {
      halt(undecided(`${probe.description}.`, 'a refusal with HTTP 401', probe));
    }
    return { exchange: probe, path: (await scan.get(httpServer)).url.pathname };
  },
});

const WITHOUT_TOKEN =
  /missing.?(?:token|auth|bearer|cred)|(?:token|authorization|header|credentials?).?missing|\bno.?(?:token|auth|bearer|cred)|"missing"/i;

const NOBODY = /^anon/i;

/** Other probes send no token at all, and a server may have other paths, and users who sign in. */
function isOfOtherSignIn(record: logs.LogRecord, endpointPath: string): boolean {
  const { data, text } = record;
  const address = record.get(logs.FIELD.path);
  const path = isText(address) ? address.replace(/^https?:\/\/[^/]*/, '').split('?', 1)[0] : undefined;
  // A gateway may take a prefix off the path.
  const isElsewhere = path?.startsWith('/') && !endpointPath.includes(path.replace(/\/$/, ''));
  const users = [record.get(logs.FIELD.caller), data.user, data.username].filter(isText);
  return isElsewhere || WITHOUT_TOKEN.test(text) || users.some((user) => !logs.isStandIn(user) && !NOBODY.test(user));
}

export const loggedBadToken = recordsOf(badToken, ({ exchange, path }) => ({
  exchange,
  what: 'an authentication event',
  test: (record) => record.is(AUTHENTICATION_FAILURE),
  orByTime: true,
  mayBeAnothers: (record) => isOfOtherSignIn(record, path),
}));

const toolCallsSoFar = source({
  phase: 'after',
  needs: { auditLog: logs.auditLog, connection, server },
  collect: ({ connection: { exchanges } }) => exchanges.filter(({ request }) => request?.method === 'tools/call'),
});

/** The first task and the first denial that other checks' probes happened to cause. */
export const loggedSideEffects = optional(
  recordsOfEach(toolCallsSoFar, (calls) => {
    const handleIn = ({ result }: Exchange): unknown => result?.taskId ?? dig(result, 'task', 'taskId');
    const creation = calls.find((exchange) => isText(handleIn(exchange)));
    const handle = String(creation && handleIn(creation));
    const denial = calls.find(({ status }) => status === 403);
    const isOfTask = (record: logs.LogRecord): boolean =>
      record.has(logs.TASK_ID) || record.holds(handle) || record.name.includes('task');
    const sought: logs.Sought[] = [];
    if (creation) sought.push({ exchange: creation, what: 'a task record', needles: [handle], test: isOfTask });
    if (denial)
      sought.push({
        exchange: denial,
        what: 'a denial',
        test: ({ isRefused }) => isRefused,
        orByTime: true,
        mayBeAnothers: (record) => record.word(logs.FIELD.status) === '401',
      });
    return sought;
  }),
);
