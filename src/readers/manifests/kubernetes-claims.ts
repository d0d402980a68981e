/** Which of the PersistentVolumes in the manifests a claim can bind, by the rules of the cluster's volume controller. */
import type { Fact } from '../confinement/model.ts';
import { unreadKeysOf } from './kubernetes-keys.ts';
import { type Cluster, hasVariable, selects, storageClassOf } from './kubernetes-objects.ts';
import { isUnresolved } from './model.ts';
import type { ManifestNode } from './node.ts';

/** Classes that by convention have no provisioner. The empty one never has. */
const STATIC_CLASSES = ['', 'manual', 'local-storage'];
const IS_DEFAULT = 'storageclass.kubernetes.io/is-default-class';
/** Each claim is compared with each free volume, which must not take long in a large export. */
const MAX_COMPARED = 30;

export interface Binding {
  /** None if a provisioner makes a fresh one. */
  volumes: ManifestNode[];
  /** It binds this one volume, and no other. */
  isCertain?: boolean;
  /** Why it may bind a volume that is not in view. */
  doubt?: Fact<never>;
}

/** A claim that a volume of a pod names. */
export function bindingOfName(name: ManifestNode, namespace: string | undefined, cluster: Cluster): Binding {
  const claims = cluster.named('PersistentVolumeClaim', name.text, namespace);
  const reserved = cluster.volumesReservedFor(name.text, namespace);
  const [claim, another] = claims;
  if (claim && !another) return bindingOf(claim, cluster, reserved);
  if (!claim && reserved.length > 0) return { volumes: reserved, isCertain: reserved.length === 1 };
  const where = claim ? 'more than one manifest' : 'no manifest';
  return { volumes: [], doubt: name.unknown(`the claim ${name.text} is in ${where}, so its volume is not known`) };
}

/** `claim` may be a template. `reserved` are the volumes whose `claimRef` names it. */
export function bindingOf(claim: ManifestNode, cluster: Cluster, reserved: ManifestNode[] = []): Binding {
  const unseen = (why: string): Binding => ({ volumes: [], doubt: claim.unknown(why) });
  const wanted = claim.at('spec', 'volumeName').text;
  if (wanted) {
    const volumes = cluster.named('PersistentVolume', wanted);
    if (volumes.length > 0) return { volumes, isCertain: volumes.length === 1 };
    const marks = claim.at('metadata', 'annotations').fields;
    const isProvisioned = marks.some(({ key }) => key.endsWith('/storage-provisioner')) && wanted.startsWith('pvc-');
    return isProvisioned ? { volumes } : unseen(`a claim binds the volume ${wanted}, which is in no manifest`);
  }
  if (reserved.length > 0) return { volumes: reserved, isCertain: reserved.length === 1 };

  const named = storageClassOf(claim);
  // A claim that names no class gets the cluster's default, if there is one.
  const free = cluster.freeVolumes(isUnresolved(named ?? '') ? undefined : named);
  if (free.length > MAX_COMPARED) return unseen(`a claim may bind any of ${free.length} free volumes`);
  const volumes = free.filter((volume) => fits(claim, volume));
  const [only, another] = volumes;
  if (!only) {
    const [unread] = unreadKeysOf('claim', claim.at('spec'));
    if (unread) return { volumes, doubt: { value: undefined, evidence: unread } };
    const isFresh = !claim.at('spec', 'selector').isSet && hasProvisioner(named, cluster);
    return isFresh ? { volumes } : unseen('a claim may bind a volume that someone made, which is in no manifest');
  }
  const isPlain = !hasVariable(claim.at('spec')) && !hasVariable(only.at('spec'));
  return { volumes, isCertain: !another && isPlain && named !== undefined && named === (storageClassOf(only) ?? '') };
}

/** A class that is not given is taken to have one, unless its name or a volume that someone made for it says otherwise. */
function hasProvisioner(name: string | undefined, cluster: Cluster): boolean {
  const [defined] =
    name === undefined
      ? cluster.ofKind('StorageClass').filter((one) => one.at('metadata', 'annotations', IS_DEFAULT).flag)
      : cluster.named('StorageClass', name);
  if (defined) return defined.at('provisioner').text !== 'kubernetes.io/no-provisioner';
  if (name === undefined) return true;
  return !STATIC_CLASSES.includes(name) && !isUnresolved(name) && cluster.freeVolumes(name).length === 0;
}

/** What cannot be compared does not rule a volume out. */
function fits(claim: ManifestNode, volume: ManifestNode): boolean {
  const [asked, offered] = [claim.at('spec'), volume.at('spec')];
  if (hasVariable(asked) || hasVariable(offered)) return true;
  const modeOf = (spec: ManifestNode): string => spec.at('volumeMode').text ?? 'Filesystem';
  const isTooSmall = bytesIn(offered.at('capacity', 'storage')) < bytesIn(asked.at('resources', 'requests', 'storage'));
  const modes = offered.at('accessModes').texts;
  return (
    !isTooSmall &&
    modeOf(asked) === modeOf(offered) &&
    (modes.length === 0 || asked.at('accessModes').texts.every((mode) => modes.includes(mode))) &&
    selects(asked.at('selector'), volume.at('metadata', 'labels'))
  );
}

/** NaN for any other quantity. Unlike in a config, `1G` is less than `1Gi`. */
function bytesIn({ text = '' }: ManifestNode): number {
  const [, number, prefix = ' ', binary] = /^(\d+(?:\.\d+)?)(?:([kKMGTPE])(i)?)?$/.exec(text) ?? [];
  return Number(number) * (binary ? 1024 : 1000) ** ' KMGTPE'.indexOf(prefix.toUpperCase());
}
