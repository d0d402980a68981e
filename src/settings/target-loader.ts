import { existsSync } from 'node:fs';
import { unescape } from 'node:querystring';
import { messageOf, UsageError } from '../model/errors.ts';
import { type Config, readConfig } from '../readers/config.ts';
import type { Document } from '../readers/document.ts';
import { maxBaselineMib } from '../readers/files.ts';
import { holdsVariable, variableIn } from '../readers/placeholders.ts';
import { isLoopback, parseHttpUrl } from '../readers/urls.ts';
import { Secrets } from '../secrets/secrets.ts';
import { baselineApprovalIn, type Registry } from './assertion-reference.ts';
import { auditLogInConfig, endpointInConfig } from './config-endpoint.ts';
import { holdsCredential, readCredentials } from './credentials.ts';
import { validateDeployment } from './deployment-files.ts';
import { citeLayers, type Layer, mergeLayers } from './layers.ts';
import { validateLogFiles } from './log-files.ts';
import type { Settings } from './schema.ts';
import { credentialVariablesIn, serverEnvironment } from './server-environment.ts';
import { defaultName, type Endpoint, SharedInputs, type Target } from './target.ts';

export interface LoadOptions {
  env: NodeJS.ProcessEnv;
  registry: Registry;
  /** Everything secret in the whole run. */
  secrets: Secrets;
  active?: boolean;
  launch?: boolean;
  allowPlaintextToken?: boolean;
}

export function namedEndpoint({ url, command }: Settings, mayLaunch: boolean): Endpoint | undefined {
  if (url !== undefined && command !== undefined) throw new UsageError('Name either a URL or a command, not both.');
  const [program, ...args] = command ?? [];
  if (program !== undefined) return { kind: 'stdio', command: program, args, mayLaunch };
  if (url === undefined) return undefined;
  const variable = variableIn(url);
  if (variable) throw new UsageError(`--url ${holdsVariable(variable)}. Give its value.`);
  const parsed = parseHttpUrl(url);
  if (!parsed) throw new UsageError('--url must be a whole URL, such as https://mcp.example.com/mcp.');
  return { kind: 'http', url: parsed };
}

/** Turns settings into targets. A file that many servers name is read once. */
export class TargetLoader {
  readonly #shared: SharedInputs;

  constructor(readonly options: LoadOptions) {
    this.#shared = new SharedInputs(options.secrets);
  }

  /** Keeps the credentials that these settings name from every program that is started. */
  reserveCredentials(settings: Settings): void {
    for (const name of credentialVariablesIn(settings)) this.options.secrets.variables.add(name);
  }

  /** `isTyped` says that the command stood on our own command line, which needs no `--launch`. */
  async load(layers: Layer[], isTyped = false): Promise<Target> {
    const { env, active = false, launch = false, allowPlaintextToken = false } = this.options;
    const settings = mergeLayers(layers);
    const secrets = new Secrets(this.options.secrets);
    const config = settings.config === undefined ? undefined : await this.#config(settings.config);
    const named = namedEndpoint(settings, launch || isTyped);
    const notes: string[] = [];
    const endpoint = named ?? (config && (await endpointInConfig(config, settings, launch, notes)));
    await validateLogFiles(settings);
    // Manifests are read once for each list of paths.
    settings.manifest &&= this.#shared.once(['manifest', settings.manifest], () => settings.manifest);
    await validateDeployment(settings);

    const credentials = await readCredentials(settings, { env, secrets });
    this.reserveCredentials(settings);
    if (endpoint?.kind === 'stdio' && endpoint.mayLaunch) {
      endpoint.environment = await serverEnvironment(settings.env, endpoint.env, { env, secrets });
    }
    secrets.learn([config?.document.value, settings.url, settings.probe, settings.tools]);
    if (config) secrets.learnWritten(config.document.text);
    secrets.learn(endpoint?.kind === 'stdio' ? endpoint.args : endpoint?.url.href);
    secrets.shorten(settings.taskId ?? '');
    const target: Target = {
      name: settings.name ?? (endpoint && defaultName(endpoint)) ?? config?.document.path ?? 'files',
      endpoint,
      isConfigOnly: false,
      settings,
      citeSetting: (path, summary) => citeLayers(layers, path, summary),
      credentials,
      secrets,
      shared: this.#shared,
      active,
      allowPlaintextToken,
      config,
      waivers: [],
      attestations: [],
      inputs: [...layers.map(({ document }) => document), config?.document].filter((input) => input !== undefined),
      notes,
    };
    if (config && !settings.auditLog) await adoptAuditLog(config, target);
    refuseStrayCredentials(target, named === undefined);
    moveUserOutOfUrl(target);
    await this.#addReviewedFiles(target);
    return target;
  }

