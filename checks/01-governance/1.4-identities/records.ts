/** Whether the audit log's records carry the identities. */
import { attempt, everyRecord, logs, mcp, recordsOf, recordsOfEach, type Server, server } from '../../../src/check.ts';
import { withNumericName } from './probes.ts';

const { clientName, clientVersion, serverName, serverVersion, correlationId } = logs.FIELD;

/** Legacy peers say who they are only in the handshake. */
export function carriesIdentities(record: logs.LogRecord, live: Server | undefined): boolean {
  if (record.method === 'initialize') return true;
  const revision = record.get(logs.FIELD.protocolVersion);
  if (typeof revision === 'string') return revision >= mcp.MODERN;
  return live === undefined || mcp.agreedRevision(live.initialize) === undefined;
}

export const ourClientRecord = recordsOf(server, ({ era, base, opening }) => {
  const exchange = era === 'modern' ? base : opening;
  const { name, version } = mcp.clientInfo(exchange.marker);
  return {
    exchange,
    what: 'a record with our client name and version',
    test: (record) =>
      record.text.includes(version) &&
      (record.holds(name) || ['|', '/', '@', ' '].some((mark) => record.text.includes(name + mark + version))),
  };
});

export const clientRecords = everyRecord(logs.auditLog, {
  needs: { live: attempt(server) },
  noun: 'request record',
  where: (record, { live }) => record.isRequest && carriesIdentities(record, live.value),
  has: { 'client name': clientName, 'client version': clientVersion, 'correlation id': correlationId },
  passes: 'has a client name and version, and a correlation id',
});

/** A record of a request's arrival has none of these: it cannot know yet what the response will say. */
const RESPONSE_FIELDS = [logs.FIELD.status, logs.FIELD.outcome, serverName];

export const responseRecords = everyRecord(logs.auditLog, {
  needs: { live: attempt(server) },
  noun: 'response record',
  where: (record, { live }) =>
    (record.name === 'response' || (record.isRequest && RESPONSE_FIELDS.some((field) => record.has(field)))) &&
    carriesIdentities(record, live.value),
  has: { 'server name': serverName, 'server version': serverVersion },
  passes: 'has a server name and version',
});

export const numericNameRecords = recordsOfEach(withNumericName, ({ probe }) =>
  probe.isServed ? [{ exchange: probe }] : [],
);
