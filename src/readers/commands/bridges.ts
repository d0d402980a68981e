/** Programs that stand between a client and another server, and the URL that each connects to. */
import { type Arguments, type OptionTable, readOptions, valuesOf } from './options.ts';
import { hasVariable, hidden, type Origin, remoteAt } from './origins.ts';
import { MCP_PROXY, MCP_PROXY_FOR_AWS, MCP_REMOTE, SUPERGATEWAY } from './tables/bridges.ts';
import type { Command, Environment } from './wrappers.ts';

interface Bridge {
  table: OptionTable;
  /** The words that may say where it connects to. */
  targets(read: Arguments, env: Environment): string[];
}

const BRIDGES = new Map<string, Bridge>([
  // Its first operand is a URL, or else a server that it starts with the other operands.
  ['mcp-proxy', { table: MCP_PROXY, targets: ({ operands }, env) => [operands[0] ?? env.SSE_URL ?? ''] }],
  ['mcp-proxy-for-aws', { table: MCP_PROXY_FOR_AWS, targets: ({ operands }) => operands }],
  ['mcp-remote', { table: MCP_REMOTE, targets: ({ operands }) => operands }],
  ['supergateway', { table: SUPERGATEWAY, targets: ({ options }) => valuesOf(options, '--sse', '--streamableHttp') }],
]);

/** Programs that start another server, which their arguments or their own files name. */
const LAUNCHER = /^(?:@smithery\/cli|(?:@[\w-]+\/)?mcp-(?:get|hub|cli)|mcpm)$/;
/** No bridge's path is longer. */
const MAX_WORD_LENGTH = 2000;
/** A command may name a bridge more than once, as the package and then as its program. */
const MAX_MENTIONS = 5;

/** The word is a bridge's package, image, module or program, or a file in its folder. */
function bridgeNamedBy(word: string): Bridge | undefined {
  const path = word.slice(0, MAX_WORD_LENGTH).replaceAll('\\', '/').replaceAll('_', '-');
  const names = path.split('/').map((part) => part.replace(/(?<=.)[@:=.].*/s, ''));
  return /^https?:/i.test(word) ? undefined : names.map((name) => BRIDGES.get(name)).findLast(Boolean);
}

/** A bridge to a remote server is both a package and a remote. `origins` are those of the command itself. */
export function behindBridge({ words, env }: Command, origins: Origin[]): Origin[] {
  const packages = origins.filter((origin) => origin.kind === 'package');
  // A container's command has been read already.
  if (origins.some((origin) => origin.kind === 'remote' || (origin.kind === 'hidden' && origin.mayBeRemote))) return [];
  if (packages.some(({ mayBeLibrary }) => mayBeLibrary)) return [];
  if (packages.some(({ locator }) => LAUNCHER.test(locator))) return [hidden('it starts another server')];
  const mentions = words.flatMap((word, index) => {
    const bridge = words[index - 1] === '--name' ? undefined : bridgeNamedBy(word);
    return bridge ? { bridge, index } : [];
  });
  if (mentions.length === 0) return [];
  const targets = mentions
    .slice(0, MAX_MENTIONS)
    .flatMap(({ bridge, index }) => bridge.targets(readOptions(words.slice(index + 1), bridge.table), env));
  const url = targets.find((word) => /^https?:\/\//i.test(word)) ?? targets.find(hasVariable);
  return [url === undefined ? hidden('it starts another server', { isOnDisk: true }) : remoteAt(url)];
}
