import {
  auth,
  core,
  defineCheck,
  defineKeys,
  fail,
  httpServer,
  INPUT,
  isText,
  judgeKeptOut,
  knownWords,
  notApplicable,
  observed,
  oldExpectSettings,
  oldJudgeEach,
  operator,
  overHttp,
  pass,
  quote,
  signedOff,
  source,
  supporting,
  target,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  config: { credentialKinds: 'The kinds of credential accepted, such as `oauth` or `api-key`.' },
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

const alteredSignature = source({
  needs: { httpServer },
  collect({ httpServer: live }, scan): Promise<auth.Admission> | undefined {
    const token = scan.target.credentials.tokens.token ?? '';
    if (!auth.jwtClaims(token)) return undefined;
    // The middle, since the last character may hold only padding bits.
    const at = Math.ceil((token.lastIndexOf('.') + token.length) / 2);
    const bearer = token.slice(0, at) + (token[at] === 'A' ? 'B' : 'A') + token.slice(at + 1);
    return auth.tryToken(live, { bearer }, "with our token's signature altered", scan);
  },
});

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
      expects: 'A request with no credential gets HTTP 401.',
      needs: { anonymousRequest: auth.anonymousRequest },
      judge: ({ anonymousRequest: sent }) => expect401(sent),
    }),
    'invalid-token-refused': supporting({
      expects: 'A random token, and a JWT whose signature was altered, get HTTP 401.',
      needs: { random: auth.randomTokenRequest, altered: alteredSignature },
      judge: ({ random, altered }) => oldJudgeEach(altered ? [random, altered] : [random], expect401),
    }),
    'expired-refused': supporting({
      expects: 'An expired token gets HTTP 401.',
      needs: { sent: auth.requestWithToken('expiredToken'), expired: auth.givenToken('expiredToken'), target },
      judge({ sent, expired, target: { credentials } }) {
        const [{ probe }, good] = [sent, credentials.tokens.token];
        const testsNothing = (flaw: string): Verdict =>
          undecided(`The expired token ${flaw}, so it tests nothing.`, INPUT.setting('expiredToken'), probe);
        const claims = auth.jwtClaims(expired);
        const age = probe.sentAt / 1000 - Number(claims?.exp);
        if (expired === good || (claims && !(age > 0))) return testsNothing('has not expired');
        if (probe.isServed) return age < LEEWAY ? testsNothing('expired under five minutes ago') : expect401(sent);

        if (good === undefined) return undecided('No accepted token stands beside the refusal.', INPUT.token, probe);
        const audiences = auth.audiencesOf(claims);
        const isForAnother = auth.audiencesOf(auth.jwtClaims(good)).some((name) => !audiences.includes(name));
        const flaw = auth.otherReasonToRefuse(expired, good) ?? (isForAnother ? 'is for another audience' : undefined);
        return flaw ? testsNothing(flaw) : expect401(sent);
      },
    }),
    'short-lifetime': core({
      expects: "The accepted token lives an hour at most, or as long as the baseline's maxTokenLifetime allows.",
      needs: { claims: auth.acceptedClaims, target },
      judge: ({ claims, target: { baseline } }) =>
        judgeLifetime(claims, keys.approvedIn(baseline?.entry).maxTokenLifetime ?? USUAL_LIFETIME),
    }),
    'approved-issuer': supporting({
      expects: 'The accepted token is from an issuer in the baseline.',
      needs: { claims: auth.acceptedClaims, issuers: operator.approved('issuers') },
      judge({ claims, issuers }) {
        const { iss } = claims.values;
        if (!isText(iss)) return undecided('The token does not name its issuer.', auth.READABLE_CLAIMS, claims);
        return issuers.value.includes(iss)
          ? pass(`The accepted token is from ${quote(iss)}, which is approved.`, ...claims.cited, issuers)
          : fail(`The server accepted a token from ${quote(iss)}, which is not approved.`, ...claims.cited, issuers);
      },
    }),
    'no-static-keys': supporting(
      oldExpectSettings({
        expects: 'Only tokens that expire are accepted.',
        keys: [keys.config.credentialKinds],
        ...knownWords({
          good: /^(?:oauth\d*|oidc|openid(?:connect)?|jwt(?:bearer)?|clientcredentials|authorizationcode|introspection|(?:shortlived|expiring)\w*)$/,
          bad: /^(?:(?:static|fixed|longlived|shared|preshared)\w*|apikeys?|basic(?:auth)?|passwords?|psk)$/,
          ifGood: 'The config accepts only tokens that expire.',
          ifBad: 'The config accepts a fixed key or password.',
          examples: 'oauth, jwt or api-key',
        }),
      }),
    ),
    'pkce-offered': supporting({
      expects: 'Each issuer that has the authorization code flow offers PKCE with S256.',
      needs: { unlessWithoutOAuth: auth.unlessWithoutOAuth, issuers: auth.issuerDiscovery },
      judge: ({ issuers }) =>
        oldJudgeEach(issuers, judgePkce, { ifNone: undecided('The server names no issuer.', INPUT.attestation) }),
    }),
    'flow-duties': supporting(
      signedOff(
        'Tokens rotate by themselves, PKCE is enforced, and clients check iss and register by metadata document.',
      ),
    ),
  },
});

