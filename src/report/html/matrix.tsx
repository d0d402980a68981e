/** A fleet at a glance: a line for each server, a column for each check. */
import type { VNode } from 'preact';
import type { CheckResult } from '../../model/report.ts';
import { isWaived } from '../../model/results.ts';
import { WORST_FIRST } from '../overview.ts';
import { CheckLink, type OverviewProps, Section, SYMBOLS } from './parts.tsx';
import { Each } from './pieces.tsx';

const WAIVED = 'W';

function Cell({ result }: { result: CheckResult | undefined }): VNode {
  return <td class={result?.status}>{result && (isWaived(result) ? WAIVED : SYMBOLS[result.status])}</td>;
}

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
