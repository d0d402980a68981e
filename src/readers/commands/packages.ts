/** What a launch command fetches and runs, read from its words alone. */
import { posix } from 'node:path';
import { isWithin } from '../confinement/host-paths.ts';
import { commandsIn, type LineCommand } from './command-line.ts';
import {
  type ContainerRun,
  containerEnvironment,
  entryPointOf,
  mountTargetsOf,
  readContainerRun,
} from './container-command.ts';
import { downloadedBy } from './downloads.ts';
import { preloadedPaths, pythonModuleIn, runByInterpreter } from './interpreters.ts';
import { fetchedForNode } from './node-tools.ts';
import { isGiven, isVariable, valuesOf } from './options.ts';
import { hidden, inEachReading, type Origin, type Package, remoteAt } from './origins.ts';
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
  pathFrom,
  programOf,
} from './programs.ts';
import { fetchedForPython } from './python-tools.ts';
import { imageOf } from './specs.ts';
import { configuredBy, touchesToolConfig } from './tool-settings.ts';
import type { Environment } from './wrappers.ts';

const BRIDGE = /(?:^|\/)(?:mcp-remote|mcp-proxy|supergateway|mcp-proxy-for-aws)(?:$|[/.])/;
/** Programs that start another server, which their arguments or their own files name. */
const LAUNCHER = /^(?:@smithery\/cli|(?:@[\w-]+\/)?mcp-(?:get|hub|cli)|mcpm)$/;
/** Their own files say what they run. */
const TASK_RUNNERS = 'cargo conda dotnet go kubectl make mise nix poetry ssh'.split(' ');
const HASH_CHECKERS = ['sha256sum', 'sha512sum', 'shasum'];
/** No bridge's path is longer. */
const MAX_WORD_LENGTH = 2000;

/** The container that a command runs in. */
export interface Container {
  mountTargets?: string[];
  workingDir?: string;
}

function runInContainer(run: ContainerRun, { words, env }: LineCommand): Origin[] {
  const { options } = run;
  const container = { mountTargets: mountTargetsOf(options), workingDir: valuesOf(options, '--workdir').at(-1) };
  const hasUnreadEnv = isGiven(options, '--env-file');
  return inEachReading(programOf(words[0]), run, ([image = '', ...args]) => {
    const started = [...entryPointOf(options), ...args];
    // A container within a container is not followed further.
    const inside =
      started.some(isContainerTool) && started.includes('run')
        ? [hidden('its container starts another')]
        : beyondImage(started, containerEnvironment(options, env), container);
    const root: Origin = isGiven(options, '--rootfs') ? { kind: 'local', path: image } : imageOf(image, options);
    return [root, ...inside.map((origin) => ({ ...origin, hasUnreadEnv }))];
  });
}

/** The code that is already there, which a command runs if it fetches nothing. */
function startedBy(words: string[]): Origin[] {
  const [first = '', ...rest] = words;
  const program = programOf(first);
  if (isVariable(first)) return [hidden('a variable stands for the program')];
  if (isShell(first) || first === 'source' || first === '.' || isScriptFile(first)) {
    const path = isScriptFile(first) ? first : rest.find((word) => !word.startsWith('-'));
    return [hidden('a script starts it', { isOnDisk: true, path })];
  }
  if (isInterpreter(first)) return runByInterpreter(words);
  const decides = isContainerTool(first) || isPackageManager(first) || TASK_RUNNERS.includes(program);
  return decides ? [] : [{ kind: 'local', path: first }];
}

