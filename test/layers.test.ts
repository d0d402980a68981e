import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { posix, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFile, scratchFolder } from './support/cli.ts';

const LAYERS = 'model secrets readers settings protocol define evidence judges check.ts engine report index.ts cli'
  .split(' ')
  .map((layer) => (layer.endsWith('.ts') ? `src/${layer}` : `src/${layer}/part/a.ts`));

function importOf(from: string, to: string) {
  const path = posix.relative(posix.dirname(from), to);
  return `import type { A } from '${path.startsWith('.') ? path : `./${path}`}';`;
}

/** Lints the files with the project's config, and returns the lines that it refuses. */
function refusedIn(files: Record<string, string[]>) {
  const folder = scratchFolder();
  scratchFile('.oxlintrc.json', readFileSync('.oxlintrc.json'), folder);
  for (const [path, lines] of Object.entries(files)) {
    scratchFile(path, lines.map((line, index) => line.replace('{ A }', `{ A${index} }`)).join('\n'), folder);
  }
  const { stdout } = spawnSync(process.execPath, [resolve('node_modules/oxlint/bin/oxlint'), '-f', 'json'], {
    cwd: folder,
    encoding: 'utf8',
  });
  return JSON.parse(stdout)
    .diagnostics.filter(({ code }) => code.includes('no-restricted-imports'))
    .map(({ filename, labels }) => `${filename}: ${files[filename][labels[0].span.line - 1]}`)
    .sort();
}

function expectRefused(imports: [from: string, line: string, isAllowed: boolean][]) {
  const files: Record<string, string[]> = {};
  for (const [from, line] of imports) (files[from] ??= []).push(line);
  const expected = imports.filter(([, , isAllowed]) => !isAllowed).map(([from, line]) => `${from}: ${line}`);
  expect(refusedIn(files)).toEqual(expected.sort());
}

test('the linter refuses every import that runs upward, and the formats import the model alone', () => {
  expectRefused(
    LAYERS.flatMap((from, level) =>
      LAYERS.flatMap((to, toLevel) =>
        from === to ? [] : [[from, importOf(from, to), from.includes('report') ? toLevel === 0 : toLevel < level]],
      ),
    ),
  );
});

test('only the library and the commands know the registry', () => {
  expectRefused(LAYERS.map((from) => [from, importOf(from, 'checks/index.ts'), /index|cli/.test(from)]));
});

test('evidence may halt, and may not pass or fail', () => {
  const line = (name: string) => `import { ${name} } from '../../model/verdict.ts';`;
  expectRefused(['pass', 'fail', 'halt'].map((name) => ['src/evidence/part/a.ts', line(name), name === 'halt']));
});

test("a check imports src/check.ts, its own files and Node's modules", () => {
  const [file, inFolder] = ['checks/02-transport/2.9-a.ts', 'checks/02-transport/2.8-b/index.ts'];
  const own = 'checks/02-transport/2.8-b/probes.ts';
  expectRefused(
    [file, inFolder].flatMap((from) => [
      ...LAYERS.map((to) => [from, importOf(from, to), to === 'src/check.ts']),
      [from, importOf(from, own), from === inFolder],
      [from, importOf(from, 'checks/02-transport/2.7-c.ts'), false],
      [from, "import type { A } from 'zod';", false],
      [from, "import type { A } from 'node:fs/promises';", true],
    ]),
  );
});
