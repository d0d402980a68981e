/** URIs that have the shape of a server's resources, and name none. */
import { randomUUID } from 'node:crypto';
import { madeUpName, randomHex } from '../../protocol/call.ts';
import { MAX_PROBED } from './trials.ts';

const EXPRESSION = /\{([+#./;?&]?)([^{}]*)\}/g;
const VARIABLE = /^([\w.%-]+)(?::\d+|\*)?$/;
/** RFC 6570: what starts an operator's values, what parts them, and whether each follows its name. */
const OPERATORS: Record<string, [first: string, separator: string, isNamed?: true]> = {
  '#': ['#', ','],
  '.': ['.', '.'],
  '/': ['/', '/'],
  ';': [';', ';', true],
  '?': ['?', '&', true],
  '&': ['&', '&', true],
};
const WEB_ORIGIN = /^https?:\/\/[^/?#]*/i;
const ENDS_IN_WEB_HOST = /^https?:\/\/[^/?#]*$/i;
/** Only picks what to send: a huge number for a count or a size could keep the server busy. */
const NAMES_AN_ID = /(?:id|number|num|_no)$/i;
/** Well-formed values for the variables beside an id. With no id, the year is what no resource has. */
const VALUES_BY_NAME: [name: RegExp, value: string][] = [
  [/year$/i, '2099'],
  [/(?:month|day)$/i, '11'],
  [/date$/i, '2099-11-11'],
  [/mail$/i, 'nobody@tmaegis.invalid'],
  [/version$/i, '99.99.99'],
];
/** It fits a 32-bit column. */
const UNUSED_NUMBER = '999999999';
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i;
const LONG_HEX = /^(?=.*[a-f])[\da-f]{12,64}$/;

/** A server may turn any other kind of file away before it looks. */
function madeUpNameLike(name: string): string {
  return madeUpName() + (/\.[a-z][a-z\d]{0,4}$/i.exec(name)?.[0] ?? '');
}

/** The same scheme and folder. A web host stays as it is, since the server may fetch from it. */
function madeUpBeside(uri: string): string {
  const [place = ''] = uri.split(/[?#]/, 1);
  if (ENDS_IN_WEB_HOST.test(place)) return `${place}/${madeUpName()}`;
  return place.slice(0, Math.max(place.lastIndexOf('/'), place.lastIndexOf(':')) + 1) + madeUpNameLike(place);
}

function hasVariables(template: string): boolean {
  return /[{}]/.test(template);
}

/**
 * With `value` for each variable. Given an `id`, those whose names tell their form get that. Undefined if it is no URI
 * template.
 */
function madeUpFrom(template: string, value: string, id?: string): string | undefined {
  const valueOf = (name = ''): string => {
    if (id === undefined) return value;
    return NAMES_AN_ID.test(name) ? id : (VALUES_BY_NAME.find(([named]) => named.test(name))?.[1] ?? value);
  };
  const uri = template.replace(EXPRESSION, (written, operator: string, variables: string) => {
    const names = variables.split(',').map((variable) => VARIABLE.exec(variable.trim())?.[1]);
    if (names.includes(undefined)) return written;
    const [first = '', separator = ',', isNamed] = OPERATORS[operator] ?? [];
    return first + names.map((name) => (isNamed ? `${name}=${valueOf(name)}` : valueOf(name))).join(separator);
  });
  if (hasVariables(uri)) return undefined;
  // The server may fetch from a host that ends in our value, so that must be one that cannot exist.
  const [origin = ''] = /^https?:\/\/[^/?#:]*/i.exec(uri) ?? [];
  const values = [value, id ?? value, ...VALUES_BY_NAME.map(([, formed]) => formed)];
  const isOurs = !template.startsWith(origin) && values.some((ours) => origin.endsWith(ours));
  return isOurs ? `${origin}.invalid${uri.slice(origin.length)}` : uri;
}

/** A route may take letters alone, and answer anything else with "not found" before it looks. */
function madeUpWordLike(value: string): string {
  if (!/^[a-z]+(?:[-_][a-z]+)*$/i.test(value)) return madeUpNameLike(value);
  const word = `tmaegis${randomHex(4).replace(/\d/g, (digit) => 'ghijklmnop'.charAt(Number(digit)))}`;
  return value === value.toUpperCase() ? word.toUpperCase() : word;
}

/** A value of the same form: `OPS-12` becomes `OPS-999999`, and `2026-03-01` becomes `9999-03-01`. */
function madeUpLike(value: string): string {
  if (UUID.test(value)) return value.replace(UUID, randomUUID());
  if (LONG_HEX.test(value)) return randomHex(value.length).slice(0, value.length);
  // The digits of an escape such as %20 are no number.
  const [longest] = [...value.matchAll(/(?<!%[\da-f]?|\d)\d+/gi)].sort((a, b) => b[0].length - a[0].length);
  if (!longest) return madeUpWordLike(value);
  const { length } = longest[0];
  return value.slice(0, longest.index) + '9'.repeat(length < 4 ? 6 : length) + value.slice(longest.index + length);
}

/** The value of each expression, if the URI fits the template. No pattern is built from the server's text. */
function valuesIn(uri: string, literals: string[]): string[] | undefined {
  const [first = '', ...others] = literals;
  if (!uri.startsWith(first)) return undefined;
  let at = first.length;
  const values: string[] = [];
  for (const [index, literal] of others.entries()) {
    const end = index === others.length - 1 ? uri.length - literal.length : uri.indexOf(literal, at);
    if (end <= at || !uri.startsWith(literal, end)) return undefined;
    values.push(uri.slice(at, end));
    at = end + literal.length;
  }
  return values.some((value) => /[/?#]/.test(value)) ? undefined : values;
}

/** The text around a template's variables, and their names. Undefined unless each is a plain `{name}`. */
function partsOf(template: string): { literals: string[]; names: string[] } | undefined {
  const parts = template.split(/\{([\w.-]+)\}/);
  const [literals, names] = [parts.filter((_, at) => at % 2 === 0), parts.filter((_, at) => at % 2 === 1)];
  return literals.some(hasVariables) ? undefined : { literals, names };
}

/** A made-up child of a real parent. With both made up, the lookup of the child is never reached. */
function madeUpChild(template: string, uris: string[]): string | undefined {
  const { literals = [], names = [] } = partsOf(template) ?? {};
  if (names.length < 2) return undefined;
  const ofParent = [...literals.slice(0, -2), ''];
  const valuesOf = (uri: string): string[] | undefined => valuesIn(uri, literals) ?? valuesIn(uri, ofParent);
  const real = uris.find(valuesOf);
  const values = real && valuesOf(real);
  if (!values) return undefined;
  const last = names.length - 1;
  const usual = NAMES_AN_ID.test(names[last] ?? '') ? UNUSED_NUMBER : madeUpName();
  const sibling = values[last];
  // There, `madeUpAfterReal` has made up the child already.
  if (sibling !== undefined && [-1, last].includes(names.findLastIndex((name) => NAMES_AN_ID.test(name))))
    return undefined;
  const filled = [...values.slice(0, last), sibling === undefined ? usual : madeUpLike(sibling)];
  const uri = literals.map((literal, at) => literal + (filled[at] ?? '')).join('');
  return !uris.includes(uri) && WEB_ORIGIN.exec(uri)?.[0] === WEB_ORIGIN.exec(real)?.[0] ? uri : undefined;
}

/** A real URI under the template, with its last id, or else its last value, made up anew. */
function madeUpAfterReal(template: string, uris: string[]): string | undefined {
  const { literals, names = [] } = partsOf(template) ?? {};
  if (!literals) return undefined;
  const real = uris.find((uri) => valuesIn(uri, literals));
  const values = real && valuesIn(real, literals);
  if (!values) return undefined;
  const lastId = names.findLastIndex((name) => NAMES_AN_ID.test(name));
  const changed = values.with(lastId, madeUpLike(values.at(lastId) ?? ''));
  const uri = literals.map((literal, at) => literal + (changed[at] ?? '')).join('');
  return uri !== real && WEB_ORIGIN.exec(uri)?.[0] === WEB_ORIGIN.exec(real)?.[0] ? uri : undefined;
}

/** A template may refuse a word for its form, and never look it up. So values of a likelier form follow it. */
function madeUpUnder(template: string, uris: string[]): string[] {
  const word = madeUpName();
  const withWord = hasVariables(template) && madeUpFrom(template, word);
  if (!withWord) return [];
  const afterReal = madeUpAfterReal(template, uris);
  const likelier = afterReal ? [afterReal] : [UNUSED_NUMBER, randomUUID()].map((id) => madeUpFrom(template, word, id));
  return [...new Set([withWord, ...likelier, madeUpChild(template, uris)])].filter((uri) => uri !== undefined);
}

/** A template, or a scheme of the listed resources. Each may have a handler of its own. */
export interface UriPattern {
  name: string;
  /** Empty for a template that cannot be filled in. */
  madeUp: string[];
  /** Its variables are all in the query, where they may only filter one resource. */
  mayOnlyFilter?: boolean;
  /** A made-up URI has the form of one that exists. */
  hasRealForm?: boolean;
}

export function uriPatternsOf(uris: string[], templates: string[]): UriPattern[] {
  // A template without variables is one more resource.
  const isPlainUri = (template: string): boolean => template.includes(':') && !hasVariables(template);
  const byScheme = new Map<string, UriPattern>();
  for (const uri of [...uris, ...templates.filter(isPlainUri)]) {
    const name = `${uri.split(':', 1)[0]}:`;
    if (!byScheme.has(name)) byScheme.set(name, { name, madeUp: [madeUpBeside(uri)] });
  }
  const ofTemplates = [...new Set(templates)]
    .filter((name) => !isPlainUri(name))
    .map((name, index) => ({
      name,
      // Those past the limit are never sent, and a search of every resource for each would take long.
      madeUp: madeUpUnder(name, index < MAX_PROBED ? uris : []),
      hasRealForm: index < MAX_PROBED && hasVariables(name) && madeUpAfterReal(name, uris) !== undefined,
      mayOnlyFilter: !hasVariables(name.split(/\{?[?#]/, 1)[0] ?? ''),
    }));
  return [...byScheme.values(), ...ofTemplates];
}
