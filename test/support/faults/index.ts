import governance from './01-governance.ts';
import transport from './02-transport.ts';
import authentication from './03-authentication.ts';
import clientHost from './04-client-host.ts';
import declarationsAndSessions from './05-declarations-and-sessions.ts';
import toolsAndTasks from './05-tools-and-tasks.ts';
import dataProtection from './06-data-protection.ts';
import observability from './07-observability.ts';
import supplyChain from './08-supply-chain.ts';
import isolation from './09-isolation.ts';
import resourceLimits from './10-resource-limits.ts';
import type { Faults } from './effects.ts';

/** The faults that can be planted in the example deployment. */
export const FAULTS: Faults = {
  ...governance,
  ...transport,
  ...authentication,
  ...clientHost,
  ...declarationsAndSessions,
  ...toolsAndTasks,
  ...dataProtection,
  ...observability,
  ...supplyChain,
  ...isolation,
  ...resourceLimits,
};
