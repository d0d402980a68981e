/** The lockfiles of npm, Yarn, pnpm and Bun. */
import { unescape } from 'node:querystring';
import { dig, isObject, isText, type JsonPath, membersOf } from '../../model/json.ts';
import { hostOf, parsedByNpm } from '../commands/specs.ts';
import { type Document, parseDocument, parseDocuments } from '../document.ts';
import type { TextFile } from '../files.ts';
import { type Dependency, dependencyAt, type Source, sourceAt } from './model.ts';

const NPM_LOCKFILE_VERSIONS: unknown[] = [undefined, 1, 2, 3];
/** Protocols of Yarn, pnpm and Bun for a package inside the project. */
const IN_PROJECT = /^(?:workspace|portal|link|root):/;

function sourceOfSpec(spec: unknown): Source {
  if (!isText(spec)) return 'unread';
  if (IN_PROJECT.test(spec)) return 'configured';
  // The parser knows an address such as git@host:path only when it has no name before it.
  const parsed = parsedByNpm(/^[\w.-]+@/.test(spec) ? spec : `dependency@${spec}`);
  if (!parsed) return 'unread';
  if (parsed.type === 'remote') return sourceAt(spec);
  if (parsed.type !== 'git') return 'configured';
  const host = parsed.hosted?.domain ?? hostOf(parsed.fetchSpec ?? '');
  return host ? { host, isRepository: true } : 'unread';
}

/** What follows the name in `name@spec` or `@scope/name@spec`. */
function specIn(locator: unknown): string | undefined {
  return isText(locator) ? /^@?[^@]+@(.+)$/s.exec(locator)?.[1] : undefined;
}

/** Version 1 nests `dependencies`, and has a repository under `version`. Version 3 lists `packages`, and 2 has both. */
export function readNpmLock(file: TextFile): Dependency[] | undefined {
  const document = parseDocument(file);
  const { value } = document;
  if (!isObject(value) || !NPM_LOCKFILE_VERSIONS.includes(value.lockfileVersion)) return undefined;
  const block = ['packages', 'dependencies'].find((key) => isObject(value[key]));
  if (block === undefined) return value.lockfileVersion === undefined ? undefined : [];
  const under = (path: JsonPath): Dependency[] =>
    membersOf(dig(value, ...path)).flatMap(([name, entry]) => {
      const nested = block === 'dependencies' ? under([...path, name, block]) : [];
      const isShipped = ['link', 'inBundle', 'bundled'].some((key) => dig(entry, key) === true);
      if (isShipped || (block === 'packages' && !name.includes('node_modules/'))) return nested;
      const key = isText(dig(entry, 'resolved')) ? 'resolved' : 'version';
      return [dependencyAt(document, [...path, name, key], sourceOfSpec(dig(entry, key))), ...nested];
    });
  return under([block]);
}

export function readYarnLock(file: TextFile): Dependency[] {
  return /^__metadata:/m.test(file.text) ? readBerryLock(parseDocument(file)) : readClassicLock(file);
}

/** Yarn 1 starts each package on a line that is not indented. */
function readClassicLock({ text }: TextFile): Dependency[] {
  const found: Dependency[] = [];
  for (const [index, written] of text.split(/\r\n?|\n/).entries()) {
    const line = (): number => index + 1;
    const resolved = /^\s+"?resolved"?:? "?([^"\s]+)/.exec(written)?.[1];
    if (resolved) found.splice(-1, 1, { sources: [sourceOfSpec(resolved)], line });
    else if (/^[^\s#]/.test(written))
      found.push({ sources: [sourceOfSpec(specIn(/^"?([^",]+)"?(?:,.*)?:\s*$/.exec(written)?.[1]))], line });
  }
  return found;
}

/** Yarn 2 and later. */
function readBerryLock(document: Document): Dependency[] {
  return membersOf(document.value)
    .filter(([key]) => key !== '__metadata')
    .map(([key, entry]) => dependencyAt(document, [key, 'resolution'], sourceOfResolution(dig(entry, 'resolution'))));
}

function sourceOfResolution(resolution: unknown): Source {
  const spec = specIn(resolution) ?? '';
  const [, patched] = /^patch:([^#]+)#/.exec(spec) ?? [];
  if (patched !== undefined) return sourceOfResolution(unescape(patched));
  const [range = '', parameters] = spec.split('::');
  const archive = new URLSearchParams(parameters).get('__archiveUrl');
  if (archive !== null) return sourceAt(archive);
  return range.startsWith('npm:') ? 'configured' : sourceOfSpec(range);
}

/** pnpm may keep the packages that it needs itself in a document ahead of the project's. */
export function readPnpmLock(file: TextFile): Dependency[] | undefined {
  const documents = parseDocuments(file);
  if (!documents.every(({ value }) => dig(value, 'lockfileVersion') !== undefined)) return undefined;
  return documents.flatMap((document) =>
    membersOf(dig(document.value, 'packages')).map(([key, entry]) =>
      dependencyAt(document, ['packages', key, 'resolution'], sourceInPnpm(dig(entry, 'resolution'))),
    ),
  );
}

function sourceInPnpm(resolution: unknown): Source {
  if (!isObject(resolution)) return 'unread';
  const place = resolution.tarball ?? resolution.repo ?? resolution.url ?? resolution.directory;
  if (place !== undefined) return sourceAt(place);
  return resolution.type === undefined && 'integrity' in resolution ? 'configured' : 'unread';
}

/** Each package is a list: its name and version, then its archive unless that is in the configured registry. */
export function readBunLock(file: TextFile): Dependency[] | undefined {
  const document = parseDocument(file);
  if (!isObject(dig(document.value, 'packages'))) return undefined;
  return membersOf(dig(document.value, 'packages')).map(([key, entry]) => {
    const [source, archive] = [sourceOfSpec(specIn(dig(entry, 0))), dig(entry, 1)];
    return dependencyAt(
      document,
      ['packages', key],
      source === 'configured' && isText(archive) ? sourceAt(archive) : source,
    );
  });
}
