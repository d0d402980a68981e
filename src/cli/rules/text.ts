import { sectionOf } from '../../model/results.ts';
import { count } from '../../model/words.ts';
import { groupBy } from '../../report/overview.ts';
import type { Page } from '../../report/text/page.ts';
import { wrap, wrapProse, wrapSteps } from '../../report/wrap.ts';
import type { Rule } from './rule.ts';

const BASES = {
  core: 'The check cannot pass without these:',
  supporting: 'These can fail the check, but it can pass while they are not examined:',
  'fail-only': 'These appear only when they find a breach:',
};

function kindOf({ manual }: Rule): string {
  return manual ? 'manual' : 'automated';
}

function columns(id: string, level: string, severity: string, kind: string): string {
  return id.padEnd(15) + level.padEnd(6) + severity.padEnd(9) + kind.padEnd(10);
}

export function drawRuleList(page: Page, rules: Rule[]): void {
  const header = columns('Rule', 'Level', 'Severity', 'Kind');
  const margin = ' '.repeat(header.length);
  page.add([page.paint.strong(`${header}Title`)]);
  for (const section of groupBy(rules, (rule) => rule.section)) {
    const { number, title } = sectionOf(section[0].id);
    page.heading(`${number} ${title}`);
    for (const rule of section) {
      const facts = columns(rule.ruleId, String(rule.level), rule.severity, kindOf(rule));
      page.add(wrap(rule.title, page.columns - margin.length).map((line, index) => (index ? margin : facts) + line));
    }
  }
  const atLevelOne = rules.filter(({ level }) => level === 1).length;
  const automated = rules.filter(({ manual }) => !manual).length;
  page.gap();
  page.say(`${count(rules.length, 'recommendation')}: ${atLevelOne} at level 1, ${automated} automated.`);
  page.say('For one in full: tmaegis rules show ID', page.paint.faint);
}

export function drawRule(page: Page, rule: Rule): void {
  page.say(`${rule.ruleId} ${rule.title}`, page.paint.strong);
  page.gap();
  page.field('Severity', rule.severity);
  page.field('Level', String(rule.level));
  page.field('Kind', kindOf(rule));
  page.field('Systems', `${rule.operatingSystems.join(', ')} operating system`);
  page.field('Tags', rule.tags.join(', '));
  page.field('Reference', rule.reference);
  page.field('CIS title', rule.officialTitle);
  page.section('Description');
  page.add(wrapProse(rule.description, page.columns));
  page.heading('How it is checked');
  for (const [basis, introduction] of Object.entries(BASES)) {
    const own = rule.assertions.filter((assertion) => assertion.basis === basis);
    if (own.length === 0) continue;
    page.gap();
    page.say(introduction);
    for (const { id, expects, attestable } of own) {
      drawTerm(page, id, attestable && !rule.manual ? ' (a person may attest it)' : '', expects);
    }
  }
  if (rule.settings.length > 0) page.section('Settings that only this check reads');
  for (const { key, file, description } of rule.settings) {
    drawTerm(page, key, file === 'baseline' ? ' (in the baseline)' : '', description.replaceAll('`', ''));
  }
  if (rule.steps) page.section('Manual steps');
  page.add(wrapSteps(rule.steps ?? [], page.columns));
  page.section('How to fix it');
  page.add(wrapProse(rule.remediation, page.columns));
}

function drawTerm(page: Page, term: string, remark: string, meaning: string): void {
  page.add([`  ${page.paint.strong(term)}${remark}`]);
  page.say(meaning, String, '    ');
}
