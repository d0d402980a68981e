import { quote } from '../../model/words.ts';
import type { Fact } from '../confinement/model.ts';
import { containersOf } from './kubernetes-containers.ts';
import { storedEntries } from './kubernetes-entries.ts';
import { groupOf, makesNoPod, READ_KINDS, templatePathOf } from './kubernetes-kinds.ts';
import { changeBy, isKustomization, missingResourcesOf, patchesOf, unlistedAmong } from './kubernetes-kustomize.ts';
import { Cluster, isStandardPolicy, nameOf, type Pod } from './kubernetes-objects.ts';
import { isHelmTest, objectsIn, podsOf } from './kubernetes-pods.ts';
import { type Contents, type Entry, type Gap, type Workload, withoutDefaults } from './model.ts';
import type { ManifestNode } from './node.ts';

/** Kinds of Flux, Argo CD, Fleet and the like, which fetch charts or manifests. */
const DEPLOYS_OTHER_FILES = /Helm|Chart|Release|Application|Kustomization|Bundle|Repo|Sync|Package|^App$/;

export function isKubernetes(document: ManifestNode): boolean {
  return document.at('kind').text !== undefined && document.at('apiVersion').isSet;
}

/**
 * All objects are read together: a Service or a NetworkPolicy in one file applies to the pods of another.
 * Each is judged, exempt as a test or as a kind that makes no pod, or else a gap.
 */
export function readKubernetes(documents: ManifestNode[], hasGaps: boolean): Contents {
  const all = documents.flatMap(objectsIn);
  for (const object of all) refuseMisspelledKind(object);
  const [tests, objects] = [all.filter(isHelmTest), all.filter((object) => !isHelmTest(object))];
  const missing = missingResourcesOf(objects.filter(isKustomization), documents);
  const cluster = new Cluster(objects, hasGaps || missing.length > 0);

  const pods = objects.flatMap(podsOf);
  const judged = new Set(pods.filter(({ isFragment }) => !isFragment).map(({ object }) => object));
  const others = objects.filter((object) => !judged.has(object));
  const workloads = workloadsOf(pods, cluster);

  // A secret in a test is in the file all the same.
  const testPods = tests.flatMap(podsOf);
  const written = [...workloads, ...testPods.flatMap((pod) => containersOf(pod, cluster))];
  const hooks = [...pods, ...testPods].flatMap(hooksOf);
  return {
    workloads,
    commands: [...written.flatMap(({ command }) => command ?? []), ...hooks.flatMap(commandOf)],
    entries: [
      ...written.flatMap(({ environment }) => environment),
      ...hooks.flatMap(headersOf),
      ...all.flatMap(storedEntries),
    ],
    gaps: [
      ...others.flatMap((object) => gapsOf(object, cluster)),
      ...missing,
      ...unlistedAmong(cluster.ofKind('NetworkPolicy'), cluster.kustomizations),
    ],
    exempt: tests
      .filter((object) => !makesNoPod(object))
      .map((object) => object.cite(`${nameOf(object)} is a Helm test hook, which an install does not run`)),
    podlessKinds: [...new Set(all.filter(makesNoPod).flatMap((object) => object.at('kind').text ?? []))],
    notes: [],
    extensions: others.flatMap(extensionOf),
  };
}

function workloadsOf(pods: Pod[], cluster: Cluster): Workload[] {
  const patches = pods.filter(
    ({ spec, isFragment }) => !isFragment && spec.at('containers').items.some((item) => !item.at('image').isSet),
  );
  return pods.flatMap((pod) => {
    const doubt = doubtAbout(pod, patches, cluster);
    return containersOf(pod, cluster).map((workload) =>
      doubt ? withoutDefaults(workload, doubt) : admittedBy(cluster.openShift, workload),
    );
  });
}

/** Anything outside the groups of plain workloads, such as `v1` and `apps/v1`, less what the cluster writes into it. */
function extensionOf(object: ManifestNode): Contents['extensions'] {
  const isRead =
    object.at('kind').text === 'SealedSecret' ||
    (object.at('kind').text === 'NetworkPolicy' && isStandardPolicy(object));
  if (isRead || !groupOf(object)) return [];
  const fields = object.fields.filter(({ key }) => key !== 'metadata' && key !== 'status');
  const content = Object.fromEntries(fields.map(({ key, value }) => [key, value ?? null]));
  const namespace = object.at('metadata', 'namespace').text ?? '';
  return [object.fact([nameOf(object), namespace, content], `${nameOf(object)}, which the scanner does not judge`)];
}

