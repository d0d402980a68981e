/** How a live value differs from the approved one. */

import { source, sourcePerKey } from '../../define/source.ts';
import { canonicalJson, digestOf, isObject, type JsonObject, type JsonPath, membersOf } from '../../model/json.ts';
import { count, listSome, quote } from '../../model/words.ts';
import type { ListKind } from '../../protocol/pagination.ts';
import { holdsNamedSecret, isKeyUnder, mapValues } from '../../secrets/named-values.ts';
import { Secrets } from '../../secrets/secrets.ts';
import { HIDDEN, isHiddenFormOf } from '../../secrets/spans.ts';
import type { ApprovedItem } from '../../settings/baseline.ts';
import { approved } from '../operator/baseline.ts';
import { server } from '../server/server.ts';
import { list, nameOfItem } from './lists.ts';

export interface Difference {
  kind: 'added' | 'changed' | 'withdrawn';
  /** A list, since extension ids hold dots and slashes. */
  path: JsonPath;
  approved?: unknown;
  live?: unknown;
}

/** Every leaf that differs. Key order does not count; a list is one leaf, and so are `{}`, `false` and `null`. */
export function differences(approvedValue: unknown, live: unknown, path: JsonPath = []): Difference[] {
  const isOneSidedBlock = [approvedValue, live].includes(undefined) && membersOf(approvedValue ?? live).length > 0;
  if (isOneSidedBlock || [approvedValue, live].every(isObject)) return differencesInside(approvedValue, live, path);
  if (canonicalJson(approvedValue) === canonicalJson(live)) return [];
  const kind = approvedValue === undefined ? 'added' : live === undefined ? 'withdrawn' : 'changed';
  return [{ kind, path, approved: approvedValue, live }];
}

/** How many values `differences` compares in this one. */
export function countLeaves(value: unknown): number {
  return membersOf(value).reduce((sum, [, member]) => sum + countLeaves(member), 0) || 1;
}

/** What the server advertises. Whoever vouches for it signs for just this. */
export const advertisedCapabilities = source({
  needs: { server },
  collect: ({ server: { capabilities, opening } }) => ({ value: capabilities, evidence: opening.evidence }),
  subject({ value, evidence }) {
    // Hidden by the rules alone, so that the digest is the same in every run.
    const shown = mapValues(value, '', (item, key) => (isKeyUnder(key, item) ? HIDDEN : item));
    return { digest: digestOf(new Secrets().redact(canonicalJson(shown), 'name')), evidence: [evidence] };
  },
});

function differencesInside(approvedValue: unknown, live: unknown, path: JsonPath): Difference[] {
  // Maps, so that a key such as "constructor" is not found on the prototype.
  const [before, after] = [new Map(membersOf(approvedValue)), new Map(membersOf(live))];
  const hiddenKeys = [...before.keys()].filter((key) => key.includes(HIDDEN) && !after.has(key));
  const standsFor = new Set<string>();
  return [...new Set([...after.keys(), ...before.keys()])].flatMap((key): Difference[] => {
    const hidden = before.has(key) ? undefined : hiddenKeys.find((shown) => isHiddenFormOf(shown, key));
    if (hidden === undefined) {
      return standsFor.has(key) ? [] : differences(before.get(key), after.get(key), [...path, key]);
    }
    // The key may be the approved one, so it is not known to be new.
    standsFor.add(hidden);
    return [{ kind: 'changed', path: [...path, hidden], approved: hidden, live: key }];
  });
}

/** Whether the two values may be the same, and differ only in what one of them hides. */
function isOnlyHidden({ kind, approved: before, live }: Difference): boolean {
  if (kind !== 'changed') return false;
  // Without its quotes, since a number is hidden too.
  const [from = '', to = ''] = [before, live].map((value) => canonicalJson(value).replaceAll(`"${HIDDEN}"`, HIDDEN));
  return isHiddenFormOf(from, to) || isHiddenFormOf(to, from);
}

/** `capabilities.extensions["io.example/tasks"].ttl` */
export function showPath(path: JsonPath): string {
  const steps = path.map((key) => (/^[a-z_]\w{0,119}$/i.test(String(key)) ? `.${key}` : `[${quote(key)}]`));
  return steps.join('').replace(/^\./, '');
}

/** Paths and values, for a message: `capabilities.tools.listChanged changed from false to true`. */
export function describeDrift(found: readonly Difference[]): string {
  return listSome(found.map(describeDifference), 8);
}

