import { dig, isObject, type JsonObject } from '../../model/json.ts';

/** Keywords whose subschemas apply to the same value, not to a part of it. */
const IN_PLACE = new Set('allOf anyOf oneOf not if then else dependentSchemas dependencies'.split(' '));
const BY_NAME = new Set('properties patternProperties dependentSchemas dependencies $defs definitions'.split(' '));
const FOR_PARTS = 'items prefixItems additionalItems unevaluatedItems contains additionalProperties'.split(' ');
const HOLDERS = new Set([...IN_PLACE, ...BY_NAME, ...FOR_PARTS, 'unevaluatedProperties', 'propertyNames']);

const MAX_REFERENCE_CHAIN = 200;

function childrenOf(schema: JsonObject, keywords: ReadonlySet<string>): JsonObject[] {
  return Object.entries(schema).flatMap(([keyword, value]) => {
    if (!keywords.has(keyword)) return [];
    return (BY_NAME.has(keyword) && isObject(value) ? Object.values(value) : [value].flat()).filter(isObject);
  });
}

/** The schema and every schema written inside it. */
export function subschemasOf(root: JsonObject): JsonObject[] {
  const found = [root];
  for (const schema of found) for (const child of childrenOf(schema, HOLDERS)) found.push(child);
  return found;
}

/** What a `$ref` such as `#/$defs/address` points at. Undefined for any other kind, which only Ajv resolves. */
export function pointedAt(root: JsonObject, reference: unknown): unknown {
  if (typeof reference !== 'string' || !/^#(?:\/[\w$.-]+)*$/.test(reference)) return undefined;
  return dig(root, ...reference.split('/', MAX_REFERENCE_CHAIN).slice(1));
}

/** The most subschemas that one value has to meet once references are followed. Infinite if they loop. */
export function widestExpansion(root: JsonObject): number {
  const sizes = new Map<JsonObject, number>();
  const sizeOf = (schema: JsonObject, depth: number): number => {
    const known = sizes.get(schema);
    if (known !== undefined) return known;
    if (depth > MAX_REFERENCE_CHAIN) return Infinity;
    sizes.set(schema, Infinity);
    const applied = [...childrenOf(schema, IN_PLACE), pointedAt(root, schema.$ref)].filter(isObject);
    const size = applied.reduce((sum, child) => sum + sizeOf(child, depth + 1), 1);
    sizes.set(schema, size);
    return size;
  };
  return subschemasOf(root).reduce((widest, schema) => Math.max(widest, sizeOf(schema, 0)), 0);
}
