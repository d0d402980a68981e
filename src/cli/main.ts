import { PRODUCT } from '../product.ts';

const args = process.argv.slice(2);

if (args.length === 1 && (args[0] === '--version' || args[0] === '-V')) {
  process.stdout.write(`${PRODUCT.version}\n`);
} else {
  const { runInProcess } = await import('./process.ts');
  await runInProcess(args);
}
