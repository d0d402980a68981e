import type { Shard } from '../model/report.ts';
import type { Registry } from './assertion-reference.ts';
import { withClientEntries } from './clients/targets.ts';
import { type Layer, mergeLayers } from './layers.ts';
import { markSharedHostLogs } from './log-files.ts';
import type { Settings } from './schema.ts';
import { indexOfServers, noteStrayWaivers } from './server-names.ts';
import type { Target } from './target.ts';
import { type LoadOptions, TargetLoader } from './target-loader.ts';

const DEFAULT_CONFIG = '/etc/mcp/server.json';
const SUBJECTS = [
  'url',
  'command',
  'config',
  'clientConfig',
  'manifest',
  'auditLog',
  'hostLog',
  'pid',
  'installDir',
  'serversDir',
  'packageConfig',
] as const;

export interface Inputs {
  /** What the command line set. */
  flags: Settings;
  settingsFile?: string;
  inventoryFile?: string;
  shard?: Omit<Shard, 'fleet'>;
}

export interface Fleet {
  targets: Target[];
  shard?: Shard;
}

async function readSettingsLayer(path: string | undefined, registry: Registry): Promise<Layer[]> {
  if (!path) return [];
  const [{ readDocument }, { validate }, { settingsSchemaFor }] = await Promise.all([
    import('../readers/document.ts'),
    import('./validate.ts'),
    import('./schema.ts'),
  ]);
  const document = await readDocument(path, 'settings file');
  return [{ settings: validate(document, settingsSchemaFor(registry)), document }];
}

function environmentLayer(env: NodeJS.ProcessEnv): Layer {
  const named = (variable: string): { env: string } | undefined => (variable in env ? { env: variable } : undefined);
  return {
    settings: {
      config: env.MCP_CONFIG || undefined,
      token: named('TMAEGIS_TOKEN'),
      otherToken: named('TMAEGIS_OTHER_TOKEN'),
    },
  };
}

/** Reads and validates every input. Nothing is contacted or started. */
export async function loadTargets(inputs: Inputs, options: LoadOptions): Promise<Fleet> {
  const loader = new TargetLoader(options);
  const fileLayers = await readSettingsLayer(inputs.settingsFile ?? options.env.TMAEGIS_SETTINGS, options.registry);
  if (inputs.inventoryFile !== undefined) {
    const { loadInventory } = await import('./inventory.ts');
    return loadInventory({ ...inputs, inventoryFile: inputs.inventoryFile }, fileLayers, loader);
  }
  const layers = [...fileLayers, environmentLayer(options.env), { settings: inputs.flags }];
  const settings = mergeLayers(layers);
  if (SUBJECTS.every((key) => settings[key] === undefined)) layers.unshift({ settings: { config: DEFAULT_CONFIG } });
  const targets = await withClientEntries(
    await loader.load(layers, inputs.flags.command !== undefined),
    options.registry,
  );
  if (targets[0]) noteStrayWaivers(targets[0], indexOfServers(targets));
  markSharedHostLogs(targets);
  return { targets };
}
