/** What a launch command fetches and runs, read from its words alone. */
import { posix } from 'node:path';
import { variablesIn } from '../../secrets/literals.ts';
import { isWithin } from '../confinement/host-paths.ts';
import { parseWrittenUrl, showPath } from '../urls.ts';
import { containerRun, isShell, type Option, programOf, readOptions, unwrap, valuesOf } from './command-line.ts';

interface Package {
  kind: 'package';
  /** `npm`, `pypi`, `oci`, `nuget`, `go`, `jsr`, or `url` for an archive or a repository. */
  channel: string;
  /** The program that fetches it, which decides whose settings count. */
  fetcher: string;
  locator: string;
  /** As written: exact, a range or a tag. */
  version?: string;
  /** Hex SHA-256. */
  digest?: string;
  /** The registries and indexes that the command itself names. */
  options: Option[];
}

export type Origin =
  | Package
  | { kind: 'local'; fetcher?: string; path: string }
  /** `route` is the URL's path, without what looks like a key. One gateway serves many servers. */
  | { kind: 'remote'; origin: string; route: string }
  | { kind: 'hidden'; why: string; isScript?: boolean };

/** No package name or path is longer, and the patterns below are slow on text that is. */
const MAX_WORD_LENGTH = 2000;
const NODE_VALUE =
  /^(?:-[pcwCF]|--(?:package|call|registry|cache|prefix|dir|cwd|filter|workspace|userconfig|loglevel|node-options|@.+:registry))$/;
const NODE_SWITCH =
  /^(?:-\w+|--(?:yes|no|quiet|silent|verbose|force|offline|bun|legacy-peer-deps|(?:no|prefer|ignore)-[\w-]+))$/;
const PYTHON_VALUE =
  /^(?:-[pwifc]|--(?:from|spec|with(?:-\w+)?|python|index(?:-url|-strategy)?|(?:default-index|extra-index-url|find-links)|directory|project|env-file|extra|group|package|constraints?|prerelease|exclude-newer|pip-args|(?:refresh|reinstall|upgrade)-package|cache-dir|config-file))$/;
const INTERPRETER_VALUE = /^(?:-[rXWd]|-cp|--(?:require|import|loader|env-file|config|cwd|tsconfig|project))$/;
const NODE_INTERPRETER = /^(?:node|nodejs|bun|deno|tsx|ts-node|vite-node)$/;
const BRIDGE = /(?:^|\/)(?:mcp-remote|mcp-proxy|supergateway|mcp-proxy-for-aws)(?:$|[/.])/;
/** Programs that start another server, which their arguments or their own files name. */
const LAUNCHER = /^(?:@smithery\/cli|(?:@[\w-]+\/)?mcp-(?:get|hub|cli)|mcpm)$/;

export function isExactVersion({ channel, version = '' }: Pick<Package, 'channel' | 'version'>): boolean {
  if (channel === 'url') return /^[\da-f]{40}$/.test(version);
  // To npm, "1.2" is a range; to pip, it is one release.
  const release = channel === 'pypi' ? /^v?\d+(?:[.!+-]?[a-z\d]+)*$/i : /^v?\d+\.\d+\.\d+(?:[.+-][\w.+-]+)?$/;
  return release.test(version) && !/\.x\b/i.test(version);
}

function hidden(why: string): Origin {
  return { kind: 'hidden', why };
}

export function imageOf(reference: string, options: Option[] = []): Origin {
  if (variablesIn(reference).length > 0) return hidden('a variable stands for the image');
  if (reference.includes('://')) return hidden('a build tool fills in the image');
  const [, locator = '', version, hex] = /^(.*?)(?::([^:/@]+))?(?:@sha256:([\da-f]{64}))?$/is.exec(reference) ?? [];
  const digest = hex?.toLowerCase();
  return { kind: 'package', channel: 'oci', fetcher: 'container', locator, version, digest, options };
}

/** The host of a URL, or of an image or module path that starts with one. */
export function hostOf(place: string): string | undefined {
  const url = place.replace(/^git\+/, '').replace(/^[\w.-]+@([\w.-]+):/, 'ssh://$1/');
  if (url.includes('://')) return URL.canParse(url) ? new URL(url).hostname.toLowerCase() || undefined : undefined;
  return /^(localhost|[\w-]+(?:\.[\w-]+)+|[\w-]+(?=:))(?::\d+)?\//.exec(place)?.[1]?.toLowerCase();
}

