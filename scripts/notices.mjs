import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const RULE = '-'.repeat(80);
/** Notices of the C code that a package holds as WebAssembly, in a folder named after that package. */
const EMBEDDED = join(import.meta.dirname, 'embedded-notices');

/** The folder of every package that left code in the bundle. */
function bundledPackages(metafile) {
  const files = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
  return [...new Set(files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []))];
}

function textsIn(folder, pattern) {
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => pattern.test(name)) : [];
  return names.sort().map((name) => readFileSync(join(folder, name), 'utf8').trim());
}

function noticeOf(folder) {
  const { name, version, license, author } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const texts = textsIn(folder, /^(?:licen[cs]e|copying|notice|copyrightnotice)/i);
  if (texts.length === 0 && !license) throw new Error(`${name} states no licence, so it cannot be bundled`);
  if (texts.length === 0) {
    texts.push(
      `The package has no licence file. It declares ${license}${author ? `, by ${author.name ?? author}` : ''}.`,
    );
  }
  const heading = `${name} ${version}${license ? ` (${license})` : ''}`;
  return [heading, ...texts, ...textsIn(join(EMBEDDED, name), /\.txt$/)].join('\n\n');
}

/** The licences of all that esbuild put in the bundle. */
export function thirdPartyNotices(metafile) {
  const notices = [...new Set(bundledPackages(metafile).map(noticeOf))].sort();
  return `${['tmaegis bundles the following packages.', ...notices].join(`\n\n${RULE}\n`)}\n`;
}
