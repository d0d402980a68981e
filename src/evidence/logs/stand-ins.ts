/** What loggers write for want of a value, or to mask one. It fills a field, and shows nothing. */
import { variableIn } from '../../readers/placeholders.ts';

const NO_VALUE =
  'null|none|nil|nan|undefined|unknown|unset|not[ _-]?set|missing|n/a|no value|(?:no|missing|unknown)[ _-](?:[a-z]{1,20}[ _-])?id';
const MASKED = 'redacted|masked|filtered|hidden|omitted';
/** As Node.js, Python and Go print what they were not told how to. */
const UNPRINTED = /\[(?:object \w+|Object|Array|Circular)\]|<[\w.]+ object at 0x\w+>|%!\w\(.*\)/.source;
/** OpenTelemetry has `unknown_service`, and a trace id of zeros. */
const OTHERS = /unknown_service.*|0[0-]{15,}|\*{3,}|-+|\?+|\s+/.source;
const STAND_IN = new RegExp(`^(?:[[<(]?(?:${NO_VALUE}|${MASKED})[\\]>)]?|${UNPRINTED}|${OTHERS})$`, 'i');

/** By character code. A look at the first character rules out most values, at a fraction of a pattern's cost. */
function startsOf(characters: string): Uint8Array {
  const table = new Uint8Array(2 ** 16);
  for (const character of characters) table[character.charCodeAt(0)] = 1;
  return table;
}

const VARIABLE_STARTS = startsOf('$%{');
const STAND_IN_STARTS = startsOf('nNuUmMrRfFhHoO[<(0*-? \t\r\n\u00a0$%{');

/** `${SERVICE_NAME}`, which a logger's config was meant to fill in. */
export function isVariable(value: unknown): boolean {
  if (typeof value !== 'string') return false;
  return VARIABLE_STARTS[value.charCodeAt(0)] === 1 && /^(?:[$%]|\{\{)/.test(value) && variableIn(value) !== undefined;
}

/** A block stands or falls with its name, if it has one. */
export function isStandIn(value: unknown): boolean {
  const name = typeof value === 'object' && value !== null && 'name' in value ? value.name : value;
  if (typeof name !== 'string') return name === null;
  return name === '' || (STAND_IN_STARTS[name.charCodeAt(0)] === 1 && (STAND_IN.test(name) || isVariable(name)));
}
