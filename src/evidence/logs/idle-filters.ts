/** A filter with a typing mistake selects nothing, and so hides whatever it was to show. */
import { distance } from 'fastest-levenshtein';
import type { Scan } from '../../define/source.ts';
import { dig, type JsonPath } from '../../model/json.ts';
import { type FilterText, readFilterText } from '../../readers/logs/filter-text.ts';
import { ALL_FIELDS, FIELD, type LogField, looseName } from './fields.ts';
import type { Log } from './log.ts';
import type { LogRecord } from './record.ts';

/** Most assertions choose their records by these. Any other filter may rightly find nothing in a quiet log. */
const ESSENTIAL: readonly LogField[] = [FIELD.isRequest, FIELD.method, FIELD.event];
const MAX_WORDS = 5000;
const MAX_WORD_LENGTH = 48;
const MAX_DEPTH = 6;
/** Words with digits are mostly ids, of which a log has no end. */
const WORD = /^\D+$/;

/** A filter that tells no record from another. The log may be quiet, or the filter wrong: only the operator knows. */
export interface IdleFilter {
  /** As in the settings: `map.log.tool`. */
  name: string;
  clause: string;
  wasAsked(this: void): boolean;
  isHarmless?: boolean;
}

export interface FilterFindings {
  /** Clauses for `gaveNothing`. */
  mistaken: string[];
  idle: IdleFilter[];
}

/** Call it once every assertion is judged: a filter that none asked for has hidden nothing. */
export function reportIdleFilter({ name, clause, wasAsked, isHarmless }: IdleFilter, scan: Scan): void {
  const isDeclared = scan.target.settings.declare?.idleFilters?.includes(name);
  if (isHarmless || isDeclared || !wasAsked()) scan.note(`The filter ${clause}.`);
  else scan.gaveNothing(`${clause}; correct it, or if it is right, list ${name} in declare.idleFilters`);
}

/** A text that a filter compares with, for as long as no record has had it there. */
interface Comparison {
  key: string;
  path: JsonPath;
  text: string;
  /** What records had there instead. */
  others: Set<string>;
}

/** Finds the filters, and the comparisons within them, that no record fits. It costs nothing once each has matched. */
export class FilterWatch {
  /** By slot: whether a check has asked a record for the field. */
  readonly asked = new Uint8Array(ALL_FIELDS.length + 1);
  #idle: LogField[];
  /** Tests that fit an empty record, and every record so far. One for audit records hides nothing by that. */
  #blind: LogField[];
  #unmet: Comparison[];
  /** Until a request shows that `refused` can be false. */
  #refusesAll: boolean;
  #requests = 0;
  readonly #keys = new Set<string>();
  readonly #values = new Set<string>();

