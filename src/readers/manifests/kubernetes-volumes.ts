/** What a container gets of its node: paths, also by way of claims, devices and shared memory. */
import { posix } from 'node:path';
import { listSome } from '../../model/words.ts';
import { exposureOf, isSystemPath } from '../confinement/host-paths.ts';
import { type Fact, restated } from '../confinement/model.ts';
import { type Binding, bindingOf, bindingOfName } from './kubernetes-claims.ts';
import { unreadKeysOf } from './kubernetes-keys.ts';
import { type Cluster, nameOf, type Pod } from './kubernetes-objects.ts';
import type { ManifestNode } from './node.ts';

/** Drivers that a pod may name in place, and that serve secrets, identities or a cloud's storage. */
const HARMLESS_DRIVERS = [
  'csi.cert-manager.io',
  'csi.spiffe.io',
  'file.csi.azure.com',
  'gcsfuse.csi.storage.gke.io',
  'secrets-store-gke.csi.k8s.io',
  'secrets-store.csi.k8s.io',
  'spiffe.csi.cert-manager.io',
];
/** A resource with a vendor's prefix is a device of the node. These are accelerators, or a cloud's own accounting. */
const HARMLESS_RESOURCE = /^(?:nvidia\.com|gpu\.intel\.com|vpc\.amazonaws\.com)\/|\/(?:gpu|tpu|neuron\w*|gaudi)$/;
const ASKS_FOR_DEVICES = /^(?:cdi\.k8s\.io\/|io\.kubernetes\.cri-o\.Devices$)/;
/** By the `type` of a hostPath. */
const SPECIAL_FILES = new Map<string | undefined, string>([
  ['Socket', 'socket'],
  ['BlockDevice', 'device'],
  ['CharDevice', 'device'],
]);

export function hostGrantsOf(container: ManifestNode, pod: Pod, cluster: Cluster): Fact<string>[] {
  const uses = [...container.at('volumeMounts').items, ...container.at('volumeDevices').items];
  return [
    ...uses.flatMap((use) => grantsThrough(use, pod, cluster)),
    ...devicesOf(container, pod),
    ...sharedMemoryOf(pod.spec.at('hostIPC')),
  ];
}

function sharedMemoryOf(hostIpc: ManifestNode): Fact<string>[] {
  if (!hostIpc.isSet || hostIpc.flag === false) return [];
  return [hostIpc.flag ? hostIpc.fact('/dev/shm', "with hostIPC, it has the host's /dev/shm") : hostIpc.unknown()];
}

export function volumesNamed(name: string | undefined, pod: Pod): ManifestNode[] {
  return pod.spec.at('volumes').items.filter((volume) => volume.at('name').text === name);
}

function grantsThrough(use: ManifestNode, pod: Pod, cluster: Cluster): Fact<string>[] {
  const name = use.at('name').text;
  const templates = pod.object.at('spec', 'volumeClaimTemplates').items;
  const template = templates.find((claim) => claim.at('metadata', 'name').text === name);
  if (template) {
    // A StatefulSet numbers its claims, and takes one that already has such a name.
    const { made, reserved } = cluster.ofStatefulClaim(`${name}-${pod.name}`, pod.namespace);
    const bindings = [bindingOf(template, cluster, reserved), ...made.map((claim) => bindingOf(claim, cluster))];
    return bindings.flatMap((binding) => grantsOfBinding(binding, use));
  }
  const volumes = volumesNamed(name, pod);
  if (volumes.length === 0) return [use.unknown(`it mounts the volume ${name}, which its pod does not define`)];
  return volumes.flatMap((volume) => grantsOfVolume(volume, use, pod, cluster));
}

function grantsOfVolume(volume: ManifestNode, use: ManifestNode, pod: Pod, cluster: Cluster): Fact<string>[] {
  const [, second] = volume.fields.filter(({ key, isSet }) => isSet && key !== 'name');
  // As after a merge of values. A path of the host is a grant whichever source is meant.
  if (second) return [...grantsOfSource(volume, use), second.unknown('a volume has more than one source')];
  const claimName = volume.at('persistentVolumeClaim', 'claimName');
  if (claimName.isSet) return grantsOfBinding(bindingOfName(claimName, pod.namespace, cluster), use);
  const template = volume.at('ephemeral', 'volumeClaimTemplate');
  if (template.isSet) return grantsOfBinding(bindingOf(template, cluster), use);
  const driver = volume.at('csi', 'driver');
  if (driver.isSet && !HARMLESS_DRIVERS.includes(driver.text ?? '')) return [unknownDriver(driver)];
  return grantsOfSource(volume, use);
}

