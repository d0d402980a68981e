// esbuild gives each set of lazy entry points a chunk of its own for the code that they share. A plain scan then
// loads some 70 files, which costs a fifth of its time. Once every lazy entry imports what a scan needs, that code is
// shared by all of them alike and stays together.
import { readFile } from 'node:fs/promises';
import { extname, resolve } from 'node:path';

const SCAN = ['src/cli/scan.ts', 'src/protocol/connector.ts', 'src/report/text/index.ts'];

/** `inputs` is the import graph in the metafile of a build without this plugin. */
export function oneScanChunk(inputs) {
  const importsOf = (file, kind) =>
    inputs[file].imports.filter((it) => it.kind === kind && !it.external).map(({ path }) => path);
  const neededByScan = new Set(SCAN);
  for (const file of neededByScan) for (const path of importsOf(file, 'import-statement')) neededByScan.add(path);
  // One that the scan itself imports is left alone, or the cycle would change the order of evaluation.
  const entries = Object.keys(inputs)
    .flatMap((file) => importsOf(file, 'dynamic-import'))
    .filter((path) => path.startsWith('src/') && !neededByScan.has(path))
    .map((path) => resolve(path));
  const preamble = SCAN.map((path) => `import ${JSON.stringify(resolve(path))};`).join('');
  return {
    name: 'one-scan-chunk',
    setup(build) {
      build.onLoad({ filter: /\.tsx?$/ }, async ({ path }) =>
        entries.includes(path)
          ? { contents: preamble + (await readFile(path, 'utf8')), loader: extname(path).slice(1) }
          : undefined,
      );
    },
  };
}