function expect401(sent: auth.Admission): Verdict {
  const { control, probe, isRefusedByTls } = sent;
  if (isRefusedByTls) return pass('Without the client certificate, the server ends the connection.', control, probe);
  const message = probe.status === 401 ? `${probe.label} got HTTP 401.` : `${probe.description}, not 401.`;
  return judgeKeptOut(sent, { passesIf: ({ status }) => status === 401, message: () => message });
}

/** Some issuers write their numbers as text. */
function secondsIn(claim: unknown): number | undefined {
  if (typeof claim === 'string' && /^\d+$/.test(claim)) return Number(claim);
  return typeof claim === 'number' ? claim : undefined;
}

function judgeLifetime({ values, isJwt, now, grantedFor, cited }: auth.Claims, limit: number): Verdict {
  const open = (why: string): Verdict => undecided(why, INPUT.attestation, ...cited);
  const lives = (lifetime = 0): Verdict => {
    if (lifetime <= 0) return open('The token does not show when it was issued and when it expires.');
    return lifetime <= limit
      ? pass(`The accepted token lives ${lifetime} s, within the limit of ${limit} s.`, ...cited)
      : fail(`The accepted token lives ${lifetime} s, over the limit of ${limit} s.`, ...cited);
  };
  if (isJwt && (values.exp === undefined || values.exp === null))
    return fail('The server accepted a JWT that never expires.', ...cited);
  if (grantedFor !== undefined && grantedFor > limit) return lives(grantedFor);

  const [exp, iat] = [secondsIn(values.exp), secondsIn(values.iat)];
  // Time left is not the lifetime, but the lifetime is no shorter, whatever was granted.
  const left = Math.round((exp ?? now) - now);
  const lacksDates = exp === undefined || iat === undefined;
  if (lacksDates && left > limit + LEEWAY)
    return fail(`The accepted token has ${left} s left, over the limit of ${limit} s.`, ...cited);
  if (lacksDates) return lives(grantedFor ?? secondsIn(values.expires_in));

  const span = exp - iat;
  if (span <= limit) return lives(grantedFor || span);
  // A token that was backdated looks old from its first moment.
  const mayBeBackdated = left <= limit + USUAL_CLOCK_ERROR && now - iat >= USUAL_CLOCK_ERROR / 4;
  const isWithinLeeway = span <= limit + LEEWAY;
  if (ENTRA_ID.test(String(values.iss)) && isWithinLeeway) return lives(grantedFor || span - LEEWAY);
  if (!mayBeBackdated || (!isWithinLeeway && !grantedFor)) return lives(span);
  if (!grantedFor)
    return open(`The token spans ${span} s, which is within the limit of ${limit} s only if its issuer backdates iat.`);
  if (isWithinLeeway) return lives(grantedFor);
  return open(`The token was granted for ${grantedFor} s, but spans ${span} s: the issuer may have reused an old one.`);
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
