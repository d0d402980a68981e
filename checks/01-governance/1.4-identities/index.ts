import {
  allOf,
  attempt,
  CLEARER_ANSWER,
  core,
  defineCheck,
  defineKeys,
  type Exchange,
  fail,
  INPUT,
  judgeEach,
  judgeRefusal,
  logs,
  notApplicable,
  optional,
  pass,
  quote,
  requireAnswer,
  softwareOf,
  supporting,
  undecided,
  type Verdict,
  verdictOf,
} from '../../../src/check.ts';
import { approvedClients, approvedServers, loggedPairs } from './inventory.ts';
import { type StatedIdentity, statedIdentities, withNumericName } from './probes.ts';
import {
  clientRecords,
  methodsWithoutResponse,
  numericNameRecords,
  ourClientRecords,
  requestsOfUnknownEra,
  responseRecords,
} from './records.ts';

const keys = defineKeys({
  log: { identityStatus: "What the server made of the client's identity: approved, unapproved or malformed." },
});

const IDENTITY_STATUS = logs.defineField(
  keys.log.identityStatus,
  'identity status, client identity status, identity approved, client approved',
);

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
      needs: { all: clientRecords, ours: attempt(ourClientRecords), doubts: requestsOfUnknownEra },
      judge: ({ all, ours, doubts }) =>
        allOf([...(ours.halted ? [ours.halted] : ours.value.map(({ verdict }) => verdict)), all.verdict, ...doubts]),
    }),
    'server-identity-logged': core({
      expects: 'The audit log has the server name and version of each successful response.',
      needs: { all: responseRecords, doubts: methodsWithoutResponse },
      judge: ({ all, doubts }) => allOf([all.verdict, ...doubts]),
    }),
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
            clients?.value.some(({ name }) => name === record.get(logs.FIELD.clientName)),
        );
        if (approving)
          return fail(`${seen}, and the log has it as an approved client.`, probe, approving.cite('its record'));
        const wanted = logged.halted ? INPUT.auditLog : INPUT.setting('map.log.identityStatus');
        return undecided(`${seen}, and no finding for it is visible.`, wanted, probe);
      },
    }),
  },
});
