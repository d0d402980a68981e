/** The kinds of value that users write. Every file is built from these, so that all of them read alike. */

import { closest } from 'fastest-levenshtein';
import * as z from 'zod';
import { isObject, looseKey } from '../model/json.ts';
import { readingsOfDate } from '../readers/dates.ts';
import { holdsVariable, variableIn } from '../readers/placeholders.ts';
import { resolveNearDocument } from './validate.ts';

export type Keys<Shape extends z.ZodRawShape> = z.ZodType<z.output<z.ZodObject<Shape>>>;
export type OptionalKeys<Shape extends z.ZodRawShape> = z.ZodType<{ [Key in keyof Shape]?: z.output<Shape[Key]> }>;

/**
 * Known keys only, in any letter case; an unknown one is an error that suggests the nearest.
 * A key with nothing after it is a block whose lines were commented out, unless `mustBeFilled` says otherwise.
 */
export function keys<Shape extends z.ZodRawShape>(shape: Shape, { mustBeFilled = false } = {}): Keys<Shape> {
  const known = Object.keys(shape);
  const byLooseKey = new Map(known.map((key) => [looseKey(key), key]));
  const object = z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => `unknown key "${key}". Did you mean "${closest(key, known)}"?`).join(' ')
        : undefined,
  });
  return z.preprocess((value, context) => {
    if (!isObject(value)) return value;
    const entries = Object.entries(value)
      .filter(([key, item]) => mustBeFilled || item !== null || !byLooseKey.has(looseKey(key)))
      .map(([key, item]) => [byLooseKey.get(looseKey(key)) ?? key, item] as const);
    const repeated = entries.find(([key], index) => entries.findIndex(([other]) => other === key) < index);
    if (repeated) context.addIssue({ code: 'custom', path: [repeated[0]], message: 'is set twice. Keep one.' });
    return Object.fromEntries(entries);
  }, object);
}

export function optionalKeys<Shape extends z.ZodRawShape>(shape: Shape): OptionalKeys<Shape> {
  return keys(z.object(shape).partial().shape) as OptionalKeys<Shape>;
}

function normalized<Schema extends z.ZodType>(
  schema: Schema,
  fix: (text: string) => unknown,
): z.ZodType<z.output<Schema>> {
  return z.preprocess((value) => (typeof value === 'string' ? fix(value.trim()) : value), schema);
}

export const text = z.preprocess(
  (value) => (typeof value === 'number' ? String(value) : value),
  z.string().trim().min(1),
);

const FLAG_WORDS: Record<string, boolean> = { true: true, yes: true, on: true, false: false, no: false, off: false };
export const flag = normalized(z.boolean(), (word) => FLAG_WORDS[word.toLowerCase()] ?? word);

// "1,000" and "1.000" mean different things in different places, so text is read only without such a group.
const digits = (written: string): unknown => (/^\d+(?:\.\d\d?)?$/.test(written) ? Number(written) : written);
export const wholeNumber = normalized(z.int().min(0), digits);
export const positiveInteger = normalized(z.int().min(1), digits);
export const seconds = normalized(z.number().positive().max(86_400), digits);

export function choice<const Word extends string>(...words: [Word, ...Word[]]): z.ZodType<Word> {
  return normalized(z.enum(words), (written) => words.find((word) => looseKey(word) === looseKey(written)) ?? written);
}

/** A list, or its only item. */
export function listOf<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z
    .preprocess((value) => (Array.isArray(value) || value === undefined ? value : [value]), z.array(item))
    .meta({ listOrItem: true });
}

/** Any keys, such as the arguments of a tool. */
export const values = z.record(z.string(), z.unknown());

/** Any keys, each with text, also where YAML reads a number. */
export const textValues = z.record(z.string(), text);

/** Relative to the file that names it. */
export const path = text.transform(resolveNearDocument).meta({ title: 'path' });

/** Text that is sent as it is written. `fixFor` says what to write in place of a variable. */
export function withoutVariables<Schema extends z.ZodType>(
  schema: Schema,
  fixFor: (name: string) => string = () => 'Write its value.',
): z.ZodType<z.output<Schema>> {
  return z.preprocess((value, context) => {
    const name = typeof value === 'string' ? variableIn(value) : undefined;
    if (name) context.addIssue({ code: 'custom', message: `${holdsVariable(name)}. ${fixFor(name)}` });
    return value;
  }, schema);
}

export const httpUrl = withoutVariables(
  normalized(z.url({ protocol: /^https?$/i, error: 'must be a URL that starts with http:// or https://.' }), String),
).meta({ title: 'URL' });

export const date = text
  .transform((written, context) => {
    const [reading, other] = readingsOfDate(written);
    if (reading && !other) return reading;
    const problem = other ? `could mean ${reading} or ${other}` : 'is not a date with a four-digit year';
    context.addIssue({ code: 'custom', message: `"${written}" ${problem}. Write it as YYYY-MM-DD.` });
    return z.NEVER;
  })
  .meta({ title: 'date' });

const CREDENTIAL_FORM = 'must be { env: VARIABLE } or { file: PATH }; a credential itself never goes in this file.';

/** The one way to name a credential. */
export const credential = z
  .preprocess(
    (value, context) => {
      if (!isObject(value) || Object.keys(value).length !== 1) context.addIssue(CREDENTIAL_FORM);
      return value;
    },
    optionalKeys({ env: text, file: path }).refine(({ env, file }) => env ?? file, CREDENTIAL_FORM),
  )
  .meta({ title: 'credential', minProperties: 1, maxProperties: 1 });

const toolShape = { name: text, arguments: values.optional() };

/** The one way to name a tool. A role may ask for more, such as which argument takes a path. */
export function tool<More extends z.ZodRawShape = Record<never, never>>(more?: More): Keys<typeof toolShape & More> {
  return keys({ ...toolShape, ...(more as More) }).meta({ title: 'tool' });
}

/** The one way to map a field. */
export const filter = text.meta({ title: 'jq filter' });

/** A filter over the server's config, or over the named file. */
export const configFilter = z
  .union([filter, keys({ file: path, jq: filter })], { error: 'must be a jq filter, or { file: PATH, jq: FILTER }.' })
  .meta({ title: 'config filter' });
