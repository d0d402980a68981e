import { homedir } from 'node:os';
import { UsageError } from '../../model/errors.ts';
import { dig, isObject, type JsonPath } from '../../model/json.ts';
import { indexBy } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { findSecrets, overlaps, secretsInLeaf } from '../../secrets/find.ts';
import type { Secrets } from '../../secrets/secrets.ts';
import { findSecretsInText, type SecretOnLine } from '../../secrets/text.ts';
import { type Document, parseDocument } from '../document.ts';
import { readTextFile, readToml } from '../files.ts';
import { type Client, identifyClient, type Scope, scopeOf } from './catalog.ts';
import { definitionsIn, rootsOf, type ServerDefinition } from './entries.ts';

/** Claude Code keeps its history in the same file as its servers. */
const MAX_CLIENT_CONFIG_MIB = 32;
const ROLE = 'client config';

export interface ClientEntry extends ServerDefinition {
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
  /** Those that lie in no server's entry: in the client's own settings, or in comments. */
  straySecrets: SecretOnLine[];
  /** Reads a key, also one written with dots, as VS Code's are. */
  at(this: void, ...path: JsonPath): unknown;
  cite(this: void, path: JsonPath, summary: string): Evidence;
}

/** The secrets in the file are added to `hidden`, which keeps them out of all output. */
export async function readClientConfig(path: string, hidden: Secrets, home = homedir()): Promise<ClientConfig> {
  const file = await readTextFile(path, ROLE, MAX_CLIENT_CONFIG_MIB);
  const isToml = /\.toml$/i.test(path) || /^[ \t]*\[mcp_servers\b/m.test(file.text);
  const document = isToml ? await readToml(file) : parseDocument(file);
  const client = identifyClient(path, document.value);
  requireClientConfig(document, client);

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
  config.entries = definitionsIn(document.value).map((definition) => ({
    ...definition,
    config,
    evidence: config.cite(definition.path, `the entry "${definition.name}"`),
    secrets: [...secretsUnder(JSON.stringify(definition.path))],
  }));
  const inEntries = new Set(config.entries.flatMap((entry) => entry.secrets));
  // Outside the entries a client keeps ids and hashes of all kinds, so looking random means nothing there.
  const inSettings = secrets.filter((secret) => secret.certainty === 'confirmed' && !inEntries.has(secret));
  const inComments = withoutKnown(await findSecretsInText(document.text, 'code'), secrets);
  config.straySecrets = [...inSettings, ...inComments];
  const inNames = config.entries.flatMap(({ name }) => secretsInLeaf({ path: [], text: name }));
  for (const { value } of [...inEntries, ...config.straySecrets, ...inNames]) hidden.addFound(value);
  return config;
}

/** The text holds the secrets of the values too. Nearly all are found at once: spelled alike, or on the same line. */
function withoutKnown(inText: SecretOnLine[], known: SecretOnLine[]): SecretOnLine[] {
  const near = indexBy(known, ({ value, line }) => [value, line]);
  return inText.filter(({ value, line }) =>
    [near(value), near(line), known].every((secrets) => !secrets.some((secret) => overlaps(secret.value, value))),
  );
}

function requireClientConfig(document: Document, client: Client | undefined): void {
  const { path, value } = document;
  const roots = rootsOf(value);
  if (document.text.trim() === '') throw UsageError.at(path, undefined, `the ${ROLE} is empty.`);
  if (!isObject(value) || (!client && roots.length === 0)) {
    throw UsageError.at(path, 1, `this is no MCP ${ROLE}: it has no "mcpServers", "servers" or "mcp_servers" block.`);
  }
  const [only, other] = roots;
  if (only && !other && typeof dig(value, ...only) !== 'object') {
    throw UsageError.at(path, document.lineOf(only), `"${only.at(-1)}" must hold one block for each server.`);
  }
}
