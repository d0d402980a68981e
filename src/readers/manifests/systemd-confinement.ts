import { basename } from 'node:path';
import { isSystemPath, isWithin } from '../confinement/host-paths.ts';
import {
  type Account,
  ALL_CAPABILITIES,
  accountOf,
  type Confinement,
  capabilityName,
  type Fact,
  isUnconfinedType,
  unconfined,
} from '../confinement/model.ts';
import { coversEveryAddress, halvesOf } from '../confinement/networks.ts';
import { type Directive, hasPlaceholder, type Section } from './directives.ts';

/** Before systemd 255, each of these turned on NoNewPrivileges for an account other than root. */
const SECCOMP_SETTINGS =
  /^(?:SystemCall(?:Filter|Architectures|Log)|Restrict(?:AddressFamilies|Namespaces|Realtime|SUIDSGID)|PrivateDevices|ProtectKernel\w+|ProtectClock|MemoryDenyWriteExecute|LockPersonality)$/;

/** The root, and its parts that are no data volume. */
const SYSTEM_FOLDER = /^\/(?:etc|usr|boot|s?bin|lib(?:32|64)?)?\/?$/;
const DOCKER_SOCKET = '/run/docker.sock';

export function confinementOf(label: string, service: Section, isUserUnit: boolean): Confinement {
  const account = accountIn(service, isUserUnit);
  return {
    label,
    account,
    readOnlyRoot: readOnlyRootIn(service),
    capabilities: capabilitiesIn(service),
    noNewPrivileges: noNewPrivilegesIn(service, account),
    seccomp:
      service.last('SystemCallFilter')?.fact('custom' as const) ??
      service.byDefault('off', 'SystemCallFilter is not set'),
    mandatoryAccess: mandatoryAccessIn(service),
    fileView: fileViewIn(service),
    mounts: [...mountsIn(service), ...foreignFoldersIn(service), ...runtimeSocketIn(service)],
    egress: egressIn(service, isUserUnit),
    resolvers: [service.unknown("it uses the host's resolvers, which are not known")],
    programs: programsIn(service),
    ...prefixOverrides(service.last('ExecStart')),
  };
}

/** `!` in front of the command skips `User=`; `+` skips the sandbox too. */
function prefixOverrides(start: Directive | undefined): Partial<Confinement> {
  const prefix = /^[-@:]*(\+|!(?!!))/.exec(start?.value ?? '')?.[1];
  if (!start || !prefix) return {};
  const fact = <Value>(value: Value): Fact<Value> =>
    start.fact(value, `ExecStart has the prefix ${prefix}, which lifts that limit`);
  const account = fact(accountOf('root'));
  return prefix === '!'
    ? { account }
    : { account, readOnlyRoot: fact(false), noNewPrivileges: fact(false), ...unconfined(fact) };
}

