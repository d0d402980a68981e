import { BlockList, isIP } from 'node:net';

/** Stands for port 53 of pods in the cluster. Whether that resolver is approved is an assertion of its own. */
export const CLUSTER_DNS = "the cluster's DNS";

const SYSTEMD_NAMES = new Map([
  ['link-local', ['169.254.0.0/16', 'fe80::/64']],
  ['multicast', ['224.0.0.0/4', 'ff00::/8']],
]);

/** An address, or a block in CIDR form. */
function parseNetwork(text: string): { address: string; prefix: number; family: 'ipv4' | 'ipv6' } | undefined {
  const [, address = '', written] = /^([^/%]+)(?:%[^/]+)?(?:\/(\d+))?$/.exec(text) ?? [];
  const bits = { 4: 32, 6: 128 }[isIP(address)];
  const prefix = Number(written ?? bits);
  return bits && prefix <= bits ? { address, prefix, family: bits === 32 ? 'ipv4' : 'ipv6' } : undefined;
}

/** Also true of the two halves, `0.0.0.0/1` and `128.0.0.0/1`. */
export function coversEveryAddress(blocks: string[]): boolean {
  return blocks.some((block) => (parseNetwork(block)?.prefix ?? 32) <= 1);
}

/** The labels and the namespace of a selector, or a name. Each further one narrows it. */
function termsOf(selector: string): string[] {
  const [pods = '', namespace] = selector.toLowerCase().split(/(?:^| in |, ?)namespace /);
  const ofNamespace = namespace?.split(/, ?/).map((term) => `namespace ${term}`) ?? [];
  return [...(pods === '' && namespace ? [] : pods.split(/, ?/)), ...ofNamespace];
}

/** The IPv4 and the IPv6 block that one of systemd's names stands for. */
export function halvesOf(name: string): string[] | undefined {
  return SYSTEMD_NAMES.get(name);
}

/** Addresses, blocks and selectors by containment, anything else by name. */
export function isWithinNetwork(inner: string, outer: string): boolean {
  const halves = halvesOf(outer);
  if (halves) return halves.some((block) => isWithinNetwork(inner, block));
  // Its IPv6 half leads to the same machine, and needs no approval of its own.
  const [small, large] = [parseNetwork(inner === 'localhost' ? '127.0.0.0/8' : inner), parseNetwork(outer)];
  if (!small || !large) return termsOf(outer).every((term) => termsOf(inner).includes(term));
  const block = new BlockList();
  block.addSubnet(large.address, large.prefix, large.family);
  return small.family === large.family && small.prefix >= large.prefix && block.check(small.address, small.family);
}
