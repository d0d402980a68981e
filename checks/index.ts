import type { Check } from '../src/check.ts';
import { compareIds } from '../src/report/results.ts';
import routingHeaders from './02-transport/2.4-routing-headers.ts';
import tasks from './05-server-configuration/5.5.1-tasks.ts';
import requestIds from './07-observability/7.1.2-request-ids.ts';
import { authentication } from './lists/authentication.ts';
import { clients } from './lists/clients.ts';
import { deployment } from './lists/deployment.ts';
import { governance } from './lists/governance.ts';
import { logs } from './lists/logs.ts';
import { serverConfiguration } from './lists/serverConfiguration.ts';

export const CHECKS: readonly Check[] = [
  routingHeaders,
  requestIds,
  tasks,
  ...governance,
  ...authentication,
  ...serverConfiguration,
  ...logs,
  ...clients,
  ...deployment,
].sort((a, b) => compareIds(a.id, b.id));
