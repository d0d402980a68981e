import {
  attempt,
  auth,
  core,
  defineCheck,
  defineKeys,
  fail,
  forgedToken,
  httpServer,
  INPUT,
  isObject,
  isText,
  judgeClaims,
  judgeEach,
  judgeEveryDoor,
  judgeKeptOut,
  judgeSetting,
  listSome,
  logs,
  notApplicable,
  observed,
  operator,
  optional,
  overHttp,
  pass,
  probes,
  quote,
  secrets,
  setting,
  signedOff,
  source,
  supporting,
  target,
  types,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const KINDS = types.listOf(
  types.word('kind of credential, such as oauth or api-key', {
    expiring:
      /^(?:oauth[\d.]*|oidc|openid(?:connect)?|jwt(?:bearer)?|clientcredentials|authorizationcode|introspection|(?:shortlived|expiring)(?:api)?(?:tokens?)?)$/,
    fixed:
      /^(?:(?:static|fixed|longlived|shared|preshared)(?:api|bearer)?(?:key|token|secret|password)?s?|apikeys?|basic(?:auth)?|passwords?|psk)$/,
  }),
);

/** Whether a member of a block, such as `apiKeys: []`, turns its kind on. */
function isInUse(name: string, member: unknown): boolean | undefined {
  if (Array.isArray(member)) return member.length > 0;
  if (!isObject(member))
    return types.readAs(types.flag, member ?? false) ?? (secrets.looksLikeKey(String(member)) || undefined);
  // An empty block may hold no key, or ask for the defaults.
  if (Object.keys(member).length === 0 && KINDS.read(name, '')?.includes('fixed')) return undefined;
  return types.switchesIn(member).length === 0 || types.readAs(logs.ruleSwitch, member);
}

/** Also reads a block whose keys are the kinds. */
const credentialKinds: typeof KINDS = {
  ...KINDS,
  read(value, key) {
    if (!isObject(value)) return KINDS.read(value, key);
    const members = Object.entries(value).map(([name, member]) => ({ name, isOn: isInUse(name, member) }));
    const names = members.filter(({ isOn }) => isOn !== false).map(({ name, isOn }) => isOn && name);
    return KINDS.read(names, key);
  },
};

const keys = defineKeys({
  config: {
    credentialKinds: setting(credentialKinds, 'The kinds of credential accepted, such as `oauth` or `api-key`.'),
  },
  baseline: {
    maxTokenLifetime: ({ positiveInteger }) =>
      positiveInteger.describe('The longest approved token lifetime, in seconds. Default 3600.'),
  },
});

// All times are in seconds.
const USUAL_LIFETIME = 3600;
/** Servers allow this much for clocks that differ, and some issuers set `iat` back by as much for the same reason. */
const LEEWAY = 300;
const USUAL_CLOCK_ERROR = 60;
/** Entra ID sets `iat` back by the whole leeway. */
const ENTRA_ID =
  /^https:\/\/(?:sts\.(?:windows\.net|chinacloudapi\.cn)|login\.(?:partner\.)?microsoftonline\.(?:com|us|cn)|[\w-]+\.ciamlogin\.com)\//;

const context = source({
  needs: { resourceDiscovery: auth.resourceDiscovery, issuerDiscovery: auth.issuerDiscovery },
  collect({ resourceDiscovery: { challenges, named }, issuerDiscovery: issuers }) {
    const promises = issuers.flatMap(({ issuer, found }) => {
      if (!found) return [];
      const sends = found.document.authorization_response_iss_parameter_supported === true;
      return observed(`${quote(issuer)} ${sends ? 'promises' : 'does not promise'} iss in authorization responses`);
    });
    const challenge = observed(`the challenge ${named.length > 0 ? 'names' : 'lacks'} resource_metadata`);
    return challenges.length > 0 ? [challenge, ...promises] : promises;
  },
});

/** The scan got in by a secret header and not by a token, which speaks against a config that takes only tokens. */
const otherCredential = source({
  needs: { httpServer, random: attempt(auth.randomTokenRequest) },
  collect({ httpServer: { base }, random }, { target: { credentials } }): Verdict | undefined {
    const names = Object.keys(credentials.secretHeaders).map((name) => name.toLowerCase());
    const hasToken = credentials.tokens.token !== undefined || names.includes('authorization');
    if (names.length === 0 || (hasToken && random.halted?.status !== 'undecided')) return undefined;
    const why = `The server needs no valid token beside ${listSome(names)}, which may hold a fixed key.`;
    return undecided(why, INPUT.attestation, base);
  },
});

export default defineCheck({
  id: '3.1.2',
  title: 'Require short-lived tokens for remote access',
  level: 1,
  severity: 'high',
  tags: ['auth'],
  description:
    'Anyone who can reach an open server can use its tools, and a fixed key that leaks stays good until somebody notices. An HTTP server should serve only callers with a valid token that expires soon, from an issuer that you control.',
  remediation:
    'Put OAuth 2.1 or OIDC before every MCP request. Verify the signature, issuer and expiry of each token, and answer 401 otherwise. Issue tokens for an hour or less, and retire fixed keys.',
  steps: [
    `Send a request with no token, and expect 401:
  curl -sSi "$MCP_URL" -H 'Content-Type: application/json' \\
  -H 'Accept: application/json, text/event-stream' \\
  -d '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'`,
    "In the issuer's console, read the access token lifetime for this server. It should be an hour or less.",
    "Search the server's and the gateway's config for fixed keys and passwords that are accepted in place of a token.",
    'Confirm that tokens are renewed without a person, that the issuer demands PKCE of public clients, that clients check iss on authorization responses, and that they register by Client ID Metadata Document where they can.',
  ],
  keys,
  applies: [overHttp],
  context,
  assertions: {
    'anonymous-refused': core({
      expects: 'A request with no credential gets HTTP 401, in each era and HTTP method that is served.',
      needs: { anonymous: auth.anonymousAtEveryDoor },
      judge: ({ anonymous }) => judgeEveryDoor([anonymous], expect401),
    }),
    'invalid-token-refused': core({
      expects: 'A random token, and a JWT whose signature was altered, get HTTP 401.',
      needs: { random: auth.randomTokenAtEveryDoor, forged: forgedToken },
      judge: ({ random, forged }) => judgeEveryDoor([random, forged], expect401),
    }),
    'expired-refused': supporting({
      expects: 'An expired token gets HTTP 401.',
      needs: { sent: auth.tokenAtEveryDoor('expiredToken'), target },
      judge: ({ sent, target: { credentials } }) => judgeEveryDoor([sent], (one) => judgeExpired(one, credentials)),
    }),
    'short-lifetime': core({
      expects: "Each accepted token lives an hour at most, or as long as the baseline's maxTokenLifetime allows.",
      needs: {
        accepted: auth.everyAcceptedClaims,
        approved: optional(operator.approved(keys.baseline.maxTokenLifetime)),
      },
      judge: ({ accepted, approved }) =>
        judgeClaims(accepted, (claims) => {
          const verdict = judgeLifetime(claims, approved?.value ?? USUAL_LIFETIME);
          // A pass that needs the baseline's limit cites it, and so waits for the baseline's approval.
          const isUsual =
            verdict.status === 'compliant' && judgeLifetime(claims, USUAL_LIFETIME).status === 'compliant';
          return approved && !isUsual ? { ...verdict, evidence: [...verdict.evidence, approved.evidence] } : verdict;
        }),
    }),
    'approved-issuer': supporting({
      expects: 'Each accepted token is from an issuer in the baseline.',
      needs: { accepted: auth.everyAcceptedClaims, issuers: operator.approved('issuers') },
      judge: ({ accepted, issuers }) =>
        judgeClaims(accepted, (claims) => {
          const { iss } = claims.values;
          if (!isText(iss)) return undecided('The token does not name its issuer.', auth.READABLE_CLAIMS, claims);
          return issuers.value.includes(iss)
            ? pass(`The accepted token is from ${quote(iss)}, which is approved.`, ...claims.cited, issuers)
            : fail(`The server accepted a token from ${quote(iss)}, which is not approved.`, ...claims.cited, issuers);
        }),
    }),
    'no-static-keys': supporting({
      expects: 'Only tokens that expire are accepted.',
      needs: { setTo: attempt(operator.mapped(keys.config.credentialKinds)), doubt: optional(otherCredential) },
      judge({ setTo, doubt }) {
        const verdict = judgeSetting(setTo, {
          isGood: (kinds) => (kinds.length > 0 ? !kinds.includes('fixed') : undefined),
          ifGood: 'The config accepts only tokens that expire.',
          ifBad: 'The config accepts a fixed key or password.',
          mayHaveSafeDefault: true,
        });
        return verdict.status === 'compliant' && doubt
          ? { ...doubt, evidence: [...doubt.evidence, ...verdict.evidence] }
          : verdict;
      },
    }),
    'pkce-offered': supporting({
      expects: 'Each issuer that has the authorization code flow offers PKCE with S256.',
      needs: { discovery: auth.resourceDiscovery, issuers: auth.issuerDiscovery },
      unlessDeclared: [auth.noOAuth],
      judge: ({ discovery, issuers }) =>
        judgeEach(issuers, (issuer) => [judgePkce(issuer), ...issuer.passedOver], {
          noun: 'issuer',
          unread: auth.unreadUnder('authorization_servers', discovery),
          ifNone: issuers.length === 0 ? undecided('The server names no issuer.', INPUT.attestation) : undefined,
        }),
    }),
    'flow-duties': supporting(
      signedOff(
        'Tokens rotate by themselves, PKCE is enforced, and clients check iss and register by metadata document.',
      ),
    ),
  },
});

function expect401(sent: auth.Admission): Verdict {
  const { probe } = sent;
  const message = probe.status === 401 ? `${probe.label} got HTTP 401.` : `${probe.description}, not 401.`;
  return judgeKeptOut(sent, { passesIf: ({ status }) => status === 401, message: () => message });
}

function judgeExpired(sent: auth.Admission, { tokens: { token: good, expiredToken = '' } }: auth.Credentials): Verdict {
  const { probe } = sent;
  const testsNothing = (flaw: string): Verdict =>
    undecided(`The expired token ${flaw}, so it tests nothing.`, INPUT.setting('expiredToken'), probe);
  const claims = auth.jwtClaims(expiredToken);
  const age = probe.sentAt / 1000 - Number(claims?.exp);
  if (expiredToken === good || (claims && !(age > 0))) return testsNothing('has not expired');
  if (probes.gotThrough(probe)) return age < LEEWAY ? testsNothing('expired under five minutes ago') : expect401(sent);

  if (good === undefined) return undecided('No accepted token stands beside the refusal.', INPUT.token, probe);
  const audiences = auth.audiencesOf(claims);
  const isForAnother = auth.audiencesOf(auth.jwtClaims(good)).some((name) => !audiences.includes(name));
  const flaw =
    auth.otherReasonToRefuse(expiredToken, good) ??
    (isForAnother ? 'lacks an audience of the first token' : auth.lackOfRights(expiredToken, good, probe));
  return flaw ? testsNothing(flaw) : expect401(sent);
}

/** Some issuers write their numbers as text. */
function secondsIn(claim: unknown): number | undefined {
  if (typeof claim === 'string' && /^\d+$/.test(claim)) return Number(claim);
  return typeof claim === 'number' ? claim : undefined;
}

/** From when the token was really issued to its expiry. */
function spanOf({ exp, iat, iss }: auth.Claims['values']): number | undefined {
  const span = (secondsIn(exp) ?? Number.NaN) - (secondsIn(iat) ?? Number.NaN);
  if (!(span > 0)) return undefined;
  return ENTRA_ID.test(String(iss)) && span > LEEWAY ? span - LEEWAY : span;
}

function judgeLifetime({ values, isJwt, now, grantedFor, cited }: auth.Claims, limit: number): Verdict {
  const open = (why: string): Verdict => undecided(why, INPUT.attestation, ...cited);
  if (isJwt && (values.exp === undefined || values.exp === null))
    return fail('The server accepted a JWT that never expires.', ...cited);

  const span = spanOf(values);
  const lifetime = grantedFor || span;
  if (lifetime !== undefined && lifetime > limit)
    return fail(`The accepted token lives ${lifetime} s, over the limit of ${limit} s.`, ...cited);
  // Time left is not the lifetime, but the lifetime is no shorter, whatever was granted.
  const exp = secondsIn(values.exp);
  const left = exp === undefined ? (secondsIn(values.expires_in) ?? 0) : Math.round(exp - now);
  if (left < -LEEWAY) return fail(`The server accepted a token that expired ${-left} s ago.`, ...cited);
  if (span === undefined ? left > limit + LEEWAY : span > limit && left > limit + USUAL_CLOCK_ERROR)
    return fail(`The accepted token has ${left} s left, over the limit of ${limit} s.`, ...cited);
  if (lifetime === undefined) return open('The token does not show when it was issued and when it expires.');
  if (left > limit + LEEWAY)
    return open(
      `The token spans ${span} s, but has ${left} s left: its times are not in seconds, or a clock is wrong.`,
    );
  if (span !== undefined && span > limit + LEEWAY)
    return open(`The token was granted for ${lifetime} s, but spans ${span} s: the issuer may have reused an old one.`);
  return pass(`The accepted token lives ${lifetime} s, within the limit of ${limit} s.`, ...cited);
}

function judgePkce(discovery: auth.IssuerDiscovery): Verdict {
  if (!discovery.found) return auth.unreadIssuer(discovery);
  const { document, exchange } = discovery.found;
  const name = quote(discovery.issuer);
  const lists = (key: string, item: string): boolean => Array.isArray(document[key]) && document[key].includes(item);
  const hasCodeFlow =
    document.grant_types_supported === undefined || lists('grant_types_supported', 'authorization_code');
  if (!hasCodeFlow || !isText(document.authorization_endpoint)) {
    return notApplicable(`${name} has no authorization code flow.`, exchange);
  }
  if (lists('code_challenge_methods_supported', 'S256')) return pass(`${name} offers PKCE with S256.`, exchange);
  return lists('token_endpoint_auth_methods_supported', 'none') ||
    document.client_id_metadata_document_supported === true
    ? fail(`${name} takes public clients but does not offer PKCE with S256.`, exchange)
    : undecided(`${name} does not offer PKCE with S256, and may have no public clients.`, INPUT.attestation, exchange);
}
