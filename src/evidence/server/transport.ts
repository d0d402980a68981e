/** Which transport the server uses, as far as the scan's inputs say without contacting it. */

import { optional, source, target } from '../../define/source.ts';
import { halt, INPUT, notApplicable, observed, undecided } from '../../model/verdict.ts';
import type { Written } from '../../readers/manifests/model.ts';
import { approved } from '../operator/baseline.ts';
import { selfHosted } from '../operator/declarations.ts';
import { workloads } from '../runtime/manifests.ts';

export type Transport = Written<'stdio' | 'http'>;

/** What the server's commands in the manifests say. They may disagree. */
export const transportsInManifests = source({
  needs: { workloads: optional(workloads) },
  collect: ({ workloads: found = [] }): Transport[] => found.flatMap(({ transport }) => transport ?? []),
});

/** From the endpoint or the client's entry, or else the baseline, or else the manifests. */
const statedTransport = source({
  needs: { target, recorded: optional(approved('transport')), written: transportsInManifests },
  collect({ target: { endpoint, clients }, recorded, written }): Transport | undefined {
    if (endpoint)
      return { value: endpoint.kind, evidence: observed(`it is a ${endpoint.kind === 'http' ? 'URL' : 'command'}`) };
    // A URL that holds a variable is no endpoint.
    if (clients?.entry?.url) return { value: 'http', evidence: clients.entry.evidence };
    if (recorded) return { value: recorded.value === 'stdio' ? 'stdio' : 'http', evidence: recorded.evidence };
    return written.every(({ value }) => value === written[0]?.value) ? written[0] : undefined;
  },
});

/** For a check's `applies`: not applicable once the server is known to use stdio. */
export const unlessStdio = source({
  needs: { transport: statedTransport },
  collect({ transport }): void {
    if (transport?.value === 'stdio') halt(notApplicable('The server runs over stdio.', transport));
  },
});

/**
 * For `applies`, and for the `needs` of rows that could fail: the same manifests or process could be an HTTP server's,
 * so it is undecided while nothing says which.
 */
export const runsOverStdio = source({
  needs: { transport: statedTransport },
  async collect({ transport }, scan): Promise<void> {
    if (scan.target.clients?.entry?.words || transport?.value === 'stdio') return;
    if (transport) halt(notApplicable('The server runs over HTTP.', transport));
    await scan.get(selfHosted);
    const missing = `${INPUT.clientConfig}, or ${INPUT.inBaseline('transport')}`;
    halt(undecided('Nothing shows that this server uses stdio.', missing));
  },
});
