import { auth, codeSignedOff, core, defineCheck, defineKeys, operator, overHttp, supporting } from '../../src/check.ts';

const keys = defineKeys({
  declare: { oauthProxy: "`false`: the server does not front a third party's issuer with one static client id." },
});

// These requests would reach a third party's issuer, so a person sends them.
export default defineCheck({
  id: '3.3.5',
  title: 'Keep an OAuth proxy from acting as a confused deputy',
  level: 2,
  severity: 'low',
  tags: ['auth'],
  description:
    "A server that fronts a third party's issuer with one client id inherits the consent that a user gave earlier. Without consent of its own, it hands that user's authorization code to any client that registers.",
  remediation:
    'Ask each user for consent to each MCP client before redirecting to the third party, and log it. Compare redirect_uri as an exact string. Make state random, store it only after consent, and accept it once and briefly.',
  steps: [
    'This applies only if the server uses one static client id toward a third party, lets MCP clients register dynamically, and the third party remembers consent in a cookie. Otherwise set declare.oauthProxy to false.',
    'With a test client that you registered and that has no consent yet, request authorization. Follow no redirect. Expect the proxy\'s own consent page, not a redirect to the third party:\n  curl -si -G "$AUTHORIZE_URL" -d response_type=code \\\n  -d "client_id=$CLIENT_ID" -d code_challenge_method=S256 \\\n  -d "code_challenge=$CHALLENGE" \\\n  --data-urlencode "redirect_uri=$REDIRECT_URI"',
    'Check that the page names the client and the scopes, and that frame-ancestors or X-Frame-Options forbids framing.',
    'Repeat the request with a redirect_uri on another host of yours, with an added path, and with an added query. Expect 400, 401 or 403 and no redirect each time. The port of a loopback URI may vary.',
    'Request the callback with no state, and then with a made-up one. Expect an error about state, and no redirect that carries a code:\n  curl -si "$CALLBACK_URL?code=dummy"\n  curl -si "$CALLBACK_URL?code=dummy&state=made-up"',
    'In the code, confirm that consent is kept per user and client, logged and protected against CSRF, and that state is random, stored after consent, short-lived and used once.',
  ],
  keys,
  applies: [overHttp],
  unlessDeclared: [
    // No request of ours can tell a proxy from an issuer of the server's own.
    operator.ruledOut(keys.declare.oauthProxy, 'the server is no OAuth proxy with a static client id', []),
    auth.noOAuth,
  ],
  assertions: {
    'redirect-exact': core(codeSignedOff('A redirect_uri that differs from the registered one in any way is refused.')),
    'fresh-consent': core(codeSignedOff("A client without consent gets the proxy's own consent page first.")),
    'consent-page': supporting(
      codeSignedOff('The consent page names the client and the scopes, and cannot be framed.'),
    ),
    'state-checked': core(codeSignedOff('The callback refuses a missing or unknown state.')),
    'flow-internals': supporting(
      codeSignedOff(
        'Consent is per client, logged and safe from CSRF; state is random, stored late, brief and used once.',
      ),
    ),
  },
});
