/** Programs that only start another command, and what they change for it. */
import {
  type Arguments,
  isGiven,
  isVariable,
  type OptionTable,
  readOptions,
  unreadOptions,
  valuesOf,
} from './options.ts';
import { isLauncher, pathFrom, programOf } from './programs.ts';
import { splitWords } from './shell-words.ts';
import { ENV, NO_OPTIONS, SUDO, TIMEOUT, WSL } from './tables/others.ts';

export type Environment = Record<string, string>;

/** A program with its arguments, and what it starts with. */
export interface Command {
  words: string[];
  env: Environment;
  /** Where it runs, if not where the launch starts. */
  directory?: string;
  /** What could not be read on the way to it, each a clause. */
  unread: string[];
}

interface Wrapper {
  table: OptionTable;
  /** Before the command, it takes one operand of its own, such as a user. */
  hasOperand?: boolean;
}

const WRAPPERS = new Map<string, Wrapper>([
  ['busybox', { table: NO_OPTIONS }],
  ['command', { table: { switches: '-p' } }],
  ['dumb-init', { table: { switches: '--single-child|-c --verbose|-v', values: '--rewrite|-r' } }],
  ['env', { table: ENV }],
  ['exec', { table: { switches: '-l', values: '-a' } }],
  ['gosu', { table: NO_OPTIONS, hasOperand: true }],
  ['nice', { table: { switches: '', values: '--adjustment|-n' } }],
  ['nohup', { table: NO_OPTIONS }],
  ['stdbuf', { table: { switches: '', values: '--error|-e --input|-i --output|-o' } }],
  ['su-exec', { table: NO_OPTIONS, hasOperand: true }],
  ['sudo', { table: SUDO }],
  ['timeout', { table: TIMEOUT, hasOperand: true }],
  ['tini', { table: { switches: '-g -s -v -w', values: '-e -p' } }],
  ['wsl', { table: WSL }],
]);
/** Their command follows `--`. */
const SECRET_RUNNERS = new Set('op doppler infisical aws-vault chamber envchain bws dotenv dotenvx envmcp'.split(' '));
const MAX_WRAPPERS = 20;

export function isAssignment(word: string): boolean {
  return /^\w+=/.test(word);
}

export function withAssigned(env: Environment, assignments: string[]): Environment {
  return { ...env, ...Object.fromEntries(assignments.map((word) => word.split(/=(.*)/s, 2))) };
}

export function without(env: Environment, names: string[]): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !names.includes(name)));
}

function environmentPast(program: string, { options }: Arguments, env: Environment): Environment {
  const isReset = program === 'sudo' ? !isGiven(options, '--preserve-env') : isGiven(options, '--ignore-environment');
  return isReset ? {} : without(env, valuesOf(options, '--unset'));
}

function wrappedBy(command: Command): Command | undefined {
  const { words, env, directory, unread } = command;
  const [first = '', ...rest] = words;
  const program = programOf(first);
  if (isAssignment(first)) {
    const start = words.findIndex((word) => !isAssignment(word));
    return start < 0
      ? undefined
      : { ...command, words: words.slice(start), env: withAssigned(env, words.slice(0, start)) };
  }
  if (SECRET_RUNNERS.has(program) && rest.includes('--'))
    return { ...command, words: rest.slice(rest.indexOf('--') + 1) };
  const wrapper = WRAPPERS.get(program);
  // `command -v` only looks a program up.
  if (!wrapper || (program === 'command' && /^-v$/i.test(rest[0] ?? ''))) return undefined;
  const read = readOptions(rest, wrapper.table);
  const [operands = [], other = []] = [read.operands, read.otherOperands].map((all) =>
    all?.slice(wrapper.hasOperand ? 1 : 0),
  );
  const split = valuesOf(read.options, '--split-string').flatMap((line) => splitWords(line));
  return {
    words: [...split, ...(startsCommand(other[0]) ? other : operands)],
    env: environmentPast(program, read, env),
    directory: valuesOf(read.options, '--chdir').reduce<string | undefined>(pathFrom, directory),
    unread: [...unread, ...unreadOptions(program, read)],
  };
}

/** Such a word is no value of the unknown option before it. */
function startsCommand(first = ''): boolean {
  return isAssignment(first) || isVariable(first) || isLauncher(first) || WRAPPERS.has(programOf(first));
}

export function pastWrappers(command: Command): Command {
  let current = command;
  for (let depth = 0; depth < MAX_WRAPPERS; depth += 1) {
    const inner = wrappedBy(current);
    if (!inner?.words.length) break;
    current = inner;
  }
  return current;
}
