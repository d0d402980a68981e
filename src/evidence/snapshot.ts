import { dig, halt, isText, type JsonObject, source } from '../check.ts';
import type { ListKind } from '../protocol/pagination.ts';
import type { TransportName } from '../report/model.ts';
import { recordOf } from './drift.ts';
import { list } from './lists.ts';
import { servedRevisions } from './served-revisions.ts';
import { server } from './server.ts';

export interface Software {
  name: string;
  version: string;
}

/** A `serverInfo` or `clientInfo` that is well formed. Inventories hold one `name|version` a line, hence the ban. */
export function softwareOf(info: unknown): Software | undefined {
  const [name, version] = [dig(info, 'name'), dig(info, 'version')];
  return isText(name) && isText(version) && !/[|\r\n]/.test(name + version) ? { name, version } : undefined;
}

export interface Snapshot extends Record<ListKind, ReturnType<typeof recordOf>[]> {
  transport: TransportName;
  revisions: string[];
  capabilities: JsonObject;
  identity: Software[];
}

/** What a server offers now, in the shape of a baseline entry. It halts rather than hold an incomplete list. */
export const snapshot = source({
  needs: {
    server,
    servedRevisions,
    tools: list('tools'),
    prompts: list('prompts'),
    resources: list('resources'),
    resourceTemplates: list('resourceTemplates'),
  },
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
      tools: recordsOf('tools'),
      prompts: recordsOf('prompts'),
      resources: recordsOf('resources'),
      resourceTemplates: recordsOf('resourceTemplates'),
    };
  },
});
