/** How much of each level of the benchmark a scan shows to be met. A green gate alone says nothing of that. */
import type { NotRun, Report } from '../model/report.ts';
import { allResults, summarize } from '../model/results.ts';
import { count } from '../model/words.ts';

const BESIDE_COMPLIANT = ['non-compliant', 'error', 'undecided', 'manual', 'not-applicable'] as const;

/** "Level 1: 12 of 39 compliant, 19 Manual not run, 8 undecided." A report of 0.1.0 does not say what was not run. */
export function describeLevels(report: Report): string[] {
  return report.servers.length === 0
    ? []
    : (report.selection.notRun ?? []).map((level) => describeLevel(level, report));
}

function describeLevel({ level, manual, automated }: NotRun, { servers }: Report): string {
  const results = allResults(servers).filter((result) => result.level === level);
  if (results.length === 0) return `Level ${level}: not run (${count(manual + automated, 'recommendation')}).`;
  const summary = summarize(results);
  const total = results.length + (manual + automated) * servers.length;
  const counts = [
    `${summary.compliant} of ${total} compliant`,
    manual > 0 && `${manual * servers.length} Manual not run`,
    automated > 0 && `${automated * servers.length} Automated not run`,
    ...BESIDE_COMPLIANT.map(
      (status) => summary[status] > 0 && `${summary[status]} ${status === 'manual' ? 'awaiting review' : status}`,
    ),
  ];
  return `Level ${level}${servers.length > 1 ? `, over ${servers.length} servers` : ''}: ${counts.filter(Boolean).join(', ')}.`;
}
