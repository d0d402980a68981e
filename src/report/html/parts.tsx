/** Small pieces that the sections share. */
import type { ComponentChildren, VNode } from 'preact';
import type { CheckStatus } from '../../model/report.ts';
import { count } from '../../model/words.ts';
import { type OnServer, type Overview, serversOf } from '../overview.ts';
import { Each } from './pieces.tsx';

const MAX_NAMES_INLINE = 6;

/** A shape for each status, so that none depends on colour alone. */
export const SYMBOLS: Record<CheckStatus, string> = {
  'non-compliant': '✕',
  error: '!',
  undecided: '?',
  manual: 'M',
  compliant: '✓',
  'not-applicable': '–',
};

export interface OverviewProps {
  overview: Overview;
}

export type Values = Record<string, ComponentChildren>;

export function Badge({ status, label = status }: { status: CheckStatus; label?: string }): VNode {
  return <span class={`badge ${status}`}>{label}</span>;
}

export function CheckLink({ id }: { id: string }): VNode {
  return <a href={`#check-${id}`}>{id}</a>;
}

export function Section({ id, title, children }: { id: string; title: string; children: ComponentChildren }): VNode {
  return (
    <section id={id}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** Labels and values. A fact with no value is left out. */
export function Facts({ facts }: { facts: Values }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([label, value]) => (
          <>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </>
        ))}
    </dl>
  );
}

/** The keys of a row are the column titles. A column without values is left out. On a phone, each row is a card. */
export function Table({ rows, none }: { rows: Values[]; none?: string }): VNode {
  if (none && rows.length === 0) return <p>{none}</p>;
  const titles = Object.keys(rows[0] ?? {}).filter((title) => rows.some((row) => row[title]));
  return (
    <table class="list">
      <thead>
        <tr>
          {titles.map((title) => (
            <th scope="col">{title}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        <Each
          of={rows}
          show={(row) => (
            <tr>
              {titles.map((title) => (
                <td data-title={title}>{row[title]}</td>
              ))}
            </tr>
          )}
        />
      </tbody>
    </table>
  );
}

export function ServerNames({ names, overview }: { names: string[] } & OverviewProps): VNode {
  if (names.length <= MAX_NAMES_INLINE) return <>{names.join(', ')}</>;
  if (names.length === overview.report.servers.length) return <>all {names.length} servers</>;
  return (
    <details>
      <summary>{count(names.length, 'server')}</summary>
      {names.join(', ')}
    </details>
  );
}

/** The value of a fact or a column that only a fleet's report has. */
export function fleetServers(items: OnServer[], overview: Overview): ComponentChildren {
  return overview.isFleet && <ServerNames names={serversOf(items)} overview={overview} />;
}

/** A rule's own text: lines indented by two spaces are commands or examples. */
export function Prose({ text }: { text: string }): VNode {
  const blocks = text.match(/(?:^ {2}.*\n?)+|^.+/gm) ?? [];
  return (
    <>
      {blocks.map((block) =>
        block.startsWith('  ') ? <pre>{block.replace(/^ {2}/gm, '').trimEnd()}</pre> : <p>{block}</p>,
      )}
    </>
  );
}
