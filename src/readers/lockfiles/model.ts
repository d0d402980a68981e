import type { JsonPath } from '../../model/json.ts';
import { hostOf } from '../commands/specs.ts';
import type { Document } from '../document.ts';
import { hasVariableHost } from '../urls.ts';

/** `configured` is the registry that the installer's own settings name, or the install's own folder. */
export type Source = { host: string; isRepository?: boolean } | 'configured' | 'unread';

export interface Dependency {
  sources: Source[];
  /** Finding a line is slow in a large file, and few end up in a report. */
  line(): number;
}

/** A URL, or a path where the format allows one. */
export function sourceAt(place: unknown): Source {
  if (typeof place !== 'string' || hasVariableHost(place)) return 'unread';
  if (/^file:/i.test(place) || !/^[\w+.@-]{2,}:/.test(place)) return 'configured';
  const host = hostOf(place);
  return host ? { host } : 'unread';
}

export function dependencyAt(document: Document, path: JsonPath, ...sources: Source[]): Dependency {
  return { sources, line: () => document.lineOf(path) };
}
