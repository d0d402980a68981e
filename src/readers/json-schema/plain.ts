/**
 * Nearly every real tool schema uses a few common keywords in the ordinary way. Recognising those here spares a scan
 * the loading of Ajv and its meta-schemas. This can only accept: whatever it does not know goes to Ajv.
 */
import { isObject, type JsonObject } from '../../model/json.ts';
import { pointedAt } from './subschemas.ts';

type Test = (value: unknown, root: JsonObject) => boolean;

const TYPES = new Set<unknown>(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']);
const MAX_PATTERN_LENGTH = 1000;

const isString: Test = (value) => typeof value === 'string';
const isBoolean: Test = (value) => typeof value === 'boolean';
const isNumber: Test = (value) => Number.isFinite(value);
const isCount: Test = (value) => Number.isInteger(value) && Number(value) >= 0;
const isScalar: Test = (value) => value === null || typeof value !== 'object';
const isType: Test = (value) => TYPES.has(value);
const isAnything: Test = () => true;

const isSchema: Test = (value, root) =>
  typeof value === 'boolean' ||
  (isObject(value) && Object.entries(value).every(([key, inner]) => testFor(key, value === root)?.(inner, root)));
const isSchemaMap: Test = (value, root) => isObject(value) && Object.values(value).every((one) => isSchema(one, root));

function setOf(isItem: Test, least: number): Test {
  return (value, root) =>
    Array.isArray(value) &&
    value.length >= least &&
    value.every((item) => isItem(item, root)) &&
    new Set(value).size === value.length;
}

const isPattern: Test = (value) => {
  // Unicode classes are slow to parse, so they wait for the time limit that Ajv runs under.
  if (typeof value !== 'string' || value.length > MAX_PATTERN_LENGTH || /\\p/i.test(value)) return false;
  try {
    return Boolean(new RegExp(value, 'u'));
  } catch {
    return false;
  }
};

/** A pointer that passes only through places where a schema stands, so that its target is tested too. */
const TO_A_SUBSCHEMA = /^#(?:\/(?:\$defs|definitions|properties|allOf|anyOf|oneOf)\/[^/]+|\/items){0,50}$/;
const isInnerReference: Test = (value, root) =>
  typeof value === 'string' && TO_A_SUBSCHEMA.test(value) && isObject(pointedAt(root, value));

/** Each test is at least as strict as the meta-schema of every dialect. */
const RULES: [keywords: string, test: Test][] = [
  ['type', (value, root) => isType(value, root) || setOf(isType, 1)(value, root)],
  ['title description format $comment contentEncoding contentMediaType ', isString],
  ['readOnly writeOnly deprecated uniqueItems', isBoolean],
  ['minimum maximum exclusiveMinimum exclusiveMaximum', isNumber],
  ['multipleOf', (value, root) => isNumber(value, root) && Number(value) > 0],
  ['minLength maxLength minItems maxItems minProperties maxProperties', isCount],
  ['default const', isAnything],
  // No dialect knows these, nor any that starts with x-, so none constrains them.
  ['nullable example discriminator enumNames', isAnything],
  ['examples', (value) => Array.isArray(value)],
  ['required', setOf(isString, 0)],
  ['enum', setOf(isScalar, 1)],
  ['pattern', isPattern],
  ['$ref', isInnerReference],
  ['items additionalProperties propertyNames not', isSchema],
  ['allOf anyOf oneOf prefixItems', setOf(isSchema, 1)],
  ['properties $defs definitions', isSchemaMap],
];
const TESTS = new Map(RULES.flatMap(([keywords, test]) => keywords.split(' ').map((keyword) => [keyword, test])));

function testFor(keyword: string, isAtRoot: boolean): Test | undefined {
  if (keyword === '$schema') return isAtRoot ? isString : undefined;
  return keyword.startsWith('x-') ? isAnything : TESTS.get(keyword);
}

/** True only for a schema that is valid in every dialect. False says nothing. */
export function isPlainlyValid(schema: JsonObject): boolean {
  return isSchema(schema, schema);
}
