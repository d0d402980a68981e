/** The lockfiles of uv, Poetry, PDM, Pipenv and pip. */
import { dig, isObject, type JsonPath, membersOf } from '../../model/json.ts';
import { parseDocument } from '../document.ts';
import type { TextFile } from '../files.ts';
import { readToml } from '../toml.ts';
import { type Dependency, dependencyAt, type Source, sourceAt } from './model.ts';

/** The keys under which these formats have an index, an archive or a repository. */
const PLACE_KEYS = new Set(['url', 'registry', 'index', 'git', 'hg', 'svn', 'bzr', 'file']);
/** The blocks of a package that hold those keys. Others name packages, which have their own entries. */
const PLACE_BLOCKS = ['source', 'sdist', 'wheels', 'files', 'vcs', 'archive'];
/** What else uv and Poetry write under `source`. */
const OTHER_SOURCE_KEYS = new Set([
  'path',
  'directory',
  'editable',
  'virtual',
  'subdirectory',
  'type',
  'reference',
  'resolved_reference',
]);

function sourcesOf(entry: unknown): Source[] {
  const keysOfSource = membersOf(dig(entry, 'source')).map(([key]) => key);
  const isKnown = isObject(entry) && keysOfSource.every((key) => PLACE_KEYS.has(key) || OTHER_SOURCE_KEYS.has(key));
  const blocks = [entry, ...PLACE_BLOCKS.flatMap((key) => dig(entry, key) ?? [])];
  const places = blocks.flatMap(membersOf).filter(([key]) => PLACE_KEYS.has(key));
  return [isKnown ? 'configured' : 'unread', ...places.map(([, place]) => sourceAt(place))];
}

/** uv.lock, poetry.lock, pdm.lock and pylock.toml. */
export async function readTomlLock(file: TextFile): Promise<Dependency[] | undefined> {
  const document = await readToml(file);
  const key = dig(document.value, 'packages') ? 'packages' : 'package';
  const packages = dig(document.value, key);
  if (!Array.isArray(packages)) return undefined;
  return packages.map((entry, index) => dependencyAt(document, [key, index, 'source'], ...sourcesOf(entry)));
}

export function readPipenvLock(file: TextFile): Dependency[] | undefined {
  const document = parseDocument(file);
  const indexes = dig(document.value, '_meta', 'sources');
  if (!Array.isArray(indexes)) return undefined;
  const packages = membersOf(document.value)
    .filter(([group]) => group !== '_meta')
    .flatMap(([group, block]) => membersOf(block).map(([name]) => [group, name]));
  const paths: JsonPath[] = [...indexes.map((_, index) => ['_meta', 'sources', index]), ...packages];
  return paths.map((path) => dependencyAt(document, path, ...sourcesOf(dig(document.value, ...path))));
}

/** Options that name no source, or one that the search for URLs finds. Any other may, as `-r` does. */
const PLAIN_OPTION =
  /^(?:-[eif]|--(?:editable|(?:extra-)?index-url|find-links|hash|no-index|pre|(?:no|only|prefer)-binary|require-hashes|trusted-host|use-feature|config-settings)\b)/;

/** `besideIt` holds the names of the files that are read too. */
export function readRequirements({ text }: TextFile, besideIt: string[]): Dependency[] {
  return text.split(/\r\n?|\n/).flatMap((written, index): Dependency[] => {
    const requirement = written.replace(/(?:^|\s)#.*/, '').trim();
    if (requirement === '') return [];
    const included = /^(?:-[rc]|--requirement|--constraint)[\s=]*(?:\.\/)?(\S+)$/.exec(requirement)?.[1] ?? '';
    const isKnown = !requirement.startsWith('-') || PLAIN_OPTION.test(requirement) || besideIt.includes(included);
    const urls = requirement.match(/\b[a-z+]{2,12}:\/\/\S+|(?<=\bgit\+)[\w.-]{1,64}@[\w.-]+:\S+/gi) ?? [];
    const hasVariable = urls.length === 0 && requirement.includes('${');
    return [
      { sources: [isKnown && !hasVariable ? 'configured' : 'unread', ...urls.map(sourceAt)], line: () => index + 1 },
    ];
  });
}
