import { basename, dirname } from 'node:path';
import { indexBy } from '../../model/lookup.ts';
import { type Opening, reachOfAddress, unknownConfinement } from '../confinement/model.ts';
import type { TextFile } from '../files.ts';
import { bindIn, splitAssignment, startsContainers, transportIn } from './command-line.ts';
import { containerStartedBy } from './container-run.ts';
import { type Directive, type Section, sectionsOf } from './directives.ts';
import { type Contents, type Entry, joinContents, type Workload, type Written, withoutDefaults } from './model.ts';
import { confinementOf } from './systemd-confinement.ts';

interface Unit {
  name: string;
  sections: Map<string, Section>;
}

export function isUnit({ path, text }: TextFile): boolean {
  const hasSection = /^[ \t]*\[(?:Unit|Service|Socket)\][ \t\r]*$/m.test(text);
  return /\.(?:service|socket)$/.test(path) || (hasSection && !/\.ya?ml$/i.test(path));
}

/** A drop-in belongs to the unit that its folder is named after. */
function unitNameOf(path: string): string {
  return /^(.+\.(?:service|socket))\.d$/.exec(basename(dirname(path)))?.[1] ?? basename(path);
}

export function readUnits(files: TextFile[]): Contents {
  const isDropIn = ({ path }: TextFile): boolean => unitNameOf(path) !== basename(path);
  const dropIns = files.filter(isDropIn).sort((a, b) => (basename(a.path) < basename(b.path) ? -1 : 1));
  const unitOf = (name: string, ...main: TextFile[]): Unit => ({
    name,
    sections: sectionsOf([...main, ...dropIns.filter(({ path }) => unitNameOf(path) === name)]),
  });
  const units = files.filter((file) => !isDropIn(file)).map((file) => unitOf(basename(file.path), file));
  for (const name of dropIns.map(({ path }) => unitNameOf(path))) {
    if (!units.some((unit) => unit.name === name)) units.push(unitOf(name));
  }
  const socketsByService = indexBy(units, ({ name, sections }) =>
    sections.has('Socket') ? [stemOf(sections.get('Socket')?.last('Service')?.value ?? name)] : [],
  );
  return joinContents(units.map((unit) => readUnit(unit, socketsByService(stemOf(unit.name)))));
}

function stemOf(unitName: string): string {
  return unitName.replace(/@?\.(?:service|socket)$/, '');
}

function commandOf(directive: Directive): Written<string[]> {
  const [program = '', ...args] = directive.words;
  return directive.fact([program.replace(/^[-@:+!|]+/, ''), ...args], `the command of ${directive.key}`);
}

function readUnit({ name, sections }: Unit, sockets: readonly Unit[]): Partial<Contents> {
  const [service, install, quadlet] = ['Service', 'Install', 'Container'].map((heading) => sections.get(heading));
  if (quadlet) return { gaps: [quadlet.cite('Podman turns this file into a unit; give that unit')] };
  if (!service) return {};
  const label = `Unit ${name}`;
  const start = service.last('ExecStart');
  const command = start && commandOf(start);
  const user = service.last('User');
  const stdin = service.last('StandardInput');
  const isUserUnit =
    /\/systemd\/user\//.test(service.tree.path) || (install?.last('WantedBy')?.value === 'default.target' && !user);
  const entries = entriesOf(service);
  const workload: Workload = {
    ...confinementOf(label, service, isUserUnit),
    kind: 'systemd',
    name,
    evidence: service.cite(label),
    command,
    transport: transportIn(command) ?? (stdin?.value === 'socket' ? stdin.fact('stdio' as const) : undefined),
    environment: entries,
    environmentFiles: service.all('EnvironmentFile').map((file) => file.fact(file.value.replace(/^-/, ''))),
    secretFiles: service.all('LoadCredential').flatMap((directive) => {
      const path = /^[^:]*:(\/.*)$/.exec(directive.value)?.[1];
      return path === undefined ? [] : directive.fact(path, 'the file of a credential');
    }),
    identity: user?.fact(`user ${user.value}`),
    secretReferences: entries.filter(({ form }) => form === 'reference'),
    replicas: name.includes('@') ? service.unknown('it is a template') : service.fact(1, 'it is one unit'),
    openings: openingsOf(service, sockets, command),
    rules: service.all('SystemCallFilter', 'AppArmorProfile', 'SELinuxContext').map(({ value }) => value),
  };
  const keys = new Set(service.directives.map(({ key }) => key).filter((key) => /^Exec(?!Paths|SearchPath)/.test(key)));
  const commands = service.all(...keys).map(commandOf);
  // The unit's sandbox holds only the docker command. The server is in the container.
  const container = command && containerStartedBy(command.value, `The container of ${name}`, command.evidence);
  if (container) {
    const { kind, secretReferences, secretFiles } = workload;
    const environmentFiles = [...workload.environmentFiles, ...container.environmentFiles];
    const workloads = [{ ...container, kind, name, secretReferences, secretFiles, environmentFiles }];
    return { workloads, commands, entries: [...entries, ...container.environment] };
  }
  if (command && startsContainers(command.value)) {
    const elsewhere = service.unknown('it starts containers that another file defines');
    Object.assign(workload, unknownConfinement(label, elsewhere), { openings: [elsewhere] });
  }
  const doubt = service.unknown('it has no ExecStart, so another file defines it');
  return { workloads: [start ? workload : withoutDefaults(workload, doubt)], commands, entries };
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
      if (form === 'reference') return { name, form, ...directive.fact(`file ${rest ?? name}`, `${key} ${name}`) };
      // Without a colon, what looks like the name may be the secret.
      return { name, form, ...directive.fact(rest ?? '', `${key} ${rest === undefined ? '' : name}`) };
    });
  return [
    ...variables,
    ...credentials('SetCredential', 'secret'),
    ...credentials('SetCredentialEncrypted', 'encrypted'),
    ...credentials('LoadCredential', 'reference'),
    ...credentials('LoadCredentialEncrypted', 'reference'),
  ];
}

function openingsOf(service: Section, sockets: readonly Unit[], command: Workload['command']): Opening[] {
  const listening = sockets
    .flatMap(({ sections }) => sections.get('Socket')?.all('ListenStream') ?? [])
    .map((listen): Opening => {
      if (/^[/@]|^%t\//.test(listen.value)) return listen.fact('loopback');
      return listen.isUnresolved ? listen.unknown() : listen.fact(reachOfAddress(listen.value.replace(/:?\d+$/, '')));
    });
  if (listening.length > 0 || service.on('PrivateNetwork')) return listening;
  const bind = bindIn(command);
  const deniesAll = service.all('IPAddressDeny').some(({ words }) => words.includes('any'));
  if (!deniesAll) return [bind ?? service.unknown('the unit does not say where it listens')];
  if (bind?.value === 'loopback') return [bind];
  return service.all('IPAddressAllow').flatMap((allow) =>
    allow.words.map((word): Opening => {
      if (reachOfAddress(word.replace(/\/(?:8|32|128)$/, '')) === 'loopback') return allow.fact('loopback');
      // The list holds for both directions, so an address on it may be the gateway, or only a destination.
      const admitted = allow.unknown(`it admits ${word}`);
      return /^[\d.]+(?:\/32)?$/.test(word) ? admitted : (bind ?? admitted);
    }),
  );
}
