import { compareReports } from '../report/comparison.ts';
import { wantsColor } from '../report/palette.ts';
import { readSavedReport } from '../report/saved.ts';
import { renderComparison } from '../report/text/comparison.ts';
import { columnsOf } from '../report/wrap.ts';
import type { DefineCommand } from './context.ts';
import { nonEmpty, oneOf } from './option-values.ts';

export const define: DefineCommand = (command, { stdout, env, exitWith }) => {
  command
    .argument('<old>', 'the earlier JSON report', nonEmpty)
    .argument('<new>', 'the later one', nonEmpty)
    .option('-f, --format <format>', 'text or json', oneOf('text', 'json'), 'text')
    .action(async (oldPath: string, newPath: string, { format }: { format: string }) => {
      const { report: older } = await readSavedReport(oldPath);
      const { report: newer } = await readSavedReport(newPath);
      const comparison = compareReports(older, newer);
      stdout.write(
        format === 'json'
          ? `${JSON.stringify(comparison, null, 2)}\n`
          : renderComparison(comparison, older, newer, { columns: columnsOf(stdout), color: wantsColor(stdout, env) }),
      );
      exitWith(comparison.exitCode);
    });
};
