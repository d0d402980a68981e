/** What the sections share. */
import type { ComponentChildren, VNode } from 'preact';
import { renderToString } from 'preact-render-to-string';
import type { CheckStatus } from '../../model/report.ts';
import { count } from '../../model/words.ts';
import { type OnServer, type Overview, serversOf } from '../overview.ts';

const MAX_NAMES_INLINE = 6;
/** Text cannot pass for it, since every `<` in text is escaped. */
const PLACEHOLDER = '<template></template>';

// Rendering is synchronous, so one variable serves.
let postponed: Iterable<VNode>[] = [];

export interface OverviewProps {
  overview: Overview;
}

export type Values = Record<string, ComponentChildren>;

/** A list whose items are made and rendered one at a time, after what surrounds it. */
export function Each<Item>({ of, show }: { of: readonly Item[]; show: (item: Item) => VNode }): VNode {
  function* nodes(): Iterable<VNode> {
    for (const item of of) yield show(item);
  }
  postponed.push(nodes());
  return <template />;
}

/** A fleet's page, as one tree or one string, would take more memory than its results. */
export function* htmlPieces(node: VNode): Iterable<string> {
  const lists: Iterable<VNode>[] = [];
  postponed = lists;
  for (const [index, html] of renderToString(node).split(PLACEHOLDER).entries()) {
    yield html;
    for (const item of lists[index] ?? []) yield* htmlPieces(item);
  }
}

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

export function ServerNames({ names, overview }: { names: string[] } & OverviewProps): ComponentChildren {
  if (names.length <= MAX_NAMES_INLINE) return names.join(', ');
  if (names.length === overview.report.servers.length) return `all ${names.length} servers`;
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
