import { styleText } from 'node:util';
import type { CheckStatus } from '../model/report.ts';

export type Paint = (text: string) => string;
export type Palette = Record<CheckStatus | 'strong' | 'faint', Paint>;

/** Colour on a terminal only. `NO_COLOR` turns it off, and `FORCE_COLOR` turns it on in a pipe. */
export function wantsColor(stream: { isTTY?: boolean }, env: NodeJS.ProcessEnv): boolean {
  if (env.NO_COLOR) return false;
  if (env.FORCE_COLOR) return !['0', 'false'].includes(env.FORCE_COLOR);
  return stream.isTTY === true && env.TERM !== 'dumb';
}

export function paletteOf(hasColor: boolean): Palette {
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
