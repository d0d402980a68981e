// Preloaded into every measured process, and into any Node process that one starts.
process.on('exit', () =>
  require('node:fs').appendFileSync(process.env.BENCH_MEMORY_FILE, `${process.resourceUsage().maxRSS}\n`),
);
