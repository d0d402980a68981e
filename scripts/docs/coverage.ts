import { CHECKS } from '../../checks/index.ts';
import { type Rule, ruleOf } from '../../src/cli/rules/rule.ts';
import type { Check } from '../../src/define/check.ts';
import { sectionOf } from '../../src/model/results.ts';
import { INPUT } from '../../src/model/verdict.ts';
import { groupBy } from '../../src/report/overview.ts';
import { type AssertionInputs, inputsByAssertion } from './assertion-inputs.ts';
import { code, page, table } from './markdown.ts';

type CoveredAssertion = Rule['assertions'][number] & AssertionInputs;

interface Covered {
  rule: Rule;
  assertions: CoveredAssertion[];
}

const LEGEND = `- **Needs** is what an assertion asks for when it is left undecided. "The server" is the live server, with a token if it wants one. A name such as \`tools.safe\` is a key of the [settings](settings.md), and \`baseline: tools\` one of the baseline. Some inputs are alternatives, such as \`--manifest\` and \`--pid\`, and one may lead to another: each scan names the next that it lacks.
- **Also reads** is what it uses in place of those, or for a closer look.
- **A person** must sign an assertion off where no input can decide it, and may where the scan left it open. See [Manual review](manual-review.md).
- **Basis:** a check cannot pass without its \`core\` assertions. A \`supporting\` one can fail it, or be left as not examined. A \`fail-only\` one appears only with a breach or an error.

The inputs are those that each assertion misses when the evidence is withheld, in scans of no server and of the HTTP and stdio reference servers. \`tmaegis rules show ID\` has each recommendation's steps and fix.`;

function needsPerson({ attestable, needed, read }: CoveredAssertion): boolean {
  return attestable && needed.size + read.size === 0;
}

function spell(input: string): string {
  const [name = '', place] = input.split(' in the ');
  return input === INPUT.url ? 'the server' : code(place === 'baseline' ? `baseline: ${name}` : name);
}

/** A key stands for the file that holds it. */
function optionFor(input: string): string {
  return input.replace(/^.* in the /, '--');
}

function describeInputs(inputs: Iterable<string>): string {
  const serverFirst = [...new Set(inputs)].sort().sort((a, b) => Number(b === INPUT.url) - Number(a === INPUT.url));
  return serverFirst.map(spell).join(', ');
}

function overview(covered: Covered[]): string {
  return table(
    ['Id', 'Recommendation', 'Level', 'Kind', 'Its core assertions need', 'Only a person can decide'],
    covered.map(({ rule: { id, ruleId, title, level, manual }, assertions }) => {
      const core = assertions.filter(({ basis }) => basis === 'core');
      const personal = assertions.filter(needsPerson).length;
      return [
        `[${id}](#${ruleId.toLowerCase().replaceAll('.', '')})`,
        title,
        String(level),
        manual ? 'Manual' : 'Automated',
        [describeInputs(core.flatMap(({ needed }) => [...needed].map(optionFor))), core.some(needsPerson) && 'a person']
          .filter(Boolean)
          .join(', '),
        personal > 0 ? `${personal} of ${assertions.length} assertions` : '',
      ];
    }),
  );
}

function details({ rule, assertions }: Covered): string[] {
  return [
    `### ${rule.ruleId}`,
    `${rule.title}.`,
    table(
      ['Assertion', 'Basis', 'What must hold', 'Needs', 'Also reads', 'A person'],
      assertions.map((assertion) => [
        code(assertion.id),
        assertion.basis,
        assertion.expects,
        describeInputs(assertion.needed),
        describeInputs([...assertion.read].filter((input) => !assertion.needed.has(input))),
        needsPerson(assertion) ? 'must' : assertion.attestable ? 'may' : '',
      ]),
    ),
  ];
}

export async function coveragePage(): Promise<string> {
  const inputs = await inputsByAssertion();
  const cover = (check: Check): Covered => {
    const rule = ruleOf(check);
    const read = Object.values(check.assertions).map((assertion) => inputs.get(assertion));
    return {
      rule,
      assertions: rule.assertions.map((assertion, index) => ({ ...assertion, ...(read[index] as AssertionInputs) })),
    };
  };
  const covered = CHECKS.map(cover);
  const assertions = covered.flatMap((each) => each.assertions);
  const howMany = (test: (rule: Rule) => boolean): number => covered.filter(({ rule }) => test(rule)).length;
  return page([
    '# Coverage',
    `tmaegis checks ${covered.length} recommendations: ${howMany(({ level }) => level === 1)} at level 1, ${howMany(({ manual }) => !manual)} Automated. ` +
      `They have ${assertions.length} assertions, of which only a person can decide ${assertions.filter(needsPerson).length}.`,
    LEGEND,
    overview(covered),
    ...groupBy(covered, ({ rule }) => rule.section).flatMap((section) => {
      const { number, title } = sectionOf(section[0].rule.id);
      return [`## ${number} ${title}`, ...section.flatMap(details)];
    }),
  ]);
}
