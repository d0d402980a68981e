/** What the shape of task handles and state handles says about guessing them. */
import { type Citable, fail, INPUT, pass, undecided, type Verdict } from '../model/verdict.ts';
import { judgeSet } from './items.ts';

const GUESSABLE_BITS = 64;
const ENOUGH_BITS = 128;
/** Random handles share a few characters by chance. */
const MIN_SHARED_PART = 4;
const UUID_V4 = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/i;
/** As in `task_…`. Random text may start like a short or mixed-case one. */
const LABEL = /^(?:[a-z]{3,12}|[A-Z]{3,12}|[a-zA-Z]+(?=.(?:\d+|[\da-f-]{32,})$))[-_:.]/;
const LONG_RUN = /(.)\1{7}/;
/** A Unix time in decimal, and what holds a time: a ULID, a UUID v1 or v7 without its dashes, a cuid. */
const TIMES = [
  /(?<![\da-f])1[6-9]\d{8,11}(?![\da-f])/i,
  /^01[\dA-HJKMNP-TV-Z]{24}$/i,
  /^[\da-f]{12}11[ef][\da-f][89ab][\da-f]{15}$/i,
  /^01[\da-f]{10}7[\da-f]{3}[89ab][\da-f]{15}$/i,
  /^c[k-q][\da-z]{7}00[\da-z]{14}$/,
];

/** Each alphabet, its size, and how often random text in it changes between digits, lower and upper case at least. */
const ALPHABETS: [RegExp, number, number][] = [
  [/^\d*$/, 10, 0],
  [/^(?:[\da-f]*|[\dA-F]*)$/, 16, 0],
  [/^(?:[\da-z]*|[\dA-Z]*)$/, 36, 0.15],
  [/^(?=.*[a-z])(?=.*[A-Z])[\w+/=-]*$/, 64, 0.35],
];

function sharedLength(texts: string[][]): number {
  const [first = []] = texts;
  const length = first.findIndex((character, index) => texts.some((text) => text[index] !== character));
  return length < MIN_SHARED_PART ? 0 : length;
}

/** As the machine's part of an ObjectId, between its time and its counter. */
function withoutSharedMiddle(parts: string[]): string[] {
  const [first = '', ...others] = parts;
  if (others.length === 0 || others.some(({ length }) => length !== first.length)) return parts;
  const marks = Array.from(first, (character, at) => (others.every((part) => part[at] === character) ? '=' : 'x')).join(
    '',
  );
  const kept = marks.replace(/=+/g, (run) => (run.length < MIN_SHARED_PART ? 'x'.repeat(run.length) : run));
  return parts.map((part) =>
    Array.from(part)
      .filter((_, at) => kept[at] !== '=')
      .join(''),
  );
}

/** Each handle without what all of them share. */
function varyingParts(handles: string[]): string[] {
  const characters = handles.map((handle) => handle.split(''));
  const start = sharedLength(characters);
  const end = sharedLength(characters.map((text) => text.toReversed()));
  return withoutSharedMiddle(handles.map((handle) => handle.slice(start, handle.length - end)));
}

function withoutLabel(handle: string): string {
  return UUID_V4.test(handle) ? handle : handle.replace(LABEL, '');
}

/** Base64 makes any text look random. Random bytes are next to never all printable. */
function decoded(handle: string): string {
  const text = /^[\w+/-]+=*$/.test(handle) ? Buffer.from(handle, 'base64').toString('latin1') : '';
  return /^[ -~]{16,}$/.test(text) ? text : handle;
}

function bitsIn(text: string): number {
  const [, size = 95] = ALPHABETS.find(([alphabet]) => alphabet.test(text)) ?? [];
  return text.replace(/=+$/, '').length * Math.log2(size);
}

function looksRandom(text: string): boolean {
  if (LONG_RUN.test(text) || new Set(text).size < 8) return false;
  // The last group of a random UUID looks like a time now and then.
  if (UUID_V4.test(text)) return true;
  if (TIMES.some((time) => time.test(text))) return false;
  const [, , minChanges = Infinity] = ALPHABETS.find(([alphabet]) => alphabet.test(text)) ?? [];
  const changes = (text.match(/\d+|[a-z]+|[A-Z]+/g) ?? []).length - 1;
  return bitsIn(text) >= ENOUGH_BITS && changes >= minChanges * text.length;
}

/** `handles` come from different calls. */
export function judgeHandles(handles: string[], ...cited: Citable[]): Verdict {
  const verdicts = handles.length > 0 ? [judgeShape(handles, cited)] : [];
  return judgeSet({ noun: 'handle', judged: handles.length, verdicts, unread: [] });
}

function judgeShape(handles: string[], cited: Citable[]): Verdict {
  if (new Set(handles).size < handles.length) return fail('Two calls got the same handle.', ...cited);
  const bodies = handles.map((handle) => withoutLabel(decoded(withoutLabel(handle))));
  const varying = varyingParts(bodies);
  const bits = Math.max(...varying.map(bitsIn));
  if (bits < GUESSABLE_BITS) {
    const subject = handles.length > 1 ? 'What differs between the handles' : 'The handle';
    return fail(`${subject} has room for only ${Math.floor(bits)} bits, as in a counter or a time.`, ...cited);
  }
  const isUuid = bodies.every((body) => UUID_V4.test(body));
  if (!(isUuid ? bodies : varying).every(looksRandom)) {
    return undecided(`The shape does not show ${ENOUGH_BITS} random bits.`, INPUT.attestation, ...cited);
  }
  const shape = isUuid ? 'is a UUID v4' : `has room for ${ENOUGH_BITS} random bits and shows no pattern`;
  return pass(`Each handle seen ${shape}. A shape cannot prove the generator.`, ...cited);
}
