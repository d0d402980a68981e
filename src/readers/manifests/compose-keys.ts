/** The keys of the Compose specification. Any other may loosen a service in a way that no fact shows. */

import type { Evidence } from '../../model/report.ts';
import { quote } from '../../model/words.ts';
import type { Project, Service } from './compose-service.ts';
import { names } from './names.ts';
import type { ManifestNode } from './node.ts';

const JUDGED = names(`
  build cap_add cap_drop cgroup command configs deploy device_cgroup_rules devices dns entrypoint env_file environment
  extends healthcheck image ipc network_mode networks pid pids_limit ports post_start pre_start pre_stop privileged
  profiles provider read_only runtime scale secrets security_opt use_api_socket user volumes volumes_from working_dir`);

/** By the reason why each gives a container no right, no file of the host and no way in or out. */
const HARMLESS = {
  limitsResources: names(`
    blkio_config cgroup_parent cpu_count cpu_percent cpu_period cpu_quota cpu_rt_period cpu_rt_runtime cpu_shares cpus
    cpuset mem_limit mem_reservation mem_swappiness memswap_limit oom_kill_disable oom_score_adj shm_size storage_opt
    ulimits`),
  saysWhenAndHowItStarts: names(`
    attach depends_on develop init logging platform pull_policy pull_refresh_after restart stdin_open stop_grace_period
    stop_signal tty`),
  onlyNamesThings: names(`
    annotations container_name dns_opt dns_search domainname expose external_links extra_hosts hostname label_file
    labels links mac_address models uts`),
  staysInsideTheContainer: names('group_add sysctls tmpfs'),
  holdsNoFiles: names('gpus'),
  // No fact gives credit for a remapped root.
  liftsWhatIsNotCounted: names('userns_mode'),
};

const SERVICE_KEYS = [...JUDGED, ...Object.values(HARMLESS).flat()];
const HOOK_KEYS = names('command environment image per_replica privileged user working_dir');

/** Of the blocks in a service, and of the items of its lists. */
const INNER_KEYS = Object.entries({
  build: names(`
    additional_contexts args cache_from cache_to context dockerfile dockerfile_inline entitlements extra_hosts isolation
    labels network no_cache no_cache_filter platforms privileged provenance pull sbom secrets shm_size ssh tags target
    ulimits`),
  deploy: names('endpoint_mode labels mode placement replicas resources restart_policy rollback_config update_config'),
  ports: names('app_protocol host_ip mode name protocol published target'),
  volumes: names('bind consistency image read_only source target tmpfs type volume'),
  pre_start: HOOK_KEYS,
  post_start: HOOK_KEYS,
  pre_stop: HOOK_KEYS,
});

export const TOP_KEYS = names('configs include models name networks secrets services version volumes');

const DEFINITION_KEYS = Object.entries({
  networks: names('attachable driver driver_opts enable_ipv4 enable_ipv6 external internal ipam labels name'),
  volumes: names('driver driver_opts external labels name'),
  secrets: names('driver driver_opts environment external file labels name template_driver'),
  configs: names('content environment external file labels name template_driver'),
});

/** They honour every setting that is judged. */
const RUNTIMES = /^(?:io\.containerd\.)?(?:runc|crun|runsc|kata|nvidia)\b/;

function unknownAmong(fields: ManifestNode[], known: string[]): Evidence[] {
  return fields
    .filter(({ key }) => !known.includes(key) && !key.startsWith('x-'))
    .map((field) => field.cite(`the key ${quote(field.key)} is not known`));
}

export function unknownRuntimeOf(service: Service): Evidence[] {
  const runtime = service.one('runtime');
  return runtime.text && !RUNTIMES.test(runtime.text) ? [runtime.cite(`the runtime ${runtime.text} is not known`)] : [];
}

export function unreadIn(service: Service): Evidence[] {
  const fieldsAt = (...path: string[]): ManifestNode[] => service.named(...path).map(([, node]) => node);
  return [
    ...unknownAmong(fieldsAt(), SERVICE_KEYS),
    ...INNER_KEYS.flatMap(([key, known]) =>
      unknownAmong([...fieldsAt(key), ...service.all(key).flatMap(({ fields }) => fields)], [key, ...known]),
    ),
    ...unknownRuntimeOf(service),
    ...(service.one('provider').isSet ? [service.one('provider').cite('a plugin runs it')] : []),
  ];
}

export function gapsIn({ documents }: Project): Evidence[] {
  return documents.flatMap((document) => [
    ...unknownAmong(document.fields, TOP_KEYS),
    ...DEFINITION_KEYS.flatMap(([section, known]) =>
      document.at(section).fields.flatMap(({ fields }) => unknownAmong(fields, known)),
    ),
  ]);
}
