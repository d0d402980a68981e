import { planUpdate, type Recording, type Update } from '../evidence/baseline-update.ts';
import { canonicalJson, dig, isObject } from '../json.ts';
import { type BaselineEntry, entriesOf, indexOfEntry } from '../settings/baseline.ts';
import { today } from '../settings/dates.ts';
import { digestOf } from '../settings/digest.ts';
import { type Document, looseKey, parseDocument } from '../settings/document.ts';
import { type Edit, editedText } from '../settings/edit-document.ts';
import { MAX_FILE_MIB } from '../settings/files.ts';
import type { Target } from '../settings/target.ts';
import { UsageError } from '../usage-error.ts';
import { messageOf } from '../words.ts';

export interface Outcome extends Omit<Update, 'edits'> {
  name: string;
  isNew: boolean;
  /** What an attestation has to repeat. */
  digest: string;
}

interface Recorded {
  target: Target;
  live: Recording;
}

/** The text of the baseline with each server's entry added or brought up to date. */
export function withRecordings(document: Document, recorded: Recorded[]): { text: string; outcomes: Outcome[] } {
  const before = entriesOf(document);
  const added: unknown[] = [];
  const plans = recorded.map(({ target, live }) => {
    const found = indexOfEntry(before, target, document);
    const update = before[found] && planFor(document, before[found], found, live);
    const index = update ? found : before.length + added.push({ name: target.name, recorded: today(), ...live }) - 1;
    return { name: target.name, live, index, update };
  });
  const edits = plans.flatMap(({ index, update }): Edit[] => {
    if (!update?.edits.length) return [];
    const dated = [...update.edits, { path: ['recorded'], value: today() }];
    return dated.map(({ path, value }) => ({ path: ['servers', index, ...path], value }));
  });
  if (before.length === 0) edits.push({ path: ['servers'], value: added });
  else edits.push(...added.map((value, offset) => ({ path: ['servers', before.length + offset], value })));

  const edited = edits.length === 0 ? document : apply(document, edits);
  const after = entriesOf(edited);
  const touched = new Set(plans.map(({ index }) => index));
  const isRestIntact = before.every(
    (entry, index) => touched.has(index) || canonicalJson(entry) === canonicalJson(after[index]),
  );
  if (!isRestIntact) throw notWritten(document, "a YAML anchor would carry the change into another server's entry");
  const outcomes = plans.map(({ name, live, index, update }): Outcome => {
    const entry = after[index];
    const [unsaved] = entry ? planFor(edited, entry, index, live).changes : ['the entry'];
    if (unsaved) throw notWritten(document, `it would not read back as it was recorded (${unsaved})`);
    return {
      name,
      isNew: !update,
      changes: update?.changes ?? [],
      remarks: update?.remarks ?? [],
      digest: digestOf(entry),
    };
  });
  return { text: edited.text, outcomes };
}

function planFor(document: Document, entry: BaselineEntry, index: number, live: Recording): Update {
  const written = dig(memberOf(document.value, 'servers'), index);
  return planUpdate(entry, (key) => memberOf(written, key), live);
}

function memberOf(value: unknown, key: string): unknown {
  return isObject(value)
    ? Object.entries(value).find(([written]) => looseKey(written) === looseKey(key))?.[1]
    : undefined;
}

function apply(document: Document, edits: Edit[]): Document {
  let text: string;
  try {
    text = editedText(document, edits);
  } catch (error) {
    throw notWritten(document, `a value to change is a YAML alias; write it out in full (${messageOf(error)})`);
  }
  if (Buffer.byteLength(text) > MAX_FILE_MIB * 2 ** 20) {
    throw notWritten(document, `it would be over the limit of ${MAX_FILE_MIB} MiB; use a file for each server`);
  }
  return parseDocument({ ...document, text });
}

function notWritten({ path }: Document, reason: string): UsageError {
  return UsageError.at(path, undefined, `nothing was written, since ${reason}.`);
}
