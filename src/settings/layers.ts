import { dig, isObject, type JsonObject, type JsonPath } from '../model/json.ts';
import type { Evidence } from '../model/report.ts';
import { inFile, observed } from '../model/verdict.ts';
import type { Document } from '../readers/document.ts';
import type { Settings } from './schema.ts';

/** Settings from one place: a file, or a part of one, or else the command line or the environment. */
export interface Layer {
  settings: Settings;
  document?: Document;
  /** Where in the document they start. */
  root?: JsonPath;
}

/** Blocks that hold independent keys. Anything else, such as a credential or a tool, is replaced as a whole. */
const BLOCKS = new Set([
  'env',
  'headers',
  'tools',
  'declare',
  'probe',
  'map',
  'map.config',
  'map.log',
  'map.hostLog',
  'map.reply',
]);

function overlay(below: JsonObject, above: JsonObject, prefix = ''): JsonObject {
  const merged = { ...below };
  for (const [key, value] of Object.entries(above)) {
    const under = below[key];
    if (value === undefined) continue;
    merged[key] =
      BLOCKS.has(prefix + key) && isObject(under) && isObject(value)
        ? overlay(under, value, `${prefix}${key}.`)
        : value;
  }
  return merged;
}

/** Later layers win. */
export function mergeLayers(layers: readonly Layer[]): Settings {
  return layers.reduce<Settings>((merged, { settings }) => {
    const namesEndpoint = settings.url !== undefined || settings.command !== undefined;
    return overlay(namesEndpoint ? { ...merged, url: undefined, command: undefined } : merged, settings);
  }, {});
}

export function citeLayers(layers: readonly Layer[], path: JsonPath, summary: string): Evidence {
  const { document, root = [] } = layers.findLast(({ settings }) => dig(settings, ...path) !== undefined) ?? {};
  return document ? inFile(document.path, document.lineOf([...root, ...path]), summary) : observed(summary);
}