function accountIn(service: Section, isUserUnit: boolean): Fact<Account> {
  const [user, dynamic] = [service.last('User'), service.on('DynamicUser')];
  if (user && (user.isUnresolved || /[\s#]/.test(user.value))) return user.unknown();
  if (user) {
    const account = accountOf(user.value);
    return user.fact({ ...account, isRoot: account.isRoot ?? (dynamic && false) });
  }
  if (dynamic) return dynamic.fact({ isRoot: false });
  if (isUserUnit) return service.unknown('it looks like a user unit, which runs as whoever starts it');
  if (service.last('DynamicUser')?.isUnresolved) return service.unknown('DynamicUser is not resolved');
  return service.byDefault(accountOf('root'), 'User is not set, so it runs as root');
}

function pathsOf(directive: Directive): string[] {
  // Without the prefixes - and +, and without a mount's target and options.
  return directive.words.map((word) => word.replace(/^[-+]+|:.*/g, '').replace(/^%h/, '~'));
}

function listing(service: Section, path: string, ...keys: string[]): Directive | undefined {
  return service.all(...keys).find((directive) => pathsOf(directive).includes(path));
}

function readOnlyRootIn(service: Section): Fact<boolean> {
  const protect = service.last('ProtectSystem');
  const writable = service
    .all('ReadWritePaths', 'ReadWriteDirectories')
    .find((directive) => pathsOf(directive).some((path) => SYSTEM_FOLDER.test(path)));
  const readOnly =
    (protect?.value === 'strict' ? protect : undefined) ??
    service.on('DynamicUser') ??
    listing(service, '/', 'ReadOnlyPaths', 'ReadOnlyDirectories') ??
    service.all('TemporaryFileSystem').find(({ words }) => words.some((word) => /^\/:(?:.*,)?ro\b/.test(word)));
  if (writable) return writable.fact(false);
  if (readOnly) return readOnly.fact(true);
  const unclear = protect?.isUnresolved ? protect : service.last('RootImage');
  return unclear?.unknown() ?? protect?.fact(false) ?? service.byDefault(false, 'ProtectSystem is not set');
}

/** The names in an allow list, or in a deny list, which starts with `~`. */
function namesIn(list: string): string[] {
  return list.replace(/^~/, '').split(/\s+/).filter(Boolean);
}

function capabilitiesIn(service: Section): Fact<string[]> {
  const assigned = service.directives.filter(({ key }) => key === 'CapabilityBoundingSet');
  const last = assigned.at(-1);
  if (!last) return service.byDefault([ALL_CAPABILITIES], 'CapabilityBoundingSet is not set');
  const unresolved = assigned.find(({ isUnresolved }) => isUnresolved);
  if (unresolved) return unresolved.unknown();
  // Undefined until the first list, which replaces the full set; later ones add to it, or with `~` take from it.
  let kept: string[] | undefined;
  for (const { value } of assigned) {
    const names = namesIn(value).map(capabilityName);
    if (value === '' || value === '~') kept = value === '' ? [] : undefined;
    else if (value.startsWith('~')) kept = kept?.filter((name) => !names.includes(name)) ?? [ALL_CAPABILITIES];
    else kept = [...new Set([...(kept ?? []), ...names])];
  }
  return last.fact(kept ?? [ALL_CAPABILITIES], last.value === '' ? 'CapabilityBoundingSet is empty' : undefined);
}

function noNewPrivilegesIn(service: Section, account: Fact<Account>): Fact<boolean> {
  const written = service.last('NoNewPrivileges');
  const setBy = service.on('NoNewPrivileges') ?? service.on('DynamicUser');
  if (setBy) return setBy.fact(true);
  if (written?.isUnresolved) return written.unknown();
  const implying = service.directives.find(
    ({ key, value, flag }) => SECCOMP_SETTINGS.test(key) && value !== '' && flag !== false,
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
  const root =
    service.last('RootImage') ?? service.last('RootDirectory') ?? listing(service, '/', 'TemporaryFileSystem');
  const home = service.last('ProtectHome');
  if (root?.key === 'TemporaryFileSystem' || (root && root.value !== '/')) return root.fact('own');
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
  return service.all('BindPaths', 'BindReadOnlyPaths', 'ReadWritePaths', 'ReadWriteDirectories').flatMap((directive) =>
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

/** A read-only view does not keep a program from connecting to a socket. */
function runtimeSocketIn(service: Section): Fact<string>[] {
  const member = service.all('Group', 'SupplementaryGroups').find(({ words }) => words.includes('docker'));
  const isHidden =
    fileViewIn(service).value === 'own' ||
    !letsThrough(service.all('RestrictAddressFamilies'), ['AF_UNIX']) ||
    service
      .all('InaccessiblePaths', 'TemporaryFileSystem')
      .flatMap(pathsOf)
      .some((path) => isWithin(DOCKER_SOCKET, path.replace(/^\/var/, '')));
  return member && !isHidden ? [member.fact(DOCKER_SOCKET, `the group docker grants ${DOCKER_SOCKET}`)] : [];
}

/** Whether a setting made of allow lists and `~` deny lists lets something through. Its first line sets the default. */
function letsThrough(lists: Directive[], names: string[]): boolean {
  let isAllowed = lists[0]?.value.startsWith('~') ?? true;
  for (const { value } of lists) {
    const listed = namesIn(value).map((word) => word.replace(/:.*/, ''));
    if (listed.some((word) => names.includes(word))) isAllowed = !value.startsWith('~');
  }
  return isAllowed;
}

function egressIn(service: Section, isUserUnit: boolean): Confinement['egress'] {
  const keys = ['PrivateNetwork', 'RestrictAddressFamilies', 'IPAddressDeny', 'IPAddressAllow'];
  const unclear = service.last('NetworkNamespacePath') ?? service.all(...keys).find(({ isUnresolved }) => isUnresolved);
  if (unclear) return unclear.unknown();
  const families = service.all('RestrictAddressFamilies');
  const usable = ['AF_INET', 'AF_INET6'].filter((family) => letsThrough(families, [family]));
  const cutOff = service.on('PrivateNetwork') ?? (usable.length === 0 ? families[0] : undefined);
  if (cutOff) return cutOff.fact([]);

  const denials = service.all('IPAddressDeny');
  const denied = denials.flatMap(({ words }) => words);
  const [first] = denials;
  if (!first) return service.byDefault('open', 'IPAddressDeny is not set');
  const leavesOpen = (family: string, block: string): boolean =>
    usable.includes(family) && !denied.includes('any') && !denied.includes(block);
  if (leavesOpen('AF_INET', '0.0.0.0/0')) return first.fact('open', 'IPAddressDeny leaves IPv4 open');
  if (leavesOpen('AF_INET6', '::/0')) return first.fact('open', 'IPAddressDeny leaves IPv6 open');
  const allowances = service.all('IPAddressAllow');
  const allowsAll = allowances.find(({ words }) => words.includes('any') || coversEveryAddress(words));
  if (allowsAll) return allowsAll.fact('open');
  const allowed = allowances.flatMap((allow) =>
    allow.words.flatMap((to) => {
      const halves = halvesOf(to)?.filter((block) => usable.includes(block.includes(':') ? 'AF_INET6' : 'AF_INET'));
      return (
        halves?.map((block) => allow.fact(block, `it may connect to ${to} (${block})`)) ??
        allow.fact(to, `it may connect to ${to}`)
      );
    }),
  );
  return isUserUnit ? first.unknown("a user's service manager may not enforce IPAddressDeny") : first.fact(allowed);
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
  const canFork = ['clone', 'clone3', 'fork', 'vfork'].some((call) => letsThrough(filters, [call, ...groups]));
  const deniesExec = filters.find(({ value }) => /^~.*\bexecve\b/.test(value));
  if (deniesExec ?? !canFork) return (deniesExec ?? first).fact([], 'SystemCallFilter rules out new programs');
  return first.fact('any', 'SystemCallFilter lets it start programs');
}
