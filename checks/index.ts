import type { Check } from '../src/define/check.ts';
import protocolRevisions from './01-governance/1.1-protocol-revisions.ts';
import capabilityBaseline from './01-governance/1.2-capability-baseline.ts';
import capabilityGate from './01-governance/1.3-capability-gate/index.ts';
import identities from './01-governance/1.4-identities/index.ts';
import transportChoice from './02-transport/2.1-transport-choice.ts';
import tls from './02-transport/2.2-tls/index.ts';
import streamsThroughProxies from './02-transport/2.3-streams-through-proxies.ts';
import routingHeaders from './02-transport/2.4-routing-headers.ts';
import origins from './02-transport/2.5-origins/index.ts';
import stdioSecrets from './03-authentication/3.1.1-stdio-secrets/index.ts';
import shortLivedTokens from './03-authentication/3.1.2-short-lived-tokens.ts';
import toolAuthorization from './03-authentication/3.2.1-tool-authorization.ts';
import noTokenPassthrough from './03-authentication/3.2.2-no-token-passthrough.ts';
import toolHints from './03-authentication/3.2.3-tool-hints.ts';
import audienceBinding from './03-authentication/3.3.1-audience-binding.ts';
import oauthDiscovery from './03-authentication/3.3.2-oauth-discovery.ts';
import downstreamIdentities from './03-authentication/3.3.3-downstream-identities/index.ts';
import minimalScopes from './03-authentication/3.3.4-minimal-scopes.ts';
import oauthProxy from './03-authentication/3.3.5-oauth-proxy.ts';
import toolConsent from './04-client-host/4.1.1-tool-consent/index.ts';
import projectServers from './04-client-host/4.1.2-project-servers.ts';
import elicitation from './04-client-host/4.1.3-elicitation/index.ts';
import sampling from './04-client-host/4.1.4-sampling/index.ts';
import riskyCalls from './04-client-host/4.1.5-risky-calls.ts';
import fileAccess from './04-client-host/4.2.1-file-access.ts';
import stdioEnvironment from './04-client-host/4.2.2-stdio-environment.ts';
import resourceUris from './04-client-host/4.2.3-resource-uris.ts';
import appSandbox from './04-client-host/4.3.1-app-sandbox/index.ts';
import appPermissions from './04-client-host/4.3.2-app-permissions.ts';
import toolSchemas from './05-server-configuration/5.1.1-tool-schemas.ts';
import resources from './05-server-configuration/5.1.2-resources.ts';
import prompts from './05-server-configuration/5.1.3-prompts.ts';
import listChanges from './05-server-configuration/5.2.1-list-changes/index.ts';
import sessionsAndHandles from './05-server-configuration/5.2.2-sessions-and-handles/index.ts';
import legacySurface from './05-server-configuration/5.2.3-legacy-surface/index.ts';
import stdout from './05-server-configuration/5.3.1-stdout/index.ts';
import fileRoots from './05-server-configuration/5.4.1-file-access/index.ts';
import tasks from './05-server-configuration/5.5.1-tasks/index.ts';
import idempotency from './05-server-configuration/5.6.1-idempotency/index.ts';
import modelContext from './06-data-protection/6.1-model-context/index.ts';
import storedSecrets from './06-data-protection/6.2-stored-secrets/index.ts';
import egress from './06-data-protection/6.3-egress.ts';
import eventsLogged from './07-observability/7.1.1-events-logged/index.ts';
import requestIds from './07-observability/7.1.2-request-ids/index.ts';
import timestamps from './07-observability/7.1.3-timestamps.ts';
import tokenFailureAlerts from './07-observability/7.2.1-token-failure-alerts.ts';
import signals from './07-observability/7.2.2-signals/index.ts';
import allowlist from './08-supply-chain/8.1-allowlist/index.ts';
import pinnedHashes from './08-supply-chain/8.2-pinned-hashes/index.ts';
import internalMirror from './08-supply-chain/8.3-internal-mirror/index.ts';
import remoteHardening from './09-isolation/9.1-remote-hardening.ts';
import fileConfinement from './09-isolation/9.2-file-confinement.ts';
import stdioSandbox from './09-isolation/9.3-stdio-sandbox.ts';
import caching from './10-resource-limits/10.1-caching/index.ts';
import limits from './10-resource-limits/10.2-limits/index.ts';

/** Every recommendation, in the benchmark's order. */
export const CHECKS: readonly Check[] = [
  protocolRevisions,
  capabilityBaseline,
  capabilityGate,
  identities,
  transportChoice,
  tls,
  streamsThroughProxies,
  routingHeaders,
  origins,
  stdioSecrets,
  shortLivedTokens,
  toolAuthorization,
  noTokenPassthrough,
  toolHints,
  audienceBinding,
  oauthDiscovery,
  downstreamIdentities,
  minimalScopes,
  oauthProxy,
  toolConsent,
  projectServers,
  elicitation,
  sampling,
  riskyCalls,
  fileAccess,
  stdioEnvironment,
  resourceUris,
  appSandbox,
  appPermissions,
  toolSchemas,
  resources,
  prompts,
  listChanges,
  sessionsAndHandles,
  legacySurface,
  stdout,
  fileRoots,
  tasks,
  idempotency,
  modelContext,
  storedSecrets,
  egress,
  eventsLogged,
  requestIds,
  timestamps,
  tokenFailureAlerts,
  signals,
  allowlist,
  pinnedHashes,
  internalMirror,
  remoteHardening,
  fileConfinement,
  stdioSandbox,
  caching,
  limits,
];
