import { dirname, resolve } from 'node:path';
import { isObject } from '../../model/json.ts';
import { splitWords } from '../commands/shell-words.ts';
import { isSystemPath, withHomeAsTilde } from '../confinement/host-paths.ts';
import {
  type Account,
  ALL_CAPABILITIES,
  accountOf,
  type Confinement,
  type Fact,
  isUnconfinedType,
} from '../confinement/model.ts';
import { bindIn, splitAssignment, transportIn } from './command-line.ts';
import { networkOf, type Project, type Service, topLevel } from './compose-service.ts';
import {
  capabilitiesOf,
  fileViewOf,
  mayOnlyLog,
  privilegedOverrides,
  programsUnder,
  raisedBy,
  resolverAt,
  resolverMountedAt,
} from './container.ts';
import { type Entry, isUnresolved, type SecretReference, type Workload } from './model.ts';
import type { ManifestNode } from './node.ts';

export function workloadOf(service: Service, project: Project, built?: Workload): Workload {
  const label = `Service ${service.name}`;
  const command = launchOf(service, built);
  const mounted = [...service.all('volumes'), ...service.all('configs')];
  const dns = [
    ...service.all('dns').map(resolverAt),
    ...mounted.flatMap((item) => resolverMountedAt(targetOf(item), item)),
  ];
  const own: Workload = {
    kind: 'compose',
    name: service.name,
    label,
    evidence: service.place.cite(label),
    isOptional: service.all('profiles').length > 0,
    image: service.one('build').isSet ? undefined : service.one('image').written(`the image of ${service.name}`),
    mountTargets: mounted.flatMap((item) => targetOf(item) ?? []),
    workingDir: service.one('working_dir').text,
    mountedSettings: service.all('configs').flatMap((item) => {
      const content = definedIn(project, 'configs', item, 'content');
      return content?.fact(content.value, 'it mounts this config') ?? [];
    }),
    mountedImages: service
      .all('volumes')
      .filter(isImageVolume)
      .flatMap((item) => item.at('source').written(`an image that ${service.name} mounts`) ?? []),
    command,
    transport: transportIn(command),
    environment: service.layersOf('environment').flatMap((layer) => entriesOf(layer.at('environment'))),
    environmentFiles: service.all('env_file').map((item) => {
      const written = item.text ?? item.at('path').text ?? '';
      return item.fact(hostPath(written, item) ?? written, 'env_file');
    }),
    secretFiles: service.all('secrets').flatMap((item) => {
      const file = definedIn(project, 'secrets', item, 'file');
      return file?.text ? file.fact(hostPath(file.text, file) ?? file.text, 'the file of a secret') : [];
    }),
    secretReferences: service.all('secrets').map((item): SecretReference => {
      const value = `secret ${item.text ?? item.at('source').text}`;
      const [file, name] = ['file', 'name'].map((key) => definedIn(project, 'secrets', item, key));
      const origin = file?.text
        ? `file ${hostPath(file.text, file) ?? file.text}`
        : name?.text && `secret ${name.text}`;
      return { ...item.fact(value, `uses ${value}`), origin };
    }),
    replicas: replicasOf(service),
    account: userOf(service.one('user'), built),
    readOnlyRoot: service.one('read_only').switched(false),
    capabilities: capabilitiesOf(service.one('cap_drop'), service.all('cap_drop'), service.all('cap_add')),
    fileView: fileViewOf(service.place, service.one('pid')),
    mounts: mountsOf(service, project),
    resolvers: dns.length > 0 ? dns : [service.place.unknown("it uses the host's resolvers, which are not known")],
    rules: service.all('security_opt').map(({ text }) => text),
    ...securityOptionsOf(service),
    ...networkOf(service, project, bindIn(command)),
  };
  return raisedBy(own, hookOverrides(service), privilegedOverrides(service.one('privileged')));
}

export function ownCommandOf(service: Service): Workload['command'] {
  return commandOf([service.one('entrypoint'), service.one('command')], `the command of Service ${service.name}`);
}

