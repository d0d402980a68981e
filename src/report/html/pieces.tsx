/** A page in pieces. A fleet's page, as one tree or one string, would take more memory than its results. */
import type { VNode } from 'preact';
import { renderToString } from 'preact-render-to-string';

/** Text cannot pass for it, since every `<` in text is escaped. */
const PLACEHOLDER = '<template></template>';

// Rendering is synchronous, so one variable serves.
let postponed: Iterable<VNode>[] = [];

/** A list whose items are made and rendered one at a time, after what surrounds it. */
export function Each<Item>({ of, show }: { of: readonly Item[]; show: (item: Item) => VNode }): VNode {
  function* nodes(): Iterable<VNode> {
    for (const item of of) yield show(item);
  }
  postponed.push(nodes());
  return <template />;
}

export function* htmlPieces(node: VNode): Iterable<string> {
  const lists: Iterable<VNode>[] = [];
  postponed = lists;
  for (const [index, html] of renderToString(node).split(PLACEHOLDER).entries()) {
    yield html;
    for (const item of lists[index] ?? []) yield* htmlPieces(item);
  }
}
