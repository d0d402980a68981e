/** What one command runs or fetches, whichever program it is of. */
import { posix } from 'node:path';
import type { LineCommand } from './command-line.ts';
import { downloadedBy, type Later } from './downloads.ts';
import { pythonModuleIn, runByInterpreter } from './interpreters.ts';
import { fetchedForNode } from './node-tools.ts';
import { isVariable } from './options.ts';
import { hidden, type Origin, type Package } from './origins.ts';
import { fetchedByOthers } from './other-tools.ts';
import {
  isContainerTool,
  isDownloader,
  isInert,
  isInterpreter,
  isPackageManager,
  isPackageRunner,
  isScriptFile,
  isShell,
  programOf,
} from './programs.ts';
import { fetchedForPython } from './python-tools.ts';
import { touchesToolConfig } from './tool-settings.ts';

/** Their own files say what they run. */
const TASK_RUNNERS = 'cargo conda dotnet go kubectl make mise nix poetry ssh'.split(' ');
const FETCHING = 'add ci create dlx exec i install pip sync tool x'.split(' ');

/** The code that is already there, which a command runs if it fetches nothing. */
function startedBy(words: string[]): Origin[] {
  const [first = '', ...rest] = words;
  const program = programOf(first);
  if (isVariable(first)) return [hidden('a variable stands for the program')];
  if (isShell(first) || first === 'source' || first === '.' || isScriptFile(first)) {
    const path = isScriptFile(first) ? first : rest.find((word) => !word.startsWith('-'));
    // Without a file, a shell runs whatever its input brings.
    return [hidden('a script starts it', { isOnDisk: path !== undefined, path })];
  }
  if (isInterpreter(first)) return runByInterpreter(words);
  const decides = isContainerTool(first) || isPackageManager(first) || TASK_RUNNERS.includes(program);
  return decides ? [] : [{ kind: 'local', path: first }];
}

/** Whether these words hold a command that fetches code, as the arguments of a wrapper that is not known would. */
function holdFetcher(args: string[], isFetcher: (word: string) => boolean): boolean {
  const words = args.flatMap((word) => word.split(/[\s;&|()"'`]+/));
  return words.some((word, index) =>
    isPackageManager(word) ? FETCHING.includes(words[index + 1] ?? '') : isFetcher(word) && index < words.length - 1,
  );
}

function mayStartFetcher(words: string[], origins: Origin[]): boolean {
  const [first, ...args] = pythonModuleIn(words) ?? words;
  // For a script or a package, a substitution only gives a value, and its commands are read on their own.
  const plain = args.filter((word) => !word.includes('$('));
  if (origins.some((origin) => origin.kind === 'package' && !origin.mayBeLibrary))
    return holdFetcher(plain, isPackageRunner);
  if (!origins.every((origin) => origin.kind === 'local' || (origin.kind === 'hidden' && origin.isOnDisk)))
    return false;
  if (isPackageManager(first) && ['create', 'init'].includes(args[0] ?? '')) return true;
  return holdFetcher(isInterpreter(first) ? plain : args, (word) => isPackageRunner(word) || isDownloader(word));
}

/** Empty for a command that neither starts nor keeps any code. */
export function originsOfCommand(command: LineCommand, later: Later): Origin[] {
  const { words, outputFile = '/dev/null' } = command;
  if (touchesToolConfig(command)) return [hidden('it may change the config of a package manager')];
  if (isInert(words[0]) && outputFile.startsWith('/dev/')) return [];
  const downloads = downloadedBy(command, later);
  if (downloads) return downloads;
  const read = fetchedForNode(command) ?? fetchedForPython(words) ?? fetchedByOthers(words) ?? startedBy(words);
  const origins = read.length > 0 ? read : [hidden(`${programOf(words[0])} decides what runs`, { isOnDisk: true })];
  return mayStartFetcher(words, origins) ? [...origins, hidden('it may start a program that fetches code')] : origins;
}

/** Whether the command starts this installed package, going by its name. */
export function starts(words: string[], { locator }: Package): boolean {
  const plain = (name: string): string => name.toLowerCase().replaceAll('_', '-');
  const name = plain(posix.basename(locator).replace(/\.git$/, ''));
  const program = plain(pythonModuleIn(words)?.[0]?.split('.')[0] ?? programOf(words[0]));
  if (isPackageManager(program) || isPackageRunner(program) || TASK_RUNNERS.includes(program)) return false;
  return (
    program === name || program.endsWith(`-${name}`) || words.some((word) => word.includes(`node_modules/${locator}/`))
  );
}
