/** What of the host a Compose service can reach: by its mounts, its devices and the namespaces that it shares. */

import { posix } from 'node:path';
import { exposureOf, isSystemPath } from '../confinement/host-paths.ts';
import type { Fact } from '../confinement/model.ts';
import { fieldsOf, volumeOf } from './compose-merge.ts';
import { hostPath, type Project, type Service, topLevel } from './compose-service.ts';
import { isUnresolved } from './model.ts';
import type { ManifestNode } from './node.ts';

const VOLUME_NAME = /^\w[\w.-]*$/;

function mounted(written: string, place: ManifestNode, project: Project): Fact<string> {
  const path = hostPath(written, place, project);
  return path === undefined ? place.unknown() : place.fact(path, `it mounts the host's ${written}`);
}

/** A volume is a host path in disguise when its driver binds one. `docker run` gives the driver with the mount. */
function behindVolume(item: ManifestNode, name: string | undefined, project: Project): Fact<string>[] {
  const setting = (...path: string[]): ManifestNode | undefined =>
    item.at(...path).isSet ? item.at(...path) : topLevel(project, 'volumes', name ?? '', ...path);
  const volume = name === undefined ? 'a volume' : `the volume ${name}`;
  const [external, driver] = [setting('external'), setting('driver')];
  if (external && external.flag !== false) return [external.unknown(`${volume} is set up elsewhere`)];
  if (driver && driver.text !== 'local') return [driver.unknown(`${volume} has the driver ${driver.text}`)];
  const [type, options, device] = ['type', 'o', 'device'].map((key) => setting('driver_opts', key));
  if (!device?.text) return [];
  if (options?.text?.split(',').some((option) => /^\s*r?bind\s*$/.test(option)))
    return [mounted(device.text, device, project)];
  if (device.text.startsWith('/dev/')) return [mounted(device.text, device, project)];
  return type?.text === 'tmpfs' && !options?.isUnresolved
    ? []
    : [device.unknown(`${volume} mounts a share or a file system whose content is not known`)];
}

function grantsOf(item: ManifestNode, project: Project): Fact<string>[] {
  const { type, source, isReadOnly } = volumeOf(item);
  if (type === 'image' || type === 'tmpfs') return [];
  if (type !== undefined && !['bind', 'npipe', 'volume'].includes(type)) return [item.at('type').unknown()];
  if (source === undefined && item.isUnresolved) return [item.unknown()];
  const isVolume = source === undefined || (VOLUME_NAME.test(source) && (type ?? 'volume') === 'volume');
  if (isVolume) return behindVolume(item, source, project);
  return isReadOnly && isSystemPath(source) ? [] : [mounted(source, item, project)];
}

/** Compose binds the file of a secret or a config, whatever stands at that path. */
function exposedAsFiles(service: Service, project: Project): Fact<string>[] {
  return ['secrets', 'configs']
    .flatMap((key) => service.all(key).map((item) => [key, item.text ?? item.at('source').text ?? '', 'file']))
    .flatMap((path) => {
      const file = topLevel(project, ...path);
      return file?.text ? mounted(file.text, file, project) : [];
    })
    .filter(({ value }) => value !== undefined && exposureOf(value));
}

/** A graphics card holds no files. */
const GPU = /^(?:\/dev\/(?:dri|kfd|nvidia)|(?:nvidia|amd|intel)\.com\/gpu=)/;

function deviceOf(item: ManifestNode): Fact<string>[] {
  const source = item.at('source').text ?? fieldsOf(item)[0] ?? '';
  if (isUnresolved(source)) return [item.unknown()];
  if (GPU.test(posix.normalize(source)) || isSystemPath(source)) return [];
  return source.startsWith('/')
    ? [item.fact(source, `it has the host's device ${source}`)]
    : [item.unknown('it has a device of the host, which may be a disk')];
}

/** The settings that bring a path of the host with them, and the value that does. */
const SHARED_PATHS: [key: string, isShared: (setting: ManifestNode) => unknown, path: string][] = [
  ['use_api_socket', ({ flag }) => flag, '/var/run/docker.sock'],
  ['ipc', ({ text }) => text === 'host', '/dev/shm'],
  ['cgroup', ({ text }) => text === 'host', '/sys/fs/cgroup'],
];

export function mountsOf(service: Service, project: Project): Fact<string>[] {
  const shared = SHARED_PATHS.flatMap(([key, isShared, path]) => {
    const setting = service.one(key);
    if (setting.isUnresolved) return setting.unknown();
    return isShared(setting) ? setting.fact(path, `with ${key}, it has the host's ${path}`) : [];
  });
  return [
    ...service.all('volumes').flatMap((item) => grantsOf(item, project)),
    ...service.all('volumes_from').map((item) => item.unknown(`it also has the mounts of ${item.text}`)),
    ...exposedAsFiles(service, project),
    ...service.all('devices').flatMap(deviceOf),
    ...service
      .all('device_cgroup_rules')
      .map((rule) => ({ ...rule.unknown('it may open devices of the host'), mayBe: ['/dev/sda'] })),
    ...shared,
  ];
}
