import type { Evidence } from '../../model/report.ts';
import type { Confinement, Fact, Opening } from '../confinement/model.ts';
import type { TextFile } from '../files.ts';

/** Text as it stands in the file, variables unexpanded. It may be a secret: cite the evidence, which never holds it. */
export interface Written<Value = string> {
  value: Value;
  evidence: Evidence;
}

/** A name and its value: an environment entry, a build argument, or a key of a Secret or ConfigMap. */
export interface Entry extends Written {
  name: string;
  /**
   * - `literal`: `value` stands in the file, perhaps with variables in it.
   * - `secret`: a literal that the format itself marks as secret. Base64 is decoded.
   * - `encrypted`: ciphertext stands in the file.
   * - `reference`: `value` says where it comes from, such as `Secret orders-db` or `file /etc/orders/key`.
   */
  form: 'literal' | 'secret' | 'encrypted' | 'reference';
  /** The Base64 that stands in the file, if `value` was decoded. */
  encoded?: string;
  /** For a reference to a file whose content is deployed, as that of a Kustomize generator is. */
  file?: FileUse & { path: string };
  /** Its lines are also among the commands. */
  isAlsoScript?: boolean;
}

/** What a manifest takes from a file that it names. */
export interface FileUse {
  holds: 'variables' | 'one value';
  /** The format itself marks the content as secret. */
  isSecret: boolean;
  /** What the content is called, if not as the file is. */
  key?: string;
}

export interface SecretReference extends Written {
  /** Where its content comes from, if the name does not tell. */
  origin?: string;
  /** The keys that it takes, unless it takes all. */
  parts?: string[];
}

/** An image, a download or a repository that a build takes files from. */
export interface BuildSource extends Written {
  kind: 'image' | 'url';
  /** The hex SHA-256 that the build demands of a download. */
  digest?: string;
}

/** A RUN line. Of two variables with one name, the later counts. */
export interface BuildStep extends Written<string[]> {
  variables: Entry[];
}

/** One container, Compose service, image or service unit. */
export interface Workload extends Confinement {
  kind: 'kubernetes' | 'compose' | 'dockerfile' | 'systemd';
  /** Of the Kubernetes object, the service, the unit or the Dockerfile. The containers of a pod share it. */
  name: string;
  /** Its name within a pod. */
  container?: string;
  /** It ends before the server starts. */
  isInit?: boolean;
  /** It stands in an object that is unread, such as an operator's resource. It can show a breach, and no more. */
  isFragment?: boolean;
  /** It starts only with a Compose profile. */
  isOptional?: boolean;
  /** The server's own launch command starts it. */
  isLaunched?: boolean;
  evidence: Evidence;
  /** Absent when it is built from source. */
  image?: Written;
  /** Where its command runs. */
  workingDir?: string;
  /** The data of each ConfigMap or inline Compose config that it mounts. */
  mountedSettings?: Written<unknown>[];
  /** Images that it mounts as volumes. */
  mountedImages?: Written[];
  /** Entry point and arguments, where the manifest sets them. `asRun` has the shell that an image puts before a line. */
  command?: Written<string[]> & { asRun?: string[] };
  /** What runs with it as it starts: hooks, and a unit's other commands. */
  setupCommands?: Written<string[]>[];
  /** Of an image: the part of its command that stays when another one is given. */
  entryPoint?: Written<string[]>;
  /** Of an image: what comes of the same file with a target stage, and with these named contexts. */
  buildWith?(this: void, target: string | undefined, contexts: string[]): Workload | undefined;
  /** Where it is built from source. */
  buildSources?: BuildSource[];
  /** The RUN lines of each stage that its build needs. Undefined if there are too many to read. */
  buildSteps?(this: void): BuildStep[][] | undefined;
  /** With `*` as the name of a whole file or Secret that is loaded. */
  environment: Entry[];
  /** The environment files that it loads, as absolute paths where they hold no variable. */
  environmentFiles: Written[];
  /** As `environmentFiles`, for files whose whole content it receives as a secret. */
  secretFiles?: Written[];
  /** What other systems know it as: `ServiceAccount shop/orders`, `user orders`. */
  identity?: Written;
  /** The stored secrets that it receives: `Secret shop/orders-db`, `secret db_password`, `file /etc/orders/key`. */
  secretReferences: SecretReference[];
  /** The most instances that can run at once. */
  replicas: Fact<number>;
  openings: Opening[];
  /** Its network rules and security profiles as written, of which the facts keep only a part. */
  rules?: unknown[];
  /** What asks the cluster to add a container to its pod that the manifest does not show. */
  injected?: Evidence;
  /** Where the manifest shows how clients talk to it. */
  transport?: Written<'stdio' | 'http'>;
}

