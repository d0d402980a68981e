import { Chalk } from 'chalk';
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
  const chalk = new Chalk({ level: hasColor ? 1 : 0 });
  return {
    compliant: chalk.green,
    'non-compliant': chalk.red,
    undecided: chalk.yellow,
    manual: chalk.cyan,
    'not-applicable': chalk.dim,
    error: chalk.magenta,
    strong: chalk.bold,
    faint: chalk.dim,
  };
}
