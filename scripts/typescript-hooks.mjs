// Each file is compiled on its own, not bundled, so that `import.meta.dirname` stays true.
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { transform } from 'esbuild';

export async function load(url, context, nextLoad) {
  const loader = /^file:.*\.(tsx?|json)$/.exec(url)?.[1];
  if (!loader || context.importAttributes?.type) return nextLoad(url, context);
  const sourcefile = fileURLToPath(url);
  const { code } = await transform(await readFile(sourcefile), {
    loader,
    sourcefile,
    sourcemap: 'inline',
    format: 'esm',
    target: 'node20',
    jsx: 'automatic',
    jsxImportSource: 'preact',
  });
  return { format: 'module', source: code, shortCircuit: true };
}