function packageOf(spec: string, channel: string, fetcher: string, options: Option[]): Origin {
  if (/^(?:[.~/]|[A-Za-z]:[/\\]|file:|\$\{?(?:workspace|HOME|userHome|CLAUDE_|PWD))/.test(spec)) {
    return { kind: 'local', fetcher, path: spec.replace(/^file:(?:\/\/)?/, '') };
  }
  if (variablesIn(spec.replace(/\/\/[^/]*@/, '//')).length > 0) return hidden('a variable stands for the package');
  const common = { kind: 'package', fetcher, options } as const;
  const url = /(?:git\+)?\w+:\/\/\S+|^(?:github|gitlab|bitbucket):\S+|^\w[\w.-]*\/[\w.-]+(?:#\S+)?$/.exec(spec)?.[0];
  if (url && channel !== 'go') {
    const bare = url.replace(/\/\/[^/]*@/, '//').replace(/\?[^#]*|#(?:subdirectory|egg)=.*/g, '');
    const [, locator = bare, version] = /^(.+?[^/])[#@]([^#@]+)$/.exec(bare) ?? [];
    return { ...common, channel: 'url', locator, version };
  }
  const [, locator = spec, version] = /^(@?[^@=<>~![\s]+)(?:\[.*\])?\s*(?:(?:@|===?)?\s*(.+))?$/.exec(spec) ?? [];
  return { ...common, channel, locator, version };
}

function runNodePackage(rest: string[], program: string): Origin[] {
  const [options, [command, ...args]] = readOptions(rest, (flag) => NODE_VALUE.test(flag));
  // npx gives the next word to an option that it does not know, and that word may be a password.
  if (options.some(({ flag, value }) => value === undefined && !NODE_SWITCH.test(flag)))
    return [hidden('an unknown option stands before the package')];
  const named = valuesOf(options, '-p', '--package');
  // `npx tsx server.ts` runs a local file; the interpreter is not the server.
  if (named.length === 0 && NODE_INTERPRETER.test(command?.replace(/@.*/, '') ?? '')) return runScript(args, 'node');
  const fetcher = program.startsWith('yarn') ? 'yarn' : 'npm';
  const specs = named.length === 0 && command ? [command] : named;
  return specs.map((spec) => packageOf(spec, 'npm', fetcher, options));
}

const ADDS_LIBRARIES = /^(?:-w|--with(?:-requirements|-editable)?)$/;
const FETCHES_LIBRARIES = '--with fetches libraries at start';

function runPythonPackage(rest: string[], program: string): Origin[] {
  const [options, [command]] = readOptions(rest, (flag) => PYTHON_VALUE.test(flag));
  const spec = valuesOf(options, '--from', '--spec')[0] ?? command;
  // A library from a URL has a source of its own.
  const direct = valuesOf(options, '--with', '-w').filter((extra) => extra.includes('://'));
  const fetcher = program === 'pipx' ? 'pip' : 'uv';
  if (!spec) return [];
  const hasLibraries = options.filter(({ flag }) => ADDS_LIBRARIES.test(flag)).length > direct.length;
  const packages = [spec, ...direct].map((item) => packageOf(item, 'pypi', fetcher, options));
  return hasLibraries ? [...packages, hidden(FETCHES_LIBRARIES)] : packages;
}

function runScript(rest: string[], program: string): Origin[] {
  const [options, [script]] = readOptions(rest, (flag) => INTERPRETER_VALUE.test(flag));
  if (options.some(({ flag }) => /^(?:-[ec]|--eval)$/.test(flag))) return [hidden('it is inline code')];
  if (script === undefined) return [];
  const [, channel, spec = script] = /^(npm|jsr):(.+)$/.exec(script) ?? [];
  if (channel ?? script.includes('://')) return [packageOf(spec, channel ?? 'url', 'deno', [])];
  if (NODE_INTERPRETER.test(program)) return [{ kind: 'local', fetcher: 'npm', path: script }];
  return [{ kind: 'local', fetcher: program.startsWith('py') ? 'pip' : undefined, path: script }];
}

/** Where a path leads from the command's start. Nothing if it stays within the directory that it is relative to. */
function outside(directory: string | undefined, path: string | undefined): string[] {
  if (path === undefined) return [];
  if (!directory || /^(?:[/\\~$%]|[a-z]:)/i.test(path)) return [path];
  return path.includes('..') ? [posix.join(directory, path)] : [];
}

function runUv(rest: string[]): Origin[] {
  const [before, [verb, ...after]] = readOptions(rest, (flag) => PYTHON_VALUE.test(flag));
  if (verb === 'tool' && after[0] === 'run') return runPythonPackage(after.slice(1), 'uv');
  const [options, command] = readOptions(after, (flag) => PYTHON_VALUE.test(flag));
  const [directory, project] = ['--directory', '--project'].map((flag) => valuesOf([...before, ...options], flag)[0]);
  const folder = directory ?? project;
  const script = command.find((word) => word.endsWith('.py'));
  const path = folder ?? script;
  const extras = valuesOf(options, '--with', '-w').map((spec) => packageOf(spec, 'pypi', 'uv', options));
  // Beside a local project, `--with` brings its libraries; without one, it brings the server.
  if (path === undefined && extras.length > 0) return extras;
  if (verb !== 'run') return [];
  const libraries = options.some(({ flag }) => ADDS_LIBRARIES.test(flag)) ? [hidden(FETCHES_LIBRARIES)] : [];
  // Python imports from the `--directory`, so that always counts. The project and what is run may lie outside it.
  const program = script ?? command[0]?.match(/^\.\.?[/\\].*/)?.[0];
  const beside = [directory && project, folder && program].flatMap((place) => outside(directory, place));
  const own = [path ?? '.', ...beside].map((place): Origin => ({ kind: 'local', fetcher: 'uv', path: place }));
  return [...own, ...libraries];
}

function runDotnetTool(rest: string[]): Origin[] {
  const own = rest.includes('--') ? rest.slice(0, rest.indexOf('--')) : rest;
  const takesValue = (flag: string): boolean => /^--(?:version|(?:add-)?source|configfile)$/.test(flag);
  const [before, [spec, ...after]] = readOptions(own, takesValue);
  const options = [...before, ...readOptions(after, takesValue)[0]];
  const [version] = valuesOf(options, '--version');
  return spec ? [packageOf(version ? `${spec}@${version}` : spec, 'nuget', 'nuget', options)] : [];
}

const MOUNTED_CODE = 'its code is mounted into the container';
const INSTALLS = /\b(?:p?npm|yarn|pip3?|pipx|uv|go|cargo|gem) (?:[\w-]+ ){0,3}(?:install|i|add|ci|sync)\b/;
/** A health check or a wait asks a neighbour over plain HTTP, and keeps nothing of the answer. */
const DOWNLOADS =
  /\bgit clone\b|\b(?:curl|wget)\b[^;|&]{0,300}(?:https:|\$|\| ?(?:\w*sh|tar|python3?|node)\b|(?: -\w{0,8}[oOP]| --output| ?>) ?(?! ?(?:\/dev\/|-(?: |$)|&)))/;

const RUNS_PACKAGE = /\b(?:p?npx|bunx|uvx|dlx|pipx run|npm exec)\s/;

/** A line for a container's shell is not read. These are the signs that it brings code which the image lacks. */
export function broughtByShell(words: string[], mountTargets: string[]): Origin[] {
  const line = words.join(' ');
  const isUnread = readCommand(unwrap(words)).some(({ kind }) => kind === 'hidden');
  if (INSTALLS.test(line) || DOWNLOADS.test(line) || (isUnread && RUNS_PACKAGE.test(line)))
    return [hidden('its container installs or downloads something as it starts')];
  const scripts = isUnread ? (line.match(/(?<![^\s"'])\/[^\s"';]{1,300}\.(?:sh|py|[cm]?js)\b/g) ?? []) : [];
  return scripts.some((path) => mountTargets.some((at) => isWithin(path, at))) ? [hidden(MOUNTED_CODE)] : [];
}

/** What a container runs that is not in its image. No config of the host holds for what it fetches. */
function besideImage(options: Option[], args: string[]): Origin[] {
  const mounted = valuesOf(options, '-v', '--volume', '--mount').flatMap(
    (mount) => /(?::|\b(?:target|dst|destination)=)(\/[^:,]*)/.exec(mount.slice(2))?.[1] ?? [],
  );
  const [folder = '/'] = valuesOf(options, '-w', '--workdir');
  const words = [...valuesOf(options, '--entrypoint'), ...args];
  const env = Object.fromEntries(valuesOf(options, '-e', '--env').map((entry) => entry.split(/=(.*)/s)));
  const started = readCommand(unwrap(words)).flatMap((origin) => {
    if (origin.kind === 'package') return { ...origin, fetcher: `${origin.fetcher} in a container` };
    return mountedCode(origin, mounted, folder);
  });
  return [...started, ...broughtByShell(words, mounted), ...preloadsOf(words, env, mounted)];
}

/** No digest of the image covers it. A bare argument of the image's own program is no code. */
export function mountedCode(origin: Origin, mountTargets: string[], workingDir = '/'): Origin[] {
  const path = origin.kind === 'local' && origin.fetcher && posix.resolve(workingDir, origin.path);
  return path && mountTargets.some((at) => isWithin(path, at)) ? [hidden(MOUNTED_CODE)] : [];
}

function readCommand(words: string[]): Origin[] {
  const [first = '', ...rest] = words;
  const program = programOf(first);
  const [, [verb = '', ...after]] = readOptions(rest, (flag) => NODE_VALUE.test(flag));
  const container = containerRun(words);
  if (container)
    return [imageOf(container.image, container.options), ...besideImage(container.options, container.args)];
  if (/^(?:npx|pnpx|pnx|bunx)$/.test(program)) return runNodePackage(rest, program);
  if (/^(?:npm exec|npm x|pnpm dlx|yarn dlx|bun x)$/.test(`${program} ${verb}`)) {
    return runNodePackage(rest.toSpliced(rest.indexOf(verb), 1), program);
  }
  if (program === 'uvx') return runPythonPackage(rest, program);
  if (program === 'uv') return runUv(rest);
  if (program === 'pipx' && verb === 'run') return runPythonPackage(after, program);
  if (program === 'dnx') return runDotnetTool(rest);
  if (program === 'go' && verb === 'run' && after[0]?.includes('@')) return [packageOf(after[0], 'go', 'go', [])];
  if (/^(?:bun|deno)$/.test(program) && verb === 'run') return runScript(after, program);
  if (NODE_INTERPRETER.test(program) || /^(?:python[\d.]*|py|java|ruby|php)$/.test(program))
    return runScript(rest, program);
  if (isShell(first) || /\.(?:sh|bat|cmd|ps1)$/i.test(first))
    return [{ kind: 'hidden', why: 'a script starts it', isScript: true }];
  if (/^(?:docker|podman|npm|pnpm|yarn|mise|nix|make|ssh|kubectl|poetry|conda|dotnet|cargo|go)$/.test(program))
    return [];
  return [{ kind: 'local', path: first }];
}

/** A preload from a package's name or a relative path lies within the install. */
const PRELOAD =
  /(?:^|\s)(?:-r|--require|--import|--(?:experimental-)?loader|-javaagent)[ =:]+["']?(?:file:\/{0,2})?((?:\/|[a-z]:[\\/])[^\s"']*)/gi;

function preloadedPaths(written: string[], env: Record<string, string>): string[] {
  const [first, ...rest] = unwrap(written);
  const isInterpreter = NODE_INTERPRETER.test(programOf(first)) || programOf(first) === 'java';
  const [options] = readOptions(isInterpreter ? rest : [], (flag) => INTERPRETER_VALUE.test(flag));
  const settings = [env.NODE_OPTIONS, env.JAVA_TOOL_OPTIONS, ...options.map(({ flag, value }) => `${flag} ${value}`)];
  const named = [...settings.join(' ').matchAll(PRELOAD)].map(([, path = '']) => path);
  return [...named, ...(env.LD_PRELOAD?.match(/\/[^\s:]+/g) ?? [])];
}

/**
 * Code that is loaded before the server, by an interpreter's options or by the environment.
 * In a container, only what lies in one of its mounts is not part of the image.
 */
export function preloadsOf(written: string[], env: Record<string, string>, mountTargets?: string[]): Origin[] {
  const isElsewhere = (path: string): boolean => mountTargets?.some((at) => isWithin(path, at)) ?? true;
  return preloadedPaths(written, env).some(isElsewhere) ? [hidden('it preloads code from elsewhere')] : [];
}

/** Never empty. A bridge to a remote server is both a package and a remote. */
export function originsOf(written: string[]): Origin[] {
  const words = unwrap(written).map((word) => word.slice(0, MAX_WORD_LENGTH));
  const origins = readCommand(words);
  if (origins.length === 0) return [hidden(`${programOf(words[0])} decides what runs`)];
  const bridge = words.findIndex((word) => BRIDGE.test(word.replaceAll('\\', '/').replace(/(?<=.)[@:=][^/]*$/, '')));
  const isLauncher = origins.some((origin) => origin.kind === 'package' && LAUNCHER.test(origin.locator));
  if (bridge < 0 && !isLauncher) return origins;
  const url = words.slice(bridge + 1).find((word) => /^https?:\/\//i.test(word));
  return [...origins, url === undefined || isLauncher ? hidden('it starts another server') : remoteAt(url)];
}

export function remoteAt(url: string): Origin {
  const parsed = parseWrittenUrl(url);
  if (!parsed) return hidden('its URL shows no HTTP origin');
  return { kind: 'remote', origin: parsed.origin, route: showPath(parsed).replace(/\/$/, '') };
}
