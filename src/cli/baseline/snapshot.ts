import { source } from '../../define/source.ts';
import { recordOf } from '../../evidence/catalog/drift.ts';
import { LIST_KINDS, list } from '../../evidence/catalog/lists.ts';
import { servedRevisions } from '../../evidence/probes/served-revisions.ts';
import { type Software, server, softwareOf } from '../../evidence/server/server.ts';
import type { JsonObject } from '../../model/json.ts';
import type { TransportName } from '../../model/report.ts';
import { halt } from '../../model/verdict.ts';
import type { ListKind } from '../../protocol/pagination.ts';

export interface Snapshot extends Record<ListKind, ReturnType<typeof recordOf>[]> {
  transport: TransportName;
  revisions: string[];
  capabilities: JsonObject;
  identity: Software[];
}

export function perList<Value>(valueFor: (kind: ListKind) => Value): Record<ListKind, Value> {
  return Object.fromEntries(LIST_KINDS.map((kind) => [kind, valueFor(kind)])) as Record<ListKind, Value>;
}

/** What a server offers now, in the shape of a baseline entry. It halts rather than hold an incomplete list. */
export const snapshot = source({
  needs: { server, servedRevisions, ...perList(list) },
  collect({ server: live, servedRevisions: { served, doubts }, ...lists }): Snapshot {
    const unanswered = doubts.find(({ status }) => status === 'error');
    if (unanswered) halt(unanswered);
    const recordsOf = (kind: ListKind): Snapshot[ListKind] =>
      lists[kind].items.map((item) => recordOf(kind, item)).sort((a, b) => (a.name < b.name ? -1 : 1));
    return {
      transport: live.transport,
      revisions: [...served.keys()],
      identity: [softwareOf(live.identity)].filter((software) => software !== undefined),
      capabilities: live.capabilities,
      ...perList(recordsOf),
    };
  },
});
