/** The commands that a launch runs, past its wrappers and shells. Nothing is run or expanded. */
import { isGiven, readOptions, unreadOptions } from './options.ts';
import { isScriptFile, isShell, pathFrom, programOf } from './programs.ts';
import { commandsAmong, readShellLine, type SimpleCommand, type Step } from './shell-lines.ts';
import { SHELL } from './tables/others.ts';
import { type Command, type Environment, isAssignment, pastWrappers, withAssigned, without } from './wrappers.ts';

export interface LineCommand extends Command, Pick<SimpleCommand, 'consumer' | 'outputFile'> {}

/** What a shell's own commands change for those that follow. */
interface Shell extends Omit<Command, 'words'> {
  /** Variables that are set, and not exported yet. */
  own: Environment;
}

interface Line {
  text: string;
  isWindows?: boolean;
  /** `$0`, `$1` and so on. */
  parameters?: string[];
  unread?: string[];
}

/** For all the lines of one launch, since a line within a line is read again. */
interface Budget {
  characters: number;
  commands: number;
  words: number;
  lines: number;
}

/** The parser is slow on many that are nested. */
const MAX_BRACKETS = 1000;
const OPERATORS = ['&&', '||', '|', ';', '&'];

function quoted(word: string): string {
  return OPERATORS.includes(word) || /^[\w@%+=:,./\\-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`;
}

function windowsLineOf(program: string, args: string[]): Line | undefined {
  const start = args.findIndex((word) => /^(?:\/[ck]|-c|-command)$/i.test(word));
  const [first, ...rest] = start < 0 ? [] : args.slice(start + 1);
  if (first === undefined) return undefined;
  const isPath = /^[a-z]:\\[^&|]*\.(?:exe|cmd|bat)$/i.test(first);
  const text = [isPath ? quoted(first) : first, ...rest.map(quoted)].join(' ');
  // To PowerShell, an argument in brackets is a substitution.
  return { text: program === 'cmd' ? text : text.replace(/(?<= )\(/g, '$('), isWindows: true };
}

/** The line that a command hands to a shell, if it does. */
function lineOf(words: string[], input: string | undefined): Line | undefined {
  const [first = '', ...args] = words;
  const program = programOf(first);
  if (program === 'eval') return { text: args.join(' ') };
  if (!isShell(first)) return undefined;
  if (['cmd', 'powershell', 'pwsh'].includes(program)) return windowsLineOf(program, args);
  const read = readOptions(args, SHELL);
  const [text, ...parameters] = read.operands;
  const unread = unreadOptions(program, read);
  if (!isGiven(read.options, '-c')) return text === undefined && input ? { text: input, unread } : undefined;
  if (text === undefined) return undefined;
  // A line that lost its quotes. The shell would drop the other words, but they say what was meant.
  const isSplit = /^[\w./-]+$/.test(text);
  return isSplit ? { text: read.operands.map(quoted).join(' '), unread } : { text, parameters, unread };
}

function withParameters(words: string[], parameters: string[] = []): string[] {
  return words.flatMap((word) => {
    const name = /^\$\{?([@*\d])\}?$/.exec(word)?.[1];
    if (name === undefined || parameters.length === 0) return word;
    return /\d/.test(name) ? (parameters[Number(name)] ?? []) : parameters.slice(1);
  });
}

/** The shell after a command that only changes it. Undefined for any other command. */
function afterBuiltin(words: string[], shell: Shell, { isWindows }: Line): Shell | undefined {
  const { env, own, directory } = shell;
  const [first = '', ...args] = words;
  const operands = args.filter((word) => !/^(?:-|\/d$)/.test(word));
  if (first === 'cd' || first === 'pushd') return { ...shell, directory: pathFrom(directory, operands[0] ?? '~') };
  if (first === 'unset') return { ...shell, env: without(env, operands) };
  if (first === 'export' || (first === 'set' && isWindows)) {
    const assignments = operands.flatMap((word) =>
      isAssignment(word) ? word : Object.hasOwn(own, word) ? `${word}=${own[word]}` : [],
    );
    return { ...shell, env: withAssigned(env, assignments) };
  }
  if (isWindows && /^\$env:\w/i.test(first)) {
    const assignment = words.join('').slice('$env:'.length);
    return isAssignment(assignment) ? { ...shell, env: withAssigned(env, [assignment]) } : undefined;
  }
  if (!words.every(isAssignment)) return undefined;
  const exported = words.filter((word) => Object.hasOwn(env, word.slice(0, word.indexOf('='))));
  return { ...shell, env: withAssigned(env, exported), own: withAssigned(own, words) };
}

/** What a block changed may or may not hold after it, so a variable stands for it. */
function afterBlock(before: Shell, inside: Shell): Shell {
  const names = inside.env === before.env ? [] : Object.keys({ ...before.env, ...inside.env });
  const changed = names.filter((name) => inside.env[name] !== before.env[name]).map((name) => `${name}=\${${name}}`);
  return {
    ...before,
    env: changed.length > 0 ? withAssigned(before.env, changed) : before.env,
    directory: inside.directory === before.directory ? before.directory : '${PWD}',
  };
}

function commandsOfLine(line: Line, outer: LineCommand, budget: Budget): LineCommand[] {
  budget.characters -= line.text.length;
  budget.lines -= 1;
  const tooLong = { ...outer, unread: [...outer.unread, 'its shell line is too long'] };
  if (budget.characters < 0 || budget.lines < 0 || line.text.split(/[({]/).length > MAX_BRACKETS) return [tooLong];
  const { steps, isWhole } = readShellLine(line.text, line);
  const simple = commandsAmong(steps);
  budget.commands -= simple.length;
  for (const { words } of simple) budget.words -= words.length;
  if (budget.commands < 0 || budget.words < 0) return [tooLong];

  const found: LineCommand[] = [];
  const follow = (shell: Shell, step: Step): Shell => {
    if (Array.isArray(step)) return afterBlock(shell, step.reduce(follow, shell));
    const words = withParameters(step.words, line.parameters);
    const changed = afterBuiltin(words, shell, line);
    if (changed) return changed;
    const { env, directory, unread } = shell;
    const { consumer = outer.consumer, outputFile, input } = step;
    found.push(...commandsOf({ words, env, directory, unread, consumer, outputFile }, budget, input));
    return shell;
  };
  const unread = [...outer.unread, ...(line.unread ?? []), ...(isWhole ? [] : ['its shell line is not valid'])];
  steps.reduce(follow, { env: outer.env, directory: outer.directory, own: {}, unread });
  return found.length > 0 ? found : [{ ...outer, unread }];
}

function commandsOf(written: LineCommand, budget: Budget, input?: string): LineCommand[] {
  const command = { ...written, ...pastWrappers(written) };
  const line = lineOf(command.words, input);
  return line ? commandsOfLine(line, command, budget) : [command];
}

/** Never empty, and in the order in which they run. A shell's `cd` and `export` show in those that follow them. */
export function commandsIn(words: string[], env: Environment = {}): LineCommand[] {
  const budget = { characters: 200_000, commands: 500, words: 5000, lines: 50 };
  const command = { words, env, unread: [] };
  // Some clients hand their command to a shell, and then an operator among its words is one.
  const isLine = !isShell(pastWrappers(command).words[0]) && words.some((word) => ['&&', '||', '|'].includes(word));
  return isLine
    ? commandsOfLine({ text: words.map(quoted).join(' '), isWindows: true }, command, budget)
    : commandsOf(command, budget);
}

/** The words of a command, past `env`, `sudo` and the like, but not past a shell. */
export function wordsPastWrappers(words: string[]): string[] {
  return pastWrappers({ words, env: {}, unread: [] }).words;
}

/** It is no substitution within another command. */
export function isOutermost({ consumer }: Pick<SimpleCommand, 'consumer'>): boolean {
  return !consumer || (consumer.word === undefined && isOutermost(consumer.command));
}

/** The command that runs in the end, past `cmd /c`, `sh -c`, `env` and the like. A line of several stays as it is. */
export function unwrap(words: string[]): string[] {
  const [only, ...others] = commandsIn(words).filter(isOutermost);
  return only && others.length === 0 ? only.words : wordsPastWrappers(words);
}

/** Whether a script, or a shell line that does more than start one command, works out the arguments. */
export function isScripted(words: string[]): boolean {
  const [outer, [inner]] = [wordsPastWrappers(words), unwrap(words)];
  const line = lineOf(outer, undefined);
  if (isShell(inner) || isScriptFile(inner)) return true;
  return line !== undefined && commandsAmong(readShellLine(line.text, line).steps).filter(isOutermost).length > 1;
}
