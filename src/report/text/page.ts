import { styleText } from 'node:util';
import type { CheckStatus } from '../../model/report.ts';
import { listSome } from '../../model/words.ts';
import { columnsOf, wrap } from '../wrap.ts';

const LABEL_WIDTH = 10;
const MAX_NAMES_SHOWN = 8;

export interface PageOptions {
  columns: number;
  color: boolean;
}

export type Paint = (text: string) => string;
type Palette = Record<CheckStatus | 'strong' | 'faint', Paint>;

/** Colour on a terminal only. `NO_COLOR` turns it off, and `FORCE_COLOR` turns it on in a pipe. */
function wantsColor(stream: { isTTY?: boolean }, env: NodeJS.ProcessEnv): boolean {
  if (env.NO_COLOR) return false;
  if (env.FORCE_COLOR) return !['0', 'false'].includes(env.FORCE_COLOR);
  return stream.isTTY === true && env.TERM !== 'dumb';
}

function paletteOf(hasColor: boolean): Palette {
  // The stream is not always stdout, so `wantsColor` decides and Node does not.
  const style = (format: Parameters<typeof styleText>[0]): Paint =>
    hasColor ? (text) => text && styleText(format, text, { validateStream: false }) : String;
  return {
    compliant: style('green'),
    'non-compliant': style('red'),
    undecided: style('yellow'),
    manual: style('cyan'),
    'not-applicable': style('dim'),
    error: style('magenta'),
    strong: style('bold'),
    faint: style('dim'),
  };
}

export function pageOptionsFor(stream: { columns?: number; isTTY?: boolean }, env: NodeJS.ProcessEnv): PageOptions {
  return { columns: columnsOf(stream), color: wantsColor(stream, env) };
}

/** For a file or a string: the usual width, and no colour. */
export const PLAIN_PAGE = pageOptionsFor({ isTTY: false }, {});

/**
 * Lines for a terminal. Text from a server or a file goes through `field`, behind a rule on every line, because CI
 * runners obey a line that starts with `::error::`, however far it is indented.
 */
export class Page {
  readonly columns: number;
  readonly paint: Palette;
  readonly #lines: string[] = [];
  #isAfterText = false;

  constructor({ columns, color }: PageOptions) {
    this.columns = columns;
    this.paint = paletteOf(color);
  }

  add(lines: readonly string[]): void {
    for (const line of lines) {
      this.#lines.push(line);
      this.#isAfterText = line !== '';
    }
  }

  gap(): void {
    if (this.#isAfterText) this.add(['']);
  }

  /** Our own words. */
  say(text: string, paint: Paint = String, indent = ''): void {
    this.add(wrap(text, this.columns - indent.length).map((line) => indent + paint(line)));
  }

  heading(title: string, paint: Paint = String): void {
    this.gap();
    this.add([this.paint.strong(paint(`━━ ${title} `.padEnd(this.columns, '━')))]);
  }

  section(title: string, paint?: Paint): void {
    this.heading(title, paint);
    this.gap();
  }

  /** A label, and beside it one paragraph for each text. */
  field(label: string, texts: string | readonly string[] | undefined, paint: Paint = String): void {
    const paragraphs = [texts ?? []].flat().filter(Boolean);
    const room = this.columns - LABEL_WIDTH - 3;
    const lines = paragraphs.flatMap((text) =>
      paragraphs.length > 1
        ? wrap(text, room - 2).map((line, index) => (index === 0 ? '· ' : '  ') + line)
        : wrap(text, room),
    );
    const rule = this.paint.faint('│');
    this.add(lines.map((line, index) => `${(index === 0 ? label : '').padStart(LABEL_WIDTH)} ${rule} ${paint(line)}`));
  }

  servers(names: readonly string[]): void {
    this.field(names.length === 1 ? 'Server' : 'Servers', listSome(names, MAX_NAMES_SHOWN));
  }

  /** The lines so far, which the page then forgets. */
  flush(): string {
    const lines = this.#lines.splice(0).map((line) => `${line}\n`);
    // In a saved report even a title or a step may have been edited.
    return lines.join('').replace(/^( *):(?=:)/gm, '$1\\:');
  }
}
