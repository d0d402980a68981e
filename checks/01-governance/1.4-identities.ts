import {
  allOf,
  attempt,
  CLEARER_ANSWER,
  type Comparison,
  catalog,
  core,
  count,
  defineCheck,
  defineKeys,
  dig,
  type Exchange,
  everyRecord,
  expectRecords,
  fail,
  INPUT,
  indexBy,
  judgeEach,
  judgeRecords,
  judgeRefusal,
  logs,
  mcp,
  notApplicable,
  oncePer,
  operator,
  optional,
  pass,
  probes,
  quote,
  recordsOf,
  recordsOfEach,
  requireAnswer,
  type Server,
  server,
  softwareOf,
  source,
  supporting,
  undecided,
  type Verdict,
  verdictOf,
} from '../../src/check.ts';

const keys = defineKeys({
  log: { identityStatus: "What the server made of the client's identity: approved, unapproved or malformed." },
});

const IDENTITY_STATUS = logs.defineField(
  keys.log.identityStatus,
  'identity status, client identity status, identity approved, client approved',
);

/** The name in our malformed `clientInfo`. No real client has it, so its records are known in any later scan too. */
const NUMERIC_NAME = 14_000_014;

const REAL_TRAFFIC = `${INPUT.auditLog} with the traffic of real clients`;

const { clientName, clientVersion, serverName, serverVersion, correlationId } = logs.FIELD;

const approvedServers = operator.approved('identity');
const approvedClients = operator.approved('clients');

/** Legacy peers say who they are only in the handshake. */
function carriesIdentities(record: logs.LogRecord, live: Server | undefined): boolean {
  if (record.method === 'initialize') return true;
  const revision = record.get(logs.FIELD.protocolVersion);
  if (typeof revision === 'string') return revision >= mcp.MODERN;
  return live === undefined || mcp.agreedRevision(live.initialize) === undefined;
}

const namesInBaseline = oncePer(
  (entries: readonly operator.BaselineEntry[]) =>
    new Set<unknown>(
      entries.flatMap(({ name, identity = [] }) => [name, ...identity.map((software) => software.name)]),
    ),
);

