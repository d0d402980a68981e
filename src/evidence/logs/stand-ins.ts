/** What loggers write for want of a value, or to mask one. It fills a field, and shows nothing. */
import { variableIn } from '../../readers/placeholders.ts';
import { wordTest } from './remembering.ts';

const NO_VALUE =
  'null|none|nil|nan|undefined|unknown|unset|not[ _-]?set|missing|n/a|no value|(?:no|missing|unknown)[ _-](?:[a-z]{1,20}[ _-])?id';
const MASKED = 'redacted|masked|filtered|hidden|omitted';
/** As Node.js, Python and Go print what they were not told how to. */
const UNPRINTED = /\[(?:object \w+|Object|Array|Circular)\]|<[\w.]+ object at 0x\w+>|%!\w\(.*\)/.source;
/** OpenTelemetry has `unknown_service`, and a trace id of zeros. */
const OTHERS = /unknown_service.*|0[0-]{15,}|\*{3,}|-+|\?+|\s+/.source;
const standsIn = wordTest(new RegExp(`^(?:[[<(]?(?:${NO_VALUE}|${MASKED})[\\]>)]?|${UNPRINTED}|${OTHERS})$`, 'i'));

/** By character code: the first character of each stand-in above, and of a variable. */
const STARTS = new Uint8Array(2 ** 16);
for (const character of 'nNuUmMrRfFhHoO[<(0*-? \t\r\n\u00a0$%{') STARTS[character.charCodeAt(0)] = 1;

/** True for most text, at a fraction of a pattern's cost. It is then neither a stand-in nor a variable. */
export function isPlainlyAValue(text: string): boolean {
  return text !== '' && STARTS[text.charCodeAt(0)] === 0;
}

/** `${SERVICE_NAME}`, which a logger's config was meant to fill in. */
export function isVariable(value: unknown): boolean {
  if (typeof value !== 'string') return false;
  const first = value[0];
  const mayBeOne = first === '$' || first === '%' || (first === '{' && value[1] === '{');
  return mayBeOne && variableIn(value) !== undefined;
}

/** A block stands or falls with its name, if it has one. */
export function isStandIn(value: unknown): boolean {
  const name = typeof value === 'object' && value !== null ? (value as { name?: unknown }).name : value;
  if (typeof name !== 'string') return name === null;
  return !isPlainlyAValue(name) && (name === '' || standsIn(name) || isVariable(name));
}
