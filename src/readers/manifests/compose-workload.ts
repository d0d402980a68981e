import { quote } from '../../model/words.ts';
import { splitWords } from '../commands/shell-words.ts';
import {
  type Account,
  ALL_CAPABILITIES,
  accountOf,
  type Confinement,
  type Fact,
  isUnconfinedType,
} from '../confinement/model.ts';
import { bindIn, splitAssignment, transportIn } from './command-line.ts';
import { volumeOf } from './compose-merge.ts';
import { mountsOf } from './compose-mounts.ts';
import { hostPath, networkOf, type Project, type Service, topLevel } from './compose-service.ts';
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
    ...mounted.flatMap((item) => resolverMountedAt(volumeOf(item).target, item)),
  ];
  const pid = service.one('pid');
  const own: Workload = {
    kind: 'compose',
    name: service.name,
    label,
    evidence: service.place.cite(label),
    isOptional: service.all('profiles').length > 0,
    image: service.one('build').isSet ? undefined : service.one('image').written(`the image of ${service.name}`),
    mountTargets: mounted.flatMap((item) => volumeOf(item).target ?? []),
    workingDir: service.one('working_dir').text ?? built?.workingDir,
    mountedSettings: service.all('configs').flatMap((item) => {
      const content = definedIn(project, 'configs', item, 'content');
      return content?.fact(content.value, 'it mounts this config') ?? [];
    }),
    mountedImages: [
      ...service.all('volumes').flatMap((item) => (volumeOf(item).type === 'image' ? item.at('source') : [])),
      ...service.all('pre_start').map((hook) => hook.at('image')),
    ].flatMap((image) => image.written(`an image that ${service.name} uses`) ?? []),
    command,
    setupCommands: service.hooks.flatMap((hook) => commandOf([hook.at('command')], `the command of ${hook.key}`) ?? []),
    buildSteps: built?.buildSteps,
    transport: transportIn(command),
    environment: entriesOf(service.named('environment').map(([, node]) => node)),
    environmentFiles: service.all('env_file').map((item) => {
      const written = item.text ?? item.at('path').text ?? '';
      return item.fact(hostPath(written, item, project) ?? written, 'env_file');
    }),
    secretFiles: service.all('secrets').flatMap((item) => {
      const file = definedIn(project, 'secrets', item, 'file');
      return file?.text ? file.fact(hostPath(file.text, file, project) ?? file.text, 'the file of a secret') : [];
    }),
    secretReferences: service.all('secrets').map((item): SecretReference => {
      const value = `secret ${item.text ?? item.at('source').text}`;
      const [file, name] = ['file', 'name'].map((key) => definedIn(project, 'secrets', item, key));
      const origin = file?.text
        ? `file ${hostPath(file.text, file, project) ?? file.text}`
        : name?.text && `secret ${name.text}`;
      return { ...item.fact(value, `uses ${value}`), origin };
    }),
    replicas: replicasOf(service),
    account: userOf(service.one('user'), built),
    readOnlyRoot: service.one('read_only').switched(false),
    capabilities: capabilitiesOf(service.one('cap_drop'), service.all('cap_drop'), service.all('cap_add')),
    fileView: /^(?:service|container):/.test(pid.text ?? '')
      ? pid.unknown('it sees the processes of another container, and through them its files')
      : fileViewOf(service.place, pid),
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
export function definedIn(
  project: Project,
  section: string,
  reference: ManifestNode,
  key: string,
): ManifestNode | undefined {
  return topLevel(project, section, reference.text ?? reference.at('source').text ?? '', key);
}

/** `NAME: value` in a block, or `NAME=value` in a list. A bare name takes its value from the shell. */
export function entriesOf(nodes: ManifestNode[], role = 'environment entry'): Entry[] {
  return nodes.map((node) => {
    const isItem = typeof node.path.at(-1) === 'number';
    const [name, value] = isItem ? splitAssignment(node.text ?? '') : [node.key, node.text];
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
  const mode = service.one('deploy', 'mode');
  if (mode.text?.startsWith('global')) return mode.unknown('it runs once on each node');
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

type SecurityOptions = Pick<Confinement, 'noNewPrivileges' | 'seccomp' | 'mandatoryAccess' | 'programs' | 'unread'>;

const SECURITY_OPTIONS = ['no-new-privileges', 'seccomp', 'apparmor', 'label'];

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
    unread: options
      .filter(({ name }) => !SECURITY_OPTIONS.includes(name) && !isUnresolved(name))
      .map(({ node, name }) => node.cite(`the security option ${quote(name)} is not judged`)),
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
