/** The settings that keep a process from gaining rights, for 9.1 and 9.3. */

import { optional } from '../../define/source.ts';
import { approved } from '../../evidence/operator/baseline.ts';
import type { Stated } from '../../evidence/operator/declarations.ts';
import { fail, pass, type Verdict } from '../../model/verdict.ts';
import { listSome } from '../../model/words.ts';
import { ALL_CAPABILITIES, type Confinement, capabilityName } from '../../readers/confinement/model.ts';
import { describeFacts, undecidedOn } from './facts.ts';

export const approvedAccount = optional(approved('account'));
export const approvedCapabilities = optional(approved('linuxCapabilities'));

export function judgeCapabilities(subject: Confinement, { allowed }: { allowed?: Stated<string[]> }): Verdict {
  const { capabilities } = subject;
  if (!capabilities.value) return undecidedOn(subject, capabilities);
  const names = allowed?.value.map(capabilityName) ?? [];
  const extra = capabilities.value.filter((name) => name === ALL_CAPABILITIES || !names.includes(name));
  const cited = allowed ? [capabilities, allowed] : [capabilities];
  if (extra.length === 0) return pass(describeFacts(subject, capabilities), ...cited);
  const which = names.length > 0 && !extra.includes(ALL_CAPABILITIES) ? ` Not approved: ${listSome(extra)}.` : '';
  return fail(describeFacts(subject, capabilities) + which, ...cited);
}
