import {
  attempt,
  auth,
  core,
  type Declaration,
  defineCheck,
  defineKeys,
  forgedToken,
  isText,
  judgeAudience,
  judgeClaims,
  judgeEveryDoor,
  judgeKeptOut,
  judgeSetting,
  lacks,
  operator,
  overHttp,
  refusesWrongAudience,
  setting,
  source,
  supporting,
  target,
  types,
} from '../../src/check.ts';

/** False for a client that has none. */
const resourceUri: types.SettingType<string | false> = {
  kind: 'URI',
  read(value) {
    if (value === null || value === false || value === '') return false;
    return isText(value) && /^(?:urn:|[a-z][\w+.-]*:\/\/)\S+$/i.test(value.trim()) ? value.trim() : undefined;
  },
};

const keys = defineKeys({
  declare: { public: '`true`: the server is meant to be open to anyone.' },
  config: { resourceParameter: setting(types.listOf(resourceUri), 'The `resource` that clients send to the issuer.') },
});

const openToAnyone: Declaration = {
  reason: 'the server is open to anyone; see 3.1.2',
  madeIn: (scanned) =>
    keys.givenIn(scanned.settings).declare.public ? operator.citeDeclared(scanned, keys.declare.public) : undefined,
  contradictedBy: [
    source({
      needs: { sent: auth.anonymousRequest },
      collect: ({ sent }) => (auth.isRefused(sent) ? sent.probe : undefined),
    }),
  ],
};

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
  applies: [overHttp],
  unlessDeclared: [openToAnyone],
  assertions: {
    'token-required': core({
      expects: 'No token, a random one and a JWT with an altered signature are refused, in each era and HTTP method.',
      needs: { anonymous: auth.anonymousAtEveryDoor, random: auth.randomTokenAtEveryDoor, forged: forgedToken },
      judge: ({ anonymous, random, forged }) =>
        judgeEveryDoor([anonymous, random, forged], (sent) => judgeKeptOut(sent)),
    }),
    'audience-claim': core({
      expects: "The audience of each accepted token holds the server's canonical URI.",
      needs: { accepted: auth.everyAcceptedClaims, target },
      judge: ({ accepted, target: scanned }) => judgeClaims(accepted, (claims) => judgeAudience(claims, scanned)),
    }),
    'wrong-audience-refused': core(
      refusesWrongAudience('A token that is good but for its audience gets HTTP 401.', 401),
    ),
    'resource-parameter': supporting({
      expects: 'Clients send the canonical URI as resource in the authorization and token requests.',
      needs: {
        sent: operator.mapped(keys.config.resourceParameter),
        canonical: attempt(operator.approved('resource')),
        target,
      },
      attestable: true,
      judge({ sent, canonical, target: scanned }) {
        const isLeftOut = sent.value === undefined || sent.value.length === 0 || sent.value.includes(false);
        if (isLeftOut) return lacks('A client is not set to send resource.', sent);
        if (canonical.halted) return canonical.halted;
        const verdict = judgeSetting(
          { value: sent },
          {
            isGood: (uris) => uris.every((uri) => !uri || auth.isThisServer(uri, scanned)),
            ifGood: 'The clients are set to send the canonical URI as resource.',
            ifBad: 'A client is set to send another resource than the canonical URI.',
          },
        );
        return { ...verdict, evidence: [...verdict.evidence, canonical.value.evidence] };
      },
    }),
  },
});
