import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { type Confinement, type Fact, reachOfAddress } from '../confinement/model.ts';
import { rowsOf, seenAt, textAt, unreadable } from './proc-file.ts';
import { pathInside } from './root.ts';

const SYSTEMD_STUBS = ['127.0.0.53', '127.0.0.54'];
const DOCKER_STUB = '127.0.0.11';

/** /proc shows routes but no firewall, so it can prove only that there is no way out. */
export async function egressOf(pid: number): Promise<Confinement['egress']> {
  const [ipv4, ipv6 = ''] = await Promise.all(
    ['route', 'ipv6_route'].map((name) => textAt(`/proc/${pid}/net/${name}`)),
  );
  const devices = await textAt(`/proc/${pid}/net/dev`);
  if (ipv4 === undefined || devices === undefined) return unreadable(`/proc/${pid}/net/route`);
  const routed = [
    ...rowsOf(ipv4)
      .slice(1)
      .map((row) => row[0]),
    ...rowsOf(ipv6).map((row) => row.at(-1)),
  ];
  // Other routing tables are not shown, so a device that has ever sent anything counts too.
  const used = rowsOf(devices.replaceAll(':', ' '))
    .slice(2)
    .filter((row) => row[9] !== '0')
    .map((row) => row[0]);
  return [...routed, ...used].every((device) => device === 'lo')
    ? seenAt([], 'its network has only loopback')
    : seenAt<never>(undefined, 'it has a network, and /proc does not show a firewall');
}

export async function resolversOf(pid: number): Promise<Fact<string>[]> {
  const read = async (path: string): Promise<string | undefined> => textAt(await pathInside(pid, path));
  const text = await read('/etc/resolv.conf').catch(rethrowIfOutOfDescriptors);
  if (text === undefined) return [unreadable(`/proc/${pid}/root/etc/resolv.conf`)];
  const listed = nameServersIn(text);
  if (listed.length === 0) return [seenAt<string>(undefined, 'its resolv.conf lists no name server')];
  const upstreamsOf = async (address: string): Promise<string[]> => {
    if (SYSTEMD_STUBS.includes(address))
      return nameServersIn((await read('/run/systemd/resolve/resolv.conf').catch(rethrowIfOutOfDescriptors)) ?? '');
    const forwarded = address === DOCKER_STUB ? /^# ExtServers: \[(.*)\]/m.exec(text)?.[1] : address;
    return forwarded?.replace(/host\(|\)/g, '').split(' ') ?? [];
  };
  const upstreams = await Promise.all(listed.map(upstreamsOf));
  return listed.flatMap((address, index) => {
    const behind = upstreams[index] ?? [];
    if (behind.length === 0 || behind.some((upstream) => reachOfAddress(upstream) === 'loopback')) {
      return [seenAt<string>(undefined, `${address} is a local stub, whose upstreams are not known`)];
    }
    return behind.map((upstream) =>
      seenAt(upstream, `it resolves names at ${upstream}${upstream === address ? '' : `, behind ${address}`}`),
    );
  });
}

function nameServersIn(text: string): string[] {
  return rowsOf(text).flatMap(([keyword, address]) => (keyword === 'nameserver' && address ? [address] : []));
}
