/** Whether a hashed artifact holds the code that it loads. */
import { existsSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import {
  count,
  dig,
  fail,
  INPUT,
  isObject,
  listSome,
  pass,
  quote,
  readIfThere,
  readJsonIfThere,
  source,
  supply,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

const CODE = /\.(?:[cm]?[jt]s|json|pyc?|pth|node|wasm|so|dll|dylib|sh|jar)$|(?:^|\/)[^./]+$/;
const NOT_CODE = /(?:^|[/\\])(?:LICEN[CS]E|NOTICE|README)$|__pycache__/;
const IMPORT = /(?:\bfrom|\bimport|\brequire)\s*\(?\s*["']([^"'\s]{1,200})["']/g;
const PYTHON_IMPORT = /^\s*(?:from|import)\s+\.?(\w+)/gm;

function isInstalledAbove(folder: string, name: string): boolean {
  if (existsSync(join(folder, 'node_modules', name))) return true;
  return dirname(folder) !== folder && isInstalledAbove(dirname(folder), name);
}

/** Only what is found on disk counts: a bundler leaves the names of inlined modules in strings and comments. */
async function loadedBy(path: string): Promise<string[]> {
  const text = /\.(?:[cm]?[jt]s|py)$/.test(path) ? ((await readIfThere(path))?.text ?? '') : '';
  const folder = dirname(resolve(path));
  const isPython = path.endsWith('.py');
  const names = [...text.matchAll(isPython ? PYTHON_IMPORT : IMPORT)].map(([, name = '']) => name);
  return [...new Set(names)].filter((name) =>
    isPython || name.startsWith('.')
      ? ['', '.js', '.py'].some((ending) => existsSync(join(folder, name + ending)))
      : !isBuiltin(name) && isInstalledAbove(folder, /^(?:@[^/]+\/)?[^/]+/.exec(name)?.[0] ?? name),
  );
}

async function judgeBundle(record: supply.Verified, { folder, unlisted }: supply.Bundle): Promise<Verdict> {
  const { identity } = record;
  const holds = (...path: string[]): boolean => existsSync(join(folder, ...path));
  const code = unlisted.filter((path) => CODE.test(path.replaceAll('\\', '/')) && !NOT_CODE.test(path));
  const omitted = `${count(code.length, 'file')}: ${listSome(code, 3)}`;
  if (code.length > 0) return fail(`The bundle manifest of ${identity} leaves out ${omitted}.`, record);
  const declared = dig(await readJsonIfThere(join(folder, 'package.json')), 'dependencies');
  const outside = Object.keys(isObject(declared) ? declared : {}).filter((name) => !holds('node_modules', name));
  if (outside.length > 0)
    return undecided(`${identity} depends on ${listSome(outside, 3)}, outside its bundle.`, INPUT.attestation, record);
  const hasPythonNeeds = holds('requirements.txt') || holds('pyproject.toml');
  return hasPythonNeeds && !['.venv', 'venv', 'site-packages'].some((name) => holds(name))
    ? undecided(`The Python dependencies of ${identity} are not in its bundle.`, INPUT.attestation, record)
    : pass('Each bundle manifest lists all the code in its folder.', record);
}

async function judgeCoverage(record: supply.Verified): Promise<Verdict> {
  if (!record.artifact) return pass("An image's digest covers all its layers.", record);
  const { path, sha256, bundle } = record.artifact;
  if (sha256 === undefined) return undecided(`${path} cannot be read.`, 'a scan where the artifacts are', record);
  if (bundle) return judgeBundle(record, bundle);
  if (/\.(?:mcpb|dxt)$/i.test(path)) return pass('An mcpb file holds its dependencies.', record);
  const loaded = (await loadedBy(path)).map(quote);
  return loaded.length > 0
    ? fail(`Only the entry file of ${record.identity} is hashed, and it loads ${listSome(loaded, 3)}.`, record)
    : undecided(`Nothing shows whether ${path} holds its dependencies.`, INPUT.attestation, record);
}

export const coverage = source({
  needs: { records: supply.verified },
  collect: ({ records }): Promise<Verdict[]> => Promise.all(records.map(judgeCoverage)),
});
