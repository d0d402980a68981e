/** What it takes to bring a baseline entry up to a snapshot. It adds and changes, and never removes an approval. */

import {
  describeDifference,
  differences,
  entryFinder,
  isChanged,
  itemDifferences,
  showPath,
} from '../../evidence/catalog/drift.ts';
import { LIST_KINDS } from '../../evidence/catalog/lists.ts';
import type { Software } from '../../evidence/server/server.ts';
import { canonicalJson, isObject, type JsonObject, type JsonPath } from '../../model/json.ts';
import { listSome, quote } from '../../model/words.ts';
import type { ListKind } from '../../protocol/pagination.ts';
import { HIDDEN } from '../../secrets/spans.ts';
import type { ApprovedItem, BaselineEntry } from '../../settings/baseline.ts';
import type { Edit } from '../editing/json.ts';
import { POLICIES, type Recording, type Snapshot } from './snapshot.ts';

export interface Update {
  /** Paths start inside the entry. */
  edits: Edit[];
  /** For the operator: what the edits do, and where the entry and the server still differ. */
  changes: string[];
  remarks: string[];
}

/** In the file, a list of one identity may be written as its item. */
export function planUpdate(entry: BaselineEntry, live: Recording, isIdentityList: boolean): Update {
  const update: Update = { edits: [], changes: [], remarks: [] };
  for (const [key, value] of Object.entries(live)) {
    if (value === undefined || key in entry) continue;
    update.edits.push({ path: [key], value });
    update.changes.push(`${key} is now recorded`);
  }
  for (const key of POLICIES) {
    const approvedValues = [(entry as JsonObject)[key] ?? live[key]].flat();
    const outside = [live[key] ?? []].flat().filter((value) => !approvedValues.includes(value));
    if (outside.length > 0) update.remarks.push(`${key} is left as it is, without ${listSome(outside.map(quote))}`);
  }
  if (entry.identity) addIdentity(update, entry.identity, live.identity?.[0], isIdentityList);
  if (entry.capabilities) updateCapabilities(update, entry.capabilities, live.capabilities);
  for (const kind of LIST_KINDS) if (entry[kind]) updateItems(update, kind, entry[kind], live[kind]);
  return update;
}

function addIdentity(update: Update, known: Software[], software: Software | undefined, isList: boolean): void {
  if (!software || known.some((pair) => canonicalJson(pair) === canonicalJson(software))) return;
  const edit = isList
    ? { path: ['identity', known.length], value: software }
    : { path: ['identity'], value: [...known, software] };
  update.edits.push(edit);
  update.changes.push(`identity ${quote(`${software.name} ${software.version}`)} is new`);
}

/** Leaf by leaf, so that comments beside the others stay. */
function editsBetween(before: JsonObject, after: JsonObject, path: JsonPath): Edit[] {
  const [old, now] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set([...old.keys(), ...now.keys()])].flatMap((key) => {
    const [from, to] = [old.get(key), now.get(key)];
    if (isObject(from) && isObject(to)) return editsBetween(from, to, [...path, key]);
    return canonicalJson(from) === canonicalJson(to) ? [] : [{ path: [...path, key], value: to }];
  });
}

function updateCapabilities(update: Update, before: JsonObject, live: JsonObject): void {
  update.edits.push(...editsBetween(before, live, ['capabilities']).filter(({ value }) => value !== undefined));
  for (const found of differences(before, live, ['capabilities'])) {
    if (found.kind === 'withdrawn') update.remarks.push(`${showPath(found.path)} is no longer offered, and stays`);
    else update.changes.push(describeDifference(found));
  }
}

function holdsHidden(definition: JsonObject): boolean {
  return JSON.stringify(definition).includes(HIDDEN);
}

/** The digest approves what is hidden too, so the reviewer has to know where that is. */
export function remarksOnHidden(live: Recording): string[] {
  const partly = LIST_KINDS.flatMap((kind) =>
    live[kind].filter(({ definition }) => holdsHidden(definition)).map(({ name }) => showPath([kind, name])),
  );
  return partly.length > 0 ? [`parts of ${listSome(partly)} are hidden as secrets: review them on the server`] : [];
}

function updateItems(update: Update, kind: ListKind, entries: ApprovedItem[], liveItems: Snapshot[ListKind]): void {
  const entryOf = entryFinder(entries);
  // An entry that matches one live item must not be rewritten for another of the same name.
  const taken = new Set<ApprovedItem>();
  const changed: Snapshot[ListKind] = [];
  for (const live of liveItems) {
    const entry = entryOf(live);
    if (!entry || isChanged(entry, live)) {
      changed.push(live);
      continue;
    }
    taken.add(entry);
    if (entry.definition && holdsHidden(live.definition) && !holdsHidden(entry.definition))
      update.remarks.push(`${showPath([kind, live.name])} may hold a secret in the clear: delete it and record again`);
  }
  let length = entries.length;
  for (const live of changed) {
    const entry = entryOf(live);
    if (!entry || taken.has(entry)) {
      update.edits.push({ path: [kind, length++], value: live });
      continue;
    }
    taken.add(entry);
    const path = [kind, entries.indexOf(entry)];
    update.edits.push({ path: [...path, 'digest'], value: live.digest });
    if (entry.definition)
      update.edits.push(...editsBetween(entry.definition, live.definition, [...path, 'definition']));
  }
  for (const found of itemDifferences(kind, entries, liveItems)) {
    const isGone = found.kind === 'withdrawn' && found.path.length === 2;
    if (isGone) update.remarks.push(`${showPath(found.path)} is no longer listed, and stays`);
    else update.changes.push(describeDifference(found));
  }
}
