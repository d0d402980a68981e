/** The one judge over a set of items: records, containers, files, packages, listed tools. */
import { allOf, judgePart, type Verdict } from '../model/verdict.ts';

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
export function oldJudgeSet({ verdicts, counted, unread = [], ifNone, maxNamed = Infinity }: ItemSet): Verdict {
  const withoutFindings = counted?.judged ? counted.ifClean : ifNone;
  const parts = [...unread, ...(verdicts.length === 0 && withoutFindings ? [withoutFindings] : verdicts)];
  const worst = allOf(parts);
  const messages = [...new Set(parts.filter(({ status }) => status === worst.status).map(({ message }) => message))];
  const more = messages.length - maxNamed;
  return more > 0 ? { ...worst, message: `${messages.slice(0, maxNamed).join(' ')} And ${more} more.` } : worst;
}

/** Judges each item on its own, so that a halt in one hides no breach in another. Undefined exempts an item. */
export function oldJudgeEach<Item>(
  items: readonly Item[],
  judge: (item: Item) => Verdict | Verdict[] | undefined,
  options: SetOptions = {},
): Verdict {
  return oldJudgeSet({ verdicts: items.flatMap((item) => judgePart(() => judge(item)) ?? []), ...options });
}
