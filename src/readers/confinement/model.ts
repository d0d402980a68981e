/** What confines a server, in the same terms whether a manifest, a launch command or /proc shows it. */
import type { Evidence } from '../../model/report.ts';

/** The evidence's summary is a clause that says what was seen, or why the value is not known. */
export interface Fact<Value> {
  /** Undefined when it is not known. */
  value: Value | undefined;
  evidence: Evidence;
  /** For a path that is not known, those that the files make possible. */
  mayBe?: string[];
  /** For a path, that it is stated to be one of these, whatever its name. */
  isSocketOrDevice?: boolean;
  /** It rests on something being absent, so a file that we have not seen could change it. */
  isDefault?: boolean;
}

export interface Account {
  name?: string;
  uid?: number;
  /** Undefined for a name that only the target machine can resolve. */
  isRoot: boolean | undefined;
}

export const ALL_CAPABILITIES = 'ALL';

/** In the order of their bits. */
export const CAPABILITIES = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT
SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP
MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`.split(/\s/);

export interface Confinement {
  /** Its keys and options that no reader knows. Any of them may loosen the rest, so each holds back a pass. */
  unread?: Evidence[];
  /** How messages name it: "Deployment orders, container server", "Process 4242". */
  label: string;
  account: Fact<Account>;
  readOnlyRoot: Fact<boolean>;
  /** The bounding set, in upper case and without `CAP_`. */
  capabilities: Fact<string[]>;
  noNewPrivileges: Fact<boolean>;
  /** `default` is a runtime's stock filter, which lets programs start. */
  seccomp: Fact<'off' | 'default' | 'custom'>;
  /** Whether AppArmor or SELinux enforces a profile. */
  mandatoryAccess: Fact<boolean>;
  /**
   * - `own`: a root of its own, plus the listed mounts.
   * - `masked`: the host's files, read-only and without the homes, plus the listed mounts.
   * - `host`: the host's files.
   */
  fileView: Fact<'own' | 'masked' | 'host'>;
  /** The paths of the host that are mounted in, and its devices. Shared memory of the host counts as `/dev/shm`. */
  mounts: Fact<string>[];
  /** Where inside a container something is mounted. */
  mountTargets?: string[];
  /** Anywhere, or only these addresses and workloads, which may be none. */
  egress: Fact<'open' | Fact<string>[]>;
  /** Whether it has more than loopback, whatever filters its traffic. Absent where that is not stated. */
  hasNetwork?: boolean;
  resolvers: Fact<string>[];
  /** The programs that it can start. */
  programs: Fact<'any' | string[]>;
  /** Where a variable may raise its rights: the facts that hold if it does not. A breach there is one either way. */
  unraised?: Partial<Confinement>;
}

/**
 * One way in over the network. A `peer` is a neighbour that is let in by name or label, and a `gateway` is such a
 * neighbour that is known to be one. `cluster` is every pod.
 */
export type Opening = Fact<'loopback' | 'gateway' | 'peer' | 'cluster' | 'one-address' | 'every-address'>;

export function capabilityName(written: string): string {
  return written.toUpperCase().replace(/^CAP_/, '');
}

export function isUnconfinedType(selinuxType: string): boolean {
  return /^(?:spc|unconfined\w*|kernel|initrc)_t$/.test(selinuxType);
}

/** `app`, `1000` or `0:1000`. */
export function accountOf(written: string): Account {
  const [user = ''] = written.split(':');
  if (/^\d+$/.test(user)) return { uid: Number(user), isRoot: Number(user) === 0 };
  const isKnown = ['root', 'nobody', 'nonroot'].includes(user);
  return { name: user, isRoot: isKnown ? user === 'root' : undefined };
}

/** `0.0.0.0:80`, `[::1]:80` and `:80` lose their port; `::1` stays whole. */
export function withoutPort(address: string): string {
  return address.replace(/^([^:]*|\[.*\]):\d+$/, '$1');
}

export function reachOfAddress(address: string): 'loopback' | 'one-address' | 'every-address' {
  const bare = address.replace(/^\[|\]$/g, '').toLowerCase();
  if (['', '*', '0.0.0.0', '::'].includes(bare)) return 'every-address';
  return /^(?:localhost$|::1$|(?:::ffff:)?127\.\d)/.test(bare) ? 'loopback' : 'one-address';
}

/** A confinement of which nothing is known, for the one reason that the fact gives. */
export function unknownConfinement(label: string, unknown: Fact<never>): Confinement {
  return {
    label,
    account: unknown,
    readOnlyRoot: unknown,
    capabilities: unknown,
    noNewPrivileges: unknown,
    seccomp: unknown,
    mandatoryAccess: unknown,
    fileView: unknown,
    mounts: [unknown],
    egress: unknown,
    resolvers: [unknown],
    programs: unknown,
  };
}

/** What a privileged process has, whatever its other settings say. It can mount the host's disks. */
export function unconfined(fact: <Value>(value: Value) => Fact<Value>): Partial<Confinement> {
  return {
    capabilities: fact([ALL_CAPABILITIES]),
    seccomp: fact('off'),
    mandatoryAccess: fact(false),
    fileView: fact('host'),
    programs: fact('any'),
  };
}

/** The same place, with other words. */
export function restated<Value>({ evidence }: Fact<unknown>, value: Value | undefined, summary: string): Fact<Value> {
  const reworded = Object.defineProperties({}, Object.getOwnPropertyDescriptors(evidence)) as Evidence;
  // Copied by descriptor, so that a line that is looked up only on demand stays so.
  return { value, evidence: Object.assign(reworded, { summary }) };
}
