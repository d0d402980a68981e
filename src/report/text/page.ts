import { listSome } from '../../model/words.ts';
import { type Paint, type Palette, paletteOf, wantsColor } from '../palette.ts';
import { columnsOf, wrap } from '../wrap.ts';

export interface PageOptions {
  columns: number;
  color: boolean;
}

export function pageOptionsFor(stream: { columns?: number; isTTY?: boolean }, env: NodeJS.ProcessEnv): PageOptions {
  return { columns: columnsOf(stream), color: wantsColor(stream, env) };
}

const LABEL_WIDTH = 10;
const MAX_NAMES_SHOWN = 8;

/**
 * Lines for a terminal. Text from a server or a file goes through `field`, behind a rule on every line, because CI
 * runners obey a line that starts with `::error::`, however far it is indented.
 */
export class Page {
  readonly columns: number;
  readonly paint: Palette;
  #lines: string[] = [];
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
    const text = this.toString();
    this.#lines = [];
    return text;
  }

  toString(): string {
    const text = this.#lines.map((line) => `${line}\n`).join('');
    // In a saved report even a title or a step may have been edited.
    return text.replace(/^( *):(?=:)/gm, '$1\\:');
  }
}
