/** Whether the audit log's records carry the identities. */
import {
  attempt,
  count,
  type Evidence,
  everyRecord,
  logs,
  mcp,
  probes,
  recordsOfEach,
  type Server,
  server,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { withNumericName } from './probes.ts';

const { clientName, clientVersion, serverName, serverVersion, correlationId } = logs.FIELD;

const RESPONSE_EVENT = /^(?:mcp|rpc|jsonrpc)?response(?:sent)?$/;
/** A record of a request's arrival has none of these: it cannot know yet what the response will say. */
const RESPONSE_FIELDS = [logs.FIELD.status, logs.FIELD.outcome, serverName];
const MAX_METHODS = 100;

/** Legacy peers say who they are only in the handshake. Undefined where the record may be of either era. */
export function carriesIdentities(record: logs.LogRecord, live: Server | undefined): boolean | undefined {
  if (record.method === 'initialize') return true;
  const revision = record.get(logs.FIELD.protocolVersion);
  if (typeof revision === 'string') return revision >= mcp.MODERN;
  if (live === undefined || mcp.agreedRevision(live.initialize) === undefined) return true;
  return live.era === 'legacy' || record.isOurs ? false : undefined;
}

/** It need not repeat the client, which the record of the request has. */
export function isResponseEvent(record: logs.LogRecord): boolean {
  return RESPONSE_EVENT.test(record.name);
}

function isAboutResponse(record: logs.LogRecord): boolean {
  return isResponseEvent(record) || (record.isRequest && RESPONSE_FIELDS.some((field) => record.has(field)));
}

/** One for each era, since each has the client's identity in another place. */
export const ourClientRecords = recordsOfEach(server, ({ era, base, initialize }) => {
  const sent = [
    ...(era === 'modern' ? [base] : []),
    ...(era === 'legacy' || mcp.agreedRevision(initialize) ? [initialize] : []),
  ];
  return sent.map((exchange) => {
    const { name, version } = mcp.clientInfo(exchange.marker);
    return {
      exchange,
      what: 'a record with our client name and version',
      test: (record) =>
        record.text.includes(version) &&
        (record.holds(name) || ['|', '/', '@', ' '].some((mark) => record.text.includes(name + mark + version))),
    };
  });
});

export const clientRecords = everyRecord(logs.auditLog, {
  needs: { live: attempt(server) },
  noun: 'request record',
  isAboutRequests: true,
  where: (record, { live }) =>
    record.isRequest &&
    (record.has(clientName) || !isResponseEvent(record)) &&
    (carriesIdentities(record, live.value) ?? record.has(clientName)),
  has: { 'client name': clientName, 'client version': clientVersion, 'correlation id': correlationId },
  passes: 'has a client name and version, and a correlation id',
});

/** A doubt, if some requests name no client and may be of either era. */
export const requestsOfUnknownEra = logs.foldRecords(logs.auditLog, {
  needs: { live: attempt(server) },
  start({ live }) {
    const open = new logs.Tally();
    return {
      add(record) {
        const isAnonymous = record.isRequest && !record.has(clientName) && !isResponseEvent(record);
        if (isAnonymous && !record.wasTurnedAway && carriesIdentities(record, live.value) === undefined) {
          open.add(record, 'no client and no revision');
        }
      },
      finish(log): Verdict[] {
        const why = `The server speaks both eras, and of the request records, ${open.description}.`;
        return open.count > 0 ? [undecided(why, log.mappingOf(logs.FIELD.protocolVersion), ...open.examples)] : [];
      },
    };
  },
});

export const responseRecords = everyRecord(logs.auditLog, {
  needs: { live: attempt(server) },
  noun: 'response record',
  where: (record, { live }) =>
    isAboutResponse(record) && (carriesIdentities(record, live.value) ?? record.has(serverName)),
  has: { 'server name': serverName, 'server version': serverVersion },
  passes: 'has a server name and version',
});

/** A doubt, if the log shows requests with some method and never a response to one. */
export const methodsWithoutResponse = logs.foldRecords(logs.auditLog, {
  needs: { live: attempt(server) },
  start({ live }) {
    const arrivals = new Map<string | undefined, Evidence>();
    const answered = new Set<string | undefined>();
    return {
      add(record) {
        const { method } = record;
        if (isAboutResponse(record)) {
          if (answered.size < MAX_METHODS) answered.add(method);
          return;
        }
        // The response to a subscription comes only when it ends.
        const isDue = record.isRequest && !record.isOurs && !record.isRefused && method !== probes.LISTEN.method;
        if (isDue && carriesIdentities(record, live.value) && arrivals.size < MAX_METHODS && !arrivals.has(method)) {
          arrivals.set(method, record.cite('a request with no server and no outcome'));
        }
      },
      finish(log): Verdict[] {
        // A response record without a method may be that of any request.
        const open = answered.has(undefined) ? [] : [...arrivals].filter(([method]) => !answered.has(method));
        const why = `No record names the server or an outcome for ${count(open.length, 'logged method')}.`;
        const examples = open.slice(0, 3).map(([, evidence]) => evidence);
        return open.length > 0 ? [undecided(why, log.mappingOf(logs.FIELD.outcome), ...examples)] : [];
      },
    };
  },
});

export const numericNameRecords = recordsOfEach(withNumericName, ({ probe }) =>
  probe.isServed ? [{ exchange: probe }] : [],
);
