/** `docker run` says with options what a Compose service says with keys, so it is read as one. */
import type { JsonObject } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { containerRun, entryPointOf, mountFieldsIn } from '../commands/container-command.ts';
import { A_VARIABLE, isGiven, isVariable, type Option, valuesOf } from '../commands/options.ts';
import { splitAssignment } from './command-line.ts';
import { unknownRuntimeOf } from './compose-keys.ts';
import { Service } from './compose-service.ts';
import { workloadOf } from './compose-workload.ts';
import { type Workload, withoutDefaults } from './model.ts';
import { ManifestNode } from './node.ts';

const SWITCHES = { '--privileged': 'privileged', '--read-only': 'read_only', '--use-api-socket': 'use_api_socket' };

/** The last one counts. */
const SETTINGS = {
  '--cgroupns': 'cgroup',
  '--ipc': 'ipc',
  '--pid': 'pid',
  '--pids-limit': 'pids_limit',
  '--runtime': 'runtime',
  '--user': 'user',
  '--userns': 'userns_mode',
  '--uts': 'uts',
  '--workdir': 'working_dir',
};

const LISTS = {
  '--add-host': 'extra_hosts',
  '--device': 'devices',
  '--device-cgroup-rule': 'device_cgroup_rules',
  '--dns': 'dns',
  '--env': 'environment',
  '--env-file': 'env_file',
  '--gpus': 'gpus',
  '--group-add': 'group_add',
  '--link': 'links',
  '--security-opt': 'security_opt',
  '--sysctl': 'sysctls',
  '--tmpfs': 'tmpfs',
  '--volumes-from': 'volumes_from',
};

const READ_APART = '--cap-add --cap-drop --entrypoint --mount --network --publish --publish-all --secret --volume';

/** By the reason why each gives the container no right, no file of the host and no way in or out. */
const HARMLESS = {
  limitsResources: `--blkio-weight --blkio-weight-device --cgroup-parent --cgroups --cpu-count --cpu-percent --cpu-period
    --cpu-quota --cpu-rt-period --cpu-rt-runtime --cpu-shares --cpus --cpuset-cpus --cpuset-mems --device-read-bps
    --device-read-iops --device-write-bps --device-write-iops --io-maxbandwidth --io-maxiops --kernel-memory --memory
    --memory-reservation --memory-swap --memory-swappiness --oom-kill-disable --oom-score-adj --rdt-class --shm-size
    --shm-size-systemd --storage-opt --timeout --ulimit`,
  saysHowItStartsAndStops: `--attach --cgroup-manager --cidfile --conmon-pidfile --detach --detach-keys --init
    --interactive --log-driver --log-level --log-opt --pidfile --quiet --replace --requires --restart --rm --rmi
    --sdnotify --sig-proxy --stop-signal --stop-timeout --tty`,
  checksHealth: `--health-cmd --health-interval --health-log-destination --health-max-log-count --health-max-log-size
    --health-on-failure --health-retries --health-start-interval --health-start-period --health-startup-cmd
    --health-startup-interval --health-startup-retries --health-startup-success --health-startup-timeout
    --health-timeout --no-healthcheck`,
  getsTheImage: `--arch --authfile --cert-dir --creds --decryption-key --disable-content-trust --os --platform --pull
    --retry --retry-delay --tls-verify --variant`,
  onlyNamesThings: `--dns-option --dns-search --domainname --expose --hostname --ip --ip6 --label --label-file
    --link-local-ip --mac-address --name --network-alias --no-hostname --no-hosts`,
  staysInsideTheContainer: `--http-proxy --image-volume --isolation --passwd --personality --read-only-tmpfs --tz --umask
    --unsetenv --unsetenv-all`,
};

const ACCOUNTED_FOR = new Set([
  ...[SWITCHES, SETTINGS, LISTS].flatMap((keys) => Object.keys(keys)),
  ...[READ_APART, ...Object.values(HARMLESS)].flatMap((list) => list.split(/\s+/)),
]);

/** Podman's own options that change how it sets a container up. */
const UNREAD_BEFORE_RUN = ['--cdi-spec-dir', '--conmon', '--hooks-dir', '--module', '--runtime', '--runtime-flag'];

const MOUNT_FIELDS = `type source target readonly rw consistency bind-propagation bind-nonrecursive bind-recursive
  volume-driver volume-label volume-nocopy volume-opt volume-subpath image-subpath subpath tmpfs-mode tmpfs-size
  relabel chown u z`.split(/\s+/);

