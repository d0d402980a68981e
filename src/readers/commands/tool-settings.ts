/** Commands that change where a package manager downloads from, for the commands after them. */
import type { LineCommand } from './command-line.ts';
import { pythonModuleIn } from './interpreters.ts';
import { type OptionTable, readOptions } from './options.ts';
import { plainNameOf, programOf } from './programs.ts';
import { NPM } from './tables/node.ts';
import { PIP } from './tables/python.ts';
import type { Environment } from './wrappers.ts';

const CONFIG_FILES = [
  '.npmrc',
  'npmrc',
  '.yarnrc',
  '.yarnrc.yml',
  'bunfig.toml',
  'nuget.config',
  'pip.conf',
  'pip.ini',
  'uv.toml',
];
const PIP_CONFIG: OptionTable = { ...PIP, switches: `${PIP.switches} --global --site` };

/** What `npm config set` or `pip config set` sets, as the variables that would do the same. */
export function configuredBy(words: string[]): Environment | undefined {
  const [first, ...rest] = pythonModuleIn(words) ?? words;
  const program = plainNameOf(first);
  if (!['npm', 'pnpm', 'yarn', 'pip'].includes(program)) return undefined;
  const { operands, unknown } = readOptions(rest, program === 'pip' ? PIP_CONFIG : NPM);
  const [verb, ...settings] = operands[0] === 'config' ? operands.slice(1) : operands;
  const isRemoved = operands[0] === 'config' && ['delete', 'rm', 'unset'].includes(verb ?? '');
  if (verb !== 'set' && !isRemoved) return undefined;
  const pairs = settings[0]?.includes('=') ? settings.map((pair) => pair.split(/=(.*)/s)) : [settings];
  const variableFor = (key: string): string => {
    if (program === 'pip')
      return `PIP_${key
        .replace(/^\w+\./, '')
        .replaceAll('-', '_')
        .toUpperCase()}`;
    return program === 'yarn' && /^(?:registry|npmRegistryServer)$/.test(key) ? 'YARN_REGISTRY' : `npm_config_${key}`;
  };
  // A variable stands for what then holds for a key that is taken back, or set with an unknown option.
  const known = (value?: string): string => (!isRemoved && unknown.length === 0 && value) || '${UNKNOWN}';
  return Object.fromEntries(pairs.map(([key = '', value]) => [variableFor(key), known(value)]));
}

/** It writes, copies or edits such a file. A tool that is only told to read one does not. */
export function touchesToolConfig({ words, outputFile }: LineCommand): boolean {
  const isWriter = ['cp', 'install', 'ln', 'mv', 'rm', 'sed', 'tee'].includes(programOf(words[0]));
  return [outputFile, ...(isWriter ? words : [])].some((path) => CONFIG_FILES.includes(programOf(path)));
}
