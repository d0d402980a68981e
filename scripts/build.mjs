import { rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { thirdPartyNotices } from './notices.mjs';
import { oneScanChunk } from './one-scan-chunk.mjs';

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
  minifyWhitespace: true,
  logLevel: 'warning',
};
const { metafile: graph } = await build({ ...options, write: false });
rmSync('dist', { recursive: true, force: true });
const { metafile } = await build({ ...options, plugins: [oneScanChunk(graph.inputs)] });
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', thirdPartyNotices(metafile));
