import { UsageError } from '../../model/errors.ts';
import { dig, isObject, type JsonObject, type JsonPath } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import type { Fact } from '../confinement/model.ts';
import { isUnresolved, type Written } from './model.ts';

/** A parsed file, or anything else that can say on which line a value stands. */
export interface Tree {
  path: string;
  value: unknown;
  lineOf(path: JsonPath): number | undefined;
  tagOf?(path: JsonPath): string | undefined;
  contestedKeys?(): { line: number; key: string }[];
}

/** A place in a manifest, which need not exist. */
export class ManifestNode {
  readonly value: unknown;

  constructor(
    readonly tree: Tree,
    readonly path: JsonPath = [],
  ) {
    this.value = dig(tree.value, ...path) ?? undefined;
  }

  /** For an item of a list, the key of that list. */
  get key(): string {
    return String(this.path.findLast((step) => typeof step === 'string'));
  }

  get isSet(): boolean {
    return this.value !== undefined;
  }

  get text(): string | undefined {
    return ['string', 'number', 'boolean'].includes(typeof this.value) ? String(this.value) : undefined;
  }

  /** Also in the spellings of YAML 1.1, which Kubernetes and Compose read. */
  get flag(): boolean | undefined {
    if (/^(?:true|yes|on|y)$/i.test(this.text ?? '')) return true;
    return /^(?:false|no|off|n)$/i.test(this.text ?? '') ? false : undefined;
  }

  get isUnresolved(): boolean {
    return isUnresolved(this.text ?? '');
  }

  /** The items of a list; a lone text counts as a list of one. */
  get items(): ManifestNode[] {
    if (Array.isArray(this.value)) return this.value.map((_, index) => this.at(index));
    return this.text === undefined ? [] : [this];
  }

  /** The items that are text. */
  get texts(): string[] {
    return textsOf(this.items);
  }

  get fields(): ManifestNode[] {
    return isObject(this.value) ? Object.keys(this.value).map((key) => this.at(key)) : [];
  }

  /** Compose's merge tags. */
  get tag(): string | undefined {
    return /^!(reset|override)$/.exec(this.tree.tagOf?.(this.path) ?? '')?.[1];
  }

  at(...path: JsonPath): ManifestNode {
    return new ManifestNode(this.tree, [...this.path, ...path]);
  }

  /** This block with other values for some keys. Its lines stay as they are. */
  with(fields: JsonObject): ManifestNode {
    const { tree, path, value } = this;
    const lineOf = (inner: JsonPath): number | undefined => tree.lineOf([...path, ...inner]);
    return new ManifestNode({ ...tree, value: { ...(isObject(value) && value), ...fields }, lineOf });
  }

  cite(summary: string): Evidence {
    const { tree, path } = this;
    let found: number | undefined;
    return {
      ...inFile(tree.path, undefined, summary),
      // Finding a line is slow in a large file, and few facts end up in a report.
      get line() {
        found ??= tree.lineOf(path);
        return found;
      },
    };
  }

  fact<Value>(value: Value, summary: string): Written<Value> {
    return { value, evidence: this.cite(summary) };
  }

  byDefault<Value>(value: Value, summary: string): Fact<Value> {
    return { ...this.fact(value, summary), isDefault: true };
  }

  unknown(summary = `${this.key} is ${quote(this.value)}, which the file alone does not resolve`): Fact<never> {
    return { value: undefined, evidence: this.cite(summary) };
  }

  /** As `fact`, but unknown if a variable stands here. */
  ifResolved<Value>(value: Value, summary: string): Fact<Value> {
    return this.isUnresolved ? this.unknown() : this.fact(value, summary);
  }

  /** A switch, and what it is when left out. */
  switched(ifUnset: boolean): Fact<boolean> {
    if (!this.isSet) return this.byDefault(ifUnset, `${this.key} is not set`);
    return this.flag === undefined ? this.unknown() : this.fact(this.flag, `${this.key} is ${this.flag}`);
  }

  written(summary: string): Written | undefined {
    return this.text === undefined ? undefined : this.fact(this.text, summary);
  }

  invalid(problem: string): UsageError {
    return UsageError.at(this.tree.path, this.tree.lineOf(this.path), problem);
  }

  /** Refuses settings of the wrong shape, which would otherwise read as not set. */
  expect(shape: 'list' | 'block', ...keys: string[]): void {
    for (const node of keys.map((key) => this.at(key))) {
      const fits = shape === 'list' ? Array.isArray(node.value) : isObject(node.value);
      if (node.isSet && !fits && !node.isUnresolved && !node.tag) throw node.invalid(`${node.key} must be a ${shape}.`);
    }
  }
}

export function textsOf(nodes: ManifestNode[]): string[] {
  return nodes.flatMap(({ text }) => text ?? []);
}
