/** Reads a client config and finds the servers in it, whichever client wrote it. */
import { homedir } from 'node:os';
import { UsageError } from '../../model/errors.ts';
import { dig, isObject, isText, type JsonObject, type JsonPath, membersOf } from '../../model/json.ts';
import { indexBy, type Lookup } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { findSecrets, isConfirmed, secretsInLeaf } from '../../secrets/find.ts';
import type { Secrets } from '../../secrets/secrets.ts';
import { findSecretsInText, type SecretOnLine } from '../../secrets/text.ts';
import { splitWords } from '../commands/shell-words.ts';
import { parseConfig } from '../config-formats.ts';
import type { Document } from '../document.ts';
import { readTextFile } from '../files.ts';
import { UniqueNames } from '../unique-names.ts';
import { isBundle, launchesInBundle, type WrittenServer } from './bundle.ts';
import { type Client, identifyClient, type Scope, scopeOf } from './catalog.ts';

/** Claude Code keeps its history in the same file as its servers. */
const MAX_CLIENT_CONFIG_MIB = 32;
const ROLE = 'client config';

/** How a client reaches one server. Variables stay as written. */
export interface ClientEntry {
  /** Unique within its file. */
  name: string;
  /** The name by which the client's own settings refer to it. */
  key: string;
  path: JsonPath;
  /** The whole entry, for keys that only one client has. */
  raw: JsonObject;
  /** For stdio: the command and its arguments. */
  words?: string[];
  url?: string;
  /** What the entry sets or passes on. A variable that is passed on by name has the value `${NAME}`. */
  env: Record<string, string>;
  isDisabled: boolean;
  /** Why the entry says neither what to start nor where to connect. */
  problem?: string;
  config: ClientConfig;
  evidence: Evidence;
  secrets: SecretOnLine[];
}

export interface ClientConfig {
  document: Document;
  /** Undefined when neither the path nor the keys show it. */
  client?: Client;
  scope?: Scope;
  entries: ClientEntry[];
  /** Those that lie in no server's entry: in the client's own settings, in comments, or under a key that is repeated. */
  straySecrets: SecretOnLine[];
  /** Reads a key, also one written with dots, as VS Code's are. */
  at(this: void, ...path: JsonPath): unknown;
  cite(this: void, path: JsonPath, summary: string): Evidence;
}

/** The secrets in the file are added to `hidden`, which keeps them out of all output. */
export async function readClientConfig(path: string, hidden: Secrets, home = homedir()): Promise<ClientConfig> {
  const document = await parseConfig(await readTextFile(path, ROLE, MAX_CLIENT_CONFIG_MIB));
  const client = identifyClient(path, document.value);
  const roots = rootsOf(document.value);
  requireClientConfig(document, client, roots);

  const config: ClientConfig = {
    document,
    client,
    scope: scopeOf(path, home),
    entries: [],
    straySecrets: [],
    at: (...steps) => dig(document.value, ...steps) ?? dig(document.value, steps.join('.')),
    cite: (steps, summary) => inFile(document.path, document.lineOf(steps), summary),
  };
  const found = await findSecrets(document.value);
  const secrets = found.map((secret) => ({ ...secret, line: document.lineOf(secret.path) }));
  const secretsUnder = indexBy(secrets, ({ path: inner }) =>
    inner.map((_, end) => JSON.stringify(inner.slice(0, end + 1))),
  );
  config.entries = entriesIn(config, roots, secretsUnder);
  const inEntries = new Set(config.entries.flatMap((entry) => entry.secrets));
  // Outside the entries a client keeps ids and hashes of all kinds, so looking random means nothing there.
  const inSettings = secrets.filter((secret) => isConfirmed(secret) && !inEntries.has(secret));
  const inText = await findSecretsInText(document.text, 'script', secrets);
  config.straySecrets = [...inSettings, ...inText];
  const inNames = config.entries.flatMap(({ name }) => secretsInLeaf({ path: [], text: name }));
  for (const { value } of [...inEntries, ...config.straySecrets, ...inNames]) hidden.addFound(value);
  return config;
}

