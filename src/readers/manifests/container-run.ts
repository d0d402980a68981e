/** `docker run` says with flags what a Compose service says with keys, so it is read as one. */
import type { JsonObject } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { containerRun, valuesOf } from '../commands/command-line.ts';
import { splitAssignment } from './command-line.ts';
import { Service } from './compose-service.ts';
import { workloadOf } from './compose-workload.ts';
import { type Workload, withoutDefaults } from './model.ts';
import { ManifestNode } from './node.ts';

/** Undefined for any other command. Every fact is cited at `place`. */
export function containerStartedBy(words: string[], label: string, place: Evidence): Workload | undefined {
  const run = containerRun(words);
  if (!run) return undefined;
  // Docker also takes a value joined to a short flag, as in -u0.
  const options = run.options.map((option) => {
    const [, flag, start] = /^(-[uvpe])(.+)$/.exec(option.flag) ?? [];
    if (flag === undefined) return option;
    return { flag, value: option.value === undefined ? start : `${start}=${option.value}` };
  });
  const all = (...flags: string[]): string[] => valuesOf(options, ...flags);
  const switched = (name: string): string | boolean | undefined => {
    const option = options.findLast(({ flag }) => flag === name);
    return option && (option.value ?? true);
  };
  const publishesAll = options.some(({ flag }) => /^(?:-[ditq]*P[ditq]*|--publish-all)$/.test(flag));
  const block: JsonObject = {
    image: run.image,
    command: run.args,
    user: all('-u', '--user').at(-1),
    read_only: switched('--read-only'),
    privileged: switched('--privileged'),
    use_api_socket: switched('--use-api-socket'),
    cap_add: all('--cap-add').flatMap((list) => list.split(',')),
    cap_drop: all('--cap-drop').flatMap((list) => list.split(',')),
    security_opt: all('--security-opt'),
    pid: all('--pid').at(-1),
    pids_limit: all('--pids-limit').at(-1),
    network_mode: all('--network', '--net').at(-1) ?? 'bridge',
    dns: all('--dns'),
    ports: [...all('-p', '--publish'), ...(publishesAll ? ['of each EXPOSE'] : [])],
    volumes: [...all('-v', '--volume'), ...all('--mount').map(mountOf)],
    devices: all('--device'),
    volumes_from: all('--volumes-from'),
    environment: all('-e', '--env'),
    env_file: all('--env-file'),
  };
  const node = new ManifestNode({ path: place.file ?? '', value: block, lineOf: () => place.line });
  const service = new Service(label, [node]);
  const workload = { ...workloadOf(service, { documents: [], services: [service] }), label };
  // A variable where the image belongs may also hold flags.
  const isVariable = /^\$(?:\w+|\{[^}]+\})$/.test(run.image);
  return isVariable ? withoutDefaults(workload, node.unknown('a variable may add flags to the command')) : workload;
}

function mountOf(written: string): JsonObject {
  const fields = new Map(written.split(',').map(splitAssignment));
  const readOnly = ['readonly', 'ro'].some((key) => fields.has(key) && fields.get(key) !== 'false');
  const target = fields.get('target') ?? fields.get('dst') ?? fields.get('destination');
  return { type: fields.get('type'), source: fields.get('source') ?? fields.get('src'), target, read_only: readOnly };
}
