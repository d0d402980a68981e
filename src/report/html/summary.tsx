/** The first screen: the verdict, the counts and the chart. */
import type { VNode } from 'preact';
import type { Report, Summary } from '../../model/report.ts';
import { summarize } from '../../model/results.ts';
import { bySection, type CheckOverview, unreachableByCause, WORST_FIRST } from '../overview.ts';
import { caveatsOf, describeCounts, describeExit, describeTotal, VERDICTS } from '../phrases.ts';
import { Section, ServerNames } from './parts.tsx';

export function Verdict({ report }: { report: Report }): VNode {
  const { title, tone } = VERDICTS[report.exitCode];
  const total = report.servers.length;
  return (
    <>
      <div class={`verdict ${tone}`}>
        <strong>{title}</strong>
        <p>{describeExit(report)}</p>
        <p>{[`${describeTotal(report)}.`, ...caveatsOf(report)].join(' ')}</p>
      </div>
      <ul class="tiles">
        {WORST_FIRST.map((status) => (
          <li class={report.summary[status] > 0 ? status : 'not-applicable'}>
            <b>{report.summary[status]}</b> {status}
          </li>
        ))}
      </ul>
      {unreachableByCause(report.servers).map((same) => (
        <div class="verdict error problem">
          <b>No request was served by </b>
          <ServerNames names={same.map(({ name }) => name)} total={total} />
          <p>{same[0].problem}</p>
        </div>
      ))}
    </>
  );
}

function totalOf(summary: Summary): number {
  return WORST_FIRST.reduce((sum, status) => sum + summary[status], 0);
}

/** SVG, because the content security policy allows no style attribute. */
function Bar({ summary, scale }: { summary: Summary; scale: number }): VNode {
  const percent = (amount: number): string => `${((amount / scale) * 100).toFixed(2)}%`;
  let end = 0;
  return (
    <svg role="img" aria-label={describeCounts(summary)}>
      {WORST_FIRST.filter((status) => summary[status] > 0).map((status) => {
        const amount = summary[status];
        end += amount;
        return (
          <g class={status}>
            <title>{`${amount} ${status}`}</title>
            <rect x={percent(end - amount)} width={percent(amount)} height="100%" rx="3" />
            {amount / scale >= 0.05 && (
              <text x={percent(end - amount / 2)} y="50%">
                {amount}
              </text>
            )}
          </g>
        );
      })}
    </svg>
  );
}

export function Chart({ checks }: { checks: CheckOverview[] }): VNode {
  const sections = bySection(checks).map((section) => ({
    ...section,
    summary: summarize(section.checks.flatMap(({ outcomes }) => outcomes.map(({ result }) => result))),
  }));
  const scale = Math.max(...sections.map(({ summary }) => totalOf(summary)));
  return (
    <Section id="sections" title="Results by section">
      <div class="chart">
        {sections.map(({ number, title, summary }) => (
          <>
            <span>
              <b>{number}</b> {title}
            </span>
            <Bar summary={summary} scale={scale} />
          </>
        ))}
      </div>
      <p class="legend">
        {WORST_FIRST.map((status) => (
          <span class={status}>{status}</span>
        ))}
      </p>
    </Section>
  );
}
