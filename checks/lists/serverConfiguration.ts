import type { Check } from '../../src/check.ts';
import toolSchemas from '../05-server-configuration/5.1.1-tool-schemas.ts';
import resources from '../05-server-configuration/5.1.2-resources.ts';
import prompts from '../05-server-configuration/5.1.3-prompts.ts';
import listChanges from '../05-server-configuration/5.2.1-list-changes.ts';
import sessionsAndHandles from '../05-server-configuration/5.2.2-sessions-and-handles.ts';
import legacySurface from '../05-server-configuration/5.2.3-legacy-surface.ts';
import stdout from '../05-server-configuration/5.3.1-stdout.ts';
import fileAccess from '../05-server-configuration/5.4.1-file-access.ts';
import idempotency from '../05-server-configuration/5.6.1-idempotency.ts';

export const serverConfiguration: Check[] = [
  toolSchemas,
  resources,
  prompts,
  listChanges,
  sessionsAndHandles,
  legacySurface,
  stdout,
  fileAccess,
  idempotency,
];
