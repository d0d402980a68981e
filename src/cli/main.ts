import { isOutOfDescriptors, OUT_OF_DESCRIPTORS } from '../model/errors.ts';
import { PRODUCT } from '../model/product.ts';

const args = process.argv.slice(2);

/** A shortcut that loads nothing else. If stdout fails, the long way says why. */
function printVersion(): Promise<boolean> {
  const stdout = process.stdout.on('error', () => {});
  return new Promise((resolve) => stdout.write(`${PRODUCT.version}\n`, (error) => resolve(!error)));
}

async function main(): Promise<void> {
  const wantsVersion = args.length === 1 && (args[0] === '--version' || args[0] === '-V');
  if (wantsVersion && (await printVersion())) return;
  await (await (args[0] === 'scan' ? import('./scan-alone.ts') : import('./commands.ts'))).main(args);
}

main().catch((error: unknown) => {
  // Loading the code takes descriptors too.
  if (!isOutOfDescriptors(error)) throw error;
  process.stderr.write(`${PRODUCT.name}: ${OUT_OF_DESCRIPTORS}\n`);
  process.exitCode = 3;
});