function requireClientConfig(document: Document, client: Client | undefined, roots: JsonPath[]): void {
  const { path, value } = document;
  if (document.text.trim() === '') throw UsageError.at(path, undefined, `the ${ROLE} is empty.`);
  if (!isObject(value) || (!client && roots.length === 0 && !isBundle(value))) {
    throw UsageError.at(path, 1, `this is no MCP ${ROLE}: it has no "mcpServers", "servers" or "mcp_servers" block.`);
  }
  const [only, other] = roots;
  if (only && !other && typeof dig(value, ...only) !== 'object') {
    throw UsageError.at(path, document.lineOf(only), `"${only.at(-1)}" must hold one block for each server.`);
  }
}

const ROOTS: JsonPath[] = [
  ['mcpServers'],
  ['servers'],
  ['mcp_servers'],
  ['mcp', 'servers'],
  ['mcp.servers'],
  ['settings', 'mcp', 'servers'],
  ['customizations', 'vscode', 'mcp', 'servers'],
];

/** Where this document keeps servers. */
function rootsOf(value: unknown): JsonPath[] {
  const perProject = membersOf(dig(value, 'projects')).map(([path]) => ['projects', path, 'mcpServers']);
  const roots = [...ROOTS, ...perProject].filter((root) => dig(value, ...root) !== undefined);
  // A plugin's .mcp.json may hold its servers with no key around them.
  const isBare = isObject(value) && Object.values(value).some((entry) => isText(dig(entry, 'command') ?? urlOf(entry)));
  const holdsOnlyBlocks = isObject(value) && Object.values(value).every(isObject);
  return roots.length === 0 && isBare && holdsOnlyBlocks ? [[]] : roots;
}

function urlOf(entry: unknown): string | undefined {
  return ['httpUrl', 'serverUrl', 'url'].map((key) => dig(entry, key)).find(isText);
}

function serversUnder(value: unknown, root: JsonPath): WrittenServer[] {
  const block = dig(value, ...root);
  const items: [string | number, unknown][] = Array.isArray(block) ? [...block.entries()] : membersOf(block);
  return items
    .filter(([step, entry]) => isObject(entry) || !/^(?:\/\/|[_$#])/.test(String(step)))
    .map(([step, entry]) => ({
      key: [step, dig(entry, 'name')].find(isText)?.trim() ?? 'unnamed',
      path: [...root, step],
      entry,
    }));
}

function entriesIn(config: ClientConfig, roots: JsonPath[], secretsUnder: Lookup<SecretOnLine>): ClientEntry[] {
  const taken = new UniqueNames();
  const { value } = config.document;
  const servers = [...roots.flatMap((root) => serversUnder(value, root)), ...launchesInBundle(value)];
  return servers.map(({ key, path, entry }) => {
    const name = taken.take(key, path[0] === 'projects' ? String(path[1]) : undefined);
    const evidence = config.cite(path, `the entry "${name}"`);
    return { name, key, path, config, evidence, secrets: [...secretsUnder(JSON.stringify(path))], ...readEntry(entry) };
  });
}

function asText(value: unknown): string {
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}

function readEntry(entry: unknown): Omit<ClientEntry, 'name' | 'key' | 'path' | 'config' | 'evidence' | 'secrets'> {
  if (!isObject(entry)) return { raw: {}, env: {}, isDisabled: false, problem: 'it is not a set of keys and values' };
  const words = wordsOf(entry);
  const url = urlOf(entry)?.trim();
  const isRemote = url !== undefined && (!words || /http|sse/i.test(asText(entry.type)));
  const passedOn = [entry.env_vars].flat().map((item) => dig(item, 'name') ?? item);
  return {
    raw: entry,
    ...(isRemote ? { url } : { words }),
    env: Object.fromEntries([
      ...passedOn.filter(isText).map((name) => [name, `\${${name}}`] as const),
      ...membersOf(entry.env).map(([name, item]) => [name, asText(item)] as const),
    ]),
    isDisabled: entry.disabled === true || entry.enabled === false,
    problem: words || url ? undefined : 'it has neither a command nor a URL',
  };
}

/** Cursor also takes a whole command line as `command`; a path with a space in it stays one word. */
function wordsOf({ command, args }: JsonObject): string[] | undefined {
  const isLine = isText(command) && /^[\w.-]+\s/.test(command.trim());
  const first: unknown[] = isLine ? splitWords(command, { mayBeWindows: true }) : [command].flat();
  const rest: unknown[] = typeof args === 'string' ? splitWords(args, { mayBeWindows: true }) : [args ?? []].flat();
  return isText(first[0]) ? [...first, ...rest].map(asText) : undefined;
}
