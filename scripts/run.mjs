// Runs a TypeScript file on Node 20, which cannot strip types itself: node scripts/run.mjs FILE.ts [args]
import { register } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const [node, , file, ...args] = process.argv;
if (!file) {
  console.error('usage: node scripts/run.mjs FILE.ts [args]');
  process.exit(2);
}
process.argv = [node, resolve(file), ...args];
process.setSourceMapsEnabled(true);
register('./typescript-hooks.mjs', import.meta.url);
await import(pathToFileURL(file).href);
