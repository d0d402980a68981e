/** What becomes of what curl, wget and `git clone` fetch. */
import { type LineCommand, wordsPastWrappers } from './command-line.ts';
import { runsItsInput } from './interpreters.ts';
import { isGiven, type OptionTable, readOptions, readSubcommand, valuesOf } from './options.ts';
import { hidden, type Origin } from './origins.ts';
import { isDownloader, isInert, isInterpreter, isShell, programOf } from './programs.ts';
import type { SimpleCommand } from './shell-lines.ts';
import { repositoryAt, scriptAt } from './specs.ts';
import { CURL, GIT_CLONE, SHELL, WEB_REQUEST, WGET } from './tables/others.ts';
import { UV_RUN } from './tables/python.ts';
import { isAssignment } from './wrappers.ts';

/** What the commands after a download do. */
export interface Later {
  /** The names of the files that they run, and of the folders that they run something in. */
  names: Set<string>;
  checksHash: boolean;
}

const TABLES: Record<string, OptionTable> = { curl: CURL, wget: WGET };
const EVALUATORS = ['eval', 'source', '.', 'iex', 'invoke-expression'];
const STANDARD_OUTPUT = ['-', '/dev/stdout', '/dev/fd/1'];
const DOWNLOADS = hidden('it downloads something that may be code');

function runsAsCode({ command, word }: NonNullable<SimpleCommand['consumer']>): boolean {
  const words = wordsPastWrappers(command.words);
  const [first = '', ...rest] = words;
  const isEvaluator = EVALUATORS.includes(programOf(first));
  if (word !== undefined) {
    const before = words.slice(1, Math.max(words.indexOf(word), 1));
    const isProgram = before.length === 0 || /^-(?:[a-z]*[ce]|-eval)$/.test(before.at(-1) ?? '');
    if (word === first) return !isAssignment(word);
    return words.includes(word) && isProgram && (isEvaluator || isShell(first) || isInterpreter(first));
  }
  if (programOf(first) === 'uv') return rest[0] === 'run' && readOptions(rest.slice(1), UV_RUN).operands[0] === '-';
  if (!isShell(first)) return isEvaluator || (isInterpreter(first) && runsItsInput(words));
  const { options, operands } = readOptions(rest, SHELL);
  return isGiven(options, '-s') || ['-', '/dev/stdin'].includes(operands[0] ?? '-');
}

/** The commands that a command's output goes through. */
function consumersOf({ consumer }: Pick<SimpleCommand, 'consumer'>): NonNullable<SimpleCommand['consumer']>[] {
  return consumer ? [consumer, ...consumersOf(consumer.command)] : [];
}

function nameOf(path: string): string {
  return (
    path
      .replace(/[?#].*/s, '')
      .split(/[/\\:]/)
      .findLast(Boolean) ?? ''
  );
}

function downloaded(command: LineCommand, later: Later): Origin[] {
  const [first, ...rest] = command.words;
  const program = programOf(first);
  const { options, operands, otherOperands = [], unknown } = readOptions(rest, TABLES[program] ?? WEB_REQUEST);
  const written = [...valuesOf(options, '--url'), ...operands, ...otherOperands];
  const urls = [...new Set(written.filter((word) => word.includes('://')))];
  const url = urls[0] ?? written[0];
  if (url === undefined || isGiven(options, '--spider', '--head')) return [];
  const isNamedByUrl = program === 'wget' || isGiven(options, '--remote-name');
  const file = valuesOf(options, '--output').at(-1) ?? (isNamedByUrl ? url : '-');
  const isPrinted = STANDARD_OUTPUT.includes(file);
  const consumers = isPrinted ? consumersOf(command) : [];
  const outputs = isPrinted
    ? [command, ...consumers.map((next) => next.command)].map(({ outputFile }) => outputFile)
    : [file];
  const kept = outputs.flatMap((path) => (path === undefined || path.startsWith('/dev/') ? [] : nameOf(path)));
  const isPiped = consumers.some(runsAsCode);
  if (isPiped || kept.some((name) => later.names.has(name))) {
    const isHashChecked = !isPiped && later.checksHash;
    // What several URLs print is run as one script.
    const scripts = [url, ...(isPrinted ? urls.slice(1) : [])].map((one) => ({
      ...scriptAt(one, program),
      isHashChecked,
    }));
    return [...scripts, hidden('what it downloads may fetch more')];
  }
  // A health check keeps nothing of the answer, and a value for an argument is no code.
  const isPassedOn = consumers.some(({ command: next, word }) => word === undefined && !isInert(next.words[0]));
  return kept.length > 0 || isPassedOn || unknown.length > 0 ? [DOWNLOADS] : [];
}

function cloned(args: string[], later: Later): Origin[] | undefined {
  const before = readSubcommand(args, GIT_CLONE, ['clone', 'fetch', 'pull', 'submodule update']);
  if (!before) return undefined;
  const { options, operands } = readOptions(before.operands, GIT_CLONE);
  const [url = '', folder = nameOf(url).replace(/\.git$/, '')] = operands;
  // A repository that nothing is run from may be the server's data.
  if (before.subcommand !== 'clone' || !url.includes(':') || !(folder === '.' || later.names.has(nameOf(folder))))
    return [DOWNLOADS];
  return [repositoryAt(url, valuesOf(options, '--branch').at(-1))];
}

/** Undefined if the command is of another program. Empty if nothing of what it fetches is kept. */
export function downloadedBy(command: LineCommand, later: Later): Origin[] | undefined {
  const [first, ...args] = command.words;
  if (isDownloader(first)) return downloaded(command, later);
  return programOf(first) === 'git' ? cloned(args, later) : undefined;
}
