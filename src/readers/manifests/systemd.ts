import { indexBy } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { programOf } from '../commands/programs.ts';
import { unknownConfinement } from '../confinement/model.ts';
import type { TextFile } from '../files.ts';
import { splitAssignment, startsContainers, transportIn } from './command-line.ts';
import { containerStartedBy } from './container-run.ts';
import { type Contents, type Entry, joinContents, type Workload, withoutDefaults } from './model.ts';
import { confinementOf } from './systemd-confinement.ts';
import { dropInTargetOf, type UnitFiles, unitsAmong } from './systemd-files.ts';
import { commandsIn, underPrefixes, underUserManager } from './systemd-in-force.ts';
import { openingsOf } from './systemd-network.ts';
import { readUnitText, Section, type UnitText } from './systemd-sections.ts';

type Unit = UnitFiles & UnitText;

export function isUnit({ path, text }: TextFile): boolean {
  const hasSection = /^[ \t]*\[(?:Unit|Service|Socket)\][ \t\r]*$/m.test(text);
  const hasTheName = /\.(?:service|socket)$/.test(path) || dropInTargetOf(path) !== undefined;
  return hasTheName || (hasSection && !/\.ya?ml$/i.test(path));
}

export function readUnits(files: TextFile[]): Contents {
  const found = unitsAmong(files);
  const units = found.units.map((unit): Unit => ({ ...unit, ...readUnitText(unit.files) }));
  const sockets = units.filter(({ sections }) => sections.has('Socket'));
  const socketsNamed = indexBy(sockets, ({ name, sections }) => [
    name,
    stemOf(sections.get('Socket')?.last('Service')?.value ?? name),
  ]);
  const socketsOf = ({ name, sections }: Unit): readonly Unit[] => {
    const listed = sections.get('Service')?.all('Sockets') ?? [];
    return socketsNamed(stemOf(name), ...listed.flatMap(({ words }) => words));
  };
  const notes = [
    ...found.unused.map(({ path }) => `systemd does not apply ${path}: another file replaces it, or it is no .conf.`),
    ...units
      .flatMap(({ ignored }) => ignored)
      .map(({ summary, file, line }) => `systemd ignores ${summary}, at ${file}:${line}.`),
  ];
  return joinContents([
    ...units.flatMap((unit) => [
      inDoubtIfPartial(unit, readUnit(unit, socketsOf(unit))),
      { workloads: helperContainersOf(unit) },
    ]),
    { commands: sectionsCalled('Socket', sockets).flatMap(commandsIn), notes: [...new Set(notes)] },
  ]);
}

/** The same for a template, its instances and its socket. */
function stemOf(unitName: string): string {
  return unitName.replace(/(?:@[^@]*)?\.(?:service|socket)$/, '');
}

function sectionsCalled(name: string, units: readonly Unit[]): Section[] {
  return units.flatMap(({ sections }) => sections.get(name) ?? []);
}

/** By its folder, or else by a target that only a user's manager starts. */
function isUserUnit({ scope, sections }: Unit, service: Section): boolean {
  if (scope) return scope === 'user';
  const targets = sections.get('Install')?.all('WantedBy', 'RequiredBy') ?? [];
  const isOfSession = (target: string): boolean => /^(?:default|graphical-session)\.target$/.test(target);
  const hasAccount = service.last('User') ?? service.on('DynamicUser');
  return !hasAccount && targets.some(({ words }) => words.some(isOfSession));
}

/** The file that is out of view may set what is missing here, and add to any list. */
function inDoubtIfPartial({ files, sections }: Unit, read: Partial<Contents>): Partial<Contents> {
  const service = sections.get('Service');
  const lacksUnit = files.every(({ path }) => dropInTargetOf(path));
  if (!service || !read.workloads || (!lacksUnit && service.last('ExecStart'))) return read;
  const doubt = service.unknown(
    lacksUnit ? 'this drop-in changes a unit that was not given' : 'it has no ExecStart, so another file defines it',
  );
  const workloads = read.workloads.map((workload) => withoutDefaults(workload, doubt));
  return { ...read, workloads, gaps: [doubt.evidence] };
}

function readUnit(unit: Unit, socketUnits: readonly Unit[]): Partial<Contents> {
  const { name, sections } = unit;
  const [written, quadlet] = ['Service', 'Container'].map((heading) => sections.get(heading));
  if (quadlet) return { gaps: [quadlet.cite('Podman turns this file into a unit; give that unit')] };
  if (!written) return { gaps: withoutService(unit) };
  // The one directive of [Unit] that bears on the sandbox.
  const joined = sections.get('Unit')?.directives.filter(({ key }) => key === 'JoinsNamespaceOf') ?? [];
  const service = new Section(written.heading, [...written.directives, ...joined]);
  const sockets = sectionsCalled('Socket', socketUnits);
  const label = `Unit ${name}`;
  const commands = commandsIn(service);
  const command = commands.findLast(({ directive }) => directive.key === 'ExecStart');
  const user = service.last('User');
  const stdin = service.last('StandardInput');
  const entries = entriesOf(service);
  const confinement = confinementOf(label, service);
  const workload: Workload = {
    ...confinement,
    unread: [unit, ...socketUnits, confinement].flatMap(({ unread = [] }) => unread),
    kind: 'systemd',
    name,
    evidence: service.cite(label),
    command,
    setupCommands: commands.filter(
      (other) => other !== command && /^Exec(?:Condition|Start)/.test(other.directive.key),
    ),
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
  // The unit's sandbox holds only the docker command. The server is in the container.
  const container = command && containerStartedBy(command.value, `The container of ${name}`, command.evidence);
  if (container) {
    const { kind, secretReferences, secretFiles, setupCommands } = workload;
    const environmentFiles = [...workload.environmentFiles, ...container.environmentFiles];
    const workloads = [{ ...container, kind, name, secretReferences, secretFiles, environmentFiles, setupCommands }];
    return { workloads, commands, entries: [...entries, ...container.environment] };
  }
  const startsUnit = programOf(command?.value[0]) === 'systemd-run';
  if (command && (startsUnit || startsContainers(command.value))) {
    const elsewhere = service.unknown(
      startsUnit ? 'it starts another unit' : 'it starts containers that another file defines',
    );
    const unseen = { ...workload, ...unknownConfinement(label, elsewhere), openings: [elsewhere] };
    return { workloads: [unseen], commands, entries };
  }
  const managed = isUserUnit(unit, service) ? underUserManager(workload, service, sockets) : workload;
  const inForce = underPrefixes(managed, service, sockets);
  return { workloads: [inForce], commands, entries };
}

/** Those that another command than the server's own starts, as for a migration. */
function helperContainersOf(unit: Unit): Workload[] {
  const commands = sectionsCalled('Service', [unit]).flatMap(commandsIn);
  const main = commands.findLast(({ directive }) => directive.key === 'ExecStart');
  return commands
    .filter((command) => command !== main)
    .flatMap(({ value, evidence, directive: { key } }) => {
      const container = containerStartedBy(value, `The container of ${key} in ${unit.name}`, evidence);
      return container ? { ...container, kind: 'systemd', name: unit.name, isInit: key !== 'ExecStart' } : [];
    });
}

/** A timer or a socket starts nothing itself. Anything else may, as Podman's other files do. */
function withoutService({ name, sections, files: [file] }: Unit): Evidence[] {
  const startsNothing = ['Socket', 'Timer', 'Path', 'Slice', 'Mount', 'Automount'].some((kind) => sections.has(kind));
  if (startsNothing || name.endsWith('.target') || !file) return [];
  return [inFile(file.path, undefined, 'there is no [Service] section to judge')];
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
