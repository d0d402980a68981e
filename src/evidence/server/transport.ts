/** Which transport the server uses, as far as the scan's inputs say without contacting it. */

import { optional, type Source, source } from '../../define/source.ts';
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

const inFiles = { recorded: optional(approved('transport')), written: transportsInManifests };

/** From the endpoint or the client's entry, or else the baseline, or else the manifests. */
const statedTransport = source({
  async collect(_, scan): Promise<Transport | undefined> {
    const { endpoint, clients } = scan.target;
    if (endpoint) {
      return { value: endpoint.kind, evidence: observed(`it is a ${endpoint.kind === 'http' ? 'URL' : 'command'}`) };
    }
    // A URL that holds a variable is no endpoint.
    if (clients?.entry?.url) return { value: 'http', evidence: clients.entry.evidence };
    const { recorded, written } = await scan.gather(inFiles);
    if (recorded) return { value: recorded.value === 'stdio' ? 'stdio' : 'http', evidence: recorded.evidence };
    return written.every(({ value }) => value === written[0]?.value) ? written[0] : undefined;
  },
});

/** The one transport condition: not applicable once the server is known to use the other. Undefined while unknown. */
function onlyOver(wanted: Transport['value']): Source<Transport | undefined> {
  return source({
    needs: { stated: statedTransport },
    collect: ({ stated }) =>
      stated && stated.value !== wanted
        ? halt(notApplicable(`The server runs over ${stated.value === 'http' ? 'HTTP' : 'stdio'}.`, stated))
        : stated,
  });
}

export const overHttp = onlyOver('http');
export const overStdio = onlyOver('stdio');

/** As `overStdio`, but undecided while unknown: the same manifests or process could be an HTTP server's. */
export const surelyOverStdio = source({
  needs: inFiles,
  async collect(_, scan): Promise<void> {
    if (scan.target.clients?.entry?.words || (await scan.get(overStdio))) return;
    await scan.get(selfHosted);
    const missing = `${INPUT.clientConfig}, or ${INPUT.inBaseline('transport')}`;
    halt(undecided('Nothing shows that this server uses stdio.', missing));
  },
});
