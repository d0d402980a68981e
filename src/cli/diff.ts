import { print } from '../readers/pipes.ts';
import { type Comparison, compareReports, withoutEvidence } from '../report/comparison.ts';
import { inChunks } from '../report/formats.ts';
import { jsonPieces, LazyList } from '../report/json.ts';
import { renderComparison } from '../report/text/comparison.ts';
import { pageOptionsFor } from '../report/text/page.ts';
import type { DefineCommand } from './context.ts';
import { nonEmpty, oneOf } from './option-values.ts';
import { ReportReader } from './saved-reports/read.ts';

function comparisonAsJson(comparison: Comparison): Iterable<string> {
  return jsonPieces({
    ...comparison,
    new: new LazyList(comparison.new),
    noLongerExamined: new LazyList(comparison.noLongerExamined),
    fixed: new LazyList(comparison.fixed),
  });
}

export const define: DefineCommand = (command, { stdout, env, interrupt, exitWith }) => {
  command
    .argument('<old>', 'the earlier JSON report', nonEmpty)
    .argument('<new>', 'the later one', nonEmpty)
    .option('-f, --format <format>', 'text or json', oneOf('text', 'json'), 'text')
    .action(async (oldPath: string, newPath: string, { format }: { format: string }) => {
      const reader = new ReportReader(interrupt, withoutEvidence);
      const { report: older } = await reader.read(oldPath);
      const { report: newer } = await reader.read(newPath);
      const comparison = compareReports(older, newer);
      const pieces =
        format === 'json'
          ? comparisonAsJson(comparison)
          : renderComparison(comparison, older, newer, pageOptionsFor(stdout, env));
      await print(inChunks(pieces), stdout);
      exitWith(comparison.exitCode);
    });
};
