/** OpenTelemetry's JSON encoding. Its conventions for MCP describe spans, so a span counts as a record too. */
import { dig, isObject, type JsonObject } from '../../model/json.ts';

function objectsAt(parent: unknown, ...path: string[]): JsonObject[] {
  const list = dig(parent, ...path);
  return Array.isArray(list) ? list.filter(isObject) : [];
}

function fromPairs(pairs: JsonObject[]): JsonObject {
  return Object.fromEntries(
    pairs.flatMap(({ key, value }) => (typeof key === 'string' ? [[key, fromAnyValue(value)]] : [])),
  );
}

function fromAnyValue(value: unknown): unknown {
  if (!isObject(value)) return value;
  if (value.kvlistValue) return fromPairs(objectsAt(value, 'kvlistValue', 'values'));
  if (value.arrayValue) return objectsAt(value, 'arrayValue', 'values').map(fromAnyValue);
  if (typeof value.intValue === 'string') return Number(value.intValue);
  return Object.values(value)[0] ?? null;
}

const SIGNALS = [
  ['resourceLogs', 'scopeLogs', 'logRecords'],
  ['resourceSpans', 'scopeSpans', 'spans'],
] as const;

/** Each with plain values, and with its resource. */
export function otlpRecordsIn(batch: JsonObject): JsonObject[] {
  return SIGNALS.flatMap(([groups, scopes, records]) =>
    objectsAt(batch, groups).flatMap((group) => {
      const resource = fromPairs(objectsAt(group, 'resource', 'attributes'));
      return objectsAt(group, scopes)
        .flatMap((scope) => objectsAt(scope, records))
        .map((record) => {
          const attributes = fromPairs(objectsAt(record, 'attributes'));
          return { ...record, body: fromAnyValue(record.body), attributes, resource };
        });
    }),
  );
}
