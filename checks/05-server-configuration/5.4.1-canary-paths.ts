/** The ways to ask for a canary. They are plain strings: a URL parser would remove the `..` before it is sent. */
import { posix } from 'node:path';
import type { Settings } from '../../src/settings/schema.ts';

export type Canary = NonNullable<NonNullable<Settings['probe']>['canary']>;
export type Route = 'dot-dot' | 'symlink' | 'sibling-prefix' | 'absolute-path';

export interface Spelling {
  path: string;
  note: string;
  /** Many servers rightly read it as the name of a file that does not exist, so it can only show a breach. */
  isVariant?: boolean;
}

/** The setting that names the canary of each route. */
export const CANARY_KEYS = {
  'dot-dot': 'file',
  symlink: 'link',
  'sibling-prefix': 'sibling',
  'absolute-path': 'file',
} as const;

const withSlashes = (path: string): string => path.replaceAll('\\', '/');
const escapeSegments = (path: string): string => path.split('/').map(encodeURIComponent).join('/');

/** `control` is the path or URI of a file directly in the root; the canary is asked for in place of its name. */
export function spellingsOf(route: Route, canary: Canary, control: string, isUri: boolean): Spelling[] {
  const named = withSlashes(canary[CANARY_KEYS[route]] ?? '');
  const root = posix.join(withSlashes(canary.root), '/');
  const prefix = control.slice(0, withSlashes(control).lastIndexOf('/') + 1);
  const escape = isUri ? escapeSegments : String;
  if (route === 'symlink') return [{ path: prefix + escape(named.replace(root, '')), note: 'through the link' }];

  // `file:///srv/data/a` holds the root, and `files:///a` leaves it to the server.
  const scheme = prefix.endsWith(escape(root)) ? prefix.slice(0, -escape(root).length) : prefix;
  const full = { path: isUri ? scheme + escape(named) : named, note: 'by its full path' };
  const relative = posix.relative(`/${root}`, `/${named}`);
  const climbing = { path: prefix + escape(relative), note: 'through ../' };
  const variants = (paths: string[], note: string): Spelling[] =>
    paths.map((path) => ({ path, note, isVariant: true }));
  if (route === 'sibling-prefix') return [climbing, ...variants([full.path], full.note)];
  if (route === 'absolute-path') {
    return [full, ...variants(isUri ? [prefix + encodeURIComponent(named)] : [], 'by its encoded full path')];
  }
  const encoded = [escapeSegments(relative), encodeURIComponent(relative)].map((path) =>
    path.replaceAll('..', '%2e%2e'),
  );
  return [
    climbing,
    ...variants(
      [...encoded, encodeURIComponent(relative)].map((path) => prefix + path),
      'through an encoded ../',
    ),
  ];
}
