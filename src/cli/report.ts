import { type GateOptions, SEVERITIES } from '../model/report.ts';
import type { Group } from '../report/overview.ts';
import type { DefineCommand } from './context.ts';
import { oneOf, repeated } from './option-values.ts';
import { addOutputOptions, type OutputOptions, prepareOutputs } from './output/outputs.ts';
import { mergeReports } from './saved-reports/merge.ts';
import { reportReader, type SavedReport } from './saved-reports/read.ts';

export const define: DefineCommand = (command, context) => {
  command
    .argument('<file...>', 'JSON reports: one, all shards of a fleet, or scans of different servers', repeated)
    .optionsGroup('The gate (default: that of the scan):')
    .option('--fail-on <severity>', 'low, medium or high', oneOf(...SEVERITIES))
    .option('--require-decided', 'also fail on a check that is left undecided')
    .option('--no-require-decided', 'do not fail on it, although the scan did')
    .option('--strict', 'also fail on any assertion that was not examined')
    .option('--no-strict', 'do not fail on it, although the scan did');
  addOutputOptions(command).action(async (paths: Group<string>, options: OutputOptions & Partial<GateOptions>) => {
    const writeReport = await prepareOutputs(options, context, paths);
    const read = reportReader(context.interrupt);
    const saved: Group<SavedReport> = [await read(paths[0])];
    for (const path of paths.slice(1)) saved.push(await read(path));
    const report = mergeReports(saved, options);
    await writeReport(report);
    context.exitWith(report.exitCode);
  });
};
