import { incompleteList, type List, NOUNS } from '../evidence/catalog/lists.ts';
import { fail, notApplicable, pass, type Verdict } from '../model/verdict.ts';
import { listSome } from '../model/words.ts';
import type { ListKind } from '../protocol/pagination.ts';

const MAX_PAGES_CITED = 4;

/**
 * Judges every item of a list by its flaws, each a phrase that names the item. A flaw on any page that was read fails
 * the row; without one, only a whole list passes.
 */
export function judgeItems(kind: ListKind, listed: List, flaws: readonly string[], allIsWell: string): Verdict {
  const cited = [listed, ...listed.pages.slice(1, MAX_PAGES_CITED)];
  if (flaws.length > 0) return fail(`${listSome(flaws)}.`, ...cited);
  const total = listed.items.length;
  const empty = total === 0 ? notApplicable(`The server has no ${NOUNS[kind]}.`, listed) : undefined;
  return incompleteList(listed) ?? empty ?? pass(`${allIsWell} (${total} listed).`, ...cited);
}
