import { readdir } from 'node:fs/promises';
import { SocketAddress } from 'node:net';
import { endianness } from 'node:os';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import type { Evidence } from '../../model/report.ts';
import { observed } from '../../model/verdict.ts';
import { count } from '../../model/words.ts';
import type { Fact } from '../confinement/model.ts';
import { linkAt, rowsOf, seenAt, textAt, unreadable } from './proc-file.ts';

const LISTENING = '0A';

export interface Listener {
  address: string;
  port: number;
  /** It listens inside a container or a private network, so its address says nothing of the host's. */
  isInOtherNetwork: boolean;
  evidence: Evidence;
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
      const evidence = observed(`process ${pid} listens on ${host}:${port}`);
      found.set(inode, { address, port, isInOtherNetwork: network !== ourNetwork, evidence });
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
