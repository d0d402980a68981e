import { commandsIn } from '../commands/command-line.ts';
import { isContainerTool, programOf } from '../commands/programs.ts';
import { type Opening, reachOfAddress, restated, withoutPort } from '../confinement/model.ts';
import { isUnresolved, type Workload, type Written } from './model.ts';

export function splitAssignment(text: string): [name: string, value: string | undefined] {
  const at = text.indexOf('=');
  return at < 0 ? [text, undefined] : [text.slice(0, at), text.slice(at + 1)];
}

/** The command only talks to a container runtime, so the server is some other process. */
export function startsContainers(words: string[]): boolean {
  return commandsIn(words).some(
    ({ words: [program, ...args] }) =>
      (isContainerTool(program) || ['docker-compose', 'podman-compose', 'kubectl'].includes(programOf(program))) &&
      args.some((word) => ['run', 'exec', 'start', 'up'].includes(word)),
  );
}

function flagValue(words: string[], flag: RegExp): string | undefined {
  const at = words.findLastIndex((word) => flag.test(splitAssignment(word)[0]));
  return at < 0 ? undefined : (splitAssignment(words[at] ?? '')[1] ?? words[at + 1]);
}

/** From `--transport`, the one flag that MCP servers widely share. */
export function transportIn(command: Written<string[]> | undefined): Workload['transport'] {
  const named = flagValue(command?.value ?? [], /^--transport$/) ?? '';
  if (!command || !/^(?:stdio|sse|(?:streamable[-_]?)?http)$/i.test(named)) return undefined;
  const evidence = { ...command.evidence, summary: `the command has --transport ${named}` };
  return { value: /stdio/i.test(named) ? 'stdio' : 'http', evidence };
}

/** Where a server on the host's own network listens, if its command says so. */
export function bindIn(command: Written<string[]> | undefined): Opening | undefined {
  const named = flagValue(command?.value ?? [], /^--(?:host|bind|listen)(?:-addr(?:ess)?)?$/) ?? '';
  const reach = reachOfAddress(withoutPort(named));
  // Any other name may be a service that the server calls.
  if (!command || named === '' || isUnresolved(named) || reach === 'one-address') return undefined;
  return restated(command, reach, `the command binds to ${named}`);
}