/** As Go reads a switch's value. Any other text stays as it is, and is then not resolved. */
function truthOf(value = 'true'): boolean | string {
  return /^(?:1|t|true)$/i.test(value) || (/^(?:0|f|false)$/i.test(value) ? false : value);
}

function mountOf(written: string): JsonObject {
  const all = mountFieldsIn(written);
  const fields = new Map(all);
  const driverOptions = all.flatMap(([name, value = '']) => (name === 'volume-opt' ? [splitAssignment(value)] : []));
  return {
    type: fields.get('type')?.toLowerCase(),
    source: fields.get('source'),
    target: fields.get('target'),
    read_only: fields.has('readonly') && truthOf(fields.get('readonly')) === true,
    driver: fields.get('volume-driver'),
    driver_opts: Object.fromEntries(driverOptions),
  };
}

function unreadOfMount(written: string): string[] {
  const isKnown = mountFieldsIn(written).every(([name]) => MOUNT_FIELDS.includes(name));
  return isKnown ? [] : ['--mount has a field that is not known'];
}

/** A network may be named in a line of CSV. */
function networksOf(options: Option[]): string[] {
  return valuesOf(options, '--network').map((written) => new Map(mountFieldsIn(written)).get('name') ?? written);
}

function serviceBlockOf(options: Option[], [image, ...command]: string[]): JsonObject {
  const all = (flag: string): string[] => valuesOf(options, flag);
  const switched = (wanted: string): boolean | string | undefined => {
    const option = options.findLast(({ flag }) => flag === wanted);
    return option && truthOf(option.value);
  };
  const keyed = (keys: Record<string, string>, read: (flag: string) => unknown): JsonObject =>
    Object.fromEntries(Object.entries(keys).map(([flag, key]) => [key, read(flag)]));
  const networks = networksOf(options);
  return {
    ...keyed(SWITCHES, switched),
    ...keyed(SETTINGS, (flag) => all(flag).at(-1)),
    ...keyed(LISTS, (flag) => (all(flag).length > 0 ? all(flag) : undefined)),
    image,
    command,
    entrypoint: all('--entrypoint').length > 0 ? entryPointOf(options) : undefined,
    cap_add: all('--cap-add').flatMap((list) => list.split(',')),
    cap_drop: all('--cap-drop').flatMap((list) => list.split(',')),
    // It joins each of them, so an open one counts.
    network_mode: networks.find((name) => ['host', 'bridge'].includes(name)) ?? networks.at(-1) ?? 'bridge',
    ports: [...all('--publish'), ...(switched('--publish-all') ? ['of each EXPOSE'] : [])],
    volumes: [...all('--volume'), ...all('--mount').map(mountOf)],
    secrets: all('--secret').map((written) => ({ source: written.split(',')[0]?.replace(/^source=/, '') })),
  };
}

/** Undefined for any other command. Every fact is cited at `place`. */
export function containerStartedBy(words: string[], label: string, place: Evidence): Workload | undefined {
  const run = containerRun(words);
  if (!run) return undefined;
  const { options, toolOptions, operands, otherOperands } = run;
  const block = serviceBlockOf(options, operands);
  // Either of two words may be the image, and the other may be a password.
  if (otherOperands) block.image = '${IMAGE}';
  const node = new ManifestNode({ path: place.file ?? '', value: block, lineOf: () => place.line });
  const service = new Service(label, [node]);
  const read = workloadOf(service, { documents: [], services: [service] });
  const passedOver = [
    ...options.filter(({ flag }) => !ACCOUNTED_FOR.has(flag)),
    ...toolOptions.filter(({ flag }) => UNREAD_BEFORE_RUN.includes(flag)),
  ];
  const unread = new Set([
    ...run.unread,
    ...passedOver.map(({ flag }) => `what ${flag} gives it is not read`),
    ...valuesOf(options, '--mount').flatMap(unreadOfMount),
    ...(networksOf(options).length > 1 ? ['it joins several networks'] : []),
  ]);
  const workload = {
    ...read,
    label,
    unread: [...(read.unread ?? []), ...unknownRuntimeOf(service), ...[...unread].map((why) => node.cite(why))],
  };
  const hasVariable = run.unknown.includes(A_VARIABLE) || isVariable(operands[0] ?? '');
  if (hasVariable) return withoutDefaults(workload, node.unknown('a variable may add flags to the command'));
  // A pod has the network and the ports, and its containers share them.
  if (!isGiven(options, '--pod', '--pod-id-file') || isGiven(options, '--network')) return workload;
  const ofPod = node.unknown("it uses its pod's network, which is set up elsewhere");
  return { ...workload, egress: ofPod, openings: [...workload.openings, ofPod] };
}