  constructor(private readonly log: Log) {
    this.#idle = log.mappings.keys.flatMap((key) => ALL_FIELDS.find((field) => field.key === key) ?? []);
    this.#blind = this.#idle.filter(
      (field) => field !== FIELD.isAudit && log.mappings.trueOfNothing.includes(field.key),
    );
    this.#unmet = log.mappings.keys.flatMap((key) =>
      this.#textOf(key).comparisons.map((comparison) => ({ ...comparison, key, others: new Set<string>() })),
    );
    this.#refusesAll = log.isMapped(FIELD.isRefused);
  }

  addAll(records: LogRecord[]): void {
    if (this.#idle.length > 0) {
      this.#idle = this.#idle.filter((field) => !records.some((record) => isMatch(record, field)));
    }
    if (this.#idle.length > 0) for (const { data } of records) this.#learnWords(data, 0);
    this.#blind = this.#blind.filter((field) => records.every((record) => record.peek(field) !== false));
    this.#unmet = this.#unmet.filter((comparison) => !records.some((record) => meets(record, comparison)));
    if (!this.#refusesAll) return;
    const requests = records.filter(({ isRequest }) => isRequest);
    this.#requests += requests.length;
    this.#refusesAll = requests.every((record) => isMatch(record, FIELD.isRefused));
  }

  finish(): FilterFindings {
    const { group, role, mappings } = this.log;
    const found: FilterFindings = {
      mistaken: mappings.constants.map((key) => `map.${group}.${key} reads nothing of a record; correct or remove it`),
      idle: [],
    };
    for (const field of this.#idle) {
      const clause = `map.${group}.${field.key} fits no record of the ${role}`;
      const slip = this.#slipIn(field.key);
      if (slip !== undefined) found.mistaken.push(`${clause}, and "${slip}" looks mistyped`);
      else if (this.#isEssential(field)) found.mistaken.push(clause);
      else found.idle.push({ ...this.#idleFilter(field, clause), isHarmless: this.#isHarmless(field) });
    }
    for (const field of this.#blind.filter((test) => !this.#idle.includes(test))) {
      const clause = `map.${group}.${field.key} fits every record of the ${role}, and an empty one too`;
      found.idle.push(this.#idleFilter(field, clause));
    }
    for (const { key, text, others } of this.#unmet) {
      if (this.#idle.some((field) => field.key === key)) continue;
      // A filter may list several spellings. Two edits may make another word, such as `undelivered`.
      for (const literal of this.#textOf(key).literals) others.delete(literal);
      if (!isMisspelled(text, others, 1)) continue;
      found.mistaken.push(`in map.${group}.${key}, "${text}" fits no record of the ${role} and looks mistyped`);
    }
    if (this.#refusesAll && this.#requests > 0) {
      found.mistaken.push(`map.${group}.refused fits every request of the ${role}, so none was judged`);
    }
    return found;
  }

  #idleFilter({ key }: LogField, clause: string): IdleFilter {
    const wasAsked = (): boolean => ALL_FIELDS.some((field) => field.key === key && this.asked[field.slot] === 1);
    return { name: `map.${this.log.group}.${key}`, clause, wasAsked };
  }

  #textOf(key: string): FilterText {
    return readFilterText(this.log.mappings.filters[key] ?? '');
  }

  /** In a host's log, records that name no server would share each other's approvals. */
  #isEssential(field: LogField): boolean {
    return ESSENTIAL.includes(field) || (this.log.group === 'hostLog' && field.key === 'server');
  }

  /** It would only exempt records, or it looks for a word in a place where the log has other words. */
  #isHarmless(field: LogField): boolean {
    return field === FIELD.isRefused || this.#unmet.some(({ key, others }) => key === field.key && others.size > 0);
  }

  #learnWords(object: object, depth: number): void {
    for (const key in object) {
      const value = (object as Record<string, unknown>)[key];
      learn(this.#keys, key);
      if (typeof value === 'string') learn(this.#values, value);
      else if (typeof value === 'object' && value !== null && depth < MAX_DEPTH) this.#learnWords(value, depth + 1);
    }
  }

  /** A word of the filter that the log has only in a slightly different spelling. */
  #slipIn(mapped: string): string | undefined {
    const { paths, literals } = this.#textOf(mapped);
    const keys = paths.flat().filter((step) => typeof step === 'string');
    return (
      keys.find((key) => isMisspelled(key, this.#keys)) ??
      literals.find((literal) => !this.#keys.has(literal) && isMisspelled(literal, this.#values))
    );
  }
}

function isMatch(record: LogRecord, field: LogField): boolean {
  const isTest = field.names.length === 0;
  const value = record.peek(field);
  return value !== undefined && !(isTest && value === false);
}

function meets({ data }: LogRecord, { path, text, others }: Comparison): boolean {
  const value = dig(data, ...path);
  if (typeof value === 'string') learn(others, value);
  return value === text;
}

function learn(words: Set<string>, word: string): void {
  if (word.length <= MAX_WORD_LENGTH && words.size < MAX_WORDS && WORD.test(word)) words.add(word);
}

function isMisspelled(word: string, words: ReadonlySet<string>, maxSlips = 2): boolean {
  const written = looseName(word);
  if (words.has(word) || !WORD.test(word) || written === '') return false;
  const slips = written.length < 3 ? 0 : written.length < 7 ? 1 : maxSlips;
  const lettersOf = (text: string): string => text.split('').sort().join('');
  return [...words].map(looseName).some((known) => {
    const edits = distance(known, written);
    // Two swapped letters are two edits.
    return edits <= slips || (edits === 2 && lettersOf(known) === lettersOf(written));
  });
}
