/** `npm run bench [-- NAME…]`. Every figure is a median, measured beside what it is compared with. */
import { cpus } from 'node:os';
import { benchFleet } from './fleet.ts';
import { benchLogs } from './logs.ts';
import type { Figure } from './measure.ts';
import { benchOneServer, benchStartUp, benchStdio } from './one-server.ts';
import { benchReports } from './reports.ts';

const BENCHMARKS: Record<string, () => Promise<Figure[]>> = {
  start: benchStartUp,
  scan: benchOneServer,
  stdio: benchStdio,
  fleet: benchFleet,
  logs: benchLogs,
  reports: benchReports,
};

// Mapping the stack of each error that the SDK server throws would slow it, and only when it is probed.
process.setSourceMapsEnabled(false);

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}`);
for (const name of names) {
  const run = BENCHMARKS[name];
  if (!run) throw new Error(`No benchmark "${name}". Choose from ${Object.keys(BENCHMARKS).join(', ')}.`);
  for (const { work, value, unit, atMost, detail } of await run()) {
    const verdict = `${value <= atMost ? 'met' : 'MISSED'}: at most ${atMost}${unit}`;
    console.log(`${work}\n  ${Number(value.toPrecision(3))}${unit} (${verdict})  ${detail}`);
  }
}
