import { print } from '../readers/pipes.ts';
import { compareReports, withoutEvidence } from '../report/comparison.ts';
import { inChunks } from '../report/formats.ts';
import { renderJson } from '../report/json.ts';
import { renderComparison } from '../report/text/comparison.ts';
import { pageOptionsFor } from '../report/text/page.ts';
import type { DefineCommand } from './context.ts';
import { nonEmpty, oneOf } from './option-values.ts';
import { reportReader } from './saved-reports/read.ts';

export const define: DefineCommand = (command, { stdout, env, interrupt, exitWith }) => {
  command
    .argument('<old>', 'the earlier JSON report', nonEmpty)
    .argument('<new>', 'the later one', nonEmpty)
    .option('-f, --format <format>', 'text or json', oneOf('text', 'json'), 'text')
    .action(async (oldPath: string, newPath: string, { format }: { format: string }) => {
      const read = reportReader(interrupt, withoutEvidence);
      const { report: older } = await read(oldPath);
      const { report: newer } = await read(newPath);
      const comparison = compareReports(older, newer);
      const pieces =
        format === 'json'
          ? renderJson(comparison)
          : renderComparison(comparison, older, newer, pageOptionsFor(stdout, env));
      await print(inChunks(pieces), stdout);
      exitWith(comparison.exitCode);
    });
};
