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

export function runByInterpreter([first, ...rest]: string[]): Origin[] {
  const program = programOf(first);
  const table = tableOf(program);
  const before = ['bun', 'deno'].includes(program) ? readSubcommand(rest, table, ['run', 'serve', 'task']) : undefined;
  const read = readOptions(before?.operands ?? rest, table, before);
  if (isGiven(read.options, '--eval', '--print')) return [hidden('it is inline code', { isOnDisk: true })];
  if (before?.subcommand === 'task' || isGiven(read.options, '--run')) return [];
  return inEachReading(program, read, ([script]) => (script === undefined ? [] : [scriptOf(script, program)]));
}

/** The module of `python -m`, and its arguments. */
export function pythonModuleIn([first, ...rest]: string[]): string[] | undefined {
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
