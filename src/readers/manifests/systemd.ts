import { basename, dirname } from 'node:path';
import { type Opening, reachOfAddress, unknownConfinement } from '../confinement/model.ts';
import type { TextFile } from '../files.ts';
import { bindIn, splitAssignment, startsContainers, transportIn } from './command-line.ts';
import { containerStartedBy } from './container-run.ts';
import {
  type Contents,
  contentsOf,
  type Entry,
  joinContents,
  type Workload,
  type Written,
  withoutDefaults,
} from './model.ts';
import { confinementOf } from './systemd-confinement.ts';
import { type Directive, directivesOf, type Section, sectionOf } from './unit-file.ts';

export function isUnit({ path, text }: TextFile): boolean {
  return (
    /\.(?:service|socket)$/.test(path) ||
    (!/\.ya?ml$/i.test(path) && /^[ \t]*\[(?:Unit|Service|Socket)\][ \t\r]*$/m.test(text))
  );
}

/** A drop-in belongs to the unit that its folder is named after. */
function unitNameOf(path: string): string {
  return /^(.+\.(?:service|socket))\.d$/.exec(basename(dirname(path)))?.[1] ?? basename(path);
}

export function readUnits(files: TextFile[]): Contents {
  const isDropIn = ({ path }: TextFile): boolean => unitNameOf(path) !== basename(path);
  const dropIns = files.filter(isDropIn).sort((a, b) => (basename(a.path) < basename(b.path) ? -1 : 1));
  const mains = files.filter((file) => !isDropIn(file));
  const dropInsOf = (name: string): TextFile[] => dropIns.filter(({ path }) => unitNameOf(path) === name);
  const orphans = new Set(dropIns.map(({ path }) => unitNameOf(path)));
  const units = mains.map((file) => {
    const name = basename(file.path);
    orphans.delete(name);
    return { name, directives: [file, ...dropInsOf(name)].flatMap(directivesOf) };
  });
  units.push(...[...orphans].map((name) => ({ name, directives: dropInsOf(name).flatMap(directivesOf) })));

  const sockets = units.flatMap(({ name, directives }) => {
    const socket = sectionOf(directives, 'Socket');
    return socket ? [{ socket, starts: stemOf(socket.last('Service')?.value ?? name) }] : [];
  });
  return joinContents(
    units.map(({ name, directives }) => {
      const quadlet = sectionOf(directives, 'Container');
      if (quadlet)
        return { gaps: [quadlet.start.unknown('Podman turns this file into a unit; give that unit').evidence] };
      const service = sectionOf(directives, 'Service');
      const activators = sockets.filter(({ starts }) => starts === stemOf(name)).map(({ socket }) => socket);
      return service ? readService(name, service, sectionOf(directives, 'Install'), activators) : {};
    }),
  );
}

function stemOf(unitName: string): string {
  return unitName.replace(/@?\.(?:service|socket)$/, '');
}

function commandOf(directive: Directive): Written<string[]> {
  const [program = '', ...args] = directive.words;
  return directive.fact([program.replace(/^[-@:+!|]+/, ''), ...args], `the command of ${directive.key}`);
}

