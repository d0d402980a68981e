import { source } from '../check.ts';
import { LIST_METHODS, type ListKind } from '../protocol/pagination.ts';
import { type List, listSoFar } from './lists.ts';

export const LIST_KINDS = Object.keys(LIST_METHODS) as ListKind[];

/** Tools, prompts, resources and templates, each as far as it could be read. */
export const allLists = source({
  needs: Object.fromEntries(LIST_KINDS.map((kind) => [kind, listSoFar(kind)])),
  collect: (lists): { kind: ListKind; listed: List }[] =>
    Object.entries(lists).map(([kind, listed]) => ({ kind: kind as ListKind, listed })),
});