function grantsOfBinding({ volumes, isCertain, doubt }: Binding, use: ManifestNode): Fact<string>[] {
  if (doubt) return [doubt];
  const grantsOf = (volume: ManifestNode): Fact<string>[] => {
    const unread = unreadKeysOf('PersistentVolume', volume.at('spec')).map((evidence) => ({
      value: undefined,
      evidence,
    }));
    return [...grantsOfSource(volume.at('spec'), use), ...unread];
  };
  if (isCertain) return volumes.flatMap(grantsOf);
  const onHost = volumes
    .map((volume) => ({ volume, grants: grantsOf(volume) }))
    .filter(({ grants }) => grants.length > 0);
  const first = onHost[0]?.grants[0];
  const names = onHost.map(({ volume, grants }) => `${nameOf(volume)} (${grants[0]?.value ?? 'not known'})`);
  const mayBe = onHost.flatMap(({ grants }) => grants.flatMap(({ value }) => value ?? []));
  return first ? [{ ...restated<string>(first, undefined, `a claim may bind ${listSome(names, 3)}`), mayBe }] : [];
}

function unknownDriver(driver: ManifestNode): Fact<never> {
  return driver.unknown(`the driver ${driver.text} may mount the node's files`);
}

/** `source` is a pod's volume, or the spec of a PersistentVolume. */
function grantsOfSource(source: ManifestNode, use: ManifestNode): Fact<string>[] {
  const [plugin, driver, share] = [
    source.at('flexVolume', 'driver'),
    source.at('csi', 'driver'),
    source.at('nfs', 'path'),
  ];
  if (plugin.isSet) return [unknownDriver(plugin)];
  if (/host.?path/i.test(driver.text ?? '')) return [unknownDriver(driver)];
  const within = (path: ManifestNode): string =>
    posix.join(path.text ?? '', use.at('subPath').text || (use.at('subPathExpr').text ?? ''));
  if (share.isSet && exposureOf(within(share))) return [share.unknown(`it mounts all of ${within(share)} by NFS`)];

  const path = [source.at('hostPath'), source.at('local')].find(({ isSet }) => isSet)?.at('path');
  if (!path) return [];
  if (!path.text) return [path.unknown('a volume of the node names no path')];
  const unresolved = [path, use.at('subPath'), use.at('subPathExpr')].find((node) => node.isUnresolved);
  if (unresolved) return [unresolved.unknown()];
  const hostPath = within(path);
  if (use.at('readOnly').flag && isSystemPath(hostPath)) return [];
  const special = SPECIAL_FILES.get(source.at('hostPath', 'type').text);
  const summary = `it mounts the host's ${special ? `${special} ` : ''}${hostPath}`;
  return [{ ...path.fact(hostPath, summary), isSocketOrDevice: special !== undefined }];
}

function devicesOf(container: ManifestNode, pod: Pod): Fact<never>[] {
  const resources = container.at('resources');
  const asked = [
    ...[...resources.at('limits').fields, ...resources.at('requests').fields].filter(
      ({ key }) => key.includes('/') && !HARMLESS_RESOURCE.test(key),
    ),
    ...resources.at('claims').items,
    ...pod.metadata.at('annotations').fields.filter(({ key }) => ASKS_FOR_DEVICES.test(key)),
  ];
  const devices = asked.map((node) =>
    node.unknown(`through ${node.key} it gets a device of the node, which may be a disk`),
  );
  const procMount = container.at('securityContext', 'procMount');
  const isUnmasked = (procMount.text ?? 'Default') !== 'Default' && pod.spec.at('hostUsers').flag !== false;
  return isUnmasked ? [...devices, procMount.unknown("it has the kernel's files in /proc unmasked")] : devices;
}
