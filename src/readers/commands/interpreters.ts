/** The file that an interpreter runs, and what it loads before that. */
import { isGiven, type OptionTable, readOptions, readSubcommand, valuesOf } from './options.ts';
import { hidden, inEachReading, type Origin } from './origins.ts';
import { isNodeInterpreter, isPython, programOf } from './programs.ts';
import { splitWords } from './shell-words.ts';
import { namedPackage, npmPackage, scriptAt } from './specs.ts';
import { DENO, NODE } from './tables/node.ts';
import { JAVA, PHP, RUBY } from './tables/others.ts';
import { PYTHON } from './tables/python.ts';
import type { Command } from './wrappers.ts';

const TABLES: Record<string, OptionTable> = { deno: DENO, java: JAVA, php: PHP };
const SUBCOMMANDS: Record<string, string[]> = { bun: ['run'], deno: ['run', 'serve', 'task', 'x'], tsx: ['watch'] };

function tableOf(program: string): OptionTable {
  return TABLES[program] ?? (isPython(program) ? PYTHON : isNodeInterpreter(program) ? NODE : RUBY);
}

function scriptOf(script: string, program: string): Origin {
  const byDeno = { fetcher: 'deno', options: [] };
  if (script.startsWith('npm:')) return npmPackage(script.slice('npm:'.length), byDeno);
  if (script.startsWith('jsr:')) return namedPackage(script.slice('jsr:'.length), 'jsr', byDeno);
  if (/^https?:\/\//.test(script)) return scriptAt(script, program);
  const fetcher = isNodeInterpreter(program) ? 'npm' : isPython(program) ? 'pip' : undefined;
  return { kind: 'local', fetcher, path: script };
}

/** Python's options end at `-m`, also where the module is joined to it. */
function withModuleApart(words: string[]): string[] {
  return isPython(words[0]) ? words.flatMap((word) => (/^-m\w/.test(word) ? ['-m', word.slice(2)] : word)) : words;
}

export function runByInterpreter(words: string[]): Origin[] {
  const [first, ...rest] = withModuleApart(words);
  const program = programOf(first);
  const table = tableOf(program);
  const before = Object.hasOwn(SUBCOMMANDS, program)
    ? readSubcommand(rest, table, SUBCOMMANDS[program] ?? [])
    : undefined;
  const read = readOptions(before?.operands ?? rest, table, before);
  if (isGiven(read.options, '--eval', '--print')) return [hidden('it is inline code', { isOnDisk: true })];
  if (before?.subcommand === 'task' || isGiven(read.options, '--run')) return [];
  // `deno x` takes a bare name for an npm package.
  const specOf = (word: string): string => (before?.subcommand === 'x' && !word.includes(':') ? `npm:${word}` : word);
  return inEachReading(program, read, ([script]) => (script === undefined ? [] : [scriptOf(specOf(script), program)]));
}

/** The module of `python -m`, and its arguments. */
export function pythonModuleIn(words: string[]): string[] | undefined {
  const [first, ...rest] = withModuleApart(words);
  const read = isPython(first) ? readOptions(rest, PYTHON) : undefined;
  return read && isGiven(read.options, '-m') && read.unknown.length === 0 ? read.operands : undefined;
}

/** Whether it takes its program from its input. */
export function runsItsInput([first, ...rest]: string[]): boolean {
  const { options, operands } = readOptions(rest, tableOf(programOf(first)));
  const [script = '-'] = operands[0] === 'run' ? operands.slice(1) : operands;
  return !isGiven(options, '--eval', '--print') && ['-', '/dev/stdin'].includes(script);
}

/** A preload from a package's name or a relative path lies within the install. */
export function preloadedPaths({ words: [first, ...rest], env }: Command): string[] {
  const inNode = [
    isNodeInterpreter(first) ? rest : [],
    splitWords(env.NODE_OPTIONS ?? '', { mayBeWindows: true }),
  ].flatMap((words) => valuesOf(readOptions(words, NODE).options, '--require', '--import', '--loader', '--preload'));
  const inJava = [
    ...(programOf(first) === 'java' ? rest : []),
    ...splitWords(env.JAVA_TOOL_OPTIONS ?? '', { mayBeWindows: true }),
  ].flatMap((word) => /^-javaagent:([^=]+)/.exec(word)?.[1] ?? []);
  const named = [...inNode, ...inJava, ...(env.LD_PRELOAD?.split(/[\s:]+/) ?? [])];
  return named.map((path) => path.replace(/^file:(?:\/\/)?/, '')).filter((path) => /^(?:\/|[a-z]:[\\/])/i.test(path));
}
