/** What `--manifest` says about the deployment. */

import { source, target } from '../../define/source.ts';
import { allOf, halt, INPUT, inFile, undecided, type Verdict } from '../../model/verdict.ts';
import { listSome } from '../../model/words.ts';
import { isCalled, type Manifests, type Workload } from '../../readers/manifests/model.ts';
import { isReference } from '../../secrets/literals.ts';
import { loadManifests } from '../../settings/deployment-files.ts';

export const RENDERED_MANIFESTS = `${INPUT.manifest} with rendered, complete manifests`;
const KNOWN_KEYS = 'only keys and options that the scanner knows';

/** Those that may be the server itself: no init container, and no sidecar if `names` leaves it out. */
export function serversAmong(all: Workload[], names: string[]): Workload[] {
  const isNamed = (workload: Workload): boolean => names.length === 0 || isCalled(workload, ...names);
  const lasting = all.filter((workload) => workload.isLaunched || (!workload.isInit && isNamed(workload)));
  // An object that is unread must not cast doubt on which workload is the server, and so hide a breach.
  const whole = names.length > 0 ? lasting : lasting.filter(({ isFragment }) => !isFragment);
  return [whole, lasting].find(({ length }) => length > 0) ?? all;
}

/** Everything in the named manifests, which may be nothing; undecided if none is named. */
export const manifests = source({
  async collect(_, scan): Promise<Manifests> {
    const read =
      (await loadManifests(scan.target.settings)) ?? halt(undecided('No manifest was given.', INPUT.manifest));
    for (const file of read.files) scan.addInput(file);
    for (const note of read.notes) scan.note(note);
    for (const { name, form, value } of read.entries) {
      // The name of a variable that stands for a password is no secret.
      if ((form === 'literal' || form === 'secret') && !isReference(value)) scan.secrets.learn(value, name);
    }
    for (const { name, image } of read.workloads) scan.secrets.spare(`${name} ${image?.value ?? ''}`);
    for (const { value } of read.commands) scan.secrets.learn(value);
    for (const { text } of read.files) scan.secrets.learnWritten(text);
    return read;
  },
});

/** Undecided if the workload has a key or an option that no reader knows. */
export function unreadIn({ label, unread = [] }: Pick<Workload, 'label' | 'unread'>): Verdict[] {
  if (unread.length === 0) return [];
  const names = listSome(unread.map(({ summary }) => summary));
  return [undecided(`${label} was not read in full: ${names}.`, KNOWN_KEYS, ...unread)];
}

/**
 * Undecided if part of the manifests, or of the workloads that matter, could not be read.
 * Give it to `judgeEach` or `judgeSet` as `unread`.
 */
export function gapsIn(read: Manifests, among: Workload[] = read.workloads): Verdict[] {
  const gaps = read.gaps.map((gap) => undecided(`In ${gap.file}, ${gap.summary}.`, RENDERED_MANIFESTS, gap));
  return [...gaps, ...among.flatMap(unreadIn)];
}

/**
 * The server's workloads, with every container of their pods: those in `declare.workloads`, or else all.
 * Never empty. A Dockerfile counts only if nothing says how its image is run.
 */
export const workloads = source({
  needs: { manifests, target },
  collect({ manifests: read, target: { settings } }): Workload[] {
    const names = settings.declare?.workloads ?? [];
    const pods = read.workloads.filter((workload) => isCalled(workload, ...names)).map(({ name }) => name);
    const running = read.workloads.filter(({ kind }) => kind !== 'dockerfile');
    const all = running.length > 0 ? running : read.workloads;
    const found = names.length > 0 ? read.workloads.filter(({ name }) => pods.includes(name)) : all;
    if (found.length > 0) return found;
    const files = read.files.map(({ path }) => inFile(path, undefined, 'holds no workload'));
    return halt(allOf([...gapsIn(read), undecided('The manifests hold no workload.', RENDERED_MANIFESTS, ...files)]));
  },
});

/** `serversAmong` the workloads. */
export const serverWorkloads = source({
  needs: { workloads, target },
  collect: ({ workloads: found, target: { settings } }) => serversAmong(found, settings.declare?.workloads ?? []),
});

/** For how the server starts: a given Dockerfile counts too, since an image that is named may be built from it. */
export const workloadsAndImages = source({
  needs: { manifests, workloads, target },
  collect({ manifests: read, workloads: found, target: { settings } }): Workload[] {
    const mayBeBuilt = !settings.declare?.workloads?.length && found.some(({ image }) => image);
    return mayBeBuilt ? [...found, ...read.workloads.filter(({ kind }) => kind === 'dockerfile')] : found;
  },
});
