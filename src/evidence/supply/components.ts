/** The packages, images, files and remote servers behind one launch or one workload. */
import { resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { INPUT, undecided, type Verdict } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import { commandsIn } from '../../readers/commands/command-line.ts';
import { type Fetching, hasVariable, type Origin } from '../../readers/commands/origins.ts';
import { beyondImage, fetchedBefore, originsOf } from '../../readers/commands/packages.ts';
import { imageOf, repositoryAt } from '../../readers/commands/specs.ts';
import type { Environment } from '../../readers/commands/wrappers.ts';
import { readIfThere } from '../../readers/folders.ts';
import type { BuildSource, Entry, Workload, Written } from '../../readers/manifests/model.ts';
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
    /** It is fetched when the image is built, and not at each start. */
    isBuiltIn?: boolean;
    /** It is a base image, or a file that ADD downloads. */
    isBuildSource?: boolean;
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

/** Compose, Kubernetes and systemd hand on `$$` as one dollar sign. */
function wordsOf(command: Workload['command']): string[] {
  return command?.asRun ?? command?.value.map((word) => word.split('$$').join('$')) ?? [];
}

function inCommand(workload: Workload): Component[] {
  const { kind, image, command, environment } = workload;
  const [words, env] = [wordsOf(command), environmentIn(environment)];
  if (image) return componentsOf(beyondImage(words, env, workload), command ?? { ...image, value: [] });
  if (!command) {
    const why = 'the command of its base image is not known';
    return workload.buildSteps ? [{ kind: 'hidden', why, evidence: workload.evidence }] : [];
  }
  return componentsOf(originsOf(words, env), command).map((item) => {
    const isPlain = item.kind === 'local' && item.path.startsWith('/') && !hasVariable(item.path);
    const isInContainer = item.isInContainer || (kind !== 'systemd' && item.kind !== 'local');
    return { ...item, isInContainer, place: isPlain ? item.path : undefined };
  });
}

function inSetup({ kind, command, environment, workingDir, setupCommands = [] }: Workload): Component[] {
  const env = environmentIn(environment);
  const fetched = fetchedBefore(
    wordsOf(command),
    setupCommands.map((step) => ({ words: wordsOf(step), env })),
    workingDir,
  );
  return setupCommands
    .flatMap((step, index) => componentsOf(fetched[index] ?? [], step))
    .map((item) => ({ ...item, isInContainer: item.isInContainer || kind !== 'systemd' }));
}

/** The packages of the operating system count as a part of the base image. */
function inBuild({ command, workingDir, buildSteps, evidence }: Workload): Component[] {
  const stages = buildSteps ? buildSteps() : [];
  if (!stages) return [{ kind: 'hidden', why: 'its build is too long', evidence }];
  const found = stages.flatMap((steps) => {
    const runs = steps.map(({ value, variables }) => ({ words: value, env: environmentIn(variables) }));
    const fetched = fetchedBefore(wordsOf(command), runs, workingDir);
    return steps.flatMap((step, index) => componentsOf(fetched[index] ?? [], step));
  });
  return found
    .filter((item) => !(item.kind === 'hidden' && item.isOfSystem))
    .map((item) => ({ ...item, isInContainer: true, isBuiltIn: true }));
}

function buildSourceOf({ kind, value, digest, evidence }: BuildSource): Component {
  const origin = kind === 'image' ? imageOf(value) : repositoryAt(value, undefined);
  return { ...origin, ...(digest && { digest }), evidence, isBuiltIn: true, isBuildSource: true };
}

interface Deployed {
  /** Its image, and what its command runs. */
  components: Component[];
  /** What else brings it code: its build, its hooks and the images that it mounts. */
  auxiliaries: Component[];
}

export const deployed = oncePer((workload: Workload): Deployed => {
  const { image, command, environment, environmentFiles, mountedImages = [], buildSources = [] } = workload;
  const hasUnreadEnv = environmentFiles.length > 0 || environment.some(({ name }) => name === '*');
  const atStart = (items: Component[]): Component[] => items.map((item) => ({ ...item, hasUnreadEnv }));
  const before = [...inBuild(workload), ...atStart(inSetup(workload))];
  // What is installed beforehand and then started is the server, in the place of its bare program.
  const installed = before.filter((item) => item.kind === 'package' && item.mayBeLibrary === false);
  const isReplaced = (item: Component): boolean =>
    item.kind === 'local' && installed.length > 0 && commandsIn(wordsOf(command)).length === 1;
  const imagesOf = (named: Written[]): Component[] =>
    named.map(({ value, evidence }) => ({ ...imageOf(value), evidence }));
  return {
    components: [
      ...imagesOf(image ? [image] : []),
      ...installed,
      ...atStart(inCommand(workload)).filter((item) => !isReplaced(item)),
    ],
    auxiliaries: [
      ...before.filter((item) => !installed.includes(item)),
      ...buildSources.map(buildSourceOf),
      ...imagesOf(mountedImages),
    ],
  };
});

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
