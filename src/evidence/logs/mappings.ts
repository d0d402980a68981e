/** The operator's jq filters under `map.log` and `map.hostLog`. */

import { UsageError } from '../../model/errors.ts';
import { dig, isObject, isTooDeep, type JsonObject, type JsonPath, MAX_JSON_DEPTH } from '../../model/json.ts';
import { FilterError, loadJq, plainPath } from '../../readers/jq.ts';
import { readFilterText } from '../../readers/logs/filter-text.ts';
import type { Entry } from '../../readers/logs/unwrapper.ts';
import { flag, readAs } from '../../readers/setting-types.ts';
import type { Target } from '../../settings/target.ts';
import { ALL_FIELDS } from './fields.ts';
import { readerOfPath, viewFor } from './filter-input.ts';

export type LogGroup = 'log' | 'hostLog';

const EVERY_RECORD = 'It must work on every record; "?" after a step skips those that it does not fit.';
/** An escape that is half of a surrogate pair would end jq's run. Whole pairs and other escapes are passed over. */
const ESCAPE = /\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\./gi;

function safeForJq({ text, data }: Entry): string {
  if (text.length > MAX_JSON_DEPTH * 2 && isTooDeep(data)) return '{}';
  return text.includes('\\u') ? text.replace(ESCAPE, (all, half) => (half ? '\\ufffd' : all)).trim() : text.trim();
}

/** Stands for an output that the filter supplied itself. It is neither a value, nor a "no". */
export const SUPPLIED = Symbol('supplied by the filter');

export interface LogMappings {
  /** The mapped keys, in the order of the values that `apply` gives. */
  keys: string[];
  filters: Readonly<Record<string, string>>;
  /** Keys whose filter reads nothing of a record. They count as not mapped. */
  constants: string[];
  /** Keys whose filter says yes to an empty record, as `.event = "a"` does. */
  trueOfNothing: string[];
  /** For each entry, the first output of each filter. */
  apply(entries: readonly Entry[], file: string): unknown[][];
}

/** What a filter gives for an empty record, such as the 1 of `.id // 1`. That is the operator's word. */
class Fallback {
  readonly #json: string;
  /** It is a test, and has told two records apart. */
  #isTelling = false;

  constructor(
    private readonly value: unknown,
    private readonly paths: JsonPath[],
  ) {
    this.#json = JSON.stringify(value);
  }

  /** Marks in one column the outputs that rest on nothing in their record. */
  markIn(rows: unknown[][], column: number, entries: readonly Entry[]): void {
    this.#isTelling ||= typeof this.value === 'boolean' && rows.some((row) => row[column] === !this.value);
    if (this.#isTelling) return;
    for (const [index, row] of rows.entries()) {
      if (!this.#isFromRecord(row[column], (entries[index] as Entry).data)) row[column] = SUPPLIED;
    }
  }

  #isFromRecord(output: unknown, data: JsonObject): boolean {
    const isSame = typeof output === 'object' ? JSON.stringify(output) === this.#json : output === this.value;
    if (this.paths.length === 0) return !isSame || output === false;
    return this.paths.some((path) => {
      const read = dig(data, ...path);
      return read !== undefined && read !== null && !(isSame && isObject(read));
    });
  }
}

/** The key says what a record holds. The others say which kind of record it is. */
function givesValue(key: string): boolean {
  return ALL_FIELDS.some((field) => field.key === key && field.names.length > 0);
}

/** A filter that is true whatever stands at its path does not overrule a "no" there. */
function keepNoIn(rows: unknown[][], column: number, entries: readonly Entry[], path: JsonPath): void {
  for (const [index, row] of rows.entries()) {
    const held = dig(entries[index]?.data, ...path);
    if (readAs(flag, held) === false) row[column] = held;
  }
}

/** Refuses a filter that does not compile. One that is a plain path is read without jq, which is much slower. */
export async function loadMappings(group: LogGroup, target: Target): Promise<LogMappings> {
  const filters: LogMappings['filters'] = target.settings.map?.[group] ?? {};
  const given = Object.entries(filters).map(([key, filter]) => ({
    key,
    filter,
    path: plainPath(filter),
    text: readFilterText(filter),
  }));
  const mappings = given.filter(({ text }) => !text.isConstant);
  const paths = mappings.flatMap(({ key, path }) => (path ? [{ key, read: readerOfPath(path) }] : []));
  const programs = mappings.filter(({ path }) => !path);
  const view = viewFor(programs);
  const jq = given.length > paths.length ? await loadJq() : undefined;

  function failure(keys: string[], where: string, cause: string): UsageError {
    const { file = 'the settings', line } = target.citeSetting(['map', group, keys[0] ?? ''], '');
    const names = keys.map((key) => `map.${group}.${key}`).join(' or ');
    const fix = where ? EVERY_RECORD : 'Correct it.';
    return UsageError.at(file, line, `the filter ${names} failed${where}: ${cause}. ${fix}`);
  }

  function run(keys: string[], program: string, json: string, where: string): unknown[] {
    try {
      return jq?.run(program, json) ?? [];
    } catch (error) {
      throw error instanceof FilterError ? failure(keys, where, error.message) : error;
    }
  }

  function compute(entries: readonly Entry[], file: string): unknown[][] {
    const keys = programs.map(({ key }) => key);
    const program = `[${programs.map(({ filter }) => `(try [first(${filter}\n)] catch null)`).join(',')}]`;
    const where = ` on ${file}, from line ${entries[0]?.line}`;
    const results = run(keys, program, entries.map(safeForJq).join('\n'), where) as (unknown[] | null)[][];
    if (results.length !== entries.length) throw failure(keys, where, 'it must not stop jq or read further inputs');
    return entries.map((entry, index) =>
      programs.map(({ key, filter }, place) => {
        const outputs = results[index]?.[place];
        if (outputs) return outputs[0];
        // Run without the `try`, the filter reports its own error.
        const onRecord = ` on ${file}:${entry.line}`;
        run([key], filter, safeForJq(entry), onRecord);
        throw failure([key], onRecord, 'it raised an error');
      }),
    );
  }

  for (const { key, filter, path } of given) if (!path) run([key], `empty | (${filter}\n)`, 'null', '');
  const fallbacks = programs.map(({ key, filter, text }) => {
    const [value] = run([key], `try first(${filter}\n)`, '{}', '');
    const isSilent = value === undefined || value === null || (value === false && !givesValue(key));
    return isSilent ? undefined : new Fallback(value, text.paths);
  });
  const presences = programs.map(({ key, text }) => (givesValue(key) ? text.presenceOf : undefined));
  return {
    keys: [...paths, ...programs].map(({ key }) => key),
    filters,
    constants: given.filter(({ text }) => text.isConstant).map(({ key }) => key),
    trueOfNothing: programs.filter(({ key }, column) => fallbacks[column] && !givesValue(key)).map(({ key }) => key),
    apply(entries, file) {
      const seen = programs.length > 0 ? entries.map(view) : [];
      const computed = seen.length > 0 ? compute(seen, file) : [];
      for (const [column, fallback] of fallbacks.entries()) fallback?.markIn(computed, column, seen);
      for (const [column, path] of presences.entries()) if (path) keepNoIn(computed, column, seen, path);
      return entries.map((entry, at) => [...paths.map(({ read }) => read(entry)), ...(computed[at] ?? [])]);
    },
  };
}
