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
const IMPORT = /(?:\bfrom|\bimport|\brequire)\s*\(?\s*["']([^"'\s]{1,200})["']/g;
const PYTHON_IMPORT = /^\s*(?:from|import)\s+\.?(\w+)/gm;

function isInstalledAbove(folder: string, name: string): boolean {
  return (
    existsSync(join(folder, 'node_modules', name)) ||
    (dirname(folder) !== folder && isInstalledAbove(dirname(folder), name))
  );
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

async function judgeBundle({ record }: supply.Verified, { folder, unlisted }: supply.Bundle): Promise<Verdict> {
  const code = unlisted.filter(
    (path) =>
      CODE.test(path.replaceAll('\\', '/')) && !/(?:^|[/\\])(?:LICEN[CS]E|NOTICE|README)$|__pycache__/.test(path),
  );
  if (code.length > 0)
    return fail(
      `The bundle manifest of ${record.identity} leaves out ${count(code.length, 'file')}: ${listSome(code, 3)}.`,
      record,
    );
  const declared = dig(await readJsonIfThere(join(folder, 'package.json')), 'dependencies');
  const outside = Object.keys(isObject(declared) ? declared : {}).filter(
    (name) => !existsSync(join(folder, 'node_modules', name)),
  );
  if (outside.length > 0)
    return undecided(
      `${record.identity} depends on ${listSome(outside, 3)}, outside its bundle.`,
      INPUT.attestation,
      record,
    );
  const hasPythonNeeds = ['requirements.txt', 'pyproject.toml'].some((name) => existsSync(join(folder, name)));
  return hasPythonNeeds && !['.venv', 'venv', 'site-packages'].some((name) => existsSync(join(folder, name)))
    ? undecided(`The Python dependencies of ${record.identity} are not in its bundle.`, INPUT.attestation, record)
    : pass('Each bundle manifest lists all the code in its folder.', record);
}

async function judgeCoverage(item: supply.Verified): Promise<Verdict> {
  const { record, artifact } = item;
  if (!artifact) return pass("An image's digest covers all its layers.", record);
  if (artifact.sha256 === undefined)
    return undecided(`${artifact.path} cannot be read.`, 'a scan where the artifacts are', record);
  if (artifact.bundle) return judgeBundle(item, artifact.bundle);
  if (/\.(?:mcpb|dxt)$/i.test(artifact.path)) return pass('An mcpb file holds its dependencies.', record);
  const loaded = await loadedBy(artifact.path);
  return loaded.length > 0
    ? fail(
        `Only the entry file of ${record.identity} is hashed, and it loads ${listSome(loaded.map(quote), 3)}.`,
        record,
      )
    : undecided(`Nothing shows whether ${artifact.path} holds its dependencies.`, INPUT.attestation, record);
}

export const coverage = source({
  needs: { verified: supply.verified },
  collect: ({ verified: all }): Promise<Verdict[]> => Promise.all(all.map(judgeCoverage)),
});