export function describeDifference({ kind, path, approved: before, live }: Difference): string {
  if (kind === 'added') return `${showPath(path)} is new`;
  if (kind === 'withdrawn') return `${showPath(path)} is gone`;
  const [from, to] = [quote(before), quote(live)];
  const isSecret = `${from}${to}`.includes(HIDDEN) || holdsNamedSecret(path, [before, live]);
  // Long values are cut short, perhaps before they differ.
  const showsChange = !isSecret && from !== to && !`${from}${to}`.includes('…');
  return `${showPath(path)} changed${showsChange ? ` from ${from} to ${to}` : ''}`;
}

/** An item as a baseline records it. A resource's size and age change with its content, which is not approved here. */
export function recordOf(kind: ListKind, item: JsonObject): { name: string; digest: string; definition: JsonObject } {
  const name = nameOfItem(kind, item);
  const definition = structuredClone(item);
  if (kind === 'resources') {
    delete definition.size;
    if (isObject(definition.annotations)) delete definition.annotations.lastModified;
  }
  return { name: name.trim() === '' ? '(unnamed)' : name, digest: digestOf(definition), definition };
}

/** Finds the entry that stands for a live item. The digest goes first, since a name may be recorded redacted. */
export function entryFinder<Entry extends ApprovedItem>(
  entries: readonly Entry[],
): (live: ApprovedItem) => Entry | undefined {
  const byDigest = new Map(entries.map((entry) => [pinOf(entry), entry]));
  const byName = new Map(entries.map((entry) => [entry.name, entry]));
  return ({ name, digest }) => byDigest.get(digest) ?? byName.get(name);
}

/** An entry with neither a digest nor a definition approves the name alone. */
function pinOf({ digest, definition }: ApprovedItem): string | undefined {
  return digest?.toLowerCase() ?? (definition && digestOf(definition));
}

/** The reviewer read the definition, so it has to match too, unless a part of it is redacted. */
export function isChanged(entry: ApprovedItem, live: ApprovedItem): boolean {
  if ((pinOf(entry) ?? live.digest) !== live.digest) return true;
  const reviewed = entry.definition;
  if (reviewed === undefined || JSON.stringify(reviewed).includes(HIDDEN)) return false;
  // By its digest, since a recording hides parts of the live definition.
  return digestOf(reviewed) !== live.digest;
}

/** Each path starts with the kind of list and the item's name. */
export function itemDifferences(kind: ListKind, entries: ApprovedItem[], liveItems: ApprovedItem[]): Difference[] {
  const entryOf = entryFinder(entries);
  const stillListed = new Set(liveItems.map((live) => entryOf(live)?.name));
  const withdrawn = entries.filter(({ name }) => !stillListed.has(name));
  const addedOrChanged = liveItems.flatMap((live): Difference[] => {
    const path = [kind, live.name];
    const entry = entryOf(live);
    if (!entry) return [{ kind: 'added', path }];
    if (!isChanged(entry, live)) return [];
    const all = entry.definition ? differences(entry.definition, live.definition, path) : [];
    const inside = all.filter((found) => !isOnlyHidden(found));
    return inside.length > 0 ? inside : [{ kind: 'changed', path }];
  });
  return [...addedOrChanged, ...withdrawn.map(({ name }): Difference => ({ kind: 'withdrawn', path: [kind, name] }))];
}

/**
 * All pages of a list against the baseline: the names of added and of changed items, and their exact differences.
 * Undecided if the baseline lacks the list, an error if pages are missing.
 */
export const listDrift = sourcePerKey((kind: ListKind) =>
  source({
    needs: { recorded: approved(kind), listed: list(kind) },
    collect({ recorded, listed }) {
      const live = listed.items.map((item) => recordOf(kind, item));
      const isWholeItem = ({ path, kind: how }: Difference): boolean => path.length === 2 && how !== 'changed';
      const found = itemDifferences(kind, recorded.value, live).filter((it) => !isWholeItem(it) || it.kind === 'added');
      const namesOf = (some: Difference[]): string[] => [...new Set(some.map(({ path }) => String(path[1])))];
      const summary = `approves ${count(recorded.value.length, 'item')} in ${kind}`;
      return {
        added: namesOf(found.filter(isWholeItem)),
        changed: namesOf(found.filter((it) => !isWholeItem(it))),
        differences: found,
        cited: [listed.evidence, { ...recorded.evidence, summary }],
      };
    },
  }),
);