  #config(path: string): Promise<Config> {
    if (!existsSync(path)) {
      throw new UsageError(`missing ${path} (set MCP_CONFIG)\nTo scan a running server without its config, use --url.`);
    }
    return this.#shared.once(['config', path], () => readConfig(path, 'server config'));
  }

  async #document(path: string, role: string, target: Target, limitMib?: number): Promise<Document> {
    const document = await this.#shared.once(['document', path], async () =>
      (await import('../readers/document.ts')).readDocument(path, role, limitMib),
    );
    target.inputs.push(document);
    return document;
  }

  async #addReviewedFiles(target: Target): Promise<void> {
    const { waivers, attestations, baseline } = target.settings;
    const { registry } = this.options;
    if (waivers !== undefined) {
      const document = await this.#document(waivers, 'waivers file', target);
      target.waivers = await this.#shared.once(['waivers', waivers], async () =>
        (await import('./waivers.ts')).readWaivers(document, registry),
      );
    }
    if (attestations !== undefined) {
      const document = await this.#document(attestations, 'attestations file', target);
      target.attestations = await this.#shared.once(['attestations', attestations], async () =>
        (await import('./attestations.ts')).readAttestations(document, registry),
      );
    }
    if (baseline !== undefined) {
      const document = await this.#document(baseline, 'baseline', target, maxBaselineMib(baseline));
      const baselineOf = await this.#shared.once(['baseline', baseline], async () =>
        (await import('./baseline.ts')).readBaselines(document, registry),
      );
      target.baselineApproval = baselineApprovalIn(registry);
      target.baselineOf = baselineOf;
      target.baseline = baselineOf(target);
    }
  }
}

/** A config speaks of the server's own machine, so a log that is not on this one is no mistake of the operator's. */
async function adoptAuditLog(config: Config, target: Target): Promise<void> {
  const { settings, notes } = target;
  const auditLog = await auditLogInConfig(config, settings, notes);
  try {
    await validateLogFiles({ auditLog });
    settings.auditLog = auditLog;
    target.isAuditLogAdopted = true;
  } catch (error) {
    notes.push(`The audit log that the config names was not read. ${messageOf(error)}`);
  }
}

/** Refuses, before anything is sent, a scan that would hand a credential to the wrong place. */
export function refuseStrayCredentials(target: Target, isFromConfig: boolean): void {
  const { endpoint, settings, credentials, allowPlaintextToken, config } = target;
  if (endpoint?.kind !== 'http') return;
  const hasCredential = holdsCredential(credentials);
  if (hasCredential && isFromConfig && !isLoopback(endpoint.url)) {
    throw new UsageError(
      `${config?.document.path} points to ${endpoint.url.origin}. A credential goes only where you send it: confirm the endpoint with --url.`,
    );
  }
  const receivers = [endpoint.url, ...(settings.probe?.backendUrl ? [new URL(settings.probe.backendUrl)] : [])];
  const plain = receivers.find((url) => url.protocol === 'http:' && !isLoopback(url));
  if (plain && (hasCredential || endpoint.url.username !== '') && !allowPlaintextToken) {
    throw new UsageError(
      `${plain.origin} is plain HTTP, so no credential is sent. Use https, or add --allow-plaintext-token.`,
    );
  }
}

/** `https://user:password@host` is a Basic credential, and is handled like any other. */
function moveUserOutOfUrl({ endpoint, credentials, secrets }: Target): void {
  if (endpoint?.kind !== 'http' || endpoint.url.username === '') return;
  const { url } = endpoint;
  const basic = `Basic ${Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64')}`;
  secrets.add(basic);
  credentials.secretHeaders.authorization ??= basic;
  url.username = url.password = '';
}
