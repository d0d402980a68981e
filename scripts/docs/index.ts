/** `npm run docs`: writes the pages and schemas that are derived from the code. */
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { GENERATED } from './generated.ts';

for (const [path, generate] of Object.entries(GENERATED)) {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, await generate());
  console.log(`Wrote ${path}.`);
}
