/** What Kubernetes and Docker containers have in common. */
import {
  ALL_CAPABILITIES,
  type Confinement,
  capabilityName,
  type Fact,
  restated,
  unconfined,
} from '../confinement/model.ts';
import type { Workload } from './model.ts';
import { type ManifestNode, textsOf } from './node.ts';

/** What Docker and containerd leave to a container that drops nothing. */
const RUNTIME_CAPABILITIES = [
  'CHOWN',
  'DAC_OVERRIDE',
  'FSETID',
  'FOWNER',
  'MKNOD',
  'NET_RAW',
  'SETGID',
  'SETUID',
  'SETFCAP',
  'SETPCAP',
  'NET_BIND_SERVICE',
  'SYS_CHROOT',
  'KILL',
  'AUDIT_WRITE',
];

export function capabilitiesOf(block: ManifestNode, dropped: ManifestNode[], added: ManifestNode[]): Fact<string[]> {
  const unresolved = [...dropped, ...added].find((node) => node.isUnresolved);
  if (unresolved) return unresolved.unknown();
  const drop = textsOf(dropped).map(capabilityName);
  const add = textsOf(added).map(capabilityName);
  const place = added[0] ?? dropped[0] ?? block;
  if (add.includes(ALL_CAPABILITIES)) return place.fact([ALL_CAPABILITIES], 'every capability is added');
  const adds = add.length > 0 ? `, and ${add.join(', ')} added` : '';
  if (drop.includes(ALL_CAPABILITIES)) return place.fact(add, `all capabilities are dropped${adds}`);
  const kept = [...new Set([...add, ...RUNTIME_CAPABILITIES.filter((name) => !drop.includes(name))])];
  return { ...place.fact(kept, `the default capabilities are not all dropped${adds}`), isDefault: add.length === 0 };
}

export function programsUnder(seccomp: Confinement['seccomp']): Confinement['programs'] {
  if (seccomp.value === 'custom')
    return restated<never>(seccomp, undefined, 'what its own seccomp profile allows is not known');
  return { ...restated(seccomp, 'any' as const, 'nothing keeps it from starting programs'), isDefault: true };
}

/** Privileged mode overrides what the other settings say. */
export function privilegedOverrides(privileged: ManifestNode): Partial<Confinement> {
  if (!privileged.isSet || privileged.flag === false) return {};
  return unconfined((value) => (privileged.flag ? privileged.fact(value, 'it is privileged') : privileged.unknown()));
}

/** The workload with the rights that these settings add. */
export function raisedBy(own: Workload, ...overrides: Partial<Confinement>[]): Workload {
  return overrides.reduce<Workload>((workload, raised) => {
    const facts = Object.entries(raised) as [keyof Confinement, Fact<unknown>][];
    const inDoubt = facts.filter(([, { value }]) => value === undefined).map(([name]) => [name, workload[name]]);
    const unraised = { ...Object.fromEntries(inDoubt), ...workload.unraised };
    return { ...workload, ...raised, ...(inDoubt.length > 0 && { unraised }) };
  }, own);
}

export function resolverAt(address: ManifestNode): Fact<string> {
  return address.ifResolved(address.text ?? '', `it resolves names at ${address.text}`);
}

/** A file that is mounted there replaces the one that the runtime writes from the manifest. */
export function resolverMountedAt(target: string | undefined, mount: ManifestNode): Fact<never>[] {
  return /^\/etc(?:\/resolv\.conf)?\/?$/.test(target ?? '')
    ? [mount.unknown(`a mount at ${target} names its resolvers`)]
    : [];
}

/** Of a seccomp profile, which is not read, only the name is known. */
export function mayOnlyLog(profile: string): boolean {
  return /\b(?:audit|log|complain|allow.?all)\b/.test(profile);
}

/** Among the host's processes, `/proc/PID/root` may lead to the host's files. `sharing` is `pid` or `hostPID`. */
export function fileViewOf(container: ManifestNode, sharing: ManifestNode): Confinement['fileView'] {
  if (sharing.isUnresolved) return sharing.unknown();
  return sharing.flag || sharing.text === 'host'
    ? sharing.unknown("it sees the host's processes")
    : container.fact('own', 'it is a container');
}