/** The cluster would refuse it. In another group, it is a custom resource. */
function refuseMisspelledKind(object: ManifestNode): void {
  if (!['', 'networking.k8s.io'].includes(groupOf(object))) return;
  const kind = object.at('kind');
  const letters = kind.text?.normalize('NFKC').toLowerCase().replace(/\W/g, '');
  const meant = READ_KINDS.find((known) => known.toLowerCase() === letters);
  if (meant && meant !== kind.text) throw kind.invalid(`Kubernetes knows no kind ${quote(kind.text)}. Write ${meant}.`);
}

/** Why settings that this pod leaves out may still be set. */
function doubtAbout(pod: Pod, patches: Pod[], cluster: Cluster): Fact<never> | undefined {
  if (pod.isFragment) return pod.object.unknown(`the controller of this ${pod.kind} may add settings`);
  const patch = patches.find(({ kind, name }) => kind === pod.kind && name === pod.name);
  if (patch) return patch.spec.unknown('a container without an image is a patch; render the manifests first');
  const [change] = cluster.kustomizations.flatMap(patchesOf);
  return change?.unknown('a Kustomization patches it; render the manifests first');
}

/** OpenShift drops capabilities and forbids escalation for a container that says nothing of them. */
function admittedBy(openShift: ManifestNode | undefined, workload: Workload): Workload {
  if (!openShift) return workload;
  const doubt = { ...openShift.unknown('it is not set, and OpenShift may set it on admission'), isDefault: true };
  const { capabilities, noNewPrivileges, unraised } = withoutDefaults(workload, doubt);
  return { ...workload, capabilities, noNewPrivileges, unraised };
}

/** For an object that has no whole pod template. */
function gapsOf(object: ManifestNode, cluster: Cluster): Gap[] {
  if (makesNoPod(object) || borrowsTemplate(object, cluster)) return [];
  if (isKustomization(object)) return changeBy(object);
  if (!object.at('kind').text) return [object.cite('an item of a list has no kind')];
  if (templatePathOf(object)) return [object.cite(`${nameOf(object)} lists no containers`)];
  const type = `${nameOf(object)} of ${object.at('apiVersion').text ?? 'no apiVersion'}`;
  const gap = object.cite(`${type} may make or change pods that the files do not show; give those pods in its place`);
  return [Object.assign(gap, { isAllInView: !DEPLOYS_OTHER_FILES.test(object.at('kind').text ?? '') })];
}

/** An Argo Rollout may start the template of a Deployment, which is judged there. */
function borrowsTemplate(object: ManifestNode, cluster: Cluster): boolean {
  const [kind = '', name] = ['kind', 'name'].map((key) => object.at('spec', 'workloadRef', key).text);
  const isRollout =
    object.at('kind').text === 'Rollout' && templatePathOf(object) && !object.at('spec', 'template').isSet;
  return Boolean(isRollout) && cluster.named(kind, name, object.at('metadata', 'namespace').text).length > 0;
}

function hooksOf({ spec }: Pod): ManifestNode[] {
  return [...spec.at('containers').items, ...spec.at('initContainers').items].flatMap((container) => [
    ...container.fields.filter(({ key }) => key.endsWith('Probe')),
    ...container.at('lifecycle').fields,
  ]);
}

function commandOf(hook: ManifestNode): Contents['commands'] {
  const command = hook.at('exec', 'command');
  const value = command.items.map(({ text = '' }) => text);
  return command.isSet ? [command.fact(value, `the command of ${hook.key}`)] : [];
}

function headersOf(hook: ManifestNode): Entry[] {
  return hook.at('httpGet', 'httpHeaders').items.map((header) => {
    const [name, value] = [header.at('name').text ?? '', header.at('value')];
    return { name, form: 'literal', ...value.fact(value.text ?? '', `the header ${name} of ${hook.key}`) };
  });
}
