import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { thirdPartyNotices } from './notices.mjs';
import { oneScanChunk } from './one-scan-chunk.mjs';

// Only HTTP/1.1 is ever negotiated, and loading Node's HTTP/2 costs every scan a thirtieth of its time.
const withoutHttp2 = {
  name: 'without-http2',
  setup: ({ onLoad }) => onLoad({ filter: /undici.lib.dispatcher.client-h2\.js$/ }, () => ({ contents: '' })),
};

const options = {
  entryPoints: ['src/cli/main.ts'],
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // jsonc-parser's `main` build loads its parts in a way that no bundler can follow.
  mainFields: ['module', 'main'],
  banner: {
    js: "import { createRequire as createBundleRequire } from 'node:module'; const require = createBundleRequire(import.meta.url);",
  },
  metafile: true,
  write: false,
  // Every run compiles these files anew.
  minify: true,
  logLevel: 'warning',
};
const { metafile: graph } = await build(options);
rmSync('dist', { recursive: true, force: true });
const { metafile, outputFiles } = await build({ ...options, plugins: [withoutHttp2, oneScanChunk(graph.inputs)] });
mkdirSync('dist');
// esbuild leaves regular expressions as written, and one wide character makes V8 keep a whole file in UTF-16.
const escapeUnit = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
for (const { path, text } of outputFiles) writeFileSync(path, text.replace(/[\u0080-\uffff]/g, escapeUnit));
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', thirdPartyNotices(metafile));