const ourClientRecord = recordsOf(server, ({ era, base, opening }) => {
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

const clientRecords = everyRecord(logs.auditLog, {
  needs: { live: attempt(server) },
  noun: 'request record',
  where: (record, { live }) => record.isRequest && carriesIdentities(record, live.value),
  has: { 'client name': clientName, 'client version': clientVersion, 'correlation id': correlationId },
  passes: 'has a client name and version, and a correlation id',
});

/** A record of a request's arrival has none of these: it cannot know yet what the response will say. */
const RESPONSE_FIELDS = [logs.FIELD.status, logs.FIELD.outcome, serverName];

const SIDES = [
  { side: 'server', nameField: serverName, versionField: serverVersion },
  { side: 'client', nameField: clientName, versionField: clientVersion },
] as const;

/** The names of all servers in the baseline. Each one's records are judged in its own scan. */
const inventoriedNames = source({
  needs: { baseline: operator.baselineFile },
  collect: ({ baseline }) => namesInBaseline(baseline.entries),
});

const loggedPairs = logs.foldRecords(logs.auditLog, {
  needs: {
    server: attempt(approvedServers),
    client: attempt(approvedClients),
    inventoried: optional(inventoriedNames),
    live: attempt(server),
  },
  start(approved) {
    const seen = { server: 0, client: 0, judged: 0, refused: 0, ours: 0 };
    const [breaches, strangers, unclear] = [new logs.Tally(), new logs.Tally(), new logs.Tally()];
    const sides = SIDES.map(({ side, nameField, versionField }) => {
      const list = approved[side].value?.value;
      const byName = indexBy(list ?? [], ({ name }) => [name]);
      return (record: logs.LogRecord): void => {
        const [name, version] = [record.get(nameField), record.get(versionField)];
        if (name === undefined) return;
        if (version === undefined) {
          const isPairDue = record.isRequest && carriesIdentities(record, approved.live.value);
          if (isPairDue || (list && side === 'client' && byName(name).length === 0)) {
            unclear.add(record, `a ${side} name without a version`);
          }
          return;
        }
        seen[side] += 1;
        if (byName(name).some((software) => software.version === version)) return;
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
        if (record.isOurs || Number(record.get(clientName)) === NUMERIC_NAME) seen.ours += 1;
        else if (record.wasTurnedAway) seen.refused += 1;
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

interface StatedIdentity {
  exchange: Exchange;
  /** The `serverInfo` of its result, unchecked. */
  info: unknown;
}

/** Each reply that should carry `serverInfo`. A dual-era server may give another one in its handshake. */
const statedIdentities = source({
  needs: { server, lists: catalog.allLists },
  collect({ server: { era, transport, opening, initialize, base }, lists }): StatedIdentity[] {
    const handshake = { exchange: initialize, info: initialize.result?.serverInfo };
    if (era === 'legacy') return [handshake];
    const modern = [opening, base, ...lists.flatMap(({ listed }) => listed.pages)].map((exchange) => ({
      exchange,
      info: dig(exchange.result, '_meta', mcp.META.serverInfo),
    }));
    // A stdio server that speaks only 2026-07-28 may well exit on a handshake.
    const mayBeDualEra = mcp.agreedRevision(initialize) || (transport !== 'stdio' && initialize.is('unanswered'));
    return mayBeDualEra ? [...modern, handshake] : modern;
  },
});

function judgeIdentities(stated: StatedIdentity[], judge: (identity: StatedIdentity) => Verdict): Verdict {
  return judgeEach(
    stated,
    (identity) => {
      requireAnswer(identity.exchange);
      return identity.exchange.isServed ? judge(identity) : notApplicable('an error carries no serverInfo');
    },
    {
      noun: ['reply', 'replies'],
      unread: [],
      ifNone: undecided('The server does not say who it is.', 'a server that sends serverInfo'),
    },
  );
}

const withNumericName = source({
  needs: { server, offer: probes.handshakeProbe },
  async collect({ server: { era, session, baseMethod, base, opening }, offer }): Promise<Comparison> {
    const clientInfo = { ...mcp.clientInfo(), name: NUMERIC_NAME };
    const call = { marked: true, note: 'with a number for a client name' };
    if (era === 'legacy')
      return { control: opening, probe: await offer(session.revision, { ...call, params: { clientInfo } }) };
    const meta = { [mcp.META.clientInfo]: clientInfo };
    return { control: base, probe: await session.send({ ...call, method: baseMethod, meta }) };
  },
});

const numericNameRecords = recordsOfEach(withNumericName, ({ probe }) => (probe.isServed ? [{ exchange: probe }] : []));

/** An event name made of these words alone has no room for a "not" or for another subject. */
const FINDING_NAME = [
  /^(?:mcp|client|identity|info|name|validation|check|is|has|detected|malformed|invalid|failed|failure|finding|error)+$/,
  /identity|clientinfo|clientname|validation/,
  /malformed|invalid|fail|finding|error/,
];

function isFinding(record: logs.LogRecord): boolean {
  return (
    /^(?:malformed|invalid)/.test(record.word(IDENTITY_STATUS)) ||
    FINDING_NAME.every((words) => words.test(record.name))
  );
}

export default defineCheck({
  id: '1.4',
  title: 'Log client and server identities and check them against the inventory',
  level: 1,
  severity: 'high',
  tags: ['logging'],
  description:
    'clientInfo and serverInfo prove nothing, but they show which software is talking. Logged and compared with an inventory, they reveal unknown clients and unreviewed versions.',
  remediation:
    "Send serverInfo with a name and a version, and log it with each request's clientInfo and a correlation id. Keep the approved pairs under identity and clients in the baseline. Refuse a malformed identity, or log it as a finding.",
  keys,
  assertions: {
    'server-identity-sent': supporting({
      expects: 'Each result carries serverInfo with a name and a version.',
      needs: { statedIdentities },
      judge: (seen) =>
        judgeIdentities(seen.statedIdentities, ({ exchange, info }) => {
          if (softwareOf(info)) return pass('Each result that was read has a well-formed serverInfo.', exchange);
          return info === undefined
            ? fail('A result has no serverInfo. MCP allows that; the benchmark is stricter.', exchange)
            : fail(`A result has a malformed serverInfo: ${quote(info)}.`, exchange);
        }),
    }),
    'server-identity-approved': core({
      expects: "The server's name and version are on the approved list.",
      needs: { list: approvedServers, statedIdentities },
      judge: ({ list, statedIdentities: stated }) =>
        judgeIdentities(stated, ({ exchange, info }) => {
          if (info === undefined) return notApplicable('no serverInfo, which server-identity-sent reports');
          const software = softwareOf(info);
          if (!software) return fail('A malformed identity cannot be an approved one.', exchange, list);
          const pair = quote(`${software.name} ${software.version}`);
          return list.value.some(({ name, version }) => name === software.name && version === software.version)
            ? pass(`${pair} is approved.`, list, exchange)
            : fail(`${pair} is not on the approved list.`, list, exchange);
        }),
    }),
    'client-identity-logged': core({
      expects: "The audit log has each request's client name and version, with a correlation id.",
      needs: { all: clientRecords, ours: attempt(ourClientRecord) },
      judge: ({ all, ours }) => allOf([ours.halted ?? ours.value.verdict, all.verdict]),
    }),
    'server-identity-logged': core(
      expectRecords(logs.auditLog, {
        expects: 'The audit log has the server name and version of each successful response.',
        needs: { live: attempt(server) },
        noun: 'response record',
        where: (record, { live }) =>
          (record.name === 'response' || (record.isRequest && RESPONSE_FIELDS.some((field) => record.has(field)))) &&
          carriesIdentities(record, live.value),
        has: { 'server name': serverName, 'server version': serverVersion },
        passes: 'has a server name and version',
      }),
    ),
    'logged-identities-approved': core({
      expects: 'Every client and server in the audit log is well formed and on its approved list.',
      ...verdictOf(loggedPairs),
    }),
    'malformed-identity': supporting({
      expects: 'A request whose client name is a number is refused, or logged as a finding.',
      needs: { sent: withNumericName, logged: attempt(numericNameRecords), clients: optional(approvedClients) },
      judge({ sent, logged, clients }) {
        const { probe } = sent;
        const seen = probe.description;
        const passesIf = (reply: Exchange): boolean => reply.is('rpc-error', 'envelope-error');
        if (!probe.isServed) return judgeRefusal(sent, { passesIf, decidedBy: CLEARER_ANSWER });
        requireAnswer(probe);
        if (logged.halted?.status === 'error') return logged.halted;

        const records = logged.value?.[0]?.records ?? [];
        const finding = records.find(isFinding);
        if (finding) return pass(`${seen}, and the log has a finding for it.`, probe, finding.cite('the finding'));
        const approving = records.find(
          (record) =>
            ['approved', 'true'].includes(record.word(IDENTITY_STATUS)) ||
            clients?.value.some(({ name }) => name === record.get(clientName)),
        );
        if (approving)
          return fail(`${seen}, and the log has it as an approved client.`, probe, approving.cite('its record'));
        const wanted = logged.halted ? INPUT.auditLog : INPUT.setting('map.log.identityStatus');
        return undecided(`${seen}, and no finding for it is visible.`, wanted, probe);
      },
    }),
  },
});
