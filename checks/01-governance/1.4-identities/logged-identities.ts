/** The log assertions of 1.4. */

import {
  allOf,
  attempt,
  count,
  everyRecord,
  fail,
  INPUT,
  logs,
  mcp,
  operator,
  pass,
  recordsOf,
  type Software,
  server,
  softwareOf,
  source,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

/** The name in our malformed `clientInfo`. No real client has it, so its records are known in any later scan too. */
export const NUMERIC_NAME = 14_000_014;

export const approvedServers = operator.approved('identity');
export const approvedClients = operator.approved('clients');

const hasLegacySide = source({
  needs: { live: attempt(server) },
  collect: ({ live }) => live.value !== undefined && mcp.agreedRevision(live.value.initialize) !== undefined,
});

/** Legacy peers say who they are only in the handshake. */
function carriesIdentities(record: logs.LogRecord, mayBeLegacy: boolean): boolean {
  if (record.method === 'initialize') return true;
  const revision = record.get(logs.FIELD.protocolVersion);
  return typeof revision === 'string' ? revision >= mcp.MODERN : !mayBeLegacy;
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
  needs: { hasLegacySide },
  noun: 'request record',
  where: (record, seen) => record.isRequest && carriesIdentities(record, seen.hasLegacySide),
  has: {
    'client name': logs.FIELD.clientName,
    'client version': logs.FIELD.clientVersion,
    'correlation id': logs.FIELD.correlationId,
  },
  passes: 'has a client name and version, and a correlation id',
});

export const serverRecords = everyRecord(logs.auditLog, {
  needs: { hasLegacySide },
  noun: 'response record',
  // A record of a request's arrival cannot know yet what the response will say.
  where: (record, seen) =>
    (record.isRequest || record.name === 'response') &&
    (record.has(logs.FIELD.status) ||
      record.has(logs.FIELD.outcome) ||
      record.has(logs.FIELD.serverName) ||
      record.name === 'response') &&
    carriesIdentities(record, seen.hasLegacySide),
  has: { 'server name': logs.FIELD.serverName, 'server version': logs.FIELD.serverVersion },
  passes: 'has a server name and version',
});

/** Checks the pairs of one side against its approved list. */
class Inventory {
  seen = 0;
  readonly breaches = new logs.Tally();
  readonly #versions = new Map<unknown, Set<unknown>>();

  constructor(
    private readonly side: string,
    private readonly fields: [name: logs.LogField, version: logs.LogField],
    private readonly list: Software[] | undefined,
  ) {
    for (const { name, version } of list ?? [])
      this.#versions.set(name, new Set(this.#versions.get(name)).add(version));
  }

  add(record: logs.LogRecord): void {
    const [name, version] = [record.get(this.fields[0]), record.get(this.fields[1])];
    // Half a pair is a gap in the log, which another assertion reports.
    if (name === undefined || version === undefined) return;
    this.seen += 1;
    if (this.#versions.get(name)?.has(version)) return;
    if (!softwareOf({ name, version })) this.breaches.add(record, `a malformed ${this.side} identity`);
    else if (this.list) this.breaches.add(record, `a ${this.side} that is not approved`);
  }
}

export const loggedPairs = logs.foldRecords(logs.auditLog, {
  needs: { servers: attempt(approvedServers), clients: attempt(approvedClients) },
  start({ servers: serverList, clients: clientList }) {
    const servers = new Inventory('server', [logs.FIELD.serverName, logs.FIELD.serverVersion], serverList.value?.value);
    const clients = new Inventory('client', [logs.FIELD.clientName, logs.FIELD.clientVersion], clientList.value?.value);
    let refused = 0;
    return {
      add(record) {
        if (!record.has(logs.FIELD.clientName) && !record.has(logs.FIELD.serverName)) return;
        if (record.isOurs || Number(record.get(logs.FIELD.clientName)) === NUMERIC_NAME) return;
        if (record.isRefused) {
          refused += 1;
          return;
        }
        servers.add(record);
        clients.add(record);
      },
      finish(log): Verdict {
        const skipped = refused > 0 ? ` Skipped: ${count(refused, 'record')} of refused requests.` : '';
        const breaches = [servers.breaches, clients.breaches].filter((tally) => tally.count > 0);
        if (breaches.length > 0) {
          const told = breaches.map((tally) => `${count(tally.count, 'record')} with ${tally.kinds}`);
          return fail(
            `The audit log has ${told.join(', and ')}.${skipped}`,
            ...breaches.flatMap(({ examples }) => examples),
          );
        }
        if (serverList.halted || clientList.halted)
          return allOf([serverList.halted ?? [], clientList.halted ?? []].flat());
        if (clients.seen === 0 || servers.seen === 0) {
          const why = `Apart from the scanner's own requests, the audit log names no ${clients.seen === 0 ? 'client' : 'server'} with its version.${skipped}`;
          return undecided(why, `${INPUT.auditLog} with the traffic of real clients`, ...log.searched);
        }
        const message = `Every client and server in the audit log is approved (${count(clients.seen, 'client record')} judged).${skipped}`;
        return pass(message, serverList.value, clientList.value, ...log.searched);
      },
    };
  },
});
