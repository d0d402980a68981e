/**
 * Makes many edits to JSON with comments in one pass. jsonc-parser's own `modify` reads the whole text again for each
 * edit, and copies it for each line that it formats.
 */
import { createScanner, type Node, parseTree } from 'jsonc-parser';
import type { JsonPath } from '../../model/json.ts';
import { childOf } from '../../readers/document.ts';

export interface Edit {
  /** All but its last step must exist. A step past the end of a list appends. */
  path: JsonPath;
  /** Undefined removes the key. */
  value: unknown;
}

interface Splice {
  start: number;
  end: number;
  text: string;
}

type Changes = Map<string | number, unknown>;

export function editJson(original: string, edits: readonly Edit[]): string {
  const text = /^\s*[{/]/.test(original) ? original : '{}';
  const root = parseTree(text, [], { allowTrailingComma: true });
  const changesIn = new Map<Node, Changes>();
  for (const { path, value } of edits) {
    const parent = path.slice(0, -1).reduce((node, step) => node && childOf(node, step), root);
    if (!parent?.children) throw new Error(`there is no ${path.slice(0, -1).join('.')}`);
    changesIn.set(parent, (changesIn.get(parent) ?? new Map()).set(path.at(-1), value));
  }
  const indentStep = /^(?:\t| {1,8})(?=")/m.exec(text)?.[0] ?? '  ';
  const splices = [...changesIn].flatMap(([parent, changes]) => splicesFor(parent, changes, text, indentStep));
  let [edited, reached] = ['', 0];
  for (const splice of splices.sort((a, b) => a.start - b.start || a.end - b.end)) {
    edited += text.slice(reached, splice.start) + splice.text;
    reached = splice.end;
  }
  return edited + text.slice(reached);
}

function splicesFor(parent: Node, changes: Changes, text: string, indentStep: string): Splice[] {
  const print = (value: unknown, margin: string): string =>
    JSON.stringify(value, null, indentStep).replaceAll('\n', `\n${margin}`);
  const members = parent.children ?? [];
  const splices: Splice[] = [];
  const removed = new Set<Node>();
  const added: string[] = [];
  const indent = indentAt(text, parent.offset);
  const inner = indent + indentStep;
  for (const [step, value] of changes) {
    const old = childOf(parent, step);
    if (old && value === undefined) removed.add(parent.type === 'object' && old.parent ? old.parent : old);
    else if (old) splices.push({ ...rangeOf(old), text: print(value, indentAt(text, old.offset)) });
    else if (value !== undefined) {
      const key = parent.type === 'object' ? `${JSON.stringify(step)}: ` : '';
      added.push(`\n${inner}${key}${print(value, inner)}`);
    }
  }
  for (const member of removed) splices.push(...removal(text, member));

  const last = members.findLast((member) => !removed.has(member));
  const comma = last && commaAfter(text, last);
  if (added.length > 0) {
    if (last && !comma) splices.push(insertion(rangeOf(last).end, ','));
    const closer = rangeOf(parent).end - 1;
    const contentEnd = endOfTextBefore(text, closer);
    const beforeCloser = text.slice(contentEnd, closer).includes('\n') ? '' : `\n${indent}`;
    splices.push(insertion(contentEnd, added.join(',') + beforeCloser));
  } else if (comma && last !== members.at(-1)) splices.push(comma);
  return splices;
}

function rangeOf({ offset, length }: Node): Omit<Splice, 'text'> {
  return { start: offset, end: offset + length };
}

function insertion(at: number, text: string): Splice {
  return { start: at, end: at, text };
}

/** Looks back only so far, since a whole file may stand on one line. */
function indentAt(text: string, offset: number): string {
  return /\n([ \t]*)[^\n]*$/.exec(text.slice(Math.max(0, offset - 500), offset))?.[1] ?? '';
}

function endOfTextBefore(text: string, offset: number): number {
  let end = offset;
  while (/\s/.test(text.charAt(end - 1))) end -= 1;
  return end;
}

/** As the splice that removes it. */
function commaAfter(text: string, member: Node): Splice | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(rangeOf(member).end);
  scanner.scan();
  const start = scanner.getTokenOffset();
  return text[start] === ',' ? { start, end: start + 1, text: '' } : undefined;
}

/** A member that has its lines to itself takes them along. */
function removal(text: string, member: Node): Splice[] {
  const { start, end } = rangeOf(member);
  const comma = commaAfter(text, member);
  const endsItsLine = /^,?\n/.test(text.slice(end, end + 2));
  return [{ start: endsItsLine ? endOfTextBefore(text, start) : start, end, text: '' }, ...(comma ? [comma] : [])];
}
