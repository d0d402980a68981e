/** The one judge over a set of items: records, containers, files, packages, listed tools. */
import { incompleteList, type List, NOUNS } from '../evidence/catalog/lists.ts';
import { allOf, fail, judgePart, notApplicable, pass, undecided, type Verdict } from '../model/verdict.ts';
import { count, listSome } from '../model/words.ts';
import type { ListKind } from '../protocol/pagination.ts';

const MAX_PAGES_CITED = 4;
const MAX_NAMED = 5;

/** Items that were left out, or could not be read, for one reason. */
export interface Several<Reason> {
  reason: Reason;
  count: number;
}

interface SetOptions {
  /** One item, in the singular. Its plural must end in an added "s", or be given beside it. */
  noun: string | [singular: string, plural: string];
  /** What could not be read, each undecided or an error. It holds back a pass, and hides no breach. */
  unread: readonly (Verdict | Several<Verdict>)[];
  /** For a set with no item to judge. It is never a pass. Default: undecided, or not applicable if all are exempt. */
  ifNone?: Verdict;
  /** Each reason follows "3 exempt:". */
  exempt?: readonly Several<string>[];
}

interface ItemSet extends SetOptions {
  judged: number;
  /** On the judged items: one for each, or only one for each kind of flaw. */
  verdicts: readonly Verdict[];
  /** The pass, if `verdicts` is empty. */
  ifClean?: Verdict;
}

function total(groups: readonly Several<unknown>[]): number {
  return groups.reduce((sum, group) => sum + group.count, 0);
}

/** The worst verdict, in the words of the items that have it, and with how many of all items it rests on. */
export function judgeSet(set: ItemSet): Verdict {
  const { judged, verdicts, ifClean } = set;
  const exempt = (set.exempt ?? []).filter((group) => group.count > 0);
  const unread = set.unread.map((item) => ('reason' in item ? item : { reason: item, count: 1 }));
  const items = { judged, exempt: total(exempt), unread: total(unread) };
  const [singular = '', plural = `${singular}s`] = [set.noun].flat();
  const reasons = listSome([...new Set(exempt.map(({ reason }) => reason.replace(/\.$/, '')))], 3);

  const gaps = unread.filter((group) => group.count > 0).map(({ reason }) => reason);
  const found = verdicts.length > 0 ? verdicts : judged > 0 && ifClean ? [ifClean] : [];
  const parts = [...gaps, ...found];
  if (parts.length === 0) {
    const none =
      items.exempt > 0
        ? notApplicable(`Every ${singular} is exempt: ${reasons}.`)
        : undecided(`There is no ${singular} to judge.`, `at least one ${singular}`);
    parts.push(set.ifNone ?? none);
  }
  const worst = allOf(parts);
  if (worst.status === 'compliant' && (judged === 0 || items.unread > 0)) {
    throw new Error(`a pass over ${plural} rests on none, or on one that was not read`);
  }
  const messages = [...new Set(parts.filter(({ status }) => status === worst.status).map(({ message }) => message))];
  const more = messages.length > MAX_NAMED ? ` And ${messages.length - MAX_NAMED} more.` : '';
  const tally = [
    `Judged ${judged} of ${count(judged + items.exempt + items.unread, singular, plural)}`,
    items.unread > 0 && `${items.unread} unread`,
    items.exempt > 0 && `${items.exempt} exempt: ${reasons}`,
  ].filter(Boolean);
  const isTallied = worst.status === 'compliant' || (judged > 0 && items.unread > 0);
  const message = messages.slice(0, MAX_NAMED).join(' ') + more + (isTallied ? ` ${tally.join('; ')}.` : '');
  return { ...worst, message, items };
}

/**
 * Judges each item on its own, so that a halt in one hides no breach in another.
 * An item that is not applicable is exempt for that reason, and one that is left open counts as unread.
 */
export function judgeEach<Item>(
  items: readonly Item[],
  judge: (item: Item) => Verdict | Verdict[],
  options: SetOptions,
): Verdict {
  const all = items.map((item) => allOf([judgePart(() => judge(item))].flat()));
  const having = (...statuses: Verdict['status'][]): Verdict[] => all.filter(({ status }) => statuses.includes(status));
  const verdicts = having('compliant', 'non-compliant');
  const exempted = having('not-applicable');
  return judgeSet({
    ...options,
    verdicts,
    judged: verdicts.length,
    unread: [...options.unread, ...having('undecided', 'error')],
    exempt: [...(options.exempt ?? []), ...exempted.map(({ message }) => ({ reason: message, count: 1 }))],
    ifNone: options.ifNone ?? (exempted.length > 0 ? allOf(exempted) : undefined),
  });
}

/** As `judgeEach`, for parts that the check itself fixes, such as its own probes. They are no set, and not counted. */
export function judgeParts<Part>(parts: readonly Part[], judge: (part: Part) => Verdict | Verdict[]): Verdict {
  return allOf(parts.flatMap((part) => judgePart(() => judge(part))));
}

/** For one of the server's lists. Each flaw is a phrase that names its item. */
export function judgeList(kind: ListKind, listed: List, flaws: readonly string[], allIsWell: string): Verdict {
  const cited = [listed, ...listed.pages.slice(1, MAX_PAGES_CITED)];
  return judgeSet({
    noun: NOUNS[kind].replace(/s$/, ''),
    judged: listed.items.length,
    verdicts: flaws.length > 0 ? [fail(`${listSome(flaws)}.`, ...cited)] : [],
    ifClean: pass(`${allIsWell}.`, ...cited),
    unread: [incompleteList(listed) ?? []].flat(),
    ifNone: notApplicable(`The server has no ${NOUNS[kind]}.`, listed),
  });
}