/** A program that is not known may be a wrapper of one that fetches. */
function mayStartFetcher([, ...args]: string[]): boolean {
  const words = args.flatMap((word) => word.split(/[\s;&|()"'`]+/));
  return words.some((word, index) =>
    isPackageManager(word)
      ? ['install', 'i', 'add', 'ci', 'sync', 'exec', 'dlx', 'tool', 'pip'].includes(words[index + 1] ?? '')
      : (isPackageRunner(word) || isDownloader(word)) && index < words.length - 1,
  );
}

/** A bridge to a remote server is both a package and a remote. */
function behindBridge(words: string[], origins: Origin[]): Origin[] {
  const bridge = words.findIndex((word) =>
    BRIDGE.test(
      word
        .slice(0, MAX_WORD_LENGTH)
        .replaceAll('\\', '/')
        .replace(/(?<=.)[@:=][^/]*$/, ''),
    ),
  );
  const isLauncher = origins.some(
    (origin) => origin.kind === 'package' && !origin.mayBeLibrary && LAUNCHER.test(origin.locator),
  );
  const isOnlyInstalled = origins.some((origin) => origin.kind === 'package' && origin.mayBeLibrary);
  if ((bridge < 0 && !isLauncher) || isOnlyInstalled || origins.some(({ kind }) => kind === 'remote')) return [];
  const url = words.slice(bridge + 1).find((word) => /^https?:\/\//i.test(word));
  return [
    url === undefined || isLauncher ? hidden('it starts another server', { isOnDisk: !isLauncher }) : remoteAt(url),
  ];
}

function readCommand(command: LineCommand, isRunLater: (name: string) => boolean): Origin[] {
  const { words, outputFile = '/dev/null' } = command;
  if (touchesToolConfig(command)) return [hidden('it may change the config of a package manager')];
  if (isInert(words[0]) && outputFile.startsWith('/dev/')) return [];
  const downloads = downloadedBy(command, isRunLater);
  if (downloads) return downloads;
  const run = readContainerRun(words);
  const fetched = run
    ? runInContainer(run, command)
    : (fetchedForNode(command) ?? fetchedForPython(words) ?? fetchedByOthers(words));
  const read = fetched ?? startedBy(words);
  const origins = read.length > 0 ? read : [hidden(`${programOf(words[0])} decides what runs`, { isOnDisk: true })];
  const isWrapper =
    origins.every(({ kind }) => kind !== 'package') &&
    !run &&
    (!fetched || origins[0]?.kind === 'local') &&
    mayStartFetcher(words);
  const wrapped = isWrapper ? [hidden('it may start a program that fetches code')] : [];
  return [...origins, ...wrapped, ...behindBridge(words, origins)];
}

/** Puts an origin where its command runs, with that command's variables. One from within a container has its own. */
function placed(origin: Origin, { env, directory }: LineCommand): Origin {
  if (origin.kind === 'remote' || origin.isInContainer) return origin;
  if (origin.kind === 'package' || origin.path === undefined) return { ...origin, env };
  // A bare program name is looked up in PATH.
  const isName = origin.kind === 'local' && !origin.fetcher && !/[/\\]/.test(origin.path);
  return { ...origin, env, path: isName ? origin.path : pathFrom(directory, origin.path) };
}

/** Whether the command starts this installed package, going by its name. */
function starts({ words }: LineCommand, { locator }: Package): boolean {
  const plain = (name: string): string => name.toLowerCase().replaceAll('_', '-');
  const name = plain(posix.basename(locator).replace(/\.git$/, ''));
  const program = plain(pythonModuleIn(words)?.[0]?.split('.')[0] ?? programOf(words[0]));
  if (isPackageManager(program) || isPackageRunner(program) || TASK_RUNNERS.includes(program)) return false;
  return (
    program === name || program.endsWith(`-${name}`) || words.some((word) => word.includes(`node_modules/${locator}/`))
  );
}

/** The origins of each of these commands, which run one after the other. The last one is the server. */
export function originsOfEach(commands: LineCommand[]): Origin[][] {
  let settings: Environment = {};
  const configured = commands.map((command) => {
    const added = configuredBy(command.words);
    settings = { ...settings, ...added };
    return added ? undefined : { ...command, env: { ...settings, ...command.env } };
  });
  const isHashChecked = commands.some(({ words }) => HASH_CHECKERS.includes(programOf(words[0])));
  const server = commands.findLast(({ words }) => !isInert(words[0]));
  // From the last to the first, since a download is code if a later command runs it.
  const runLater = new Set<string>();
  const found = configured.toReversed().map((command) => {
    if (!command) return [];
    const origins = readCommand(command, (name) => runLater.has(name)).map((origin) => placed(origin, command));
    const paths = origins.flatMap((origin) => ('path' in origin && origin.path) || []);
    for (const name of [...paths, command.directory ?? ''].join('/').split(/[/\\]/)) runLater.add(name);
    return origins.map((origin): Origin => {
      if (origin.kind !== 'package') return origin;
      if (origin.mayBeLibrary && server && starts(server, origin)) return { ...origin, mayBeLibrary: false };
      return origin.isScript && isHashChecked ? { ...origin, isHashChecked } : origin;
    });
  });
  return found
    .reverse()
    .map((origins, index) => [...origins, ...(commands[index]?.unread.map((why) => hidden(why)) ?? [])]);
}

function distinct(origins: Origin[]): Origin[] {
  return [...new Map(origins.map((origin) => [JSON.stringify({ ...origin, env: undefined }), origin])).values()];
}

function originsOfLine(commands: LineCommand[]): Origin[] {
  const each = originsOfEach(commands);
  if (commands.length === 1) return each.flat();
  const packages = each.flat().filter((origin) => origin.kind === 'package');
  const isInstalled = (command: LineCommand): boolean =>
    packages.some((item) => item.mayBeLibrary === false && starts(command, item));
  return distinct(
    commands.flatMap((command, index) =>
      (each[index] ?? []).flatMap((origin): Origin[] => {
        if (origin.kind !== 'local' || origin.isInContainer) return [origin];
        if (isInstalled(command)) return [];
        // It is not named: in a line that was meant otherwise, the word may be a part of a password.
        const isUnknown = !origin.fetcher && (packages.length > 0 || !/[/\\]/.test(origin.path));
        return [
          isUnknown
            ? hidden('its shell line runs a program that is not known', {
                isOnDisk: true,
                path: /[/\\]/.test(origin.path) ? origin.path : undefined,
              })
            : origin,
        ];
      }),
    ),
  );
}

/** In a container, only what lies in one of its mounts is not part of the image. */
function preloadsIn(commands: LineCommand[], isElsewhere: (path: string) => boolean): Origin[] {
  return commands.flatMap(preloadedPaths).some(isElsewhere) ? [hidden('it preloads code from elsewhere')] : [];
}

/** What a command on the host runs and fetches. Never empty. */
export function originsOf(words: string[], env: Environment = {}): Origin[] {
  const commands = commandsIn(words, env);
  const origins = originsOfLine(commands);
  const started = origins.length > 0 ? origins : [hidden('it starts no program that could be the server')];
  return [...started, ...preloadsIn(commands, () => true)];
}

/** Whether it comes from outside the image. `uv run` installs its project, from any index that it names. */
export function fetchedIntoImage(origin: Origin): Origin[] {
  if (origin.kind === 'remote') return [origin];
  if (origin.kind !== 'local')
    return origin.kind === 'hidden' && origin.isOnDisk ? [] : [{ ...origin, isInContainer: true }];
  const { fetcher, options = [], env } = origin;
  const namesSource = options.some(({ value }) => value?.includes('://'));
  return namesSource
    ? [hidden(`${fetcher} may install its project`, { fetcher, options, env, isInContainer: true })]
    : [];
}

/** What a container's command fetches, or finds mounted. No digest of the image covers that. */
export function beyondImage(
  words: string[],
  env: Environment,
  { mountTargets = [], workingDir = '/' }: Container,
): Origin[] {
  const isMounted = (path: string): boolean =>
    mountTargets.some((at) => isWithin(posix.resolve('/', workingDir, path), at));
  const commands = commandsIn(words, env);
  const origins = originsOfLine(commands);
  // A lone path may be an argument of the image's own program, and so no code.
  const isCode = (origin: Origin): boolean =>
    origin.kind !== 'local' || origin.fetcher !== undefined || commands[0]?.words !== words;
  const runsMounted = origins.some(
    (origin) => 'path' in origin && origin.path && isCode(origin) && isMounted(origin.path),
  );
  return [
    ...origins.flatMap(fetchedIntoImage),
    ...(runsMounted ? [hidden('its code is mounted into the container')] : []),
    ...preloadsIn(commands, isMounted),
  ];
}
