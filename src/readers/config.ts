import { isDeepStrictEqual } from 'node:util';
import { UsageError } from '../model/errors.ts';
import { dig, isObject, isText, type JsonObject, type JsonPath } from '../model/json.ts';
import type { Evidence } from '../model/report.ts';
import { inFile } from '../model/verdict.ts';
import { type Doubt, doubtAbout } from './computed-values.ts';
import type { Document } from './document.ts';
import { readTextFile } from './files.ts';
import { FilterError, type Jq, loadJq, plainPath } from './jq.ts';
import { readFilterText } from './logs/filter-text.ts';
import { flag, readAs } from './setting-types.ts';
import { unusedIn } from './unused-settings.ts';

export interface ConfigValue {
  /** Undefined when the key is absent; a list when the filter gives several values. */
  value: unknown;
  /** The name under which the file has it, unless the filter changes the value. */
  key?: string;
  /** The names of the blocks around it, the nearest first. */
  blocks?: string[];
  /** Those blocks themselves, without the lists. */
  holders?: JsonObject[];
  /** It stands in a block that is switched off, or may be. */
  mayBeUnused?: boolean;
  /** Why a value that the filter computed is no evidence, if it is none. */
  doubt?: Doubt;
  /** Names the place and the filter, never the value. */
  evidence: Evidence;
}

type Place = Pick<ConfigValue, 'key' | 'blocks' | 'holders' | 'mayBeUnused'>;

/** As `unusedIn`, for any value. A list of variables is a block, too: its items have a `name` and a `value`. */
function isUnusedIn(parent: unknown): (step: string) => boolean {
  if (!Array.isArray(parent)) return isObject(parent) ? unusedIn(parent) : () => false;
  const nameAt = (step: string | number): string => [dig(parent, Number(step), 'name')].find(isText) ?? '';
  const isUnused = unusedIn(
    Object.fromEntries(parent.map((item, index) => [nameAt(index), dig(item, 'value') ?? null])),
  );
  return (step) => isUnused(nameAt(step));
}

function withoutUnused(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const isUnused = isUnusedIn(value);
  if (Array.isArray(value)) return value.map((item, index) => (isUnused(String(index)) ? null : withoutUnused(item)));
  const used = Object.entries(value).filter(([key]) => !isUnused(key));
  return Object.fromEntries(used.map(([key, item]) => [key, withoutUnused(item)]));
}

/** A config file, read through jq with the line of each value. */
export class Config {
  readonly #json: string;

  constructor(
    readonly document: Document,
    private readonly jq: Jq,
  ) {
    this.#json = JSON.stringify(document.value);
  }

  /** The value that the operator's filter selects. `setting` names the filter in messages. */
  read(filter: string, setting: string): ConfigValue {
    const plain = plainPath(filter);
    if (plain && this.#has(plain)) return this.#found(plain, `${filter} is set`);
    try {
      const values = this.jq.run(filter, this.#json);
      // A filter that computes its value has no path. The line break ends a comment in it.
      const paths = (this.jq.run(`try [path(${filter}\n)]`, this.#json)[0] ?? []) as JsonPath[];
      const isInFile = values.length > 0 && paths.length === values.length;
      const isAbsent = values.length === 0 || (isInFile && !paths.some((path) => this.#has(path)));
      const value = values.length === 1 ? values[0] : values;
      const doubt = isAbsent || isInFile ? undefined : doubtAbout(filter, values, this.document.value, this.jq);
      const [path] = paths;
      const evidence = this.cite(
        path ?? [],
        `${filter} ${isAbsent ? 'is not set' : isInFile ? 'is set' : 'is computed'}`,
      );
      if (isAbsent) return { value: undefined, evidence };
      return { value, doubt, evidence, ...(isInFile ? this.#placeOf(paths) : this.#placeOfComputed(filter, values)) };
    } catch (error) {
      if (!(error instanceof FilterError)) throw error;
      throw UsageError.at(this.document.path, undefined, `the filter ${setting} failed: ${error.message}.`);
    }
  }

  /** The first built-in alternative that is set to a fitting value. */
  find(alternatives: string[], fits?: (value: unknown) => boolean): (ConfigValue & { path: JsonPath }) | undefined {
    const filter = alternatives.map((path) => `(try path(${path}))`).join(', ');
    const paths = this.jq.run(filter, this.#json) as JsonPath[];
    const path = paths.find((candidate) => this.#has(candidate) && (!fits || fits(this.at(candidate))));
    return path && { path, ...this.#found(path, `.${path.join('.')} is set`) };
  }

  at(path: JsonPath): unknown {
    return dig(this.document.value, ...path);
  }

  cite(path: JsonPath, summary: string): Evidence {
    return inFile(this.document.path, this.document.lineOf(path), summary);
  }

  #found(path: JsonPath, summary: string): ConfigValue {
    return { value: this.at(path), evidence: this.cite(path, summary), ...this.#placeOf([path]) };
  }

  #placeOf(paths: JsonPath[]): Place {
    const [first = []] = paths;
    const blocks = first.slice(0, -1).map(String).reverse();
    const holders = first
      .map((_, depth) => this.at(first.slice(0, depth)))
      .filter(isObject)
      .reverse();
    return { key: this.#nameOf(first), blocks, holders, mayBeUnused: paths.some((path) => this.#mayBeUnused(path)) };
  }

  /** A filter may choose between blocks, so it rests on an unused one only if it gives something else without it. */
  #placeOfComputed(filter: string, values: unknown[]): Place {
    const read = readFilterText(filter).paths.filter((path) => this.#has(path) && !isObject(this.at(path)));
    const value = values.length === 1 ? values[0] : values;
    const isLone = new Set(read.map(String)).size === 1;
    const unchanged = read.find(
      (path) => Number(this.at(path)) === value || (isLone && readAs(flag, this.at(path)) === value),
    );
    const inUse = JSON.stringify(withoutUnused(this.document.value));
    const [valuesInUse] = inUse === this.#json ? [values] : this.jq.run(`try [${filter}\n]`, inUse);
    return { ...(unchanged && this.#placeOf([unchanged])), mayBeUnused: !isDeepStrictEqual(valuesInUse, values) };
  }

  /** A list of variables has the name beside the value. */
  #nameOf(path: JsonPath): string | undefined {
    const name = path.at(-1) === 'value' ? this.at([...path.slice(0, -1), 'name']) : undefined;
    return typeof name === 'string' ? name : path.at(-1)?.toString();
  }

  #mayBeUnused(path: JsonPath): boolean {
    return path.some((step, depth) => isUnusedIn(this.at(path.slice(0, depth)))(String(step)));
  }

  #has(path: JsonPath): boolean {
    return this.at(path) !== undefined;
  }
}

export async function readConfig(path: string, role: string): Promise<Config> {
  const [{ parseConfig }, jq] = await Promise.all([import('./config-formats.ts'), loadJq()]);
  const document = await parseConfig(await readTextFile(path, role));
  // To YAML, a file in any other format may be one long text.
  if (typeof document.value !== 'object')
    throw UsageError.at(path, undefined, `the ${role} holds no keys and values. Give it as JSON, YAML or TOML.`);
  return new Config(document, jq);
}
