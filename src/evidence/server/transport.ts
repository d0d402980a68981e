/** Which transport the server uses, as far as the scan's inputs say without contacting it. */

import { optional, type Source, source } from '../../define/source.ts';
import { asDeclared, halt, INPUT, notApplicable, observed, undecided } from '../../model/verdict.ts';
import type { Workload, Written } from '../../readers/manifests/model.ts';
import { approved } from '../operator/baseline.ts';
import { hostedElsewhere } from '../operator/declarations.ts';
import { workloads } from '../runtime/manifests.ts';

export interface Transport extends Written<'stdio' | 'http'> {
  /** Only the baseline says so. */
  isDeclared?: boolean;
}

/** What the server's commands in the manifests say. They may disagree. */
export const transportsInManifests = source({
  needs: { workloads: optional(workloads) },
  collect: ({ workloads: found = [] }): Transport[] => found.flatMap(({ transport }) => transport ?? []),
});

const inFiles = {
  recorded: optional(approved('transport')),
  written: transportsInManifests,
  found: optional(workloads),
};

/** A bridge serves a stdio command over HTTP. A unit's socket may be the command's own standard input. */
function mayBeBridged({ kind, openings }: Workload): boolean {
  return kind !== 'systemd' && openings.some(({ value = '' }) => /loopback|address/.test(value));
}

/** From the endpoint or the client's entry, or else the baseline and the manifests, unless those disagree. */
const statedTransport = source({
  async collect(_, scan): Promise<Transport | undefined> {
    const { endpoint, clients } = scan.target;
    if (endpoint) {
      return { value: endpoint.kind, evidence: observed(`it is a ${endpoint.kind === 'http' ? 'URL' : 'command'}`) };
    }
    // A URL that holds a variable is no endpoint.
    if (clients?.entry?.url) return { value: 'http', evidence: clients.entry.evidence };
    const { recorded, written, found = [] } = await scan.gather(inFiles);
    if (!recorded) {
      const [first] = written;
      const isDoubtful = first?.value === 'stdio' && found.some(mayBeBridged);
      return !isDoubtful && written.every(({ value }) => value === first?.value) ? first : undefined;
    }
    const value = recorded.value === 'stdio' ? 'stdio' : 'http';
    const agrees = written.length === 0 || written.some((transport) => transport.value === value);
    if (agrees) return { value, evidence: recorded.evidence, isDeclared: true };
    scan.note(`The baseline's transport is ${recorded.value}, but in the manifests ${written[0]?.evidence.summary}.`);
    return undefined;
  },
});

/** The one transport condition: not applicable once the server is known to use the other. Undefined while unknown. */
function onlyOver(wanted: Transport['value']): Source<Transport | undefined> {
  return source({
    needs: { stated: statedTransport },
    collect({ stated }) {
      if (!stated || stated.value === wanted) return stated;
      const exemption = notApplicable(`The server runs over ${stated.value === 'http' ? 'HTTP' : 'stdio'}.`, stated);
      return halt(stated.isDeclared ? asDeclared(exemption) : exemption);
    },
  });
}

export const overHttp = onlyOver('http');
export const overStdio = onlyOver('stdio');

/** As `overStdio`, but undecided while unknown: the same manifests or process could be an HTTP server's. */
export const surelyOverStdio = source({
  needs: inFiles,
  async collect(_, scan): Promise<void> {
    if (scan.target.clients?.entry?.words || (await scan.get(overStdio))) return;
    // The declaration is heard last, where there is nothing to judge and no process speaks against it.
    const declared = scan.target.settings.pid === undefined && hostedElsewhere.madeIn(scan.target);
    if (declared) halt(asDeclared(notApplicable(`Declared: ${hostedElsewhere.reason}.`, declared)));
    const missing = `${INPUT.clientConfig}, or ${INPUT.inBaseline('transport')}`;
    halt(undecided('Nothing shows that this server uses stdio.', missing));
  },
});
