import { type Account, accountOf, type Confinement, type Fact, isUnconfinedType } from '../confinement/model.ts';
import { transportIn } from './command-line.ts';
import {
  capabilitiesOf,
  fileViewOf,
  mayOnlyLog,
  privilegedOverrides,
  programsUnder,
  raisedBy,
  resolverMountedAt,
} from './container.ts';
import { cloudRolesOf, identityOf, secretReferencesOf } from './kubernetes-identities.ts';
import { unreadKeysOf, unreadKeysOfPod } from './kubernetes-keys.ts';
import { labelsAddedBy } from './kubernetes-kustomize.ts';
import { egressOf, openingsOf, resolversOf } from './kubernetes-network.ts';
import { type Cluster, nameOf, type Pod } from './kubernetes-objects.ts';
import { CONTAINER_LISTS } from './kubernetes-pods.ts';
import { networkRulesOf, unreadInPolicies } from './kubernetes-policies.ts';
import { hostGrantsOf, volumesNamed } from './kubernetes-volumes.ts';
import type { Entry, Workload, Written } from './model.ts';
import { type ManifestNode, textsOf } from './node.ts';

type Hardening = Omit<Confinement, 'label' | 'mounts' | 'egress' | 'resolvers'>;
/** A security setting of a container, or else of its pod. */
type Setting = (key: string) => ManifestNode;

export function containersOf(pod: Pod, cluster: Cluster): Workload[] {
  const shared = {
    kind: 'kubernetes' as const,
    name: pod.name,
    identity: identityOf(pod),
    replicas: replicasOf(pod, cluster),
    egress: egressOf(pod, cluster),
    injected: injectedInto(pod, cluster),
    isFragment: pod.isFragment,
  };
  // Beside a fragment stand its controller's own keys, and the whole object is unread already.
  const unread = pod.isFragment ? [] : [...unreadKeysOfPod(pod), ...unreadInPolicies(pod, cluster)];
  const networkRules = networkRulesOf(pod, cluster);
  const containers = CONTAINER_LISTS.flatMap((key) => pod.spec.at(key).items);
  return containers.map((container) => {
    const name = container.at('name').text ?? '(unnamed)';
    const label = `${pod.kind} ${pod.name}${pod.place ? ` at ${pod.place}` : ''}${containers.length > 1 ? `, container ${name}` : ''}`;
    const isInit = container.path.at(-2) === 'initContainers' && container.at('restartPolicy').text !== 'Always';
    const command = commandOf(container, label);
    const targets = container.at('volumeMounts').items.map((mount) => mount.at('mountPath'));
    const own: Workload = {
      ...shared,
      label,
      container: name,
      isInit,
      unread: [...unread, ...unreadKeysOf('container', container)],
      evidence: container.cite(label),
      image: container.at('image').written(`the image of ${label}`),
      mountTargets: textsOf(targets),
      resolvers: [...resolversOf(pod), ...targets.flatMap((target) => resolverMountedAt(target.text, target))],
      workingDir: container.at('workingDir').text,
      mountedSettings: mountedSettingsOf(container, pod, cluster),
      mountedImages: mountedVolumes(container, pod).flatMap(
        (volume) => volume.at('image', 'reference').written(`an image that ${label} mounts`) ?? [],
      ),
      command,
      transport: transportIn(command),
      environment: environmentOf(container),
      environmentFiles: [],
      secretReferences: [
        ...secretReferencesOf(container, mountedVolumes(container, pod), pod),
        ...cloudRolesOf(pod, cluster),
      ],
      mounts: hostGrantsOf(container, pod, cluster),
      openings: isInit ? [] : openingsOf(container, pod, cluster),
      rules: [...networkRules, ...[pod.spec, container].flatMap((owner) => owner.at('securityContext').value ?? [])],
      ...hardeningOf(container, pod),
    };
    const hook = container.at('lifecycle', 'postStart', 'exec', 'command');
    if (hook.isSet) own.setupCommands = [hook.fact(hook.texts, 'the command of postStart')];
    // On Windows, a host process is what a privileged container is on Linux.
    const hostProcess = [container, pod.spec].map((owner) =>
      owner.at('securityContext', 'windowsOptions', 'hostProcess'),
    );
    return raisedBy(own, ...[...hostProcess, container.at('securityContext', 'privileged')].map(privilegedOverrides));
  });
}

