/** Merges Compose files as Compose does. Every value keeps the place where it is written. */

import { posix } from 'node:path';
import { isObject } from '../../model/json.ts';
import { splitAssignment } from './command-line.ts';
import { ManifestNode } from './node.ts';

/** Names with a value, which may also be written as a list of `NAME=value`, or of names alone. */
const NAMED_LISTS = ['environment', 'args', 'additional_contexts', 'networks'];
/** The later value replaces the earlier one, even if it is empty. Other lists add up. */
const REPLACED = ['command', 'entrypoint', 'test'];
/** An item replaces an earlier one that has its target. */
const TARGETS = new Map<string, (item: ManifestNode) => string | undefined>([
  ['volumes', (item) => volumeOf(item).target],
  ['devices', (item) => item.at('target').text ?? fieldsOf(item).slice(0, 2).at(-1)],
  ['secrets', (item) => item.at('target').text ?? `/run/secrets/${item.text ?? item.at('source').text}`],
  ['configs', (item) => item.at('target').text ?? `/${item.text ?? item.at('source').text}`],
  ['env_file', (item) => item.text ?? item.at('path').text],
]);

/** A value after the merge. Its `node` is the last place that sets it. */
export class Merged {
  constructor(
    readonly node: ManifestNode,
    readonly fields: ReadonlyMap<string, Merged> = new Map(),
    readonly items: ManifestNode[] = [],
  ) {}

  at(...path: string[]): Merged | undefined {
    return path.reduce<Merged | undefined>((value, key) => value?.fields.get(key), this);
  }

  with(key: string, value: Merged): Merged {
    return new Merged(this.node, new Map(this.fields).set(key, value), this.items);
  }
}

/** `SOURCE:TARGET:OPTIONS`. A colon inside a variable or after a drive letter parts nothing. */
export function fieldsOf({ text = '' }: ManifestNode): string[] {
  return text.match(/(?:\b[a-z]:(?=\\)|^[a-z]:(?=\/[^:]*:\/))?(?:\$\{[^{}]*(?:\{[^{}]*\}[^{}]*)?\}|[^:])+/gi) ?? [];
}

/** The short and the long form of a mount, in one shape. */
export function volumeOf(item: ManifestNode): { type?: string; source?: string; target?: string; isReadOnly: boolean } {
  if (item.text === undefined) {
    const [type, source, target] = ['type', 'source', 'target'].map((key) => item.at(key).text);
    return { type, source, target, isReadOnly: item.at('read_only').flag === true };
  }
  const fields = fieldsOf(item);
  const [source, target, options = ''] = fields.length > 1 ? fields : [undefined, ...fields];
  return { source, target, isReadOnly: options.split(',').findLast((option) => /^r[ow]$/.test(option)) === 'ro' };
}

/** The setting of a service that stands here. A service or a variable may have the name of one. */
function settingAt({ path, key }: ManifestNode): string {
  const depth = path[0] === 'services' ? path.length - 2 : 0;
  return depth === 1 || (depth === 2 && /^(?:build|healthcheck)$/.test(String(path[2]))) ? key : '';
}

function withoutRepeats(items: ManifestNode[], setting: string): ManifestNode[] {
  const targetOf = TARGETS.get(setting);
  if (!targetOf) return items;
  const keyOf = (item: ManifestNode): unknown => {
    const target = targetOf(item);
    return target === undefined ? item : posix.join(target, '.');
  };
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

/** What one file says at this place, less what it marks with `!reset`. */
export function asWritten(node: ManifestNode): Merged {
  const setting = settingAt(node);
  const isKept = ({ tag }: ManifestNode): boolean => tag !== 'reset';
  const items = node.items.filter(isKept);
  if (setting === 'build' && node.text !== undefined) return new Merged(node, new Map([['context', new Merged(node)]]));
  if (NAMED_LISTS.includes(setting) && !isObject(node.value))
    return new Merged(node, new Map(items.map((item) => [splitAssignment(item.text ?? '')[0], new Merged(item)])));
  const fields = node.fields.filter(isKept).map((field) => [field.key, asWritten(field)] as const);
  return new Merged(node, new Map(fields), withoutRepeats(items, setting));
}

/** For a block that stands in no Compose file. */
export function asLoneService(block: ManifestNode): Merged {
  const tree = { ...block.tree, value: { services: [block.value] }, lineOf: () => block.tree.lineOf(block.path) };
  return asWritten(new ManifestNode(tree, ['services', 0]));
}

/** What is left of an earlier value once the `!reset` and `!override` at and below `later` have dropped their part. */
export function clearedBy(earlier: Merged | undefined, later: ManifestNode): Merged | undefined {
  if (!earlier || later.tag) return undefined;
  // Compose finds no name inside a list of NAME=value.
  if (!isObject(later.value) || (Array.isArray(earlier.node.value) && later.key !== 'networks')) return earlier;
  const fields = [...earlier.fields].flatMap(([key, value]) => {
    const left = clearedBy(value, later.at(key));
    return left ? [[key, left] as const] : [];
  });
  return new Merged(earlier.node, new Map(fields), earlier.items);
}

export function merge(earlier: Merged | undefined, later: Merged): Merged {
  const setting = settingAt(later.node);
  if (!earlier || REPLACED.includes(setting)) return later;
  if (!later.node.isSet) return earlier;
  const fields = new Map(earlier.fields);
  for (const [key, value] of later.fields) {
    fields.set(key, NAMED_LISTS.includes(setting) ? value : merge(fields.get(key), value));
  }
  return new Merged(later.node, fields, withoutRepeats([...earlier.items, ...later.items], setting));
}

/** A place without content, so that what a later file dropped does not show through. */
export function unsetAt({ tree, path }: ManifestNode, ...keys: string[]): ManifestNode {
  return new ManifestNode({ ...tree, value: undefined }, [...path, ...keys]);
}
