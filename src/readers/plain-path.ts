import type { JsonPath } from '../model/json.ts';

const STEP = /\.([A-Za-z_]\w*)|\."([^"\\]*)"|\.?\["([^"\\]*)"\]|\.?\[(\d+)\]/g;

/** Most filters only name a field, which needs no jq. */
export function plainPath(filter: string): JsonPath | undefined {
  if (!filter.startsWith('.') || filter.replace(STEP, '') !== '') return undefined;
  return [...filter.matchAll(STEP)].map(
    ([, bare, quoted, bracketed, index]) => bare ?? quoted ?? bracketed ?? Number(index),
  );
}
