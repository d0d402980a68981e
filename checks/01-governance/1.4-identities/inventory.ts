/** Compares the identities in the audit log with the approved ones. */
import {
  attempt,
  count,
  INPUT,
  judgeRecords,
  logs,
  mcp,
  oncePer,
  operator,
  optional,
  server,
  softwareOf,
  source,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { NUMERIC_NAME } from './probes.ts';
import { carriesIdentities, isResponseEvent } from './records.ts';

const { clientName, clientVersion, serverName, serverVersion } = logs.FIELD;

const NUMERIC_NAME_AS_TEXT = String(NUMERIC_NAME);
const REAL_TRAFFIC = `${INPUT.auditLog} with the traffic of real clients`;

export const approvedServers = operator.approved('identity');
export const approvedClients = operator.approved('clients');

const namesInBaseline = oncePer(
  (entries: readonly operator.BaselineEntry[]) =>
    new Set<unknown>(
      entries.flatMap(({ name, identity = [] }) => [name, ...identity.map((software) => software.name)]),
    ),
);

const SIDES = [
  { side: 'server', nameField: serverName, versionField: serverVersion },
  { side: 'client', nameField: clientName, versionField: clientVersion },
] as const;

/** The names of all servers in the baseline. Each one's records are judged in its own scan. */
const inventoriedNames = source({
  needs: { baseline: operator.baselineFile },
  collect: ({ baseline }) => namesInBaseline(baseline.entries),
});

/** A bad method or argument, a forbidden tool or a burst is refused also to a client that was let in. */
function wasKeptOut(record: logs.LogRecord): boolean {
  if (!record.wasTurnedAway) return false;
  const code = record.number(logs.FIELD.errorCode);
  const status = record.number(logs.FIELD.status);
  const isForbiddenTool = record.has(logs.FIELD.tool) && status !== 400 && status !== 401;
  const isAboutRequest =
    code === mcp.CODE.methodNotFound || code === mcp.CODE.invalidParams || isForbiddenTool || status === 429;
  const client = softwareOf({ name: record.get(clientName), version: record.get(logs.FIELD.clientVersion) });
  return !(isAboutRequest && client && !record.has(logs.FIELD.isRefused));
}

function isNumericName(name: unknown): boolean {
  return name === NUMERIC_NAME || name === NUMERIC_NAME_AS_TEXT;
}

export const loggedPairs = logs.foldRecords(logs.auditLog, {
  needs: {
    server: attempt(approvedServers),
    client: attempt(approvedClients),
    inventoried: optional(inventoriedNames),
    live: attempt(server),
  },
  start(approved) {
    const seen = { server: 0, client: 0, judged: 0, refused: 0, ours: 0 };
    const [breaches, strangers, unclear] = [new logs.Tally(), new logs.Tally(), new logs.Tally()];
    const isPairDue = (record: logs.LogRecord): boolean | undefined =>
      record.isRequest && carriesIdentities(record, approved.live.value);
    const sides = SIDES.map(({ side, nameField, versionField }) => {
      const list = approved[side].value?.value;
      const versionsOf = new Map<unknown, Set<unknown>>();
      for (const { name, version } of list ?? [])
        versionsOf.set(name, (versionsOf.get(name) ?? new Set()).add(version));
      return (record: logs.LogRecord): void => {
        const name = record.get(nameField);
        const version = record.get(versionField);
        if (name === undefined) {
          const isClientDue = side === 'client' && isPairDue(record) && !isResponseEvent(record);
          if (version !== undefined || isClientDue) unclear.add(record, `no ${side} name`);
          return;
        }
        if (version === undefined) {
          if (isPairDue(record) || (list && side === 'client' && !versionsOf.has(name))) {
            unclear.add(record, `a ${side} name without a version`);
          }
          return;
        }
        seen[side] += 1;
        if (versionsOf.get(name)?.has(version)) return;
        const isMalformed = !softwareOf({ name, version });
        if (!isMalformed && !list) return;
        const flaw = isMalformed ? `a malformed ${side} identity` : `a ${side} that is not approved`;
        if (record.isRefused) unclear.add(record, `${flaw}, and an error that may or may not be a refusal`);
        else breaches.add(record, flaw);
      };
    });
    return {
      add(record) {
        if (!record.has(clientName) && !record.has(serverName)) return;
        if (record.isOurs || isNumericName(record.get(clientName))) seen.ours += 1;
        else if (wasKeptOut(record)) seen.refused += 1;
        else {
          seen.judged += 1;
          for (const check of sides) check(record);
        }
      },
      addForeign(record) {
        const isNamed = record.has(serverName) && record.has(serverVersion) && !record.wasTurnedAway;
        if (!isNamed || !approved.server.value || approved.inventoried?.has(record.get(serverName))) return;
        strangers.add(record, 'a server that is nowhere in the baseline');
      },
      finish(log): Verdict {
        const verdict = judgeRecords(log, {
          noun: 'identity record',
          judged: seen.judged,
          among: count(seen.judged + strangers.count, 'identity record'),
          breaches: log.isAnotherServers ? [] : [breaches, strangers],
          unclear: { records: unclear, decidedBy: 'a log with whole identities and plain refusals (map.log.refused)' },
          ifClean: 'Every client and server in the audit log is approved.',
          exempt: [
            { reason: 'refused requests', count: seen.refused },
            { reason: "the scanner's own requests", count: seen.ours },
          ],
          whenNone: REAL_TRAFFIC,
        });
        if (verdict.status === 'non-compliant' || log.isAnotherServers) return verdict;
        if (approved.server.halted) return approved.server.halted;
        if (approved.client.halted) return approved.client.halted;
        const unseen = SIDES.findLast(({ side }) => seen[side] === 0)?.side;
        if (unseen && (verdict.status === 'compliant' || seen.ours > 0)) {
          const why = `Apart from the scanner's own requests, the audit log names no ${unseen} with its version.`;
          return undecided(why, REAL_TRAFFIC, ...log.searched);
        }
        if (verdict.status !== 'compliant') return verdict;
        const lists = [approved.server.value.evidence, approved.client.value.evidence];
        return { ...verdict, evidence: [...lists, ...verdict.evidence] };
      },
    };
  },
});
