/** Where a unit's settings are written, but do not hold: under a prefix, or under an ordinary account's manager. */

import { accountOf, type Confinement, type Fact, unconfined } from '../confinement/model.ts';
import { raisedBy } from './container.ts';
import type { Directive } from './directives.ts';
import type { Workload, Written } from './model.ts';
import { differences } from './readings.ts';
import { confinementOf } from './systemd-confinement.ts';
import { COMMANDS, NEEDS_NAMESPACE } from './systemd-keys.ts';
import { egressIn, openingsOf } from './systemd-network.ts';
import type { Section } from './systemd-sections.ts';

export interface Command extends Written<string[]> {
  directive: Directive;
  /** `!` skips the account, and `+` the sandbox too. `!!` does nothing on a kernel that is still in use. */
  lifts?: '+' | '!';
}

/** A lone semicolon parts two commands of one line. */
function partsOf({ words }: Directive): string[][] {
  const parts: string[][] = [[]];
  for (const word of words) {
    if (word === ';') parts.push([]);
    else parts.at(-1)?.push(word);
  }
  return parts.filter(({ length }) => length > 0);
}

export function commandsIn(section: Section): Command[] {
  return section.all(...COMMANDS).flatMap((directive) =>
    partsOf(directive).map(([first = '', ...args]): Command => {
      const [prefixes = ''] = /^[-@:+!|]*/.exec(first) ?? [];
      const lifts = prefixes.includes('+') ? '+' : prefixes.split('!').length === 2 ? '!' : undefined;
      // After @, the second word is only the name that the process shows.
      const words = [first.slice(prefixes.length), ...args.slice(prefixes.includes('@') ? 1 : 0)];
      return { ...directive.fact(words, `the command of ${directive.key}`), directive, lifts };
    }),
  );
}

function strongest(commands: Command[]): Command | undefined {
  return commands.find(({ lifts }) => lifts === '+') ?? commands.find(({ lifts }) => lifts);
}

function liftedBy(lifts: Command['lifts'], fact: <Value>(value: Value) => Fact<Value>): Partial<Confinement> {
  const account = fact(accountOf('root'));
  if (lifts !== '+') return { account };
  return { account, readOnlyRoot: fact(false), noNewPrivileges: fact(false), ...unconfined(fact) };
}

/** A filter on its network may not apply, or it may be free to leave it. */
function withNetworkInDoubt(workload: Workload, unfiltered: Section, sockets: Section[], why: Fact<never>): Workload {
  const openings = openingsOf(unfiltered, sockets, workload.command);
  const isSame = openings.every(({ value }) => workload.openings.some((opening) => opening.value === value));
  const held = isSame ? workload : { ...workload, openings: [...workload.openings, why] };
  return raisedBy(held, differences(workload, { ...workload, egress: egressIn(unfiltered) }, why));
}

function startedWith(
  { lifts, directive }: Command,
  workload: Workload,
  service: Section,
  sockets: Section[],
): Workload {
  const fact = <Value>(value: Value): Fact<Value> =>
    directive.fact(value, `ExecStart has the prefix ${lifts}, which lifts that limit`);
  const lifted = { ...workload, ...liftedBy(lifts, fact) };
  if (lifts !== '+') return lifted;
  const egress = egressIn(service.without(['RestrictAddressFamilies']));
  const isOpened = egress.value === 'open' && workload.egress.value !== 'open';
  const unfiltered = service.without(['RestrictAddressFamilies', 'PrivateNetwork', 'IPAddressDeny']);
  const why = directive.unknown('ExecStart has the prefix +, so it has the rights to leave its network');
  return withNetworkInDoubt({ ...lifted, egress: isOpened ? fact('open') : egress }, unfiltered, sockets, why);
}

export function underPrefixes(workload: Workload, service: Section, sockets: Section[]): Workload {
  const commands = commandsIn(service);
  const start = strongest(commands.filter(({ directive }) => directive.key === 'ExecStart'));
  const helpers = commands.filter(({ directive }) => directive.key !== 'ExecStart');
  const helper = strongest(
    service.on('PermissionsStartOnly') ? helpers.map((one) => ({ ...one, lifts: '+' })) : helpers,
  );
  const result = start ? startedWith(start, workload, service, sockets) : workload;
  if (!helper) return result;
  // It is not the server, but it may start something that stays.
  const why = helper.directive.unknown(`${helper.directive.key} runs as root, without the limits of the server`);
  return raisedBy(
    result,
    liftedBy(helper.lifts, () => why),
  );
}

/** Such a manager cannot filter addresses. Before systemd 254 it skips what needs a namespace, unless asked for one. */
export function underUserManager(workload: Workload, service: Section, sockets: Section[]): Workload {
  const users = service.last('PrivateUsers');
  const hasNamespace = users !== undefined && users.flag !== false && !users.isUnresolved;
  const certain = service.without(['DynamicUser', 'IPAddressDeny', ...(hasNamespace ? [] : NEEDS_NAMESPACE)]);
  const unfiltered = service.unknown("a user's service manager may not enforce these limits on its network");
  const why = service.unknown("a user's service manager may not enforce this without PrivateUsers");
  const weakest = { ...confinementOf(workload.label, certain), egress: workload.egress, account: workload.account };
  const inDoubt = raisedBy(workload, differences(workload, weakest, why));
  const isNamed = service.last('User') !== undefined;
  return {
    ...withNetworkInDoubt(inDoubt, certain, sockets, unfiltered),
    ...(!isNamed && { account: service.unknown('it looks like a user unit, which runs as whoever starts it') }),
  };
}