function hardeningOf(container: ManifestNode, pod: Pod): Hardening {
  const own = container.at('securityContext');
  const setting: Setting = (key) => {
    const inherited = pod.spec.at('securityContext', key);
    return own.at(key).isSet || !inherited.isSet ? own.at(key) : inherited;
  };
  const escalation = own.at('allowPrivilegeEscalation').switched(true);
  const seccomp = seccompOf(setting('seccompProfile'));
  const [capabilities, privileged] = [own.at('capabilities'), own.at('privileged')];
  return {
    account: userOf(setting),
    readOnlyRoot: own.at('readOnlyRootFilesystem').switched(false),
    capabilities: capabilitiesOf(own, capabilities.at('drop').items, capabilities.at('add').items),
    noNewPrivileges: privileged.flag
      ? privileged.fact(false, 'it is privileged')
      : { ...escalation, value: escalation.value === undefined ? undefined : !escalation.value },
    seccomp,
    mandatoryAccess: mandatoryAccessOf(container, pod, setting),
    fileView: fileViewOf(container, pod.spec.at('hostPID')),
    programs: programsUnder(seccomp),
  };
}

function userOf(setting: Setting): Fact<Account> {
  const [user, nonRoot] = [setting('runAsUser'), setting('runAsNonRoot')];
  if (/^\d+$/.test(user.text ?? '')) return user.fact(accountOf(user.text ?? ''), `runAsUser is ${user.text}`);
  if (nonRoot.flag) return nonRoot.fact({ isRoot: false }, 'runAsNonRoot is true');
  return user.isSet ? user.unknown() : user.unknown("runAsUser is not set, and the image's user is not known");
}

function seccompOf(profile: ManifestNode): Confinement['seccomp'] {
  const [type, file] = [profile.at('type'), profile.at('localhostProfile')];
  if (mayOnlyLog(file.text ?? '')) return file.unknown(`the profile ${file.text} may only log`);
  if (!type.isSet) return type.unknown('no seccompProfile is set, which leaves it to the node');
  const value = ({ Unconfined: 'off', RuntimeDefault: 'default', Localhost: 'custom' } as const)[type.text ?? ''];
  return value ? type.fact(value, `the seccomp profile is ${type.text}`) : type.unknown();
}

function mandatoryAccessOf(container: ManifestNode, pod: Pod, setting: Setting): Fact<boolean> {
  const annotation = `container.apparmor.security.beta.kubernetes.io/${container.at('name').text}`;
  const appArmor = [
    container.at('securityContext', 'appArmorProfile', 'type'),
    pod.metadata.at('annotations', annotation),
    pod.spec.at('securityContext', 'appArmorProfile', 'type'),
  ].find(({ isSet }) => isSet);
  const selinux = setting('seLinuxOptions').at('type');
  if (selinux.text) return selinux.ifResolved(!isUnconfinedType(selinux.text), `the SELinux type is ${selinux.text}`);
  if (!appArmor) return container.unknown('no AppArmor profile or SELinux type is set, which leaves it to the node');
  if (!/^(?:unconfined|runtime\/?default|localhost(?:\/.+)?)$/i.test(appArmor.text ?? '')) return appArmor.unknown();
  return appArmor.fact(!/^unconfined/i.test(appArmor.text ?? ''), `the AppArmor profile is ${appArmor.text}`);
}

function commandOf(container: ManifestNode, label: string): Workload['command'] {
  const parts = [container.at('command'), container.at('args')].filter(({ isSet }) => isSet);
  const words = parts.flatMap(({ texts }) => texts);
  return parts[0]?.fact(words, `the command of ${label}`);
}

/** By how a mark starts, the container that it brings. */
const INJECTED: [RegExp, string][] = [
  [/istio/, 'istio-proxy'],
  [/^linkerd/, 'linkerd-proxy'],
  [/^vault\./, 'vault-agent'],
  [/^consul\./, 'consul-dataplane'],
  [/^dapr\./, 'daprd'],
];
const ASKS_FOR_INJECTION =
  /(?:^|[/.-])inject(?:ion|-(?:java|nodejs|python|dotnet|go))?$|^(?:dapr\.io\/enabled|istio\.io\/rev)$/;

