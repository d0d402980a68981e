import { CHECKS } from '../../checks/index.ts';
import { scanFleet } from '../engine/scan-fleet.ts';
import { type Selection, selectChecks } from '../engine/selection.ts';
import { UsageError } from '../model/errors.ts';
import type { Report } from '../model/report.ts';
import type { Fleet } from '../settings/targets.ts';
import type { Context, DefineCommand } from './context.ts';
import { filesReadBy, prepareOutputs } from './output/outputs.ts';
import { announceSideEffects, showProgress } from './progress.ts';
import { addScanOptions, inputsOf, type ScanOptions } from './scan-options.ts';
import { fleetFromOptions } from './server-options.ts';

export const define: DefineCommand = (command, context) => {
  addScanOptions(command).action(async (words: string[], options: ScanOptions) => {
    if (options.shard && !options.inventory) throw new UsageError('--shard splits an inventory: add --inventory.');
    if (options.inventory && words.length > 0) throw new UsageError('Name either an inventory or a command, not both.');
    const selection = selectChecks(CHECKS, options);
    const review = options.interactive ? new (await import('./review/review.ts')).Review(context, CHECKS) : undefined;
    const load = (attestations: string | undefined): Promise<Fleet> =>
      fleetFromOptions(words, options, context, inputsOf({ ...options, attestations }));
    const fleet = await (review ? review.load(options.attestations, load) : load(options.attestations));
    const writeReport = await prepareOutputs(options, context, filesReadBy(fleet.targets));
    const scanOf = (servers: Fleet): Promise<Report> => scan(servers, selection, options, context);
    const report = await (review ? review.run(fleet, scanOf) : scanOf(fleet));
    await writeReport(report);
    context.exitWith(report.exitCode);
  });
};

async function scan(fleet: Fleet, selection: Selection, options: ScanOptions, context: Context): Promise<Report> {
  const { quiet, verbose } = options;
  announceSideEffects(fleet.targets, selection.checks, context);
  const progress = context.stderr.isTTY && !quiet && !verbose ? await showProgress(fleet.targets, context) : undefined;
  try {
    return await scanFleet(fleet, selection, {
      ...options,
      isFleet: options.inventory !== undefined,
      interrupt: context.interrupt,
      trace: verbose ? context.say : undefined,
      onServerDone: progress?.onServerDone,
    });
  } finally {
    progress?.stop();
  }
}
