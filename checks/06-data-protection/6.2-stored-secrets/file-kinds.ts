/** What a file's name says of how to search it. Paths have forward slashes. */

import type { secrets } from '../../../src/check.ts';

const SAMPLES =
  /(?:^|\/)(?:tests?|testing|__tests__|specs?|(?:__)?fixtures(?:__)?|testdata|examples?|samples?)\/|\.(?:test|spec)\.\w+$|(?:^|\/)test_[^/]+\.py$|_test\.\w+$|\.(?:example|sample|template)$/i;
const DEPENDENCY = /(?:^|\/)(?:node_modules|(?:site|dist)-packages|vendor)\//;
const DOCS = /\.(?:md|rst|map)$/i;
const ENV_FILE = /(?:^|\/)\.env[^/]*$|\.env$/;
const SETTINGS =
  /(?:^|\/)(?:\.(?:npm|pypi)rc|credentials|(?:Docker|Container)file(?:\.\w+)?)$|\.(?:ini|cfg|cnf|conf|properties|service)$/i;
const DOCUMENT = /\.(?:jsonc?|ya?ml|toml)$/i;
const SCRIPT = /\.(?:(?:ba|z|k)?sh|bat|cmd|tfvars)$|(?:^|\/)\.(?:(?:ba|z)shrc|(?:bash_|z)?profile)$/i;
/** No programs, so a bare word in them is no variable either. */
const PLAIN_TEXT = /\.(?:txt|mk|j2|te?mpl|tpl)$|(?:^|\/)(?:(?:GNU)?make|just|proc)file$/i;
const RUNS_IN_SHELL = /^#!.{0,40}\b(?:ba|z|k|da|a)?sh\b/;
/** In these, a key such as "password" labels a field or a package; it does not hold one. */
const NOT_SETTINGS =
  /(?:^|\/)(?:locales?|i18n|lang|translations)\/|(?:^|\/)(?:package(?:-lock)?|npm-shrinkwrap|pnpm-lock|[^/]*(?:schemas?|openapi|swagger)(?:[-_.]?v?[\d.]*))\.(?:json|ya?ml)$/i;

/** Tests, examples and the docs of dependencies are full of made-up credentials. */
export function isSample(path: string): boolean {
  return SAMPLES.test(path) || (DEPENDENCY.test(path) && DOCS.test(path));
}

export function isEnvFile(path: string): boolean {
  return ENV_FILE.test(path);
}

/** JSON, YAML or TOML with the operator's settings. */
export function isDocument(path: string): boolean {
  return DOCUMENT.test(path) && !DEPENDENCY.test(path) && !NOT_SETTINGS.test(path);
}

export function textKindOf(path: string, text: string): secrets.TextKind {
  if (DEPENDENCY.test(path)) return 'library';
  if (isDocument(path) || isEnvFile(path) || (SETTINGS.test(path) && !NOT_SETTINGS.test(path))) return 'settings';
  if (/\.(?:mdx?|rst|adoc)$|(?:^|\/)(?:PKG-INFO|METADATA)$/i.test(path)) return 'docs';
  return SCRIPT.test(path) || PLAIN_TEXT.test(path) || RUNS_IN_SHELL.test(text) ? 'script' : 'code';
}

const HARMLESS_BINARIES: [reason: string, path: RegExp][] = [
  ['binaries of dependencies', DEPENDENCY],
  ['binaries of dependencies', /(?:^|\/)\.?venv\/(?:bin|Scripts)\//],
  ['images, fonts and sounds', /\.(?:png|jpe?g|gif|webp|avif|ico|icns|bmp|woff2?|[ot]tf|eot|mp[34]|wav|ogg|webm)$/i],
  ['translations and folder views', /\.mo$|(?:^|\/)(?:\.DS_Store|Thumbs\.db)$/],
  ['stores of trusted certificates', /(?:^|\/)(?:[^/]*trust[^/]*\.(?:p12|pfx|jks|keystore|der)|cacerts(?:\.\w+)?)$/i],
];

/** Why a binary file is exempt, if it is. `isSearched` tells whether another file of the install is. */
export function exemptionOfBinary(path: string, isSearched: (path: string) => boolean): string | undefined {
  const source = path.replace(/__pycache__\/([^/.]+)\.[^/]+\.pyc$/, '$1.py');
  if (source !== path && isSearched(source)) return 'bytecode of files that were searched';
  return HARMLESS_BINARIES.find(([, pattern]) => pattern.test(path))?.[0];
}
