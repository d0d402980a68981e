import type { Check } from '../../src/check.ts';
import transportChoice from '../02-transport/2.1-transport-choice.ts';
import fileAccess from '../04-client-host/4.2.1-file-access.ts';
import egress from '../06-data-protection/6.3-egress.ts';
import remoteHardening from '../09-isolation/9.1-remote-hardening.ts';
import fileConfinement from '../09-isolation/9.2-file-confinement.ts';
import stdioSandbox from '../09-isolation/9.3-stdio-sandbox.ts';

export const deployment: Check[] = [
  transportChoice,
  fileAccess,
  egress,
  remoteHardening,
  fileConfinement,
  stdioSandbox,
];