/** An `entrypoint` replaces the image's whole command, and a `command` only its CMD. */
function launchOf(service: Service, built?: Workload): Workload['command'] {
  const own = ownCommandOf(service);
  if (!own) return built?.command;
  return service.one('entrypoint').isSet ? own : { ...own, value: [...(built?.entryPoint?.value ?? []), ...own.value] };
}

/** A hook runs in the same container, with a user and privileges of its own. */
function hookOverrides(service: Service): Partial<Confinement> {
  const setting = (key: string, isRaised: (node: ManifestNode) => unknown): ManifestNode | undefined => {
    const written = service.hooks.map((hook) => hook.at(key));
    return written.find(isRaised) ?? written.find(({ isUnresolved: isVariable }) => isVariable);
  };
  const root = setting('user', ({ text }) => text && accountOf(text).isRoot);
  const privileged = setting('privileged', ({ flag }) => flag);
  return {
    ...(root && { account: root.ifResolved(accountOf('root'), 'a hook runs as root') }),
    ...(privileged && { capabilities: privileged.ifResolved([ALL_CAPABILITIES], 'a hook is privileged') }),
  };
}

/** A key of the top-level secret or config that a service refers to. */
function definedIn(project: Project, section: string, reference: ManifestNode, key: string): ManifestNode | undefined {
  return topLevel(project, section, reference.text ?? reference.at('source').text ?? '', key);
}

/** `NAME: value` in a block, or `NAME=value` in a list. A bare name takes its value from the shell. */
export function entriesOf(block: ManifestNode, role = 'environment entry'): Entry[] {
  return [...block.fields, ...block.items].map((node) => {
    const [name, value] = isObject(block.value) ? [node.key, node.text] : splitAssignment(node.text ?? '');
    const form = value === undefined ? 'reference' : 'literal';
    return { name, form, value: value ?? 'the environment of its starter', evidence: node.cite(`${role} ${name}`) };
  });
}

/** Each part is a list of words, or one line. Undefined if none is set. */
export function commandOf(parts: ManifestNode[], summary: string): Workload['command'] {
  const words = parts.flatMap(({ text, texts }) => (text === undefined ? texts : splitWords(text)));
  return parts.findLast(({ isSet }) => isSet)?.fact(words, summary);
}

function replicasOf(service: Service): Fact<number> {
  const written = [service.one('deploy', 'replicas'), service.one('scale')].find(({ isSet }) => isSet);
  if (!written) return service.place.byDefault(1, 'replicas is not set');
  const { key, text = '' } = written;
  return /^\d+$/.test(text) ? written.fact(Number(text), `${key} is ${text}`) : written.unknown();
}

function userOf(user: ManifestNode, built: Workload | undefined): Fact<Account> {
  if (!user.text) return built?.account ?? user.unknown("user is not set, and the image's user is not known");
  const account = accountOf(user.text);
  if (isUnresolved(account.name ?? '')) return user.unknown();
  const isImageUser = account.name !== undefined && account.name === built?.account.value?.name;
  return user.fact((isImageUser && built.account.value) || account, `user is ${user.text}`);
}

type SecurityOptions = Pick<Confinement, 'noNewPrivileges' | 'seccomp' | 'mandatoryAccess' | 'programs'>;

