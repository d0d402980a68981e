import { basename } from 'node:path';
import type { JsonPath } from '../model/json.ts';
import type { Evidence, InputFile } from '../model/report.ts';
import type { ClientConfig, ClientEntry } from '../readers/clients/config.ts';
import type { Config } from '../readers/config.ts';
import { showUrl } from '../readers/urls.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { AssertionReference } from './assertion-reference.ts';
import type { Attestation } from './attestations.ts';
import type { Baseline } from './baseline.ts';
import type { Credentials } from './credentials.ts';
import type { Settings } from './schema.ts';
import { showCommand } from './shown-command.ts';
import type { Waiver } from './waivers.ts';

export interface HttpEndpoint {
  kind: 'http';
  url: URL;
}

export interface StdioEndpoint {
  kind: 'stdio';
  command: string;
  args: string[];
  /** What the server's config sets. */
  env?: Record<string, string>;
  /** All that it gets when we start it. */
  environment?: NodeJS.ProcessEnv;
  cwd?: string;
  /** False for a command found in a file, unless `--launch` allows it. */
  mayLaunch: boolean;
}

export type Endpoint = HttpEndpoint | StdioEndpoint;

/** What the client configs say of one target. */
export interface Clients {
  /** The files of the client that uses it. */
  configs: ClientConfig[];
  /** The entry that describes it. */
  entry?: ClientEntry;
  /** The entries of every file given, whatever the client. Targets with the same files have the very same lists. */
  allEntries: readonly ClientEntry[];
  /** Whether it also answers for what the files hold outside their entries. */
  ownsFiles: boolean;
}

/** One server to audit, with every input that the operator gave for it, validated. */
export interface Target {
  name: string;
  /** Undefined when only files describe the server. */
  endpoint?: Endpoint;
  /** Found in a client config: judged from files alone, never started or contacted. */
  isConfigOnly: boolean;
  /** Undefined when no client config was given. */
  clients?: Clients;
  /** With flags and the environment laid over them, and paths resolved. */
  settings: Settings;
  /** Where a setting was written, as evidence. */
  citeSetting(this: void, path: JsonPath, summary: string): Evidence;
  credentials: Credentials;
  secrets: Secrets;
  shared: SharedInputs;
  /** The same for all servers that name the same host log and map it alike, if there are several. */
  sharedHostLog?: string;
  /** The server's config named the audit log, and the operator did not. */
  isAuditLogAdopted?: boolean;
  active: boolean;
  allowPlaintextToken: boolean;
  config?: Config;
  baseline?: Baseline;
  /** The same file's entry for another server, such as one found in a client config. */
  baselineOf?(this: void, server: Pick<Target, 'name' | 'endpoint'>): Baseline;
  /** The assertion whose attestation makes a recorded baseline an approved one. */
  baselineApproval?: AssertionReference;
  waivers: Waiver[];
  attestations: Attestation[];
  inputs: InputFile[];
  notes: string[];
}

export function describeEndpoint(endpoint: Endpoint): string {
  return endpoint.kind === 'http' ? showUrl(endpoint.url) : showCommand(endpoint.command, endpoint.args);
}

/** Host and path, or the program and what it runs: enough to tell two servers apart. */
export function defaultName(endpoint: Endpoint): string {
  if (endpoint.kind === 'http') return showUrl(endpoint.url).replace(/^https?:\/\/|\/?(?:\?.*)?$/g, '');
  return showCommand(basename(endpoint.command), endpoint.args);
}

/** For an index: `isNamed` holds only for what is one of these in lower case. */
export function nameKeysOf({ name, endpoint }: Pick<Target, 'name' | 'endpoint'>): string[] {
  return [name, ...(endpoint ? [describeEndpoint(endpoint)] : [])].map((spelling) => spelling.toLowerCase());
}

/** Waivers, attestations and baselines refer to a server by its name or its endpoint. */
export function isNamed({ name, endpoint }: Pick<Target, 'name' | 'endpoint'>, written: string): boolean {
  return (
    written.toLowerCase() === name.toLowerCase() || (endpoint !== undefined && written === describeEndpoint(endpoint))
  );
}

/** What all the servers of a run have in common. A file that many of them name is read once. */
export class SharedInputs {
  readonly #known = new Map<string, unknown>();

  /** `secrets` are hidden in the results of every server. Those of a shared file go there, so that it is searched once. */
  constructor(readonly secrets: Secrets) {}

  /** The first result for this key, which has to name all that the result depends on. */
  once<T>(key: unknown[], make: () => T): T {
    const text = JSON.stringify(key);
    if (!this.#known.has(text)) this.#known.set(text, make());
    return this.#known.get(text) as T;
  }
}
