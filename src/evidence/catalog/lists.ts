import { source, sourcePerKey } from '../../define/source.ts';
import { digestOf, type JsonObject } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { errored, halt, notApplicable, type Verdict } from '../../model/verdict.ts';
import { LIST_METHODS, type Listing, type ListKind, listAll } from '../../protocol/pagination.ts';
import { CODE } from '../../protocol/revisions.ts';
import { offers, server } from '../server/server.ts';

export interface List extends Listing {
  /** What to cite for the list: its first page, or the opening that did not offer it. */
  evidence: Evidence;
}

/** All pages of a list, as far as they could be read. A list that the server does not offer is empty. */
export const listSoFar = sourcePerKey((kind: ListKind) =>
  source({
    needs: { server },
    async collect({ server: live }): Promise<List> {
      if (!offers(live, kind === 'resourceTemplates' ? 'resources' : kind)) {
        return { items: [], pages: [], evidence: live.opening.evidence };
      }
      const listing = await listAll(live.session, kind, { method: LIST_METHODS[kind] });
      const [first = live.opening] = listing.pages;
      // The `resources` capability does not promise templates.
      const hasNoTemplates = kind === 'resourceTemplates' && first.error?.code === CODE.methodNotFound;
      return { ...(hasNoTemplates ? { items: [], pages: [] } : listing), evidence: first.evidence };
    },
  }),
);

/** The error for a list that could not be read to its end. Such a list can show a breach, never a pass. */
export function incompleteList({ problem, pages }: Listing): Verdict | undefined {
  const [first] = pages;
  if (!problem || !first) return undefined;
  return errored(`${first.label} could not be read to its end: ${problem}.`, ...pages.slice(-1));
}

export function requireWhole<Listed extends Listing>(listed: Listed): Listed {
  const incomplete = incompleteList(listed);
  return incomplete ? halt(incomplete) : listed;
}

/** All pages of a list; an error unless it was read to its end. */
export const list = sourcePerKey((kind: ListKind) =>
  source({ needs: { listed: listSoFar(kind) }, collect: ({ listed }): List => requireWhole(listed) }),
);

export const NOUNS = {
  tools: 'tools',
  prompts: 'prompts',
  resources: 'resources',
  resourceTemplates: 'resource templates',
};

/** As `list`, but not applicable when it is empty. Also serves in a check's `applies`. */
export const nonEmptyList = sourcePerKey((kind: ListKind) =>
  source({
    needs: { listed: list(kind) },
    collect: ({ listed }): List =>
      listed.items.length > 0 ? listed : halt(notApplicable(`The server has no ${NOUNS[kind]}.`, listed)),
  }),
);

/** The name by which a baseline knows an item. */
export function nameOfItem(kind: ListKind, item: JsonObject): string {
  const name = item[kind === 'resources' ? 'uri' : kind === 'resourceTemplates' ? 'uriTemplate' : 'name'];
  return typeof name === 'string' ? name : '(unnamed)';
}

/** As `listSoFar`, for an assertion whose attestation is about the listed items and what they take. */
export const listUnderReview = sourcePerKey((kind: ListKind) =>
  source({
    needs: { listed: listSoFar(kind) },
    collect: ({ listed }): List => listed,
    subject({ items, evidence }) {
      const digests = items.map((item) =>
        digestOf([nameOfItem(kind, item), item.arguments ?? item.inputSchema ?? null]),
      );
      return { digest: digestOf([kind, digests.sort()]), evidence: [evidence] };
    },
  }),
);

export const LIST_KINDS = Object.keys(LIST_METHODS) as ListKind[];

/** Tools, prompts, resources and templates, each as far as it could be read. */
export const allLists = source({
  needs: Object.fromEntries(LIST_KINDS.map((kind) => [kind, listSoFar(kind)])),
  collect: (lists): { kind: ListKind; listed: List }[] =>
    Object.entries(lists).map(([kind, listed]) => ({ kind: kind as ListKind, listed })),
});
