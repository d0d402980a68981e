import { createHash } from 'node:crypto';
import {
  activeTool,
  auth,
  core,
  defineCheck,
  expectSettings,
  fail,
  INPUT,
  isText,
  judgeAudience,
  judgeClaims,
  judgeEach,
  listSome,
  logs,
  operator,
  overHttp,
  pass,
  quote,
  recordsOf,
  refusesWrongAudience,
  requireRun,
  server,
  source,
  type Target,
  target,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const { downstreamKeys: keys, DOWNSTREAM_CALL } = auth;

const TOKEN_DIGEST = logs.defineField(keys.log.tokenDigest, 'token sha256, token digest, token hash');
const TOKEN_ID = logs.defineField(keys.log.tokenId, 'token jti, token id, jti');
const TOKEN_AUDIENCE = logs.defineField(
  keys.log.tokenAudience,
  'token aud, token audience, aud, audience',
  logs.anyValue,
);
const MIN_DIGEST_LENGTH = 8;

const callsNoApi = operator.ruledOut('callsDownstream', 'the server calls no other API', auth.downstreamUses);

const toolCall = source({
  needs: {
    server,
    tool: activeTool(keys.tools.downstream),
    token: auth.givenToken('token'),
    auditLog: logs.auditLog,
  },
  async collect({ server: { session }, tool }) {
    const call = await session.send(tool.call({ marked: true }));
    requireRun(call);
    return call;
  },
});

const downstreamRecords = recordsOf(toolCall, (exchange) => ({
  exchange,
  what: 'a record of the downstream call',
  test: (record) => record.is(DOWNSTREAM_CALL),
  mayRepeat: true,
}));

export default defineCheck({
  id: '3.2.2',
  title: "Never pass the caller's token on to another API",
  level: 1,
  severity: 'medium',
  tags: ['auth'],
  description:
    "A forwarded token lets callers reach the API behind the server past the server's own controls, and blurs who did what. The server should take only tokens meant for itself, and get another for each API that it calls.",
  remediation:
    'Accept only tokens whose audience is this server. For a downstream call, get a token for that API: by token exchange (RFC 8693) on behalf of a user, or by client credentials for the server itself.',
  steps: [
    "Read the audience of a caller's token. It should name this server, and no API behind it.",
    'In the code or config of each downstream client, confirm that its credential comes from a token exchange or belongs to the server, and is never the inbound Authorization header.',
    'Call a harmless tool that reaches a downstream API, and compare the token digest in that API\'s log with your own. They must differ:\n  printf %s "$TMAEGIS_TOKEN" | sha256sum',
  ],
  keys,
  applies: [overHttp],
  assertions: {
    'inbound-audience': core({
      expects: 'Each accepted token is for this server, and for no API behind it.',
      needs: { accepted: auth.everyAcceptedClaims, target },
      judge: ({ accepted, target: scanned }) =>
        judgeClaims(accepted, (claims) => {
          const others = auth.audiencesOf(claims.values).filter((name) => !auth.isThisServer(name, scanned));
          const behind = others.filter((name) => isDownstream(name, scanned)).map(quote);
          if (behind.length > 0)
            return fail(`The accepted token is also good downstream, at ${listSome(behind)}.`, ...claims.cited);
          const verdict = judgeAudience(claims, scanned);
          if (verdict.status !== 'compliant' || others.length === 0) return verdict;
          const message = `The accepted token is also for ${listSome(others.map(quote))}, which may be downstream.`;
          return undecided(message, INPUT.inBaseline('downstreamAudiences or resourceAliases'), ...claims.cited);
        }),
    }),
    'downstream-auth-mode': core(
      expectSettings({
        expects: "The config gives downstream APIs an exchanged token or the server's own credential.",
        unlessDeclared: [callsNoApi],
        keys: [keys.config.downstreamAuth],
        isGood: (modes) => (modes.length > 0 ? !modes.includes('forwarded') : undefined),
        ifGood: "Each downstream API gets an exchanged token or the server's own credential.",
        ifBad: "The config forwards the caller's token to a downstream API.",
        mayHaveSafeDefault: true,
      }),
    ),
    'downstream-token-differs': core({
      expects: "The log of a downstream call shows a token for that API, and not the caller's.",
      needs: { logged: downstreamRecords, token: auth.givenToken('token'), target },
      unlessDeclared: [callsNoApi],
      judge({ logged: { records, exchange, log, verdict }, token, target: scanned }) {
        const calls = records.filter((record) => record.is(DOWNSTREAM_CALL));
        if (calls.length === 0) {
          const message = `The audit log shows no downstream call for ${exchange.label}.`;
          return undecided(message, log.mappingOf(DOWNSTREAM_CALL.filter), ...verdict.evidence);
        }
        const id = auth.jwtClaims(token)?.jti;
        const audiencesIn = (record: logs.LogRecord): string[] => auth.audiencesOf({ aud: record.get(TOKEN_AUDIENCE) });
        const ours = auth.audiencesOf(auth.jwtClaims(token));
        const isForDownstream = (name: string): boolean =>
          !ours.includes(name) && (ours.length > 0 || isDownstream(name, scanned));
        const judgeCall = (record: logs.LogRecord): Verdict => {
          const cited = [exchange, record.cite('a downstream call')];
          const isForwarded =
            record.text.includes(token) ||
            isDigestOf(token, record.get(TOKEN_DIGEST)) ||
            (record.text.match(/[\w+/-]{12,64}/g) ?? []).some((word) => isDigestOf(token, word)) ||
            audiencesIn(record).some((name) => auth.isThisServer(name, scanned));
          const hasOurId = isText(id) && record.get(TOKEN_ID) === id;
          const isForAnother = audiencesIn(record).some(isForDownstream);
          if (isForwarded || (hasOurId && (!isForAnother || log.isMapped(TOKEN_ID))))
            return fail("The downstream call carried the caller's token.", ...cited);
          if (hasOurId) {
            const message = "The record has another audience and the caller's jti, which may only say who called.";
            return undecided(message, log.mappingOf(TOKEN_ID), ...cited);
          }
          // Another digest alone may be another algorithm's digest of the same token.
          return isForAnother
            ? pass('Each downstream call carried a token for another audience.', ...cited)
            : undecided(
                'The log does not show whom the downstream token was for.',
                log.mappingOf(TOKEN_AUDIENCE),
                ...cited,
              );
        };
        return judgeEach(calls, judgeCall, { noun: 'downstream call', unread: [] });
      },
    }),
    'foreign-token-refused': core(refusesWrongAudience('A token for another audience is refused.')),
  },
});

function isDownstream(name: string, { baseline }: Target): boolean {
  const { downstreamAudiences = [] } = keys.approvedIn(baseline?.entry);
  return downstreamAudiences.some((audience) => auth.isSameResource(audience, name));
}

function isDigestOf(token: string, logged: unknown): boolean {
  const start = isText(logged) ? logged.replace(/^sha-?256[:=-]|=+$/gi, '') : '';
  if (start.length < MIN_DIGEST_LENGTH) return false;
  return [token, `Bearer ${token}`].some((hashed) => {
    const digest = createHash('sha256').update(hashed).digest();
    const spellings = [digest.toString('base64'), digest.toString('base64url')];
    return digest.toString('hex').startsWith(start.toLowerCase()) || spellings.some((text) => text.startsWith(start));
  });
}
