import { isObject, type JsonPath } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { quote } from '../../model/words.ts';
import type { Fact } from '../confinement/model.ts';
import { containersOf } from './kubernetes-containers.ts';
import { storedEntries } from './kubernetes-entries.ts';
import { Cluster, isStandardPolicy, nameOf, type Pod } from './kubernetes-objects.ts';
import { type Contents, type Entry, type Workload, withoutDefaults } from './model.ts';
import type { ManifestNode } from './node.ts';

const TEMPLATE = ['spec', 'template'];
const CONTROLLERS = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'Job', 'Rollout'];
const POD_PATHS = new Map<string, JsonPath>([
  ['Pod', []],
  ['PodTemplate', ['template']],
  ['CronJob', ['spec', 'jobTemplate', ...TEMPLATE]],
  ...CONTROLLERS.map((kind) => [kind, TEMPLATE] as const),
]);
const KNOWN_KINDS = [...POD_PATHS.keys(), 'Service', 'NetworkPolicy', 'Secret'];

export function isKubernetes(document: ManifestNode): boolean {
  return document.at('kind').text !== undefined && document.at('apiVersion').isSet;
}

/** All objects are read together: a Service or a NetworkPolicy in one file applies to the pods of another. */
export function readKubernetes(documents: ManifestNode[], hasGaps: boolean): Contents {
  const objects = documents.flatMap(unlisted);
  for (const object of objects) refuseMisspelledKind(object.at('kind'));
  const pods = objects.flatMap((object) => podOf(object) ?? []);
  const withPods = new Set(pods.map(({ object }) => object));
  const gaps = objects.filter((object) => !withPods.has(object)).flatMap(gapsOf);
  const patches = pods.filter(({ spec }) => spec.at('containers').items.some((item) => !item.at('image').isSet));
  const cluster = new Cluster(objects, hasGaps);
  const openShift = objects.find((object) => object.at('apiVersion').text?.includes('.openshift.io/'));
  const workloads = pods.flatMap((pod) => {
    const doubt = doubtAbout(pod, patches, cluster);
    const containers = containersOf(pod, cluster);
    return containers.map((workload) => (doubt ? withoutDefaults(workload, doubt) : admittedBy(openShift, workload)));
  });
  const hooks = pods.flatMap(hooksOf);
  const commands = [...workloads.flatMap(({ command }) => command ?? []), ...hooks.flatMap(commandOf)];
  const entries = [
    ...workloads.flatMap(({ environment }) => environment),
    ...hooks.flatMap(headersOf),
    ...objects.flatMap(storedEntries),
  ];
  const extensions = objects.filter((object) => !withPods.has(object)).flatMap(extensionOf);
  return { workloads, commands, entries, gaps, exempt: [], notes: [], extensions };
}

/** Anything outside the groups of plain workloads, such as `v1` and `apps/v1`, less what the cluster writes into it. */
function extensionOf(object: ManifestNode): Contents['extensions'] {
  const isRead =
    object.at('kind').text === 'SealedSecret' ||
    (object.at('kind').text === 'NetworkPolicy' && isStandardPolicy(object));
  if (isRead || !/^[^/]*\./.test(object.at('apiVersion').text ?? '')) return [];
  const fields = object.fields.filter(({ key }) => key !== 'metadata' && key !== 'status');
  const content = Object.fromEntries(fields.map(({ key, value }) => [key, value ?? null]));
  const namespace = object.at('metadata', 'namespace').text ?? '';
  return [object.fact([nameOf(object), namespace, content], `${nameOf(object)}, which the scanner does not judge`)];
}

/** The cluster would refuse it. Here it would pass for a custom resource, and go unjudged. */
function refuseMisspelledKind(kind: ManifestNode): void {
  const letters = kind.text?.normalize('NFKC').toLowerCase().replace(/\W/g, '');
  const meant = KNOWN_KINDS.find((known) => known.toLowerCase() === letters);
  if (meant && meant !== kind.text) throw kind.invalid(`Kubernetes knows no kind ${quote(kind.text)}. Write ${meant}.`);
}

function unlisted(object: ManifestNode): ManifestNode[] {
  return object.at('kind').text?.endsWith('List') ? object.at('items').items.flatMap(unlisted) : [object];
}

function podOf(object: ManifestNode): Pod | undefined {
  const kind = object.at('kind').text ?? '';
  const template = object.at(...(POD_PATHS.get(kind) ?? TEMPLATE));
  const spec = template.at('spec');
  if (!spec.at('containers').isSet) return undefined;
  spec.expect('list', 'containers', 'initContainers', 'ephemeralContainers', 'volumes');
  spec.expect('block', 'securityContext');
  const metadata = object.at('metadata');
  const name = metadata.at('name').text ?? metadata.at('generateName').text ?? '(unnamed)';
  return { object, kind, name, namespace: metadata.at('namespace').text, metadata: template.at('metadata'), spec };
}

/** Why settings that this pod leaves out may still be set. */
function doubtAbout(pod: Pod, patches: Pod[], cluster: Cluster): Fact<never> | undefined {
  if (!POD_PATHS.has(pod.kind)) return pod.object.unknown(`the controller of a ${pod.kind} may add settings`);
  const patch = patches.find(({ kind, name }) => kind === pod.kind && name === pod.name);
  if (patch) return patch.spec.unknown('a container without an image is a patch; render the manifests first');
  const [change] = cluster.ofKind('Kustomization').flatMap(patchesOf);
  return change?.unknown('a Kustomization patches it; render the manifests first');
}

/** OpenShift drops capabilities and forbids escalation for a container that says nothing of them. */
function admittedBy(openShift: ManifestNode | undefined, workload: Workload): Workload {
  if (!openShift) return workload;
  const doubt = openShift.unknown('it is not set, and OpenShift may set it on admission');
  const { capabilities, noNewPrivileges, unraised } = withoutDefaults(workload, doubt);
  return { ...workload, capabilities, noNewPrivileges, unraised };
}

function patchesOf(kustomization: ManifestNode): ManifestNode[] {
  return kustomization.fields.filter(({ key }) => /^(?:patches|components|transformers|replacements|helm)/.test(key));
}

function gapsOf(object: ManifestNode): Evidence[] {
  const kind = object.at('kind').text ?? '';
  if (kind === 'Kustomization' || kind === 'Component') {
    const changes = [...patchesOf(object), object.at('images')].find(({ isSet }) => isSet);
    return changes ? [changes.cite('this Kustomization changes its resources; render it first')] : [];
  }
  if (POD_PATHS.has(kind)) return [object.cite(`this ${kind} lists no containers`)];
  const makesPods =
    kind === 'HelmRelease' || (kind !== 'CustomResourceDefinition' && namesImage(object.at('spec').value));
  return makesPods ? [object.cite(`a controller makes the pods of this ${kind}; export them from the cluster`)] : [];
}

function namesImage(value: unknown, depth = 0): boolean {
  if (!isObject(value) || depth >= 3) return false;
  return 'image' in value || Object.values(value).some((item) => namesImage(item, depth + 1));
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
