import type { Check } from '../define/check.ts';
import { planFor } from '../engine/plan.ts';
import { clip, printable } from '../model/words.ts';
import type { Target } from '../settings/target.ts';
import type { Context } from './context.ts';

const BAR_WIDTH = 24;

export interface Progress {
  onServerDone(this: void): void;
  stop(): void;
}

/** Lists the side effects of a scan before it starts. `-q` does not hide them. */
export function announceSideEffects(targets: readonly Target[], checks: readonly Check[], { say }: Context): void {
  const sources = [...planFor(checks).sources].filter(({ announce }) => announce);
  for (const target of targets.filter(({ endpoint, isConfigOnly }) => endpoint && !isConfigOnly)) {
    const mayRun = sources.filter(({ phase }) => target.active || phase === 'probe');
    const effects = new Set(mayRun.map(({ announce }) => announce?.(target)).filter((effect) => effect !== undefined));
    if (effects.size === 0) continue;
    say(target.secrets.redact(`On ${target.name}, this scan may:`));
    for (const effect of effects) say(target.secrets.redact(`  - ${effect}`));
  }
}

/** A spinner, with a bar for a fleet. */
export async function showProgress(targets: readonly Target[], { stderr }: Context): Promise<Progress> {
  const { default: createSpinner } = await import('yocto-spinner');
  let done = 0;
  const text = (): string => {
    const [first] = targets;
    if (targets.length === 1 && first) return `Scanning ${clip(printable(first.secrets.redact(first.name)), 60)}`;
    const filled = Math.floor((BAR_WIDTH * done) / Math.max(targets.length, 1));
    return `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)} ${done} of ${targets.length} servers`;
  };
  const spinner = createSpinner({ text: text(), stream: stderr, handleSignals: false }).start();
  return {
    onServerDone() {
      done += 1;
      spinner.text = text();
    },
    stop: () => void spinner.stop(),
  };
}
