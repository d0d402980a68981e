import { CHECKS } from '../../../checks/index.ts';
import { messageOf, UsageError } from '../../model/errors.ts';
import { canonicalJson, dig, digestOf } from '../../model/json.ts';
import { today } from '../../readers/dates.ts';
import { type Document, parseDocument } from '../../readers/document.ts';
import { maxBaselineMib } from '../../readers/files.ts';
import { type BaselineEntry, entriesOf, indexOfEntry } from '../../settings/baseline.ts';
import type { Target } from '../../settings/target.ts';
import { editedText, keyAsWritten } from '../editing/document.ts';
import type { Edit } from '../editing/json.ts';
import type { Recording } from './snapshot.ts';
import { planUpdate, remarksOnHidden, type Update } from './update.ts';

export interface Outcome extends Omit<Update, 'edits'> {
  name: string;
  isNew: boolean;
  /** What an attestation has to repeat. */
  digest: string;
}

export interface Recorded {
  target: Target;
  live: Recording;
}

interface Plan extends Recorded {
  /** Of its entry. */
  index: number;
  /** Undefined for a new entry. */
  update?: Update;
}

/** About the bytes that it takes in this baseline. */
export function sizeIn({ path }: Document, value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value, null, /\.jsonc?$/i.test(path) ? 2 : 1));
}

/**
 * The text of the baseline with each server's entry added or brought up to date. If that would pass the limit, the
 * last servers are left out, and have no outcome.
 */
export function withRecordings(document: Document, recorded: Recorded[]): { text: string; outcomes: Outcome[] } {
  const before = entriesOf(document, CHECKS);
  let nextIndex = before.length;
  const wanted = recorded.map(({ target, live }): Plan => {
    const found = indexOfEntry(before, target, document);
    const update = before[found] && planFor(document, before[found], found, live);
    return { target, live, index: update ? found : nextIndex++, update };
  });
  const { plans, text } = whatFits(document, wanted, before.length);
  const edited = text === document.text ? document : parseDocument({ ...document, text });
  const after = entriesOf(edited, CHECKS);
  const touched = new Set(plans.map(({ index }) => index));
  const isRestIntact = before.every(
    (entry, index) => touched.has(index) || canonicalJson(entry) === canonicalJson(after[index]),
  );
  if (!isRestIntact) throw notWritten(document, "a YAML anchor would carry the change into another server's entry");
  const outcomes = plans.map(({ target: { name }, live, index, update }): Outcome => {
    const entry = after[index];
    const [unsaved] = entry ? planFor(edited, entry, index, live).changes : ['the entry'];
    if (unsaved) throw notWritten(document, `it would not read back as it was recorded (${unsaved})`);
    const { changes = [], remarks = [] } = update ?? {};
    return { name, isNew: !update, changes, remarks: [...remarks, ...remarksOnHidden(live)], digest: digestOf(entry) };
  });
  return { text: edited.text, outcomes };
}

function planFor(document: Document, entry: BaselineEntry, index: number, live: Recording): Update {
  const written = dig(document.value, keyAsWritten(document.value, 'servers'), index);
  return planUpdate(entry, live, Array.isArray(dig(written, keyAsWritten(written, 'identity'))));
}

function whatFits(document: Document, wanted: Plan[], entries: number): { plans: Plan[]; text: string } {
  const limitMib = maxBaselineMib(document.path);
  const weightOf = ({ update, live }: Plan): number => sizeIn(document, update?.edits ?? live);
  for (const plans = [...wanted]; plans.length > 0; ) {
    const text = apply(document, editsFor(plans, entries));
    const size = Buffer.byteLength(text);
    if (size <= limitMib * 2 ** 20) return { plans, text };
    const shareTooMuch = (size - limitMib * 2 ** 20) / Math.max(1, size - Buffer.byteLength(document.text));
    let excess = shareTooMuch * plans.reduce((sum, plan) => sum + weightOf(plan), 0);
    while (excess > 0 && plans.length > 0) excess -= weightOf(plans.pop() as Plan);
  }
  throw notWritten(document, `it would be over the limit of ${limitMib} MiB; use several files`);
}

function editsFor(plans: Plan[], entries: number): Edit[] {
  const edits = plans.flatMap(({ target: { name }, live, index, update }): Edit[] => {
    if (!update) return [{ path: ['servers', index], value: { name, recorded: today(), ...live } }];
    const dated = update.edits.length > 0 ? [...update.edits, { path: ['recorded'], value: today() }] : [];
    return dated.map(({ path, value }) => ({ path: ['servers', index, ...path], value }));
  });
  return entries > 0 ? edits : [{ path: ['servers'], value: edits.map(({ value }) => value) }];
}

function apply(document: Document, edits: Edit[]): string {
  try {
    return edits.length === 0 ? document.text : editedText(document, edits);
  } catch (error) {
    throw notWritten(document, `a value to change is a YAML alias; write it out in full (${messageOf(error)})`);
  }
}

function notWritten({ path }: Document, reason: string): UsageError {
  return UsageError.at(path, undefined, `nothing was written, since ${reason}.`);
}
