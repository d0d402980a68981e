// Builds dist/: CommonJS, which Node loads without its slower ES module loader, and which `require` can use too.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { relative } from 'node:path';
import { build } from 'esbuild';
import { thirdPartyNotices } from './notices.mjs';

/**
 * One file each. A file is compiled whole when it is first used, so what a plain scan does not use stands apart.
 * Each gets its own copy of our modules, so none may hand a class of ours, such as an error, to another.
 */
const PARTS = {
  main: './src/cli/main.ts',
  scan: './src/cli/scan-alone.ts',
  commands: './src/cli/commands.ts',
  index: './src/index.ts',
  demo: './fixtures/reference-server/index.ts',
  ajv: './src/readers/json-schema/ajv.ts',
  html: './src/report/html/index.tsx',
  junit: './src/report/junit.ts',
  clack: '@clack/prompts',
  csv: 'csv-stringify/sync',
  jq: 'jq-wasm/inline',
  jsonc: 'jsonc-parser',
  'npm-spec': 'npm-package-arg',
  oauth: '@modelcontextprotocol/client',
  secretlint: '@secretlint/secretlint-rule-preset-recommend',
  shell: 'unbash',
  toml: 'smol-toml',
  undici: 'undici',
  yaml: 'yaml',
  zod: 'zod',
};

/** Synchronous code calls these functions, so it cannot wait for `import()`. Their part is loaded at the first call. */
const ON_FIRST_CALL = {
  'npm-spec': (part) => `export default (...args) => ${part}(...args);`,
  shell: (part) =>
    ['parse', 'forEachChild'].map((name) => `export const ${name} = (...args) => ${part}.${name}(...args);`).join(''),
};

const requireOtherParts = {
  name: 'require-other-parts',
  setup({ onResolve, onLoad }) {
    onLoad({ filter: /./, namespace: 'on-first-call' }, ({ path }) => ({
      contents: ON_FIRST_CALL[path](`require('./${path}.js')`),
    }));
    onResolve({ filter: /./ }, ({ path, resolveDir, kind, namespace }) => {
      if (namespace === 'on-first-call') return { path, external: true };
      const named = path.startsWith('.') ? `./${relative('.', `${resolveDir}/${path}`).replaceAll('\\', '/')}` : path;
      // The SDK's spelling of zod is the same module.
      const part = Object.keys(PARTS).find((name) => PARTS[name] === named.replace(/^zod\/v4$/, 'zod'));
      if (!part || kind === 'entry-point') return undefined;
      return part in ON_FIRST_CALL
        ? { path: part, namespace: 'on-first-call' }
        : { path: `./${part}.js`, external: true };
    });
  },
};

const { metafile, outputFiles } = await build({
  entryPoints: PARTS,
  outdir: 'dist',
  bundle: true,
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  // So that `import()` becomes `require`.
  supported: { 'dynamic-import': false },
  // jsonc-parser's `main` build loads its parts in a way that no bundler can follow.
  mainFields: ['module', 'main'],
  // ES modules are strict without saying so.
  banner: { js: "'use strict';" },
  plugins: [requireOtherParts],
  metafile: true,
  write: false,
  minify: true,
  logLevel: 'warning',
});
rmSync('dist', { recursive: true, force: true });
mkdirSync('dist');
writeFileSync('dist/package.json', '{ "type": "commonjs" }\n');
// esbuild leaves regular expressions as written, and one wide character makes V8 keep a whole file in UTF-16.
const escapeUnit = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
for (const { path, text } of outputFiles) writeFileSync(path, text.replace(/[\u0080-\uffff]/g, escapeUnit));
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', thirdPartyNotices(metafile));

// The library's types name only these files, so its users need none of our packages.
const TYPED = ['src/index.ts', 'src/model/errors.ts', 'src/model/report.ts'];
const emit = '--ignoreConfig --declaration --emitDeclarationOnly --noCheck --noResolve --rootDir . --outDir dist/types';
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', ...emit.split(' '), ...TYPED], { stdio: 'inherit' });
cpSync('schemas/settings.d.ts', 'dist/types/schemas/settings.d.ts');
