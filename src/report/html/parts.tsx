/** Small pieces that the sections share. */
import type { ComponentChildren, VNode } from 'preact';
import type { CheckStatus } from '../../model/report.ts';
import { count } from '../../model/words.ts';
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

export function anchorOf(checkId: string): string {
  return `check-${checkId}`;
}

export function Badge({ status, label = status }: { status: CheckStatus; label?: string }): VNode {
  return <span class={`badge ${status}`}>{label}</span>;
}

export function CheckLink({ id }: { id: string }): VNode {
  return <a href={`#${anchorOf(id)}`}>{id}</a>;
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
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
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
export function Table({ rows }: { rows: Record<string, ComponentChildren>[] }): VNode {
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

export function ServerNames({ names, total }: { names: string[]; total: number }): VNode {
  if (names.length <= MAX_NAMES_INLINE) return <>{names.join(', ')}</>;
  if (names.length === total) return <>all {total} servers</>;
  return (
    <details>
      <summary>{count(names.length, 'server')}</summary>
      {names.join(', ')}
    </details>
  );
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
