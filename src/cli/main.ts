import { isOutOfDescriptors, OUT_OF_DESCRIPTORS } from '../descriptors.ts';
import { PRODUCT } from '../product.ts';

const args = process.argv.slice(2);

if (args.length === 1 && (args[0] === '--version' || args[0] === '-V')) {
  process.stdout.write(`${PRODUCT.version}\n`);
} else {
  try {
    const { runInProcess } = await import('./process.ts');
    await runInProcess(args);
  } catch (error) {
    // Loading the code takes descriptors too.
    if (!isOutOfDescriptors(error)) throw error;
    process.stderr.write(`${PRODUCT.name}: ${OUT_OF_DESCRIPTORS}\n`);
    process.exitCode = 3;
  }
}
