import type { Check, WeightedAssertion } from '../../define/check.ts';
import { sectionOf } from '../../model/results.ts';
import { GROUPS, type Group } from '../../settings/key-groups.ts';
import { ownKeys } from '../../settings/keys/own.ts';

/** A recommendation as `tmaegis rules` shows it: the check without its code. */
export interface Rule extends Omit<Check, 'keys' | 'applies' | 'unlessDeclared' | 'context' | 'assertions'> {
  section: string;
  operatingSystems: string[];
  assertions: { id: string; basis: WeightedAssertion['basis']; expects: string; attestable: boolean }[];
  /** The keys that only this check reads. */
  settings: { key: string; file: 'settings' | 'baseline'; description: string }[];
}

export function ruleOf(check: Check): Rule {
  const { id, ruleId, title, officialTitle, level, severity, manual, description, steps, remediation } = check;
  return {
    id,
    ruleId,
    title,
    officialTitle,
    section: sectionOf(id).title,
    level,
    severity,
    manual,
    description,
    assertions: Object.entries(check.assertions).map(([slug, { basis, expects, attestable = false }]) => ({
      id: slug,
      basis,
      expects,
      attestable: basis !== 'fail-only' && (manual || attestable),
    })),
    settings: (Object.keys(GROUPS) as Group[]).flatMap((group) =>
      ownKeys(check.keys?.definitions, group).map(([name, { description = '' }]) => ({
        key: [...GROUPS[group], name].join('.'),
        file: group === 'baseline' ? group : 'settings',
        description,
      })),
    ),
    steps,
    remediation,
    operatingSystems: ['any'],
    tags: check.tags,
    reference: check.reference,
  };
}