/** `isAllInView`: only its effect on containers is unknown. It leads to no other file, so no text is missing. */
export type Gap = Evidence & { isAllInView?: boolean };

/** What one or more files say. */
export interface Contents {
  workloads: Workload[];
  /** Every command line, those of builds, hooks and health checks included. */
  commands: Written<string[]>[];
  /** Every named value, in a workload or not. */
  entries: Entry[];
  /** What could not be judged, such as an unrendered template. While there is one, nothing can pass. */
  gaps: Gap[];
  /** Objects that would start a container, and are left out. Each summary is the reason. */
  exempt: Evidence[];
  /** The kinds of the objects that are exempt because they are known to make no pod. */
  podlessKinds?: string[];
  /** What was read in one of several possible ways, for the report's notes. */
  notes: string[];
  /** Objects that may confine or expose a workload in ways that no reader knows, such as a Cilium policy. */
  extensions: Written<unknown>[];
}

export interface Manifests extends Contents {
  files: TextFile[];
  /** The paths of what starts nothing but may hold a secret: Compose's `.env`, and the rest of a given folder. */
  filesBeside: string[];
}

export function joinContents(parts: Partial<Contents>[]): Contents {
  return {
    workloads: parts.flatMap(({ workloads = [] }) => workloads),
    commands: parts.flatMap(({ commands = [] }) => commands),
    entries: parts.flatMap(({ entries = [] }) => entries),
    gaps: parts.flatMap(({ gaps = [] }) => gaps),
    exempt: parts.flatMap(({ exempt = [] }) => exempt),
    podlessKinds: parts.flatMap(({ podlessKinds = [] }) => podlessKinds),
    notes: parts.flatMap(({ notes = [] }) => notes),
    extensions: parts.flatMap(({ extensions = [] }) => extensions),
  };
}

/** Holds a variable or a template expression, so its value is not known before deployment. */
export function isUnresolved(text: string): boolean {
  return /\$[{(a-z_]|\{\{|\{%/i.test(text.replaceAll('$$', ''));
}

/** For a workload that is only partly in view: what is not written may be set elsewhere. */
export function withoutDefaults(workload: Workload, unknown: Fact<never>): Workload {
  const asStated = <Facts extends object>(facts: Facts): Facts => {
    const defaults = Object.entries(facts).filter(([, fact]) => fact?.isDefault);
    return { ...facts, ...Object.fromEntries(defaults.map(([name]) => [name, unknown])) };
  };
  return {
    ...asStated(workload),
    unraised: workload.unraised && asStated(workload.unraised),
    mounts: [...workload.mounts, unknown],
    openings: [...workload.openings.map((opening) => (opening.isDefault ? unknown : opening)), unknown],
  };
}

/** `orders`, `orders.service`, or `orders/server` for one container of a pod. */
export function namesOf({ name, container }: Workload): string[] {
  return [name, name.replace(/\.service$/, ''), `${name}/${container}`];
}

export function isCalled(workload: Workload, ...written: string[]): boolean {
  return namesOf(workload).some((name) => written.includes(name));
}
