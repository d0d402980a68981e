import {
  attempt,
  auth,
  core,
  defineCheck,
  defineKeys,
  fail,
  halt,
  isText,
  judgeAudience,
  judgeKeptOut,
  notApplicable,
  oldJudgeEach,
  operator,
  optional,
  overHttp,
  pass,
  refusesWrongAudience,
  source,
  supporting,
  target,
} from '../../src/check.ts';

const keys = defineKeys({
  declare: { public: '`true`: the server is meant to be open to anyone.' },
  config: { resourceParameter: 'The `resource` that clients send to the issuer.' },
});

const unlessPublic = source({
  needs: { isPublic: optional(operator.declared(keys.declare.public)) },
  collect({ isPublic }) {
    if (isPublic?.value) halt(notApplicable('Declared: the server is open to anyone; see 3.1.2.', isPublic));
  },
});

export default defineCheck({
  id: '3.3.1',
  title: 'Accept only tokens that were issued for this server',
  level: 1,
  severity: 'high',
  tags: ['auth'],
  description:
    'If the server takes any token from its issuer, every other service that sees such a token can replay it here. Tokens should name this server as their audience, and the server should check that on each request.',
  remediation:
    "Require a token on every request, and answer 401 unless its audience holds the server's canonical URI. Have clients send that URI as resource (RFC 8707) in the authorization request and in the token request.\n\n  const audience = 'https://mcp.example.com/mcp';\n  await jwtVerify(token, keys, { issuer, audience });",
  keys,
  applies: [overHttp, unlessPublic],
  assertions: {
    'token-required': core({
      expects: 'A request with no token, and one with a random token, are refused.',
      needs: { anonymous: attempt(auth.anonymousRequest), random: attempt(auth.randomTokenRequest) },
      judge: ({ anonymous, random }) =>
        oldJudgeEach([anonymous, random], (sent) => sent.halted ?? judgeKeptOut(sent.value)),
    }),
    'audience-claim': core({
      expects: "The audience of the accepted token holds the server's canonical URI.",
      needs: { claims: auth.acceptedClaims, target },
      judge: ({ claims, target: scanned }) => judgeAudience(claims, scanned),
    }),
    'wrong-audience-refused': core(
      refusesWrongAudience('A token that is good but for its audience gets HTTP 401.', 401),
    ),
    'resource-parameter': supporting({
      expects: 'Clients send the canonical URI as resource in the authorization and token requests.',
      needs: {
        sent: operator.oldMapped(keys.config.resourceParameter),
        canonical: operator.approved('resource'),
        target,
      },
      attestable: true,
      judge({ sent, canonical, target: scanned }) {
        const uris = [sent.value].flat();
        if (uris.length === 0 || !uris.every(isText)) return fail('A client is not set to send resource.', sent);
        return uris.every((uri) => auth.isThisServer(uri, scanned))
          ? pass('The clients are set to send the canonical URI as resource.', sent, canonical)
          : fail('A client is set to send another resource than the canonical URI.', sent, canonical);
      },
    }),
  },
});
