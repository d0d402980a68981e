/** Whether a hashed artifact holds all the code that it loads. */
import { existsSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import {
  count,
  dig,
  fail,
  foldersAround,
  INPUT,
  isInside,
  isText,
  listSome,
  membersOf,
  pass,
  quote,
  readIfThere,
  readJsonIfThere,
  readToml,
  type supply,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

export const A_LOCAL_SCAN = 'a scan where the artifacts are';

const CODE =
  /\.(?:[cm]?[jt]s|json|pyc?|pth|node|wasm|so|dll|dylib|sh|jar|rb|php|pl|lua|exe|bat|cmd|ps1|class|bin)$|(?:^|\/)[^./]+$/;
const NOT_CODE = /(?:^|[/\\])(?:LICEN[CS]E|NOTICE|README|(?:SHA\d+|MD5)SUMS)$|__pycache__/;
const DATA = /\.(?:md|txt|log|lock|map|png|jpe?g|svg|gif|ico|csv|db|sqlite3?|sig|asc|pem|cfg)$/i;
const SCRIPT = /\.(?:[cm]?[jt]s|py)$/;
const INSTALLED_PACKAGE = /node_modules\/(?:@[^/]+\/)?[^/]+\/package\.json$/;
const PYTHON_PACKAGES = /(?:site-packages|\.dist-info)[/\\]/;
const IMPORT = /(?:\bfrom|\bimport|\brequire)\s*\(?\s*["']([^"'\s]{1,200})["']/g;
const PYTHON_IMPORT = /^\s*(?:from|import)\s+\.?(\w+)/gm;

/** Only what is found on disk counts: a bundler leaves the names of inlined modules in strings and comments. */
async function loadedBy(path: string): Promise<string[]> {
  const text = SCRIPT.test(path) ? ((await readIfThere(path))?.text ?? '') : '';
  const folder = dirname(resolve(path));
  const modules = foldersAround(folder).map((above) => join(above, 'node_modules'));
  const isInstalled = (name: string): boolean => modules.some((at) => existsSync(join(at, name)));
  const isPython = path.endsWith('.py');
  const names = [...text.matchAll(isPython ? PYTHON_IMPORT : IMPORT)].map(([, name = '']) => name);
  return [...new Set(names)].filter((name) =>
    isPython || name.startsWith('.')
      ? ['', '.js', '.py'].some((ending) => existsSync(join(folder, name + ending)))
      : !isBuiltin(name) && isInstalled(/^(?:@[^/]+\/)?[^/]+/.exec(name)?.[0] ?? name),
  );
}

/** Of the bundle's own package, and of each that is installed in it. */
async function dependenciesOutside(listed: string[], folder: string): Promise<string[]> {
  const outside = new Set<string>();
  for (const path of ['package.json', ...listed.filter((name) => INSTALLED_PACKAGE.test(name))]) {
    const declared = await readJsonIfThere(join(folder, path));
    const places = foldersAround(dirname(resolve(folder, path))).filter((above) => isInside(folder, above));
    for (const [name] of ['dependencies', 'peerDependencies'].flatMap((key) => membersOf(dig(declared, key)))) {
      const isInstalled = places.some((above) => existsSync(join(above, 'node_modules', name)));
      const isOptional =
        dig(declared, 'optionalDependencies', name) ?? dig(declared, 'peerDependenciesMeta', name, 'optional');
      if (!isInstalled && !isOptional) outside.add(name);
    }
  }
  return [...outside];
}

/** One with a marker may be for another platform. Undefined if the project's file cannot be read. */
async function requiredButNotIn(listed: string[], folder: string): Promise<string[] | undefined> {
  const plain = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, '_');
  const installed = new Set(listed.map((path) => plain(/([\w.]+)-[^/\\]+\.(?:dist|egg)-info/.exec(path)?.[1] ?? '')));
  const [requirements, project] = await Promise.all(
    ['requirements.txt', 'pyproject.toml'].map((name) => readIfThere(join(folder, name))),
  );
  const parsed = project && (await readToml(project).catch(() => undefined));
  if (project && !parsed) return undefined;
  const inPoetry = membersOf(dig(parsed?.value, 'tool', 'poetry', 'dependencies'))
    .filter(([name, terms]) => name !== 'python' && !dig(terms, 'optional') && !dig(terms, 'markers'))
    .map(([name]) => name);
  const lines = [requirements?.text, dig(parsed?.value, 'project', 'dependencies'), inPoetry]
    .flat()
    .filter(isText)
    .join('\n');
  return (lines.match(/^[a-z\d][\w.-]*(?![\w.+-]*:|.*;)/gim) ?? []).filter((name) => !installed.has(plain(name)));
}

async function judgeBundle(record: supply.Verified, { folder, listed, unlisted }: supply.Bundle): Promise<Verdict> {
  const { identity } = record;
  const holds = (...path: string[]): boolean => existsSync(join(folder, ...path));
  const code = unlisted.filter((path) => CODE.test(path.replaceAll('\\', '/')) && !NOT_CODE.test(path));
  const omitted = `${count(code.length, 'file')}: ${listSome(code, 3)}`;
  if (code.length > 0) return fail(`The bundle manifest of ${identity} leaves out ${omitted}.`, record);
  const unknown = unlisted.filter((path) => !DATA.test(path) && !NOT_CODE.test(path));
  if (unknown.length > 0)
    return undecided(
      `The bundle manifest of ${identity} leaves out ${listSome(unknown, 3)}, which may be code.`,
      INPUT.attestation,
      record,
    );
  const required = await requiredButNotIn(listed, folder);
  if (!required) return undecided(`The pyproject.toml of ${identity} cannot be read.`, INPUT.attestation, record);
  const outside = [...(await dependenciesOutside(listed, folder)), ...required];
  if (outside.length > 0)
    return undecided(`${identity} depends on ${listSome(outside, 3)}, outside its bundle.`, INPUT.attestation, record);
  const lists = (pattern: RegExp): boolean => listed.some((path) => pattern.test(path));
  if ((holds('requirements.txt') || holds('pyproject.toml')) && !lists(PYTHON_PACKAGES))
    return undecided(`The Python dependencies of ${identity} are not in its bundle.`, INPUT.attestation, record);
  // As in a `dist` folder, whose packages lie beside it.
  const isBare = lists(SCRIPT) && !holds('package.json') && !holds('node_modules') && !lists(PYTHON_PACKAGES);
  return isBare
    ? undecided(`The bundle of ${identity} has scripts, but shows none of their packages.`, INPUT.attestation, record)
    : pass('Each bundle manifest lists all the code in its folder.', record);
}

export async function judgeCoverage(record: supply.Verified): Promise<Verdict> {
  if (!record.artifact) return pass("An image's digest covers all its layers.", record);
  const { path, sha256, bundle } = record.artifact;
  if (sha256 === undefined) return undecided(`${path} cannot be read.`, A_LOCAL_SCAN, record);
  if (bundle) return judgeBundle(record, bundle);
  if (/\.(?:mcpb|dxt)$/i.test(path)) return pass('An mcpb file holds its dependencies.', record);
  const loaded = (await loadedBy(path)).map(quote);
  return loaded.length > 0
    ? fail(`Only the entry file of ${record.identity} is hashed, and it loads ${listSome(loaded, 3)}.`, record)
    : undecided(`Nothing shows whether ${path} holds its dependencies.`, INPUT.attestation, record);
}
