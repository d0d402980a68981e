import { basename, posix } from 'node:path';
import type { Evidence } from '../../model/report.ts';
import { isSystemPath, isWithin } from '../confinement/host-paths.ts';
import {
  type Account,
  ALL_CAPABILITIES,
  accountOf,
  CAPABILITIES,
  type Confinement,
  capabilityName,
  type Fact,
  isUnconfinedType,
} from '../confinement/model.ts';
import { type Directive, hasPlaceholder, letsThrough, namesIn } from './directives.ts';
import { names } from './names.ts';
import { CALL_GROUPS } from './systemd-keys.ts';
import { allowsFamily, egressIn } from './systemd-network.ts';
import type { Section } from './systemd-sections.ts';

/** Before systemd 255, each of these turned on NoNewPrivileges for an account other than root. */
const SECCOMP_SETTINGS = names(`
  LockPersonality MemoryDenyWriteExecute PrivateDevices ProtectClock ProtectKernelLogs ProtectKernelModules
  ProtectKernelTunables RestrictAddressFamilies RestrictNamespaces RestrictRealtime RestrictSUIDSGID
  SystemCallArchitectures SystemCallFilter SystemCallLog`);

/** What a switch takes out of the bounding set. */
const DROPPED_BY = Object.entries({
  PrivateDevices: ['MKNOD', 'SYS_RAWIO'],
  ProtectClock: ['SYS_TIME', 'WAKE_ALARM'],
  ProtectKernelLogs: ['SYSLOG'],
  ProtectKernelModules: ['SYS_MODULE'],
});

/** Their members can open the host's disks, or have a daemon mount them. */
const POWERFUL_GROUPS = ['disk', 'incus-admin', 'libvirt', 'lxd', 'podman'];

/** The root, and its parts that are no data volume. */
const SYSTEM_FOLDER = /^\/(?:etc|usr|boot|s?bin|lib(?:32|64)?)?\/?$/;
const DOCKER_SOCKET = '/run/docker.sock';

/** If the system's manager applies every setting. */
export function confinementOf(label: string, service: Section): Confinement {
  const account = accountIn(service);
  const capabilities = capabilitiesIn(service);
  return {
    label,
    unread: capabilities.value?.includes(ALL_CAPABILITIES) ? ambientRightsIn(service) : [],
    account,
    readOnlyRoot: readOnlyRootIn(service),
    capabilities,
    noNewPrivileges: noNewPrivilegesIn(service, account),
    seccomp: seccompIn(service),
    mandatoryAccess: mandatoryAccessIn(service),
    fileView: fileViewIn(service),
    mounts: [
      ...mountsIn(service),
      ...foreignFoldersIn(service),
      ...runtimeSocketIn(service),
      ...otherGrantsIn(service),
    ],
    egress: egressIn(service),
    resolvers: [service.unknown("it uses the host's resolvers, which are not known")],
    programs: programsIn(service),
  };
}

