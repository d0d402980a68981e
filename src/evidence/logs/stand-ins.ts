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

/** `${SERVICE_NAME}`, which a logger's config was meant to fill in. */
export function isVariable(value: unknown): boolean {
  if (typeof value !== 'string') return false;
  const mayBeOne = value[0] === '$' || value[0] === '%' || (value[0] === '{' && value[1] === '{');
  return mayBeOne && variableIn(value) !== undefined;
}

/** A block stands or falls with its name, if it has one. */
export function isStandIn(value: unknown): boolean {
  const name = typeof value === 'object' && value !== null && 'name' in value ? value.name : value;
  return typeof name === 'string' ? name === '' || STAND_IN.test(name) || isVariable(name) : name === null;
}
