/** The packages, images, files and remote servers behind one launch or one workload. */
import { resolve } from 'node:path';
import { parseEnv } from 'node:util';
import type { Evidence } from '../../model/report.ts';
import { INPUT, undecided, type Verdict } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import { commandsIn } from '../../readers/commands/command-line.ts';
import { type Fetching, hasVariable, type Origin } from '../../readers/commands/origins.ts';
import { beyondImage, originsOf } from '../../readers/commands/packages.ts';
import { imageOf } from '../../readers/commands/specs.ts';
import type { Environment } from '../../readers/commands/wrappers.ts';
import { readIfThere } from '../../readers/folders.ts';
import type { Entry, Workload, Written } from '../../readers/manifests/model.ts';
import { showCommand } from '../../settings/shown-command.ts';
import { type EnvFile, type Launch, placeOf } from '../clients/launch.ts';

export type Component = Origin &
  Fetching & {
    evidence: Evidence;
    /** For a local one: where it lies on this machine, if that is known. */
    place?: string;
    /** For a hidden one: its launch as reports show it, with the versions in it, and where its script lies. */
    command?: string[];
    script?: string;
    /** It stands in a manifest. */
    isDeployed?: boolean;
  };

export type Fetched = Component & { kind: 'package' };
export type Local = Component & { kind: 'local' };

const VERSION = /(?<![\d.])\d+(?:\.\d+)+/g;

function componentsOf(origins: Origin[], { value: words, evidence }: Written<string[]>): Component[] {
  const isHidden = origins.some(({ kind }) => kind === 'hidden');
  const command = isHidden
    ? [showCommand(words[0] ?? '', words.slice(1)), ...(words.join(' ').match(VERSION) ?? [])]
    : [];
  return origins.map((origin) =>
    origin.kind === 'hidden' ? { ...origin, evidence, command } : { ...origin, evidence },
  );
}

/** uv installs what a script's header asks for into an environment of its own. */
async function fetchedForScript({ words }: Launch, item: Component): Promise<Origin[]> {
  if (item.kind !== 'local' || item.fetcher !== 'uv' || !item.place) return [];
  const script = commandsIn(words)
    .flatMap((command) => command.words)
    .find((word) => /\.pyw?$/.test(word));
  const isScript = /\.pyw?$/.test(item.place) || script === undefined;
  const file = await readIfThere(isScript ? item.place : resolve(item.place, script));
  const hasHeader = /^# \/\/\/ script\s*$/m.test(file?.text ?? '');
  return hasHeader ? [{ kind: 'hidden', why: 'the header of its script makes uv fetch libraries' }] : [];
}

export async function launched(started: Launch, envFiles: EnvFile[] = []): Promise<Component[]> {
  const { words, evidence, block } = started;
  // The client's env file reaches the fetcher. One that the command names reaches only what that starts.
  const envFile = envFiles.find(({ value }) => value === block?.envFile);
  const env = { ...(parseEnv(envFile?.file?.text ?? '') as Environment), ...started.env };
  const command = { value: words, evidence };
  const components = componentsOf(originsOf(words, env), command).map((item): Component => {
    if (item.kind === 'hidden') return { ...item, script: item.path && placeOf(started, item.path) };
    // A bare program name is looked up in PATH.
    const isPath = item.kind === 'local' && (item.fetcher !== undefined || /[/\\]/.test(item.path));
    const hasUnreadEnv = item.hasUnreadEnv || (envFile && !envFile.file);
    return { ...item, hasUnreadEnv, place: isPath ? placeOf(started, item.path) : undefined };
  });
  const forScripts = await Promise.all(components.map((item) => fetchedForScript(started, item)));
  return [...components, ...componentsOf(forScripts.flat().slice(0, 1), command)];
}

/** A variable stands for a value that comes from elsewhere. */
function environmentIn(entries: Entry[]): Environment {
  return Object.fromEntries(entries.map(({ name, form, value }) => [name, form === 'literal' ? value : `\${${name}}`]));
}

export function deployed(workload: Workload): Component[] {
  const { kind, image, command, environment, environmentFiles } = workload;
  const env = environmentIn(environment);
  // Compose, Kubernetes and systemd hand on `$$` as one dollar sign.
  const words = command?.value.map((word) => (kind === 'dockerfile' ? word : word.split('$$').join('$'))) ?? [];
  const hasUnreadEnv = environmentFiles.length > 0 || '*' in env;
  if (image) {
    const beside = componentsOf(beyondImage(words, env, workload), command ?? { ...image, value: [] });
    return [
      { ...imageOf(image.value), evidence: image.evidence },
      ...beside.map((item) => ({ ...item, hasUnreadEnv })),
    ];
  }
  if (!command) return [];
  return componentsOf(originsOf(words, env), command).map((item) => {
    const isPlain = item.kind === 'local' && item.path.startsWith('/') && !hasVariable(item.path);
    const isInContainer = item.isInContainer || (kind !== 'systemd' && item.kind !== 'local');
    return { ...item, hasUnreadEnv, isInContainer, place: isPlain ? item.path : undefined };
  });
}

/** What else brings code to its pod: an init container, and mounted images. */
export function auxiliariesOf(workload: Workload): Component[] {
  const mounted = (workload.mountedImages ?? []).map(({ value, evidence }) => ({ ...imageOf(value), evidence }));
  return workload.isInit ? [...deployed(workload), ...mounted] : mounted;
}

const NOUNS: Record<string, string> = { oci: 'The image', url: 'The source' };

export function labelOf(component: Fetched | Local): string {
  if (component.kind === 'local') return quote(component.path);
  const noun = component.isScript ? 'The script' : (NOUNS[component.channel] ?? `The ${component.channel} package`);
  return `${noun} ${quote(component.locator)}`;
}

export function hidden({ why, evidence }: Component & { kind: 'hidden' }): Verdict {
  return undecided(`What runs cannot be read off: ${why}.`, INPUT.attestation, evidence);
}

/** What a hidden component is in each reading of its command, if there are several. A breach in all of them is plain. */
export function isBreachEitherWay(
  item: Component & { kind: 'hidden' },
  judge: (candidate: Component) => Verdict | Verdict[],
): boolean {
  const { candidates = [], evidence } = item;
  const isBreach = (origin: Origin): boolean =>
    [judge({ ...origin, evidence })].flat().some(({ status }) => status === 'non-compliant');
  return candidates.length > 0 && candidates.every(isBreach);
}
