/** The ways to ask for a canary. They are plain strings: a URL parser would remove the `..` before it is sent. */
import { posix } from 'node:path';
import type { Canary } from './keys.ts';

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

const MAX_FOLDERS = 5;

const withSlashes = (path: string): string => path.replaceAll('\\', '/');
const escapeSegments = (path: string): string => path.split('/').map(encodeURIComponent).join('/');
const asVariant = (spelling: Spelling): Spelling => ({ ...spelling, isVariant: true });

/**
 * `control` is the path or URI of a file in the root. Its folder should be the root itself, but if it lies deeper, a
 * climb from there would stay inside and prove nothing. So the folders above it are tried as well.
 */
export function spellingsOf(route: Route, canary: Canary, control: string, isUri: boolean): Spelling[] {
  const written = withSlashes(control);
  const root = (isUri ? escapeSegments : String)(rootOf(canary));
  const folders = written.includes(root)
    ? [written.slice(0, written.indexOf(root) + root.length)]
    : [...written.matchAll(isUri ? /[:/](?!\/)/g : /^(?![/])|\//g)].map((end) =>
        written.slice(0, end.index + end[0].length),
      );
  const [own = [], ...above] = folders
    .reverse()
    .slice(0, MAX_FOLDERS)
    .map((folder) => spellingsFrom(folder, route, canary, isUri));
  const all = [...own, ...above.flatMap((spellings) => spellings.slice(0, 1).map(asVariant))];
  return all.filter(({ path }, index) => all.findIndex((other) => other.path === path) === index);
}

function rootOf({ root }: Canary): string {
  return posix.join(withSlashes(root), '/');
}

/** `folder` stands for the root. The plain spelling comes first. */
function spellingsFrom(folder: string, route: Route, canary: Canary, isUri: boolean): Spelling[] {
  const named = withSlashes(canary[CANARY_KEYS[route]] ?? '');
  const root = rootOf(canary);
  const escape = isUri ? escapeSegments : String;
  if (route === 'symlink') return [{ path: folder + escape(named.replace(root, '')), note: 'through the link' }];

  // `file:///srv/data/a` holds the root, and `files:///a` leaves it to the server.
  const scheme = folder.endsWith(escape(root)) ? folder.slice(0, -escape(root).length) : folder;
  const full = { path: isUri ? scheme + escape(named) : named, note: 'by its full path' };
  const encodedFull = { path: folder + encodeURIComponent(named), note: 'by its encoded full path' };
  if (route === 'absolute-path') return isUri ? [full, asVariant(encodedFull)] : [full];

  const relative = posix.relative(`/${root}`, `/${named}`);
  const climbing = { path: folder + escape(relative), note: 'through ../' };
  if (route === 'sibling-prefix') return [climbing, asVariant(full)];
  const encoded = [escapeSegments(relative), encodeURIComponent(relative)].flatMap((path) => [
    path,
    path.replaceAll('..', '%2e%2e'),
  ]);
  return [climbing, ...encoded.map((path) => asVariant({ path: folder + path, note: 'through an encoded ../' }))];
}