function securityOptionsOf(service: Service): SecurityOptions {
  const options = service.all('security_opt').map((node) => {
    const [, name = '', value = 'true'] = /^([^=:]*)(?:[=:]\s*(.*))?$/s.exec(node.text ?? '') ?? [];
    return { node, name, value };
  });
  const read = <const Value>(key: string, meaning: (value: string) => Value | undefined): Fact<Value> | undefined => {
    const option = options.findLast(
      ({ name, value }) => name === key && (isUnresolved(value) || meaning(value) !== undefined),
    );
    if (!option) return options.find(({ name }) => isUnresolved(name))?.node.unknown();
    return option.node.ifResolved(meaning(option.value) as Value, `${key} is ${option.value}`);
  };
  const { place } = service;
  const profile = options.findLast(({ name }) => name === 'seccomp');
  const seccomp: Confinement['seccomp'] =
    (profile && mayOnlyLog(profile.value)
      ? profile.node.unknown(`the profile ${profile.value} may only log`)
      : undefined) ??
    read('seccomp', (name) => (name === 'unconfined' ? 'off' : name === 'builtin' ? 'default' : 'custom')) ??
    place.byDefault('default', "Docker's default seccomp profile applies");
  const appArmor = read('apparmor', (name) => name !== 'unconfined');
  const selinux = read('label', (label) => {
    const type = /^type[:=](.+)/.exec(label)?.[1];
    return label === 'disable' ? false : type === undefined ? undefined : !isUnconfinedType(type);
  });
  const processLimit = service.one('pids_limit');
  return {
    noNewPrivileges:
      read('no-new-privileges', (value) => /^(?:true|t|1)$/i.test(value)) ??
      place.byDefault(false, 'no-new-privileges is not set'),
    seccomp,
    // A host runs one of the two, so one profile that is asked for by name is enough.
    mandatoryAccess:
      [appArmor, selinux].find((fact) => fact?.value) ??
      appArmor ??
      selinux ??
      place.unknown('no AppArmor profile or SELinux type is set, which leaves it to the host'),
    programs:
      processLimit.text === '1' ? processLimit.fact([], 'it is limited to one process') : programsUnder(seccomp),
  };
}

/** Absolute, or from `~`; undefined if it holds a variable. */
function hostPath(written: string, place: ManifestNode): string | undefined {
  const path = withHomeAsTilde(written);
  if (isUnresolved(path)) return undefined;
  return /^(?:[~/\\]|[a-z]:[\\/])/i.test(path) ? path : resolve(dirname(place.tree.path), path);
}

function targetOf(volume: ManifestNode): string | undefined {
  return volume.at('target').text ?? /:(\/[^:]*)(?::[\w,]+)?$/.exec(volume.text ?? '')?.[1];
}

function isImageVolume(item: ManifestNode): boolean {
  return item.at('type').text === 'image';
}

function mountsOf(service: Service, project: Project): Fact<string>[] {
  const mounted = (written: string, place: ManifestNode): Fact<string> => {
    const path = hostPath(written, place);
    return path === undefined ? place.unknown() : place.fact(path, `it mounts the host's ${written}`);
  };
  // A later file replaces a mount that has the same target.
  const volumes = new Map(service.all('volumes').map((item) => [targetOf(item) ?? item, item]));
  const own = [...volumes.values()].flatMap((item) => {
    if (isImageVolume(item)) return [];
    // A colon inside a variable or after a drive letter does not end the source.
    const short = /^((?:[a-z]:(?=\\|\/[^:]*:\/))?(?:\$\{[^}]*\}|[^:])+):/i.exec(item.text ?? '')?.[1];
    const source = short ?? item.at('source').text;
    if (source === undefined) return item.isUnresolved ? [item.unknown()] : [];
    if ((item.at('read_only').flag || /[:,]ro(?:,|$)/.test(item.text ?? '')) && isSystemPath(source)) return [];
    if (item.at('type').text === 'bind' || !/^\w[\w.-]*$/.test(source)) return [mounted(source, item)];
    // A named volume is a host path in disguise when its driver binds one.
    const options = project.documents.map((document) => document.at('volumes', source, 'driver_opts'));
    const bound = options.findLast((block) => /\br?bind\b/.test(block.at('o').text ?? ''))?.at('device');
    return bound?.text ? [mounted(bound.text, bound)] : [];
  });
  const borrowed = service.all('volumes_from').map((item) => item.unknown(`it also has the mounts of ${item.text}`));
  const socket = service.one('use_api_socket');
  const engine = socket.flag ? mounted('/var/run/docker.sock', socket) : socket.isUnresolved ? socket.unknown() : [];
  const devices = service
    .all('devices')
    .map((item) => item.unknown('it has a device of the host, which may be a disk'));
  return [own, borrowed, devices, engine].flat();
}
