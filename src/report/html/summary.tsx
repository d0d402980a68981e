/** The results at a glance: the verdict, the counts, the chart and a fleet's matrix. */
import type { VNode } from 'preact';
import type { CheckResult, CheckStatus, Summary } from '../../model/report.ts';
import { isWaived, summarize } from '../../model/results.ts';
import { bySection, describeCounts, statusesIn, WORST_FIRST } from '../overview.ts';
import { CheckLink, Each, type OverviewProps, Section, ServerNames } from './parts.tsx';

/** A shape for each status, so that none depends on colour alone. */
const SYMBOLS: Record<CheckStatus, string> = {
  'non-compliant': '✕',
  error: '!',
  undecided: '?',
  manual: 'M',
  compliant: '✓',
  'not-applicable': '–',
};
const WAIVED = 'W';

export function Verdict({ overview }: OverviewProps): VNode {
  const { report, verdict, total } = overview;
  return (
    <>
      <div class={`verdict ${verdict.tone}`}>
        <strong>{verdict.title}</strong>
        <p>{verdict.reason}</p>
        <p>{[`${total}.`, ...overview.caveats()].join(' ')}</p>
        {overview.levels.map((level) => (
          <p>{level}</p>
        ))}
      </div>
      <ul class="tiles">
        {WORST_FIRST.map((status) => (
          <li class={report.summary[status] > 0 ? status : 'not-applicable'}>
            <b>{report.summary[status]}</b> {status}
          </li>
        ))}
      </ul>
      {overview.unreachable().map(([problem, same]) => (
        <div class="verdict error problem">
          <b>No request was served by </b>
          <ServerNames names={same.map(({ server }) => server.name)} overview={overview} />
          <p>{problem}</p>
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

function Cell({ result }: { result: CheckResult | undefined }): VNode {
  return <td class={result?.status}>{result && (isWaived(result) ? WAIVED : SYMBOLS[result.status])}</td>;
}

/** A line for each server, a column for each check. */
export function Matrix({ overview }: OverviewProps): VNode {
  return (
    <Section id="matrix" title="Servers by check">
      <p class="filters">
        <label>
          <input type="checkbox" id="only-troubled" /> only servers with findings or errors
        </label>
      </p>
      <div class="matrix" tabIndex={0}>
        <table>
          <thead>
            <tr>
              <th scope="col">Server, worst first</th>
              {overview.checks.map(({ rule }) => (
                <th scope="col" title={rule.title}>
                  <CheckLink id={rule.id} />
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            <Each
              of={overview.serversWorstFirst()}
              show={({ server, summary }) => (
                <tr class={summary['non-compliant'] + summary.error === 0 ? 'untroubled' : undefined}>
                  <th scope="row">{server.name}</th>
                  {overview.checks.map(({ rule }) => (
                    <Cell result={server.results.find(({ id }) => id === rule.id)} />
                  ))}
                </tr>
              )}
            />
          </tbody>
        </table>
      </div>
      <p class="legend">
        {WORST_FIRST.map((status) => (
          <span class={status}>{`${SYMBOLS[status]} ${status}`}</span>
        ))}
        {`${WAIVED} waived`}
      </p>
    </Section>
  );
}