/** A mark on the pod overrides those of its namespace. */
function injectedInto({ metadata, spec, namespace }: Pod, cluster: Cluster): Workload['injected'] {
  const names = ['containers', 'initContainers'].flatMap((key) =>
    spec.at(key).items.map((item) => item.at('name').text),
  );
  const spaces = cluster.ofKind('Namespace').map((object) => object.at('metadata'));
  const added = cluster.kustomizations.flatMap((one) => [...labelsAddedBy(one), ...one.at('commonAnnotations').fields]);
  const owners = [
    metadata,
    ...spaces.filter((space) => (namespace ?? space.at('name').text) === space.at('name').text),
  ];
  const marks = [
    ...added,
    ...owners.flatMap((owner) => [...owner.at('labels').fields, ...owner.at('annotations').fields]),
  ]
    .filter(({ key }) => ASKS_FOR_INJECTION.test(key))
    .map((mark) => ({ mark, adds: INJECTED.find(([start]) => start.test(mark.key))?.[1] }));
  const { mark, adds } =
    marks
      .filter((one, index) => !one.adds || marks.findIndex((other) => other.adds === one.adds) === index)
      .find(
        (one) => one.mark.flag !== false && one.mark.text !== 'disabled' && !(one.adds && names.includes(one.adds)),
      ) ?? {};
  return mark?.cite(`${mark.key} adds ${adds ? `the container ${adds}` : 'a container'}`);
}

function environmentOf(container: ManifestNode): Entry[] {
  const named = container.at('env').items.map((item): Entry => {
    const [name, value, from] = [item.at('name').text ?? '', item.at('value'), item.at('valueFrom')];
    if (from.isSet) return { name, form: 'reference', ...item.fact(originIn(from), `env ${name}`) };
    return { name, form: 'literal', ...value.fact(value.text ?? '', `env ${name}`) };
  });
  const whole = container.at('envFrom').items.map((item) => item.fact(originIn(item), 'envFrom'));
  return [...named, ...whole.map((origin): Entry => ({ name: '*', form: 'reference', ...origin }))];
}

function originIn(block: ManifestNode): string {
  const reference = block.fields.find(({ key }) => key.endsWith('Ref'));
  const kind = reference?.key.startsWith('secret') ? 'Secret' : 'ConfigMap';
  return reference?.at('name').isSet ? `${kind} ${reference.at('name').text}` : 'the pod';
}

function mountedVolumes(container: ManifestNode, pod: Pod): ManifestNode[] {
  return container.at('volumeMounts').items.flatMap((mount) => volumesNamed(mount.at('name').text, pod));
}

function mountedSettingsOf(container: ManifestNode, pod: Pod, cluster: Cluster): Written<unknown>[] {
  const names = mountedVolumes(container, pod)
    .flatMap((volume) => [volume, ...volume.at('projected', 'sources').items])
    .flatMap((volume) => volume.at('configMap', 'name').text ?? []);
  return names.flatMap((name) =>
    cluster
      .named('ConfigMap', name, pod.namespace)
      .map((object) => object.fact(object.at('data').value ?? {}, `it mounts ConfigMap ${name}`)),
  );
}

function replicasOf(pod: Pod, cluster: Cluster): Fact<number> {
  if (pod.kind === 'DaemonSet') return pod.object.unknown('a DaemonSet runs on every node');
  if (pod.isFragment || pod.kind === 'ScaledJob') return pod.object.unknown(`its ${pod.kind} may run any number of it`);
  const [scaler] = cluster.scalersOf(pod);
  const limit = scaler?.at('spec').fields.find(({ key }) => /^maxReplica(?:s|Count)$/.test(key));
  if (scaler && !limit) return scaler.unknown(`${nameOf(scaler)} may run more of it`);
  const most = limit ?? pod.object.at('spec', 'replicas');
  if (!most.isSet) return most.byDefault(1, 'replicas is not set');
  return typeof most.value === 'number' ? most.fact(most.value, `${most.key} is ${most.value}`) : most.unknown();
}