function readService(
  name: string,
  service: Section,
  install: Section | undefined,
  sockets: Section[],
): Partial<Contents> {
  const label = `Unit ${name}`;
  const start = service.last('ExecStart');
  const command = start && commandOf(start);
  const user = service.last('User');
  const stdin = service.last('StandardInput');
  const isUserUnit =
    /\/systemd\/user\//.test(service.start.file) || (install?.last('WantedBy')?.value === 'default.target' && !user);
  const entries = entriesOf(service);
  const workload: Workload = {
    ...confinementOf(label, service, isUserUnit),
    kind: 'systemd',
    name,
    evidence: service.start.fact(name, label).evidence,
    command,
    transport: transportIn(command) ?? (stdin?.value === 'socket' ? stdin.fact('stdio' as const) : undefined),
    environment: entries,
    environmentFiles: service.all('EnvironmentFile').map((file) => file.fact(file.value.replace(/^-/, ''))),
    identity: user?.fact(`user ${user.value}`),
    secretReferences: entries
      .filter(({ form, value }) => form === 'reference' && value.startsWith('file '))
      .map(({ value, evidence }) => ({ value, evidence })),
    replicas: name.includes('@') ? service.start.unknown('it is a template') : service.start.fact(1, 'it is one unit'),
    openings: openingsOf(service, sockets, command),
  };
  const keys = new Set(service.directives.map(({ key }) => key).filter((key) => /^Exec(?!Paths|SearchPath)/.test(key)));
  // The unit's sandbox holds only the docker command. The server is in the container.
  const container = command && containerStartedBy(command.value, `The container of ${name}`, command.evidence);
  if (container) {
    const { environmentFiles, secretReferences } = workload;
    const own = {
      ...container,
      kind: workload.kind,
      name,
      secretReferences,
      environmentFiles: [...environmentFiles, ...container.environmentFiles],
    };
    return {
      ...contentsOf(own),
      commands: service.all(...keys).map(commandOf),
      entries: [...entries, ...container.environment],
    };
  }
  if (command && startsContainers(command.value)) {
    const elsewhere = service.start.unknown('it starts containers that another file defines').evidence;
    Object.assign(workload, unknownConfinement(label, elsewhere), {
      openings: [{ value: undefined, evidence: elsewhere }],
    });
  }
  const doubt = service.start.unknown('it has no ExecStart, so another file defines it').evidence;
  return {
    workloads: [start ? workload : withoutDefaults(workload, doubt)],
    commands: service.all(...keys).map(commandOf),
    entries,
  };
}

function entriesOf(service: Section): Entry[] {
  const variables = service.all('Environment').flatMap((directive) =>
    directive.words.flatMap((word): Entry[] => {
      const [name, value] = splitAssignment(word);
      return value === undefined ? [] : [{ name, form: 'literal', ...directive.fact(value, `Environment ${name}`) }];
    }),
  );
  const credentials = (key: string, form: Entry['form']): Entry[] =>
    service.all(key).map((directive) => {
      const [, name = '', rest] = /^([^:]*)(?::(.*))?$/s.exec(directive.value) ?? [];
      const value = form === 'reference' ? `file ${rest ?? name}` : (rest ?? '');
      return {
        name,
        form,
        ...directive.fact(value, `${key} ${rest === undefined && form !== 'reference' ? '' : name}`),
      };
    });
  return [
    ...variables,
    ...credentials('SetCredential', 'secret'),
    ...credentials('SetCredentialEncrypted', 'encrypted'),
    ...credentials('LoadCredential', 'reference'),
    ...credentials('LoadCredentialEncrypted', 'reference'),
  ];
}

function openingsOf(service: Section, sockets: Section[], command: Workload['command']): Opening[] {
  const listening = sockets
    .flatMap((socket) => socket.all('ListenStream'))
    .map((listen): Opening => {
      if (/^[/@]|^%t\//.test(listen.value)) return listen.fact('loopback');
      return listen.isUnresolved ? listen.unknown() : listen.fact(reachOfAddress(listen.value.replace(/:?\d+$/, '')));
    });
  if (listening.length > 0 || service.on('PrivateNetwork')) return listening;
  const deny = service.all('IPAddressDeny').find(({ words }) => words.includes('any'));
  if (!deny) return [bindIn(command) ?? service.start.unknown('the unit does not say where it listens')];
  const bind = bindIn(command);
  if (bind?.value === 'loopback') return [bind];
  return service.all('IPAddressAllow').flatMap((allow) =>
    allow.words.map((word): Opening => {
      if (reachOfAddress(word.replace(/\/(?:8|32|128)$/, '')) === 'loopback') return allow.fact('loopback');
      return /^[\d.]+(?:\/32)?$/.test(word)
        ? allow.fact('peer', `it admits ${word}`)
        : (bind ?? allow.unknown(`it admits ${word}`));
    }),
  );
}
