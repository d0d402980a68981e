import { randomUUID } from 'node:crypto';
import type { Report } from '../model/report.ts';

/** A list whose items are made and written one at a time. */
export class LazyList<Item> {
  constructor(
    readonly items: Iterable<Item>,
    readonly toValue: (item: Item) => unknown = (item) => item,
  ) {}
}

/** What `JSON.stringify` writes with an indent of 2, and a line break. A fleet's would not fit one string. */
export function* jsonPieces(document: object): Iterable<string> {
  const lists: LazyList<unknown>[] = [];
  const marker = randomUUID();
  const outline = JSON.stringify(
    document,
    (_, value: unknown) => {
      if (!(value instanceof LazyList)) return value;
      lists.push(value);
      return marker;
    },
    2,
  );
  for (const [index, text] of outline.split(`"${marker}"`).entries()) {
    yield text;
    const list = lists[index];
    if (!list) break;
    const indent = /^ */.exec(text.slice(text.lastIndexOf('\n') + 1))?.[0] ?? '';
    let separator = '[';
    for (const item of list.items) {
      yield `${separator}\n${indented(list.toValue(item), indent.length / 2 + 1)}`;
      separator = ',';
    }
    yield separator === '[' ? '[]' : `\n${indent}]`;
  }
  yield '\n';
}

/** Nested as deep as in the document, it is indented alike. That is faster than indenting each line afterwards. */
function indented(value: unknown, depth: number): string {
  let nested = value;
  for (let level = 0; level < depth; level += 1) nested = [nested];
  const brackets = depth * (depth + 1);
  return JSON.stringify(nested, null, 2).slice(brackets, -brackets);
}

export function renderJson(report: Report): Iterable<string> {
  return jsonPieces({ ...report, servers: new LazyList(report.servers) });
}
