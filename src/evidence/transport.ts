/** Which transport the server uses, as far as the scan's inputs say without contacting it. */
import { halt, notApplicable, observed, optional, type Source, source, target } from '../check.ts';
import { approved } from './baseline.ts';
import { type Written, workloads } from './manifests.ts';

export type Transport = Written<'stdio' | 'http'>;

/** What the server's commands in the manifests say. They may disagree. */
export const transportsInManifests = source({
  needs: { workloads: optional(workloads) },
  collect: ({ workloads: found = [] }): Transport[] => found.flatMap(({ transport }) => transport ?? []),
});

/** From the endpoint, or else the baseline, or else the manifests. */
export const statedTransport = source({
  needs: { target, recorded: optional(approved('transport')), written: transportsInManifests },
  collect({ target: { endpoint }, recorded, written }): Transport | undefined {
    if (endpoint)
      return { value: endpoint.kind, evidence: observed(`it is a ${endpoint.kind === 'http' ? 'URL' : 'command'}`) };
    if (recorded) return { value: recorded.value === 'stdio' ? 'stdio' : 'http', evidence: recorded.evidence };
    return written.every(({ value }) => value === written[0]?.value) ? written[0] : undefined;
  },
});

/** For a check's `applies`: not applicable once the server is known to use the other transport. */
export function unlessTransportIs(other: Transport['value']): Source<void> {
  return source({
    needs: { transport: statedTransport },
    collect({ transport }) {
      if (transport?.value === other)
        halt(notApplicable(`The server runs over ${other === 'http' ? 'HTTP' : other}.`, transport));
    },
  });
}