function accountIn(service: Section): Fact<Account> {
  const [user, dynamic] = [service.last('User'), service.on('DynamicUser')];
  if (user && (user.isUnresolved || /[\s#]/.test(user.value))) return user.unknown();
  if (user) {
    const account = accountOf(user.value);
    return user.fact({ ...account, isRoot: account.isRoot ?? (dynamic && false) });
  }
  if (dynamic) return dynamic.fact({ isRoot: false });
  if (service.last('DynamicUser')?.isUnresolved) return service.unknown('DynamicUser is not resolved');
  return service.byDefault(accountOf('root'), 'User is not set, so it runs as root');
}

/** systemd skips a path that is not absolute. */
function pathsOf({ key, words }: Directive): string[] {
  const isMount = /^(?:Bind|Temporary|Open)/.test(key);
  return words
    .map((word) => (isMount ? word.replace(/:.*/, '') : word).replace(/^[-+]+/, ''))
    .filter((path) => path.startsWith('/') || hasPlaceholder(path))
    .map((path) => posix.join(path, '.').replace(/^%h/, '~'));
}

function listing(service: Section, path: string, ...keys: string[]): Directive | undefined {
  return service.all(...keys).find((directive) => pathsOf(directive).includes(path));
}

function readOnlyRootIn(service: Section): Fact<boolean> {
  const protect = service.last('ProtectSystem');
  const writable = service
    .all('ReadWritePaths')
    .find((directive) => pathsOf(directive).some((path) => SYSTEM_FOLDER.test(path)));
  const readOnly =
    (protect?.value === 'strict' ? protect : undefined) ??
    service.on('DynamicUser') ??
    listing(service, '/', 'ReadOnlyPaths') ??
    service.all('TemporaryFileSystem').find(({ words }) => words.some((word) => /^\/:(?:.*,)?ro\b/.test(word)));
  if (writable) return writable.fact(false);
  if (readOnly) return readOnly.fact(true);
  const unclear =
    [protect, service.last('DynamicUser')].find((setting) => setting?.isUnresolved) ?? service.last('RootImage');
  return unclear?.unknown() ?? protect?.fact(false) ?? service.byDefault(false, 'ProtectSystem is not set');
}

/** By name or by number. systemd skips any other word. */
function capabilitiesAmong(words: string[]): string[] {
  return words.flatMap((word) => {
    if (/^\d+$/.test(word)) return CAPABILITIES[Number(word)] ?? [];
    return /^CAP_/i.test(word) && CAPABILITIES.includes(capabilityName(word)) ? capabilityName(word) : [];
  });
}

function capabilitiesIn(service: Section): Fact<string[]> {
  const assigned = service.directives.filter(({ key }) => key === 'CapabilityBoundingSet');
  const last = assigned.at(-1);
  if (!last) return service.byDefault([ALL_CAPABILITIES], 'CapabilityBoundingSet is not set');
  const unresolved = assigned.find(({ isUnresolved }) => isUnresolved);
  if (unresolved) return unresolved.unknown();
  // Undefined until the first list, which replaces the full set; later ones add to it, or with `~` take from it.
  let kept: string[] | undefined;
  for (const list of assigned) {
    const [listed, isDenial] = [capabilitiesAmong(namesIn(list)), list.value.startsWith('~')];
    if (listed.length === 0) kept = isDenial ? undefined : [];
    else if (isDenial) kept = kept?.filter((name) => !listed.includes(name)) ?? [ALL_CAPABILITIES];
    else kept = [...new Set([...(kept ?? []), ...listed])];
  }
  const dropped = DROPPED_BY.flatMap(([key, capabilities]) => (service.on(key) ? capabilities : []));
  const left = kept?.filter((name) => !dropped.includes(name)) ?? [ALL_CAPABILITIES];
  return last.fact(left, last.value === '' ? 'CapabilityBoundingSet is empty' : undefined);
}

/** A bounding set that nobody narrowed is taken to give an ordinary account nothing. With these, it does. */
function ambientRightsIn(service: Section): Evidence[] {
  return service
    .all('AmbientCapabilities')
    .filter((list) => list.value.startsWith('~') || list.words.some((name) => !/NET_BIND_SERVICE$/i.test(name)))
    .map((list) => list.cite('AmbientCapabilities gives it rights that may undo its sandbox'));
}

/** A deny list that names no call, or whose calls are all allowed again, filters nothing. */
function seccompIn(service: Section): Confinement['seccomp'] {
  const filters = service.all('SystemCallFilter');
  const [first, last] = [filters[0], filters.at(-1)];
  if (!first || !last) return service.byDefault('off', 'SystemCallFilter is not set');
  const unresolved = filters.find(({ isUnresolved }) => isUnresolved);
  if (unresolved) return unresolved.unknown();
  const denied = new Set<string>();
  for (const list of filters) {
    const calls = namesIn(list).map((word) => word.replace(/:\w+$/, ''));
    for (const call of calls.filter((word) => CALL_GROUPS.includes(word) || /^[a-z_][a-z\d_]*$/.test(word))) {
      if (list.value.startsWith('~')) denied.add(call);
      else denied.delete(call);
    }
  }
  const filtersNothing = first.value.startsWith('~') && denied.size === 0;
  return filtersNothing ? last.fact('off', 'SystemCallFilter denies no call that exists') : last.fact('custom');
}

function noNewPrivilegesIn(service: Section, account: Fact<Account>): Fact<boolean> {
  const written = service.last('NoNewPrivileges');
  const setBy = service.on('NoNewPrivileges') ?? service.on('DynamicUser');
  if (setBy) return setBy.fact(true);
  const unresolved = [written, service.last('DynamicUser')].find((setting) => setting?.isUnresolved);
  if (unresolved) return unresolved.unknown();
  const implying = SECCOMP_SETTINGS.map((key) => service.last(key)).find(
    (setting) => setting && setting.flag !== false,
  );
  if (implying && !account.value?.isRoot) {
    return implying.unknown(`NoNewPrivileges is not on, and only systemd before 255 infers it from ${implying.key}`);
  }
  return written?.fact(false) ?? service.byDefault(false, 'NoNewPrivileges is not set');
}

function mandatoryAccessIn(service: Section): Fact<boolean> {
  const named = service.last('AppArmorProfile') ?? service.last('SELinuxContext');
  if (!named) return service.unknown('no AppArmor profile or SELinux context is set, which leaves it to the host');
  if (named.isUnresolved) return named.unknown();
  if (named.value.startsWith('-'))
    return named.unknown(`${named.key} starts with a dash, so the unit also runs without it`);
  return named.fact(named.value !== 'unconfined' && !isUnconfinedType(named.value.split(':')[2] ?? ''));
}

function fileViewIn(service: Section): Confinement['fileView'] {
  const roots = ['RootImage', 'RootDirectory'].flatMap((key) => service.last(key) ?? []);
  const root =
    roots.find(({ value }) => posix.join(value, '.') !== '/') ?? listing(service, '/', 'TemporaryFileSystem');
  const home = service.last('ProtectHome');
  // A variable alone may stand for the host's root.
  if (root) return /^"?[-/]/.test(root.value) ? root.fact('own') : root.unknown();
  if (home?.isUnresolved) return home.unknown();
  const hides = ['InaccessiblePaths', 'TemporaryFileSystem'];
  const hiding =
    home?.flag || home?.value === 'tmpfs'
      ? home
      : listing(service, '/root', ...hides) && listing(service, '/home', ...hides);
  if (!hiding && home) return home.fact('host', `ProtectHome=${home.value} leaves the homes in view`);
  if (!hiding) return service.byDefault('host', "it sees the host's files, homes included");
  const readOnly = readOnlyRootIn(service);
  if (readOnly.value === undefined) return { ...readOnly, value: undefined };
  return readOnly.value
    ? hiding.fact('masked', "it can read the host's files, except for the homes")
    : service.byDefault('host', "it can write to the host's files, since ProtectSystem is not strict");
}

function mountsIn(service: Section): Fact<string>[] {
  return service.all('BindPaths', 'BindReadOnlyPaths', 'ReadWritePaths', 'OpenFile').flatMap((directive) =>
    pathsOf(directive)
      .filter((path) => directive.key !== 'BindReadOnlyPaths' || !isSystemPath(path))
      .map((path) =>
        hasPlaceholder(path) ? directive.unknown() : directive.fact(path, `${directive.key} grants ${path}`),
      ),
  );
}

/** systemd makes these writable. One that is named after the unit or its account is taken for its own. */
function foreignFoldersIn(service: Section): Fact<string>[] {
  const own = [basename(service.tree.path, '.service'), service.last('User')?.value];
  return service
    .all('StateDirectory', 'CacheDirectory', 'LogsDirectory')
    .filter(({ words }) => words.some((word) => !word.split(/[/:]/).some((part) => own.includes(part))))
    .map((directive) => directive.unknown(`${directive.key} grants a folder that may be another service's`));
}

function groupsOf(service: Section): Directive[] {
  return [...service.all('Group').slice(-1), ...service.all('SupplementaryGroups')];
}

function otherGrantsIn(service: Section): Fact<string>[] {
  const images = service.all('MountImages', 'ExtensionImages', 'ExtensionDirectories');
  const groups = groupsOf(service).flatMap((member) =>
    member.words
      .filter((group) => POWERFUL_GROUPS.includes(group) && !(group === 'disk' && service.on('PrivateDevices')))
      .map((group) => member.unknown(`the group ${group} may open the host's disks`)),
  );
  return [...images.map((image) => image.unknown(`${image.key} mounts files that are not known`)), ...groups];
}

/** A read-only view does not keep a program from connecting to a socket. */
function runtimeSocketIn(service: Section): Fact<string>[] {
  const member = groupsOf(service).find(({ words }) => words.includes('docker'));
  const isHidden =
    fileViewIn(service).value === 'own' ||
    !allowsFamily(service, 'AF_UNIX') ||
    service
      .all('InaccessiblePaths', 'TemporaryFileSystem')
      .flatMap(pathsOf)
      .some((path) => isWithin(DOCKER_SOCKET, path.replace(/^\/var/, '')));
  return member && !isHidden ? [member.fact(DOCKER_SOCKET, `the group docker grants ${DOCKER_SOCKET}`)] : [];
}

function programsIn(service: Section): Confinement['programs'] {
  const filters = service.all('SystemCallFilter');
  const noExec = listing(service, '/', 'NoExecPaths');
  const limit = service.last('TasksMax');
  const keys = ['SystemCallFilter', 'NoExecPaths', 'ExecPaths'];
  const unresolved = service.all(...keys).find(({ isUnresolved }) => isUnresolved);
  if (unresolved) return unresolved.unknown();
  if (limit?.value === '1') return limit.fact([]);
  if (noExec) {
    const own = service.last('ExecStart')?.words[0]?.replace(/^[-@:+!]+/, '');
    const allowed = service.all('ExecPaths').flatMap(pathsOf);
    // Shared libraries must be executable for anything to run.
    return noExec.fact(allowed.filter((path) => path !== own && !/^(?:\/usr)?\/lib(?:32|64)?\/?$/.test(path)));
  }
  const [first] = filters;
  if (!first) return service.byDefault('any', 'nothing keeps it from starting programs');
  const groups = ['@process', '@system-service', '@known'];
  const canFork = ['clone', 'clone3', 'fork', 'vfork'].some((call) =>
    letsThrough(filters, (name) => [call, ...groups].includes(name)),
  );
  // An allow list has execve without naming it.
  const startsPrograms = (name: string): boolean => ['execve', '@default', '@system-service', '@known'].includes(name);
  const onExec = filters.findLast((list) => namesIn(list).some((name) => startsPrograms(name.replace(/:.*/, ''))));
  const deniesExec = onExec?.value.startsWith('~') ? onExec : undefined;
  if (deniesExec ?? !canFork) return (deniesExec ?? first).fact([], 'SystemCallFilter rules out new programs');
  return first.fact('any', 'SystemCallFilter lets it start programs');
}
