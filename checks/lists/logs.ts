import type { Check } from '../../src/check.ts';
import toolConsent from '../04-client-host/4.1.1-tool-consent.ts';
import elicitation from '../04-client-host/4.1.3-elicitation.ts';
import sampling from '../04-client-host/4.1.4-sampling.ts';
import riskyCalls from '../04-client-host/4.1.5-risky-calls.ts';
import appSandbox from '../04-client-host/4.3.1-app-sandbox.ts';
import appPermissions from '../04-client-host/4.3.2-app-permissions.ts';
import modelContext from '../06-data-protection/6.1-model-context.ts';
import eventsLogged from '../07-observability/7.1.1-events-logged.ts';
import timestamps from '../07-observability/7.1.3-timestamps.ts';
import signals from '../07-observability/7.2.2-signals.ts';

export const logs: Check[] = [
  toolConsent,
  elicitation,
  sampling,
  riskyCalls,
  appSandbox,
  appPermissions,
  modelContext,
  eventsLogged,
  timestamps,
  signals,
];
