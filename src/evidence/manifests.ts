/** What `--manifest` says about the deployment. */

import { allOf, halt, INPUT, inFile, listSome, quote, source, target, undecided, type Verdict } from '../check.ts';
import { isReference } from '../secrets/literals.ts';
import type { Settings } from '../settings/schema.ts';
import { UsageError } from '../usage-error.ts';
import type { Manifests, Workload } from './manifests/model.ts';

export type { Entry, Manifests, Workload, Written } from './manifests/model.ts';
export { isUnresolved } from './manifests/model.ts';

export const RENDERED_MANIFESTS = `${INPUT.manifest} with rendered, complete manifests`;

// Validation and the scan share one reading, since a pipe can be read only once.
const readings = new WeakMap<readonly string[], Promise<Manifests>>();

/** A usage error for a manifest that is missing or invalid, or a declared workload that none of them has. */
export async function loadManifests({ manifest: paths, declare }: Settings): Promise<Manifests | undefined> {
  if (!paths?.length) return undefined;
  const reading =
    readings.get(paths) ?? import('./manifests/read.ts').then(({ readManifests }) => readManifests(paths));
  readings.set(paths, reading);
  const read = await reading;
  const stray = declare?.workloads?.find((name) => !read.workloads.some((workload) => isCalled(workload, name)));
  if (stray !== undefined && read.gaps.length === 0) {
    const known = listSome([...new Set(read.workloads.map(({ name }) => name))], 10) || 'none';
    throw new UsageError(`declare.workloads names ${quote(stray)}, which is in no manifest. They have: ${known}.`);
  }
  return read;
}

/** `orders`, `orders.service`, or `orders/server` for one container of a pod. */
export function namesOf({ name, container }: Workload): string[] {
  return [name, name.replace(/\.service$/, ''), `${name}/${container}`];
}

function isCalled(workload: Workload, written: string): boolean {
  return namesOf(workload).includes(written);
}

/** Those that may be the server itself: no init container, and no sidecar if `names` leaves it out. */
export function serversAmong(all: Workload[], names: string[]): Workload[] {
  const lasting = all.filter(
    (workload) => !workload.isInit && (names.length === 0 || names.some((name) => isCalled(workload, name))),
  );
  return lasting.length > 0 ? lasting : all;
}

/** Everything in the named manifests, which may be nothing; undecided if none is named. */
export const manifests = source({
  async collect(_, scan): Promise<Manifests> {
    const read =
      (await loadManifests(scan.target.settings)) ?? halt(undecided('No manifest was given.', INPUT.manifest));
    for (const file of read.files) scan.addInput(file);
    for (const { name, form, value } of read.entries) {
      // The name of a variable that stands for a password is no secret.
      if ((form === 'literal' || form === 'secret') && !isReference(value)) scan.secrets.learn(value, name);
    }
    for (const { name, image } of read.workloads) scan.secrets.spare(`${name} ${image?.value ?? ''}`);
    for (const { value } of read.commands) scan.secrets.learn(value);
    return read;
  },
});

/** Undecided if part of the manifests could not be read. Put it beside a pass, in `allOf`. */
export function gapsIn({ gaps }: Manifests): Verdict[] {
  return gaps.map((gap) => undecided(`In ${gap.file}, ${gap.summary}.`, RENDERED_MANIFESTS, gap));
}

/**
 * The server's workloads, with every container of their pods: those in `declare.workloads`, or else all.
 * Never empty. A Dockerfile counts only if nothing says how its image is run.
 */
export const workloads = source({
  needs: { manifests, target },
  collect({ manifests: read, target: { settings } }): Workload[] {
    const names = settings.declare?.workloads ?? [];
    const named = read.workloads.filter((workload) => names.some((name) => isCalled(workload, name)));
    const running = read.workloads.filter(({ kind }) => kind !== 'dockerfile');
    const all = running.length > 0 ? running : read.workloads;
    const found =
      names.length > 0 ? read.workloads.filter(({ name }) => named.some((item) => item.name === name)) : all;
    if (found.length > 0) return found;
    const files = read.files.map(({ path }) => inFile(path, undefined, 'holds no workload'));
    return halt(allOf([...gapsIn(read), undecided('The manifests hold no workload.', RENDERED_MANIFESTS, ...files)]));
  },
});
