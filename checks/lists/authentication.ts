import type { Check } from '../../src/check.ts';
import shortLivedTokens from '../03-authentication/3.1.2-short-lived-tokens.ts';
import toolAuthorization from '../03-authentication/3.2.1-tool-authorization.ts';
import noTokenPassthrough from '../03-authentication/3.2.2-no-token-passthrough.ts';
import toolHints from '../03-authentication/3.2.3-tool-hints.ts';
import audienceBinding from '../03-authentication/3.3.1-audience-binding.ts';
import oauthDiscovery from '../03-authentication/3.3.2-oauth-discovery.ts';
import minimalScopes from '../03-authentication/3.3.4-minimal-scopes.ts';
import oauthProxy from '../03-authentication/3.3.5-oauth-proxy.ts';
import tokenFailureAlerts from '../07-observability/7.2.1-token-failure-alerts.ts';

export const authentication: Check[] = [
  shortLivedTokens,
  toolAuthorization,
  noTokenPassthrough,
  toolHints,
  audienceBinding,
  oauthDiscovery,
  minimalScopes,
  oauthProxy,
  tokenFailureAlerts,
];
