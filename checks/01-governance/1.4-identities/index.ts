import {
  allOf,
  attempt,
  CLEARER_ANSWER,
  type Comparison,
  catalog,
  core,
  defineCheck,
  defineKeys,
  dig,
  type Exchange,
  fail,
  halt,
  INPUT,
  judgeEach,
  logs,
  mcp,
  optional,
  pass,
  probes,
  quote,
  recordsOfEach,
  requireAnswer,
  server,
  softwareOf,
  source,
  supporting,
  undecided,
  verdictOf,
} from '../../../src/check.ts';
import {
  approvedClients,
  approvedServers,
  clientRecords,
  loggedPairs,
  NUMERIC_NAME,
  ourClientRecord,
  serverRecords,
} from './logged-identities.ts';

const keys = defineKeys({
  log: { identityStatus: "What the server made of the client's identity: approved, unapproved or malformed." },
});

const IDENTITY_STATUS = logs.defineField(
  keys.log.identityStatus,
  'identity status, client identity status, identity approved, client approved',
);

/** Each result that should carry `serverInfo`, with what it carries. Errors carry none. */
const statedIdentities = source({
  needs: { server, lists: catalog.allLists },
  collect({ server: { era, opening, base, identity }, lists }): { exchange: Exchange; info: unknown }[] {
    if (era === 'legacy') return [{ exchange: opening, info: identity }];
    const results = [opening, base, ...lists.flatMap(({ listed }) => listed.pages)].filter(
      (exchange) => exchange.isServed,
    );
    return results.map((exchange) => ({ exchange, info: dig(exchange.result, '_meta', mcp.META.serverInfo) }));
  },
});

const withNumericName = source({
  needs: { server, offer: probes.handshakeProbe },
  async collect({ server: live, offer }): Promise<Comparison> {
    const info = { ...mcp.clientInfo(), name: NUMERIC_NAME };
    const call = { marked: true, note: 'with a number for a client name' };
    if (live.era === 'modern') {
      const probe = await live.session.send({
        ...call,
        method: live.baseMethod,
        meta: { [mcp.META.clientInfo]: info },
      });
      return { control: live.base, probe };
    }
    return {
      control: live.opening,
      probe: await offer(live.session.revision, { ...call, params: { clientInfo: info } }),
    };
  },
});

const numericNameRecords = recordsOfEach(withNumericName, ({ probe }) => (probe.isServed ? [{ exchange: probe }] : []));

function isFinding(record: logs.LogRecord): boolean {
  const isAboutIdentity = /identity|clientinfo|validation/.test(record.name);
  return (
    /malformed|invalid/.test(record.word(IDENTITY_STATUS)) ||
    (isAboutIdentity && /malformed|invalid|fail|finding|error/.test(record.name))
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
        judgeEach(seen.statedIdentities, ({ exchange, info }) => {
          if (softwareOf(info)) return pass('Each result that was read has a well-formed serverInfo.', exchange);
          return info === undefined
            ? fail('A result has no serverInfo. MCP allows that; the benchmark is stricter.', exchange)
            : fail(`A result has a malformed serverInfo: ${quote(info)}.`, exchange);
        }),
    }),
    'server-identity-approved': core({
      expects: "The server's name and version are on the approved list.",
      needs: { list: approvedServers, statedIdentities },
      judge({ list, statedIdentities: stated }) {
        const named = stated.filter(({ info }) => info !== undefined);
        if (named.length === 0)
          return undecided('The server does not say who it is.', 'a server that sends serverInfo');
        return judgeEach(named, ({ exchange, info }) => {
          const software = softwareOf(info);
          if (!software) return fail('A malformed identity cannot be an approved one.', exchange, list);
          const pair = quote(`${software.name} ${software.version}`);
          return list.value.some(({ name, version }) => name === software.name && version === software.version)
            ? pass(`${pair} is approved.`, list, exchange)
            : fail(`${pair} is not on the approved list.`, list, exchange);
        });
      },
    }),
    'client-identity-logged': core({
      expects: "The audit log has each request's client name and version, with a correlation id.",
      needs: { all: clientRecords, ours: attempt(ourClientRecord) },
      judge: ({ all, ours }) => allOf([ours.halted ?? ours.value.verdict, all.verdict]),
    }),
    'server-identity-logged': core({
      expects: 'The audit log has the server name and version of each successful response.',
      ...verdictOf(serverRecords),
    }),
    'logged-identities-approved': core({
      expects: 'Every client and server in the audit log is well formed and on its approved list.',
      ...verdictOf(loggedPairs),
    }),
    'malformed-identity': supporting({
      expects: 'A request whose client name is a number is refused, or logged as a finding.',
      needs: { sent: withNumericName, trails: attempt(numericNameRecords), clients: optional(approvedClients) },
      judge({ sent: { control, probe }, trails, clients }) {
        requireAnswer(probe);
        const seen = probe.description;
        if (probe.error && !probe.is('unrelated-error')) return pass(`${seen}.`, control, probe);
        if (!probe.isServed) return undecided(`${seen}.`, CLEARER_ANSWER, control, probe);
        if (trails.halted?.status === 'error') halt(trails.halted);

        const records = trails.value?.[0]?.records ?? [];
        const finding = records.find(isFinding);
        if (finding) return pass(`${seen}, and the log has a finding for it.`, probe, finding.cite('the finding'));
        const approving = records.find(
          (record) =>
            ['approved', 'true'].includes(record.word(IDENTITY_STATUS)) ||
            clients?.value.some(({ name }) => name === record.get(logs.FIELD.clientName)),
        );
        if (approving)
          return fail(`${seen}, and the log has it as an approved client.`, probe, approving.cite('its record'));
        const wanted = trails.halted ? INPUT.auditLog : INPUT.setting('map.log.identityStatus');
        return undecided(`${seen}, and no finding for it is visible.`, wanted, probe);
      },
    }),
  },
});
