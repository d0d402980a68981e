/** Line wrapping for the terminal. */

const MAX_COLUMNS = 80;
const MIN_COLUMNS = 60;
// East Asian characters take two cells. So do most of those beyond U+FFFF, which have a length of 2 already.
const WIDE = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6]/g;

/** The width to wrap to: 80 columns, or less on a narrow terminal. */
export function columnsOf(stream: { columns?: number }): number {
  return Math.max(MIN_COLUMNS, Math.min(stream.columns || MAX_COLUMNS, MAX_COLUMNS));
}

export function cellsOf(text: string): number {
  return text.length + (text.match(WIDE)?.length ?? 0);
}

/** One paragraph as lines of at most `width` cells. A longer word, such as a URL, is split and never cut off. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  let line = '';
  const cells = text.search(WIDE) < 0 ? ({ length }: string): number => length : cellsOf;
  for (const word of text.split(/\s+/).filter(Boolean)) {
    const longer = line === '' ? word : `${line} ${word}`;
    if (cells(longer) <= width) {
      line = longer;
      continue;
    }
    if (line !== '') lines.push(line);
    line = '';
    for (const piece of cells(word) <= width ? [word] : word) {
      if (cells(line + piece) > width) {
        lines.push(line);
        line = '';
      }
      line += piece;
    }
  }
  return [...lines, line];
}

/**
 * A rule's own text, such as its fix or one of its steps. Lines indented by two spaces are commands or examples: they
 * are never wrapped, so that they can be pasted.
 */
export function wrapProse(text: string, width: number, indent = ''): string[] {
  return text
    .split('\n')
    .flatMap((line) => (line.startsWith('  ') ? [line] : wrap(line, width - indent.length)))
    .map((line) => (line === '' ? '' : indent + line));
}

/** A step that is only a command belongs to the one before it. */
export function joinCommands(steps: readonly string[]): string[] {
  const joined: string[] = [];
  for (const step of steps) joined.push(step.startsWith('  ') && joined.length > 0 ? `${joined.pop()}\n${step}` : step);
  return joined;
}

/** A Manual recommendation's steps, numbered. */
export function wrapSteps(steps: readonly string[], width: number): string[] {
  return joinCommands(steps).flatMap((step, index) => {
    const [first = '', ...rest] = wrapProse(step, width, '   ');
    return [`${index + 1}.`.padEnd(3) + first.trimStart(), ...rest];
  });
}
