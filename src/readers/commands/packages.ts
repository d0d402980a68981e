/** What a launch command fetches and runs, read from its words alone. */
import { posix } from 'node:path';
import { isWithin } from '../confinement/host-paths.ts';
import { behindBridge } from './bridges.ts';
import { commandsIn, type LineCommand } from './command-line.ts';
import {
  type ContainerRun,
  containerEnvironment,
  entryPointOf,
  mountTargetsOf,
  readContainerRun,
} from './container-command.ts';
import type { Later } from './downloads.ts';
import { preloadedPaths } from './interpreters.ts';
import { originsOfCommand, starts } from './one-command.ts';
import { isGiven, valuesOf } from './options.ts';
import { type Fetching, hasVariable, hidden, inEachReading, type Origin } from './origins.ts';
import { isContainerTool, isInert, pathFrom, programOf } from './programs.ts';
import { imageOf } from './specs.ts';
import { configuredBy } from './tool-settings.ts';
import type { Environment } from './wrappers.ts';

const HASH_CHECKERS = ['sha256sum', 'sha512sum', 'shasum'];

/** The container that a command runs in. */
export interface Container {
  mountTargets?: string[];
  workingDir?: string;
  /** The first word is known to be a program. */
  hasEntryPoint?: boolean;
}

function runInContainer(run: ContainerRun, { words, env }: LineCommand): Origin[] {
  const { options } = run;
  const container = {
    mountTargets: mountTargetsOf(options),
    workingDir: valuesOf(options, '--workdir').at(-1),
    hasEntryPoint: entryPointOf(options).length > 0,
  };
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

function readCommand(command: LineCommand, later: Later): Origin[] {
  const run = readContainerRun(command.words);
  const origins = run ? runInContainer(run, command) : originsOfCommand(command, later);
  return [...origins, ...behindBridge(command, origins)];
}

/** Puts an origin where its command runs, with that command's variables. One from within a container has its own. */
function placed(origin: Origin, { env, directory }: LineCommand): Origin {
  if (origin.kind === 'remote' || origin.isInContainer) return origin;
  if (origin.kind === 'package' || origin.path === undefined) return { ...origin, env };
  // A bare program name is looked up in PATH.
  const isName = origin.kind === 'local' && !origin.fetcher && !/[/\\]/.test(origin.path);
  return { ...origin, env, path: isName ? origin.path : pathFrom(directory, origin.path) };
}

/** The commands with the variables that stand for earlier ones such as `npm config set`, which are then left out. */
function withSettings(commands: LineCommand[]): (LineCommand | undefined)[] {
  let settings: Environment | undefined;
  return commands.map((command) => {
    const added = configuredBy(command.words);
    if (!added) return settings ? { ...command, env: { ...settings, ...command.env } } : command;
    settings = { ...settings, ...added };
    return undefined;
  });
}

/** The origins of each of these commands, which run one after the other. The last one is the server. */
function originsOfEach(commands: LineCommand[]): Origin[][] {
  const server = commands.findLast(({ words }) => !isInert(words[0]))?.words ?? [];
  // From the last to the first, since a download is code if a later command runs it.
  const later = { names: new Set<string>(), checksHash: false };
  const found = withSettings(commands)
    .toReversed()
    .map((command) => {
      if (!command) return [];
      const origins = readCommand(command, later).map((origin) => placed(origin, command));
      const paths = origins.flatMap((origin) => ('path' in origin && origin.path) || []);
      for (const name of [...paths, command.directory ?? ''].join('/').split(/[/\\]/)) later.names.add(name);
      later.checksHash ||= HASH_CHECKERS.includes(programOf(command.words[0]));
      return origins.map((origin) =>
        origin.kind === 'package' && origin.mayBeLibrary && starts(server, origin)
          ? { ...origin, mayBeLibrary: false }
          : origin,
      );
    });
  return commands.map(({ unread }, index) => [...(found.at(-1 - index) ?? []), ...unread.map((why) => hidden(why))]);
}

/** A substitution in a shell's line is read by both shells, and one reason may hold for many commands. */
function distinct(origins: Origin[]): Origin[] {
  const keyOf = (origin: Origin): unknown => {
    if (origin.kind === 'hidden' && !origin.fetcher) return `${origin.why} ${origin.path}`;
    return origin.kind === 'package' && origin.isScript ? `${origin.locator} ${origin.isHashChecked}` : origin;
  };
  return [...new Map(origins.map((origin) => [keyOf(origin), origin])).values()];
}

function originsOfLine(commands: LineCommand[]): Origin[] {
  const each = originsOfEach(commands);
  if (commands.length === 1) return each.flat();
  const packages = each.flat().filter((origin) => origin.kind === 'package');
  const installed = packages.filter(({ mayBeLibrary }) => mayBeLibrary === false);
  const inLine = (origin: Origin, words: string[]): Origin[] => {
    if (origin.kind !== 'local') return [origin];
    if (installed.some((item) => starts(words, item))) return [];
    const path = /[/\\]/.test(origin.path) ? origin.path : undefined;
    if (origin.fetcher || (path && packages.length === 0)) return [origin];
    // It is not named: in a line that was meant otherwise, the word may be a part of a password.
    return [hidden('its shell line runs a program that is not known', { isOnDisk: true, path })];
  };
  return distinct(
    commands.flatMap(({ words }, index) => each[index]?.flatMap((origin) => inLine(origin, words)) ?? []),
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

/** Unless it is told not to, `uv run` first installs whatever its project lacks. */
function syncsFirst({ fetcher, options = [], env = {} }: Fetching): boolean {
  const isOffByVariable = [env.UV_NO_SYNC, env.UV_OFFLINE].some((value) => /^(?:1|true|yes|on)$/i.test(value ?? ''));
  return fetcher === 'uv' && !isOffByVariable && !isGiven(options, '--no-sync', '--offline');
}

/** Nothing for code that is already there. A runner such as `npx tsx` may install first, so a source that it names counts. */
function fetchedOf(origin: Origin): Origin[] {
  if (origin.kind !== 'local') return origin.kind === 'hidden' && origin.isOnDisk ? [] : [origin];
  const { fetcher, options = [], env = {} } = origin;
  const namesSource =
    options.some(({ value }) => value?.includes('://')) ||
    (fetcher === 'uv' && Object.keys(env).some((name) => /^UV_\w*INDEX/.test(name)));
  const why = syncsFirst(origin) ? 'without --no-sync, uv may install packages first' : undefined;
  return why || namesSource ? [hidden(why ?? `${fetcher} may install packages first`, { fetcher, options, env })] : [];
}

/** What each of these commands fetches. They run one after the other, and then the server does, in `workingDir`. */
export function fetchedBefore(
  server: string[],
  steps: { words: string[]; env: Environment }[],
  workingDir?: string,
): Origin[][] {
  const ofSteps = steps.map(({ words, env }) => commandsIn(words, env));
  const ofServer = commandsIn(server).map((command) => ({
    ...command,
    directory: pathFrom(workingDir, command.directory ?? ''),
  }));
  const each = originsOfEach([...ofSteps.flat(), ...ofServer]);
  return ofSteps.map(({ length }) => distinct(each.splice(0, length).flat().flatMap(fetchedOf)));
}

/** What a container's command fetches, or finds mounted. No digest of the image covers that. */
export function beyondImage(
  words: string[],
  env: Environment,
  { mountTargets = [], workingDir = '/', hasEntryPoint = false }: Container,
): Origin[] {
  const isMounted = (path: string): boolean =>
    mountTargets.some((at) => hasVariable(path) || isWithin(posix.resolve('/', workingDir, path), at));
  // These are arguments for an image whose entry point is a shell.
  const [line = '', ...more] = /^-\w*c$/.test(words[0] ?? '') ? words.slice(1) : words;
  const isLine = more.length === 0 && /\s/.test(line);
  const commands = commandsIn(isLine ? ['sh', '-c', line] : words, env);
  const origins = originsOfLine(commands);
  // A lone path may be an argument of the image's own program, and so no code.
  const isCode = (origin: Origin): boolean =>
    hasEntryPoint || origin.kind !== 'local' || origin.fetcher !== undefined || commands[0]?.words !== words;
  const runsMounted = origins.some(
    (origin) => 'path' in origin && origin.path && isCode(origin) && isMounted(origin.path),
  );
  return [
    ...origins.flatMap(fetchedOf).map((origin) => ({ ...origin, isInContainer: true })),
    ...(runsMounted ? [hidden('its code may be mounted into the container')] : []),
    ...preloadsIn(commands, isMounted),
  ];
}
