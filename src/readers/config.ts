import { UsageError } from '../model/errors.ts';
import { dig, type JsonPath } from '../model/json.ts';
import type { Evidence } from '../model/report.ts';
import { inFile } from '../model/verdict.ts';
import { type Doubt, doubtAbout } from './computed-values.ts';
import type { Document } from './document.ts';
import { FilterError, type Jq, loadJq, plainPath } from './jq.ts';

export interface ConfigValue {
  /** Undefined when the key is absent; a list when the filter gives several values. */
  value: unknown;
  /** The last key of its path, unless the filter computes the value. */
  key?: string;
  /** Why a value that the filter computed is no evidence, if it is none. */
  doubt?: Doubt;
  /** Names the place and the filter, never the value. */
  evidence: Evidence;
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
    if (plain && this.#has(plain))
      return { value: this.at(plain), key: String(plain.at(-1)), evidence: this.cite(plain, `${filter} is set`) };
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
      return { value: isAbsent ? undefined : value, key: path?.at(-1)?.toString(), doubt, evidence };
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
    return path && { path, value: this.at(path), evidence: this.cite(path, `.${path.join('.')} is set`) };
  }

  at(path: JsonPath): unknown {
    return dig(this.document.value, ...path);
  }

  cite(path: JsonPath, summary: string): Evidence {
    return inFile(this.document.path, this.document.lineOf(path), summary);
  }

  #has(path: JsonPath): boolean {
    return this.at(path) !== undefined;
  }
}

export async function readConfig(path: string, role: string): Promise<Config> {
  const [{ readDocument }, jq] = await Promise.all([import('./document.ts'), loadJq()]);
  return new Config(await readDocument(path, role), jq);
}
