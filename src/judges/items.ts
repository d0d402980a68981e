/** The one judge over a set of items: records, containers, files, packages, listed tools. */
import { incompleteList, type List, NOUNS } from '../evidence/catalog/lists.ts';
import { allOf, fail, judgePart, notApplicable, pass, type Verdict } from '../model/verdict.ts';
import { listSome } from '../model/words.ts';
import type { ListKind } from '../protocol/pagination.ts';

const MAX_PAGES_CITED = 4;

interface SetOptions {
  /** What could not be read. It holds back a pass, and hides no breach. */
  unread?: readonly Verdict[];
  /** For a set with no item to judge, which never passes. Leave it out only where there is always one. */
  ifNone?: Verdict;
  /** How many items the message names. Default: all that decide it. */
  maxNamed?: number;
  /** Where an item without a flaw gets no verdict: how many were judged, and the pass if none has one. */
  counted?: { judged: number; ifClean: Verdict };
}

interface ItemSet extends SetOptions {
  /** One for each item or, where items are only counted, one for each kind of flaw. An exempt item has none. */
  verdicts: readonly Verdict[];
}

/** The worst verdict, in the words of the items that have it. */
export function judgeSet({ verdicts, counted, unread = [], ifNone, maxNamed = Infinity }: ItemSet): Verdict {
  const withoutFindings = counted?.judged ? counted.ifClean : ifNone;
  const parts = [...unread, ...(verdicts.length === 0 && withoutFindings ? [withoutFindings] : verdicts)];
  const worst = allOf(parts);
  const messages = [...new Set(parts.filter(({ status }) => status === worst.status).map(({ message }) => message))];
  const more = messages.length - maxNamed;
  return more > 0 ? { ...worst, message: `${messages.slice(0, maxNamed).join(' ')} And ${more} more.` } : worst;
}

/** Judges each item on its own, so that a halt in one hides no breach in another. Undefined exempts an item. */
export function judgeEach<Item>(
  items: readonly Item[],
  judge: (item: Item) => Verdict | Verdict[] | undefined,
  options: SetOptions = {},
): Verdict {
  return judgeSet({ verdicts: items.flatMap((item) => judgePart(() => judge(item)) ?? []), ...options });
}

/** For one of the server's lists. Each flaw is a phrase that names its item. */
export function judgeList(kind: ListKind, listed: List, flaws: readonly string[], allIsWell: string): Verdict {
  const cited = [listed, ...listed.pages.slice(1, MAX_PAGES_CITED)];
  const judged = listed.items.length;
  return judgeSet({
    verdicts: flaws.length > 0 ? [fail(`${listSome(flaws)}.`, ...cited)] : [],
    counted: { judged, ifClean: pass(`${allIsWell} (${judged} listed).`, ...cited) },
    unread: [incompleteList(listed) ?? []].flat(),
    ifNone: notApplicable(`The server has no ${NOUNS[kind]}.`, listed),
  });
}
