/** The parts of `docker run`, and of the same command of Podman, nerdctl and Finch. */
import { parseJson } from '../../model/json.ts';
import { commandsIn, isOutermost, type LineCommand } from './command-line.ts';
import {
  type Arguments,
  isGiven,
  type Option,
  readOptions,
  readSubcommand,
  unreadOptions,
  valuesOf,
} from './options.ts';
import { isContainerTool, isInert, isInterpreter, isPackageRunner, programOf } from './programs.ts';
import { DOCKER, DOCKER_RUN, PODMAN, PODMAN_RUN } from './tables/containers.ts';
import type { Environment } from './wrappers.ts';

/** Its operands are the image and its arguments. */
export interface ContainerRun extends Arguments {
  /** The tool's own options, which stand before `run`. */
  toolOptions: Option[];
  /** Each a clause. */
  unread: string[];
}

export function readContainerRun([first, ...rest]: string[]): ContainerRun | undefined {
  if (!isContainerTool(first)) return undefined;
  const program = programOf(first);
  const [before, after] = program === 'podman' ? [PODMAN, PODMAN_RUN] : [DOCKER, DOCKER_RUN];
  const tool = readSubcommand(rest, before, ['run', 'container run']);
  const run = tool && readOptions(tool.operands, after, { ...tool, options: [] });
  if (!tool || !run?.operands.length) return undefined;
  return { ...run, toolOptions: tool.options, unread: unreadOptions(program, run) };
}

/** It prepares or clears up, and starts nothing. */
function isHousekeeping({ words: [first, ...rest] }: LineCommand): boolean {
  const subcommands = ['kill', 'login', 'pull', 'rm', 'stop'];
  return isInert(first) || (isContainerTool(first) && readSubcommand(rest, DOCKER, subcommands) !== undefined);
}

/** The container that a launch ends in, if it does. `env` is what the tool itself starts with. */
export function containerRun(words: string[], env?: Environment): (ContainerRun & { env: Environment }) | undefined {
  const commands = commandsIn(words, env).filter((command) => !isHousekeeping(command));
  const last = commands.findLast((command) => readContainerRun(command.words));
  const run = last && readContainerRun(last.words);
  if (!last || !run) return undefined;
  // It only prepares for a server that starts after it.
  const after = commands.slice(commands.indexOf(last) + 1).map((command) => command.words[0]);
  if (!last.consumer && after.some((program) => isInterpreter(program) || isPackageRunner(program))) return undefined;
  const others = commands.filter((command) => command !== last && isOutermost(command));
  const beside = others.length > 0 ? ['its shell line runs other commands too'] : [];
  return { ...run, env: last.env, unread: [...last.unread, ...run.unread, ...beside] };
}

/** What the container starts with. A name alone passes on the tool's own value. */
export function containerEnvironment(options: Option[], outer: Environment): Environment {
  const pairs = valuesOf(options, '--env').flatMap((word) => {
    const [, name, value] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(word) ?? [];
    return name ? [[name, value ?? outer[name] ?? `\${${name}}`]] : [];
  });
  return { ...(isGiven(options, '--env-host') ? outer : {}), ...Object.fromEntries(pairs) };
}

/** Podman also takes a list in JSON. */
export function entryPointOf(options: Option[]): string[] {
  const written = valuesOf(options, '--entrypoint').at(-1) ?? '';
  const list = written.startsWith('[') ? parseJson(written) : undefined;
  return Array.isArray(list) ? list.map(String) : written === '' ? [] : [written];
}

const SAME_FIELD: Record<string, string> = {
  src: 'source',
  dst: 'target',
  dest: 'target',
  destination: 'target',
  ro: 'readonly',
};

/** The value of `--mount` is a line of CSV, so a field that holds a comma stands in quotes. */
export function mountFieldsIn(written: string): [name: string, value: string | undefined][] {
  return (written.match(/"[^"]*"|[^,]+/g) ?? []).map((field) => {
    const [name = '', value] = field.replace(/^"(.*)"$/s, '$1').split(/=(.*)/s);
    const plain = name.trim().toLowerCase();
    return [Object.hasOwn(SAME_FIELD, plain) ? (SAME_FIELD[plain] ?? plain) : plain, value];
  });
}

/** Where in the container something is mounted. */
export function mountTargetsOf(options: Option[]): string[] {
  return [
    ...valuesOf(options, '--volume').flatMap((volume) => /:(\/[^:]*)(?::[^:/]*)?$/.exec(volume)?.[1] ?? []),
    ...valuesOf(options, '--mount').flatMap((mount) => new Map(mountFieldsIn(mount)).get('target') ?? []),
  ];
}
