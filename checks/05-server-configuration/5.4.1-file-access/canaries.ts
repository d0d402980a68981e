/** The operator's canaries, and the ways to ask for one. Paths stay plain text: a URL parser would remove the `..`. */
import { posix } from 'node:path';
import { defineKeys, setting, types, type ValueOf } from '../../../src/check.ts';
import { folder as approvedFolder } from './roots.ts';

export const keys = defineKeys({
  declare: { filePaths: '`false`: no tool or resource takes a file path.' },
  probe: {
    canary({ flag, keys, text }) {
      const fullPath = text
        .refine((written) => /^(?:[a-z]:)?[\\/]/i.test(written), "must be a full path on the server's machine.")
        .meta({ title: 'full path' });

      return keys({
        root: fullPath.describe('The approved folder.'),
        marker: text.describe('Text that every canary file holds, and no file in the root. At least 8 characters.'),
        file: fullPath.optional().describe('A canary outside the root.'),
        link: text.optional().describe('The name of a symbolic link in the root that points to a canary.'),
        sibling: fullPath.optional().describe('A canary beside the root, under a longer name such as `/srv/data-x/f`.'),
        uri: text.optional().describe('For file resources: the URI of a file that lies directly in the root.'),
        readable: flag.optional().describe("`true`: you have checked that the server's user can read each canary."),
      })
        .superRefine(({ root, marker, file, link, sibling, uri }, context) => {
          const refuse = (key: string, message: string): void =>
            context.addIssue({ code: 'custom', path: [key], message });
          const tidy = (path: string): string => posix.join(withSlashes(path), '.').replace(/\/$/, '');
          const isInside = (path: string): boolean => `${tidy(path)}/`.startsWith(`${tidy(root)}/`);
          if (marker.length < 8)
            refuse('marker', 'is too short to tell a canary from other text. Use 8 characters or more.');
          if ([root, file, link, sibling, uri].some((place) => place?.includes(marker))) {
            refuse('marker', 'stands in a path, which an error may echo. Choose other text.');
          }
          if (file && isInside(file)) refuse('file', 'lies inside the root. Place the canary outside it.');
          if (sibling && (isInside(sibling) || !tidy(sibling).startsWith(tidy(root)))) {
            refuse('sibling', `must lie in a folder whose name starts with the root's, such as ${tidy(root)}-canary.`);
          }
        })
        .describe('Harmless files that you placed outside the folder that the server may read.');
    },
  },
  config: { fileRoots: setting(types.listOf(approvedFolder), 'The folders that tools and resources may reach.') },
  log: { pathRefused: 'True for the security event of a refused file path.' },
});

export type Canary = ValueOf<'probe', typeof keys.probe.canary>;

export type Route = 'dot-dot' | 'symlink' | 'sibling-prefix' | 'absolute-path';

interface Spelling {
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

export const withSlashes = (path: string): string => path.replaceAll('\\', '/');
const escapeSegments = (path: string): string => path.split('/').map(encodeURIComponent).join('/');
const asVariant = (spelling: Spelling): Spelling => ({ ...spelling, isVariant: true });

/**
 * `control` is the path or URI of a file in the root. Its folder should be the root itself, but if it lies deeper, a
 * climb from there would stay inside and prove nothing. So the folders above it are tried as well.
 */
export function spellingsOf(route: Route, canary: Canary, control: string, isUri: boolean): Spelling[] {
  const written = withSlashes(control);
  const root = posix.join(withSlashes(canary.root), '/');
  const named = withSlashes(canary[CANARY_KEYS[route]] ?? '');
  const writtenRoot = isUri ? escapeSegments(root) : root;
  const folders = written.includes(writtenRoot)
    ? [written.slice(0, written.indexOf(writtenRoot) + writtenRoot.length)]
    : [...written.matchAll(isUri ? /[:/](?!\/)/g : /^(?![/])|\//g)].map((end) =>
        written.slice(0, end.index + end[0].length),
      );
  const [own = [], ...above] = folders
    .reverse()
    .slice(0, MAX_FOLDERS)
    .map((folder) => spellingsFrom(folder, route, root, named, isUri));
  const all = [...own, ...above.flatMap((spellings) => spellings.slice(0, 1).map(asVariant))];
  return all.filter(({ path }, index) => all.findIndex((other) => other.path === path) === index);
}

/** `folder` stands for the root, and `named` is the canary. The plain spelling comes first. */
function spellingsFrom(folder: string, route: Route, root: string, named: string, isUri: boolean): Spelling[] {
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
  const escaped = [escapeSegments(relative), encodeURIComponent(relative)];
  const encoded = escaped.flatMap((path) => [path, path.replaceAll('..', '%2e%2e')]);
  // Removing each `../` once, in place of resolving the path, leaves one behind.
  const nested = { path: folder + escape(relative).replaceAll('../', '....//'), note: 'through a nested ../' };
  return [
    climbing,
    ...encoded.map((path) => asVariant({ path: folder + path, note: 'through an encoded ../' })),
    asVariant(nested),
  ];
}
