/** The URL that a client's entry connects to, itself or through a bridge such as mcp-remote. */
import {
  clients,
  type Evidence,
  isLoopback,
  optional,
  overHttp,
  parseWrittenUrl,
  source,
  supply,
} from '../../../src/check.ts';

export interface ClientUrl {
  origin: URL;
  evidence: Evidence;
}

/** Names by which a program or a container reaches its own machine. */
const OWN_MACHINE =
  /^(?:0\.0\.0\.0|\[::\]|\[::ffff:7f[\da-f:]+\]|(?:.+\.)?localhost\.?|host\.(?:docker|containers)\.internal)$/;

export const clientUrls = source({
  needs: { entry: optional(clients.serverEntry), launch: optional(clients.launch) },
  collect({ entry, launch }): ClientUrl[] {
    const direct = parseWrittenUrl(entry?.url);
    if (entry && direct) return [{ origin: new URL(direct.origin), evidence: entry.evidence }];
    if (!launch) return [];
    return supply
      .originsOf(launch.words)
      .flatMap((found) =>
        found.kind === 'remote' ? { origin: new URL(found.origin), evidence: launch.evidence } : [],
      );
  },
});

export function crossesNetworkInClear({ origin }: ClientUrl): boolean {
  return origin.protocol === 'http:' && !isLoopback(origin) && !OWN_MACHINE.test(origin.hostname);
}

/** A bridge speaks stdio to the client, and HTTP to the server. */
export const overHttpOrBridged = source({
  needs: { clientUrls },
  async collect({ clientUrls: urls }, scan): Promise<void> {
    if (urls.length === 0) await scan.get(overHttp);
  },
});
