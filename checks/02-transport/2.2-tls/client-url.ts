/** The URL that a client's entry connects to, itself or through a bridge such as mcp-remote. */
import { clients, type Evidence, isLoopback, optional, overHttp, source, supply } from '../../../src/check.ts';

export interface ClientUrl {
  origin: URL;
  evidence: Evidence;
}

/** Names by which a program or a container reaches its own machine. */
const OWN_MACHINE =
  /^(?:0\.0\.0\.0|\[::\]|\[::ffff:7f[\da-f:]+\]|(?:.+\.)?localhost\.?|host\.(?:docker|containers)\.internal)$/;

const launched = source({
  needs: { launch: optional(clients.launch) },
  collect: ({ launch }) =>
    launch ? supply.originsOf(launch.words, launch.env).map((found) => ({ ...found, evidence: launch.evidence })) : [],
});

export const clientUrls = source({
  needs: { entry: optional(clients.serverEntry), launched },
  collect({ entry, launched: found }): ClientUrl[] {
    const ends = entry?.url === undefined ? found : [{ ...supply.remoteAt(entry.url), evidence: entry.evidence }];
    return ends.flatMap((item) => {
      const origin = item.kind === 'remote' ? item.origin : item.kind === 'hidden' ? item.portless : undefined;
      return origin ? { origin: new URL(origin), evidence: item.evidence } : [];
    });
  },
});

export function crossesNetworkInClear({ origin }: ClientUrl): boolean {
  return origin.protocol === 'http:' && !isLoopback(origin) && !OWN_MACHINE.test(origin.hostname);
}

/** A bridge speaks stdio to the client, and HTTP to the server. */
export const overHttpOrBridged = source({
  needs: { clientUrls, launched },
  async collect({ clientUrls: urls, launched: found }, scan): Promise<void> {
    const mayBeBridged = found.some((item) => item.kind === 'hidden' && item.mayBeRemote);
    if (urls.length === 0 && !mayBeBridged) await scan.get(overHttp);
  },
});
