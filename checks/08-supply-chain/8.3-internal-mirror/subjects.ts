/** What the sign-offs of 8.3 are for. A new version changes none of them. */
import { listSome, optional, runtime, source, supply, type Target } from '../../../src/check.ts';

function hostsUnder(key: 'mirrors' | 'gateways', { settings, citeSetting }: Target): supply.Reviewed[] {
  const hosts = settings[key]?.toSorted() ?? [];
  return hosts.length > 0 ? [{ key: [key, ...hosts], evidence: citeSetting([key], `${key}: ${listSome(hosts)}`) }] : [];
}

export const mirrors = source({
  collect: (_, { target }) => hostsUnder('mirrors', target),
  subject: supply.subjectOfAll,
});

/** The channels and the tools through which third-party code arrives, and the mirrors that are to serve them. */
export const channels = source({
  needs: { found: supply.serversFound, mirrors },
  collect: ({ found: { components, unplaced, installs } }): supply.Reviewed[] =>
    [...components, ...unplaced, ...installs].flatMap((item) => {
      const names = [('channel' in item && item.channel) || [], ('fetcher' in item && item.fetcher) || []].flat();
      const summary = `comes through ${[...new Set(names)].join(', by ')}`;
      return names.length > 0 ? { key: names, evidence: { ...item.evidence, summary } } : [];
    }),
  subject: supply.subjectOfAll,
});

/** The server's workloads, for where each may connect to. */
export const egressRules = source({
  needs: { found: optional(runtime.serverWorkloads) },
  collect: ({ found = [] }) => found,
  subject: (servers) =>
    supply.subjectOfAll(
      servers.map(({ egress: { value, evidence } }) => ({
        key: Array.isArray(value) ? value.map((destination) => destination.value ?? '').sort() : [value],
        evidence,
      })),
    ),
});

export const routes = source({
  needs: { found: supply.serversFound },
  collect: ({ found }, { target }): supply.Reviewed[] => [
    ...found.components.flatMap((item) => (item.kind === 'remote' ? supply.reviewOrigin(item) : [])),
    ...hostsUnder('gateways', target),
  ],
  subject: supply.subjectOfAll,
});
