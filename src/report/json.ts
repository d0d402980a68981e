import { randomUUID } from 'node:crypto';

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
  const postponeLists = (_: string, value: unknown): unknown => {
    if (!(value instanceof LazyList)) return value;
    lists.push(value);
    return marker;
  };
  for (const [index, text] of JSON.stringify(document, postponeLists, 2).split(`"${marker}"`).entries()) {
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

/** A report or a comparison, whose long lists are all at its top level. */
export function renderJson(document: object): Iterable<string> {
  const members = Object.entries(document).map(([key, item]) => [key, Array.isArray(item) ? new LazyList(item) : item]);
  return jsonPieces(Object.fromEntries(members));
}
