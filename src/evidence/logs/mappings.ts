/** The operator's jq filters under `map.log` and `map.hostLog`. */

import { UsageError } from '../../model/errors.ts';
import { dig, isTooDeep, type JsonPath, MAX_JSON_DEPTH } from '../../model/json.ts';
import { FilterError, type Jq, loadJq } from '../../readers/jq.ts';
import type { Entry } from '../../readers/logs/envelopes.ts';
import { plainPath } from '../../readers/plain-path.ts';
import type { Target } from '../../settings/target.ts';

export type LogGroup = 'log' | 'hostLog';

/** An escape that is half of a surrogate pair would end jq's run. Whole pairs and other escapes are passed over. */
const ESCAPE = /\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\./gi;

function safeForJq({ text, data }: Entry): string {
  if (text.length > MAX_JSON_DEPTH * 2 && isTooDeep(data)) return '{}';
  return text.includes('\\u') ? text.replace(ESCAPE, (all, half) => (half ? '\\ufffd' : all)).trim() : text.trim();
}

export class LogMappings {
  /** The mapped keys, in the order of the values that `apply` gives. */
  readonly keys: string[];
  readonly #paths: JsonPath[] = [];
  readonly #programs: { key: string; filter: string }[] = [];
  #jq: Jq | undefined;

  private constructor(
    private readonly group: LogGroup,
    private readonly target: Target,
  ) {
    const plainKeys: string[] = [];
    for (const [key, filter] of Object.entries<string>(target.settings.map?.[group] ?? {})) {
      const path = plainPath(filter);
      if (path) {
        plainKeys.push(key);
        this.#paths.push(path);
      } else this.#programs.push({ key, filter });
    }
    this.keys = [...plainKeys, ...this.#programs.map(({ key }) => key)];
  }

  /** Refuses a filter that does not compile. */
  static async load(group: LogGroup, target: Target): Promise<LogMappings> {
    const mappings = new LogMappings(group, target);
    if (mappings.#programs.length > 0) mappings.#jq = await loadJq();
    for (const { key, filter } of mappings.#programs) mappings.#run([key], `empty | (${filter}\n)`, 'null', '');
    return mappings;
  }

  /** For each entry, the first output of each filter. */
  apply(entries: readonly Entry[], file: string): unknown[][] {
    const computed = this.#programs.length > 0 && entries.length > 0 ? this.#compute(entries, file) : [];
    return entries.map(({ data }, index) => [
      ...this.#paths.map((path) => dig(data, ...path)),
      ...(computed[index] ?? []),
    ]);
  }

  #compute(entries: readonly Entry[], file: string): unknown[][] {
    const keys = this.#programs.map(({ key }) => key);
    const program = `[${this.#programs.map(({ filter }) => `(try [first(${filter}\n)] catch null)`).join(',')}]`;
    const where = ` on ${file}, from line ${entries[0]?.line}`;
    const rows = this.#run(keys, program, entries.map(safeForJq).join('\n'), where) as (unknown[] | null)[][];
    if (rows.length !== entries.length) throw this.#failure(keys, where, 'it must not stop jq or read further inputs');
    return entries.map((entry, index) =>
      this.#programs.map(({ key, filter }, place) => {
        const outputs = rows[index]?.[place];
        if (outputs) return outputs[0];
        // Run alone, it tells why.
        const onRecord = ` on ${file}:${entry.line}`;
        this.#run([key], filter, safeForJq(entry), onRecord);
        throw this.#failure([key], onRecord, 'it raised an error');
      }),
    );
  }

  #run(keys: string[], program: string, json: string, where: string): unknown[] {
    try {
      return this.#jq?.run(program, json) ?? [];
    } catch (error) {
      throw error instanceof FilterError ? this.#failure(keys, where, error.message) : error;
    }
  }

  #failure(keys: string[], where: string, cause: string): UsageError {
    const { file = 'the settings', line } = this.target.citeSetting(['map', this.group, keys[0] ?? ''], '');
    const names = keys.map((key) => `map.${this.group}.${key}`).join(' or ');
    const fix = where
      ? 'It must work on every record; "?" after a step skips those that it does not fit.'
      : 'Correct it.';
    return UsageError.at(file, line, `the filter ${names} failed${where}: ${cause}. ${fix}`);
  }
}
