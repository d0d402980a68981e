/** The first screen: the verdict, the counts and the chart. */
import type { VNode } from 'preact';
import type { Summary } from '../../model/report.ts';
import { summarize } from '../../model/results.ts';
import { bySection, statusesIn, WORST_FIRST } from '../overview.ts';
import { caveatsOf, describeCounts, describeExit, describeTotal, VERDICTS } from '../phrases.ts';
import { type OverviewProps, Section, ServerNames } from './parts.tsx';

export function Verdict({ overview }: OverviewProps): VNode {
  const { report } = overview;
  const { title, tone } = VERDICTS[report.exitCode];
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
      {overview.unreachable().map((same) => (
        <div class="verdict error problem">
          <b>No request was served by </b>
          <ServerNames names={same.map(({ server }) => server.name)} overview={overview} />
          <p>{same[0].server.problem}</p>
        </div>
      ))}
    </>
  );
}

/** SVG, because the content security policy allows no style attribute. */
function Bar({ summary, scale }: { summary: Summary; scale: number }): VNode {
  const percent = (amount: number): string => `${((amount / scale) * 100).toFixed(2)}%`;
  let end = 0;
  return (
    <svg role="img" aria-label={describeCounts(summary)}>
      {statusesIn(summary).map((status) => {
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

export function Chart({ overview }: OverviewProps): VNode {
  const sections = bySection(overview.checks).map((section) => ({
    ...section,
    results: section.checks.flatMap(({ outcomes }) => outcomes.map(({ result }) => result)),
  }));
  const scale = Math.max(...sections.map(({ results }) => results.length));
  return (
    <Section id="sections" title="Results by section">
      <div class="chart">
        {sections.map(({ number, title, results }) => (
          <>
            <span>
              <b>{number}</b> {title}
            </span>
            <Bar summary={summarize(results)} scale={scale} />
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
