import { UsageError } from '../model/errors.ts';
import type { TextFile } from './files.ts';

/** What text picks up in a web page, a chat or a word processor. A parser's own message names none of these. */
const PASTING_TRACES: [RegExp, string][] = [
  [/^\s*```/, 'Remove the Markdown fence around the text.'],
  [/\u00a0/, 'This line has a no-break space: replace it with a plain one.'],
  [/[“”‘’]/, 'This line has curly quotes: replace them with straight ones.'],
];

export function syntaxError({ path, text }: TextFile, line: number, problem: string): UsageError {
  const written = text.split(/\r\n?|\n/)[line - 1] ?? '';
  const [, advice] = PASTING_TRACES.find(([trace]) => trace.test(written)) ?? [];
  return UsageError.at(path, line, advice ? `${problem} ${advice}` : problem);
}
