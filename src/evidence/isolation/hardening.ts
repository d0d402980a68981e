/** The settings that keep a process from gaining rights, for 9.1 and 9.3. */
import { fail, listSome, optional, pass, type Verdict } from '../../check.ts';
import { approved } from '../baseline.ts';
import { ALL_CAPABILITIES, type Confinement, capabilityName } from '../confinement.ts';
import type { Stated } from '../declarations.ts';
import { judgeFact, sentence, untold } from '../deployment.ts';

export const approvedAccount = optional(approved('account'));
export const approvedCapabilities = optional(approved('linuxCapabilities'));

export function judgeCapabilities(subject: Confinement, allowed: Stated<string[]> | undefined): Verdict {
  const { capabilities } = subject;
  if (!capabilities.value) return untold(subject, capabilities);
  const names = allowed?.value.map(capabilityName) ?? [];
  const extra = capabilities.value.filter((name) => name === ALL_CAPABILITIES || !names.includes(name));
  const cited = allowed ? [capabilities, allowed] : [capabilities];
  if (extra.length === 0) return pass(sentence(subject, capabilities), ...cited);
  const which = names.length > 0 && !extra.includes(ALL_CAPABILITIES) ? ` Not approved: ${listSome(extra)}.` : '';
  return fail(sentence(subject, capabilities) + which, ...cited);
}

export function judgeNoNewPrivileges(subject: Confinement): Verdict {
  return judgeFact(subject, subject.noNewPrivileges, Boolean);
}
