/** The ways into and out of a unit. */

import { isIP } from 'node:net';
import { type Confinement, type Opening, reachOfAddress } from '../confinement/model.ts';
import { coversEveryAddress, halvesOf } from '../confinement/networks.ts';
import { bindIn } from './command-line.ts';
import { type Directive, hasPlaceholder, letsThrough } from './directives.ts';
import type { Workload } from './model.ts';
import { OTHER_FILTERS } from './systemd-keys.ts';
import type { Section } from './systemd-sections.ts';

export function allowsFamily(service: Section, family: string): boolean {
  const lists = service.all('RestrictAddressFamilies');
  // The word `none` starts afresh, with nothing allowed.
  const start = lists.findLastIndex(({ value }) => value === 'none');
  const later = lists.slice(start + 1);
  return start >= 0 && later.length === 0 ? false : letsThrough(later, (word) => word.toUpperCase() === family);
}

/** systemd skips any other word, such as a host name. */
function addressesIn({ words }: Directive): string[] {
  return words.filter(
    (word) =>
      /^(?:any|localhost)$/.test(word) || halvesOf(word) || isIP(word.replace(/\/\d+$/, '')) || hasPlaceholder(word),
  );
}

function isDenied(service: Section, family: string): boolean {
  const whole = family === 'AF_INET' ? /^(?:any|[\d.]+\/0)$/ : /^(?:any|[\d:]*:[\d:]*\/0)$/;
  return service
    .all('IPAddressDeny')
    .flatMap(addressesIn)
    .some((word) => whole.test(word));
}

/** It is in a network that another file sets up. */
function sharedNetworkOf(service: Section): Directive | undefined {
  return service.last('NetworkNamespacePath') ?? (service.on('PrivateNetwork') && service.last('JoinsNamespaceOf'));
}

/** The lists of every slice above a unit are added to its own. */
function sliceOf(service: Section): Directive | undefined {
  const slice = service.last('Slice');
  return slice?.value === 'system.slice' ? undefined : slice;
}

export function egressIn(service: Section): Confinement['egress'] {
  const keys = ['PrivateNetwork', 'RestrictAddressFamilies', 'IPAddressDeny', 'IPAddressAllow'];
  const unclear = sharedNetworkOf(service) ?? service.all(...keys).find(({ isUnresolved }) => isUnresolved);
  if (unclear) return unclear.unknown();
  const usable = ['AF_INET', 'AF_INET6'].filter((family) => allowsFamily(service, family));
  const cutOff = service.on('PrivateNetwork') ?? (usable.length === 0 && service.last('RestrictAddressFamilies'));
  if (cutOff) return cutOff.fact([]);
  const egress = filteredEgressIn(service, usable);
  const [other] = service.all(...OTHER_FILTERS);
  return other && egress.value === 'open' ? other.unknown(`${other.key} may limit where it connects`) : egress;
}

function filteredEgressIn(service: Section, usable: string[]): Confinement['egress'] {
  const [first] = service.all('IPAddressDeny');
  if (!first) return service.byDefault('open', 'IPAddressDeny is not set');
  const open = usable.find((family) => !isDenied(service, family));
  if (open) return first.fact('open', `IPAddressDeny leaves ${open === 'AF_INET' ? 'IPv4' : 'IPv6'} open`);
  const allowances = service.all('IPAddressAllow');
  const allowsAll = allowances.find(({ words }) => words.includes('any') || coversEveryAddress(words));
  if (allowsAll) return allowsAll.fact('open');
  const allowed = allowances.flatMap((allow) =>
    addressesIn(allow).flatMap((to) => {
      const halves = halvesOf(to)?.filter((block) => usable.includes(block.includes(':') ? 'AF_INET6' : 'AF_INET'));
      return (
        halves?.map((block) => allow.fact(block, `it may connect to ${to} (${block})`)) ??
        allow.fact(to, `it may connect to ${to}`)
      );
    }),
  );
  const slice = sliceOf(service);
  return first.fact([...allowed, ...(slice ? [slice.unknown('its slice may allow more addresses')] : [])]);
}

export function openingsOf(service: Section, sockets: Section[], command: Workload['command']): Opening[] {
  const listening = sockets
    .flatMap((socket) => socket.all('ListenStream'))
    .map((listen): Opening => {
      if (/^[/@]|^%t\//.test(listen.value)) return listen.fact('loopback');
      return listen.isUnresolved ? listen.unknown() : listen.fact(reachOfAddress(listen.value.replace(/:?\d+$/, '')));
    });
  const shared = sharedNetworkOf(service);
  if (shared) return [...listening, shared.unknown()];
  if (service.on('PrivateNetwork')) return listening;
  const bind = bindIn(command);
  const isFiltered = isDenied(service, 'AF_INET') && isDenied(service, 'AF_INET6');
  if (!isFiltered && (bind ?? listening.length > 0)) return [...listening, ...(bind ? [bind] : [])];
  if (!isFiltered) return [service.unknown('the unit does not say where it listens')];
  if (listening.length > 0) return listening;
  if (bind?.value === 'loopback') return [bind];
  const admitted = service.all('IPAddressAllow').flatMap((allow) =>
    addressesIn(allow).map((word): Opening => {
      if (reachOfAddress(word.replace(/\/(?:8|32|128)$/, '')) === 'loopback' && !/\/[0-7]$/.test(word))
        return allow.fact('loopback');
      // The list holds for both directions, so an address on it may be the gateway, or only a destination.
      const unclear = allow.unknown(`it admits ${word}`);
      return /^[\d.]+(?:\/32)?$/.test(word) ? unclear : (bind ?? unclear);
    }),
  );
  const slice = sliceOf(service);
  return [...admitted, ...(slice ? [slice.unknown('its slice may admit more addresses')] : [])];
}
