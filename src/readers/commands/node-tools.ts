/** What npm, pnpm, Yarn and Bun fetch. */
import { runByInterpreter } from './interpreters.ts';
import {
  type Arguments,
  interspersed,
  isGiven,
  type Option,
  type OptionTable,
  readOptions,
  readSubcommand,
  valuesOf,
} from './options.ts';
import { hidden, inEachReading, installed, type Origin } from './origins.ts';
import { isNodeInterpreter, programOf } from './programs.ts';
import { npmPackage } from './specs.ts';
import { BUN_INSTALL, BUNX, NPM, NPX, PNPM, YARN } from './tables/node.ts';
import type { Command } from './wrappers.ts';

interface Tool {
  /** Whose settings it reads. */
  fetcher: string;
  table: OptionTable;
  /** The subcommands that fetch a package and run it. The empty one stands for the program itself. */
  runs: string[];
  installs?: string[];
  installTable?: OptionTable;
  /** Variables of its own that replace the registry. */
  registryVariable?: RegExp;
}

const INSTALL = ['install', 'i', 'add', 'update', 'up', 'upgrade'];
const NPM_INSTALL = 'ci cit clean-install clean-install-test ic in install-ci-test install-clean install-test it'.split(
  ' ',
);
const OF_PNPM = { fetcher: 'npm', table: PNPM, registryVariable: /^pnpm_config_registry$/i };
const OF_BUN = { fetcher: 'npm', table: BUNX, registryVariable: /^BUN_CONFIG_REGISTRY$/ };

const TOOLS = new Map<string, Tool>([
  ['npx', { fetcher: 'npm', table: NPX, runs: [''] }],
  ['npm', { fetcher: 'npm', table: NPM, runs: ['exec', 'x'], installs: [...INSTALL, ...NPM_INSTALL] }],
  ['pnpx', { ...OF_PNPM, runs: [''] }],
  ['pnx', { ...OF_PNPM, runs: [''] }],
  ['pnpm', { ...OF_PNPM, runs: ['dlx'], installs: [...INSTALL, 'fetch', 'install-test', 'it'] }],
  ['bunx', { ...OF_BUN, runs: [''] }],
  ['bun', { ...OF_BUN, runs: ['x'], installs: [...INSTALL, 'ci'], installTable: BUN_INSTALL }],
  [
    'yarn',
    {
      fetcher: 'yarn',
      table: YARN,
      runs: ['dlx'],
      // With no subcommand, Yarn installs.
      installs: [...INSTALL, 'global add', 'workspaces focus', ''],
      registryVariable: /^YARN_(?:NPM_REGISTRY_SERVER|REGISTRY)$/,
    },
  ],
]);

function run(program: string, read: Arguments, fetcher: string): Origin[] {
  const { options } = read;
  const named = valuesOf(options, '--package');
  const isLine = isGiven(options, '--call', '--shell-mode');
  const origins = inEachReading(program, read, ([command, ...args]) => {
    const bare = command?.replace(/(?<=.)@.*/s, '');
    // `npx tsx server.ts` runs a local file; the interpreter is not the server.
    if (named.length === 0 && bare === programOf(bare) && isNodeInterpreter(bare))
      return runByInterpreter([bare, ...args]).map((origin) =>
        origin.kind === 'local' ? { ...origin, options } : origin,
      );
    const specs = named.length === 0 && command && !isLine ? [command] : named;
    return specs.map((spec) => npmPackage(spec, { fetcher, options }));
  });
  return isLine ? [...origins, hidden(`${program} runs a shell line`, { fetcher, options })] : origins;
}

/** Undefined if the command is of another program, or fetches nothing. */
export function fetchedForNode({ words: [first, ...rest], env }: Command): Origin[] | undefined {
  const program = programOf(first);
  const tool = TOOLS.get(program);
  if (!tool) return undefined;
  const { fetcher, table, runs, installs = [], installTable = interspersed(table), registryVariable } = tool;
  const options = Object.entries(env).flatMap(([name, value]): Option[] =>
    registryVariable?.test(name) ? [{ flag: '--registry', value }] : [],
  );
  const start: Arguments = { options, unknown: [], operands: [] };
  if (runs.includes('')) return run(program, readOptions(rest, table, start), fetcher);
  const before = readSubcommand(rest, table, [...runs, ...installs], start);
  if (!before) return undefined;
  if (runs.includes(before.subcommand)) return run(program, readOptions(before.operands, table, before), fetcher);
  const read = readOptions(before.operands, installTable, before);
  const by = { fetcher, options: read.options };
  return installed(
    program,
    read,
    by,
    read.operands.map((spec) => npmPackage(spec, by)),
  );
}
