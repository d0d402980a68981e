import { readdir } from 'node:fs/promises';
import { SocketAddress } from 'node:net';
import { endianness } from 'node:os';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { count } from '../../model/words.ts';
import { type Confinement, type Fact, type Opening, reachOfAddress } from '../confinement/model.ts';
import { linkAt, notShown, resolveInside, rowsOf, seenAt, textAt, unreadable } from './proc-file.ts';

const SYSTEMD_STUBS = ['127.0.0.53', '127.0.0.54'];
const DOCKER_STUB = '127.0.0.11';
const LISTENING = '0A';

export interface Listener extends Opening {
  port: number;
  /** It listens inside a container or a private network, so its address says nothing of the host's. */
  isInOtherNetwork: boolean;
}

/** /proc shows routes but no firewall, so it can prove only that there is no way out. */
export async function egressOf(pid: number): Promise<Pick<Confinement, 'egress' | 'hasNetwork'>> {
  const tables = ['route', 'ipv6_route', 'dev'].map((name) => textAt(`/proc/${pid}/net/${name}`));
  const [ipv4, ipv6 = '', devices] = await Promise.all(tables);
  if (ipv4 === undefined || devices === undefined) return { egress: unreadable(`/proc/${pid}/net/route`) };
  const [, ...ipv4Routes] = rowsOf(ipv4);
  const routed = [...ipv4Routes.map(([device]) => device), ...rowsOf(ipv6).map((row) => row.at(-1))];
  // Other routing tables are not shown, so a device that has ever sent anything counts too.
  const [, , ...counters] = rowsOf(devices.replaceAll(':', ' '));
  const used = counters.filter((row) => row[9] !== '0').map(([device]) => device);
  return [...routed, ...used].every((device) => device === 'lo')
    ? { hasNetwork: false, egress: seenAt([], 'its network has only loopback') }
    : { hasNetwork: true, egress: notShown('it has a network, and /proc does not show a firewall') };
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
  const behindEach = listed.map(async (address) => {
    const upstreams = await upstreamsOf(address);
    if (upstreams.length === 0 || upstreams.some((upstream) => reachOfAddress(upstream) === 'loopback')) {
      return [notShown(`${address} is a local stub, whose upstreams are not known`)];
    }
    return upstreams.map((at) =>
      seenAt(at, `it resolves names at ${at}${at === address ? '' : `, behind ${address}`}`),
    );
  });
  return (await Promise.all(behindEach)).flat();
}

function nameServersIn(text: string): string[] {
  return rowsOf(text).flatMap(([keyword, address]) => (keyword === 'nameserver' && address ? [address] : []));
}

/** The listening TCP sockets that these processes hold. Nothing connects to them. */
export async function listenersOf(pids: number[]): Promise<Fact<Listener[]>> {
  const ourNetwork = await linkAt('/proc/self/ns/net');
  const found = new Map<string, Listener>();
  for (const pid of pids) {
    const descriptors = await readdir(`/proc/${pid}/fd`).catch(rethrowIfOutOfDescriptors);
    const network = await linkAt(`/proc/${pid}/ns/net`);
    const tables = await Promise.all(['tcp', 'tcp6'].map((name) => textAt(`/proc/${pid}/net/${name}`)));
    if (!descriptors || !network || tables[0] === undefined) return unreadable(`/proc/${pid}/fd`);
    const held = new Set(await Promise.all(descriptors.map((descriptor) => linkAt(`/proc/${pid}/fd/${descriptor}`))));
    for (const [, local = '', , state, , , , , , inode = ''] of rowsOf(tables.join('\n'))) {
      if (state !== LISTENING || !held.has(`socket:[${inode}]`)) continue;
      const [hex = '', hexPort = ''] = local.split(':');
      const [address, port] = [addressOf(hex), Number.parseInt(hexPort, 16)];
      const host = address.includes(':') ? `[${address}]` : address;
      const opening = seenAt(reachOfAddress(address), `process ${pid} listens on ${host}:${port}`);
      found.set(inode, { ...opening, port, isInOtherNetwork: network !== ourNetwork });
    }
  }
  const searched = `${count(pids.length, 'process', 'processes')} from ${pids[0]} down`;
  return seenAt([...found.values()], `${count(found.size, 'listening TCP socket')} in ${searched}`);
}

/** The kernel prints each 32-bit word in the machine's own byte order. */
function addressOf(hex: string): string {
  const bytes = Buffer.from(hex, 'hex');
  if (endianness() === 'LE') bytes.swap32();
  if (bytes.length === 4) return bytes.join('.');
  return new SocketAddress({ address: bytes.toString('hex').replace(/(.{4})(?!$)/g, '$1:'), family: 'ipv6' }).address;
}
