import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { type Confinement, type Fact, reachOfAddress } from '../confinement/model.ts';
import { notShown, resolveInside, rowsOf, seenAt, textAt, unreadable } from './proc-file.ts';

const SYSTEMD_STUBS = ['127.0.0.53', '127.0.0.54'];
const DOCKER_STUB = '127.0.0.11';

/** /proc shows routes but no firewall, so it can prove only that there is no way out. */
export async function egressOf(pid: number): Promise<Confinement['egress']> {
  const tables = ['route', 'ipv6_route', 'dev'].map((name) => textAt(`/proc/${pid}/net/${name}`));
  const [ipv4, ipv6 = '', devices] = await Promise.all(tables);
  if (ipv4 === undefined || devices === undefined) return unreadable(`/proc/${pid}/net/route`);
  const [, ...ipv4Routes] = rowsOf(ipv4);
  const routed = [...ipv4Routes.map(([device]) => device), ...rowsOf(ipv6).map((row) => row.at(-1))];
  // Other routing tables are not shown, so a device that has ever sent anything counts too.
  const [, , ...counters] = rowsOf(devices.replaceAll(':', ' '));
  const used = counters.filter((row) => row[9] !== '0').map(([device]) => device);
  return [...routed, ...used].every((device) => device === 'lo')
    ? seenAt([], 'its network has only loopback')
    : notShown('it has a network, and /proc does not show a firewall');
}

export async function resolversOf(pid: number): Promise<Fact<string>[]> {
  const read = (path: string): Promise<string | undefined> =>
    resolveInside(pid, path).then((inside) => textAt(`/proc/${pid}/root${inside}`), rethrowIfOutOfDescriptors);
  const text = await read('/etc/resolv.conf');
  if (text === undefined) return [unreadable(`/proc/${pid}/root/etc/resolv.conf`)];
  const listed = nameServersIn(text);
  if (listed.length === 0) return [notShown('its resolv.conf lists no name server')];
  const upstreamsOf = async (address: string): Promise<string[]> => {
    if (SYSTEMD_STUBS.includes(address)) return nameServersIn((await read('/run/systemd/resolve/resolv.conf')) ?? '');
    const forwarded = address === DOCKER_STUB ? /^# ExtServers: \[(.*)\]/m.exec(text)?.[1] : address;
    return forwarded?.replace(/host\(|\)/g, '').split(' ') ?? [];
  };
  const upstreams = await Promise.all(listed.map(upstreamsOf));
  return listed.flatMap((address, index) => {
    const behind = upstreams[index] ?? [];
    if (behind.length === 0 || behind.some((upstream) => reachOfAddress(upstream) === 'loopback')) {
      return [notShown(`${address} is a local stub, whose upstreams are not known`)];
    }
    return behind.map((upstream) =>
      seenAt(upstream, `it resolves names at ${upstream}${upstream === address ? '' : `, behind ${address}`}`),
    );
  });
}

function nameServersIn(text: string): string[] {
  return rowsOf(text).flatMap(([keyword, address]) => (keyword === 'nameserver' && address ? [address] : []));
}
