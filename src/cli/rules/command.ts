import { Option, type OptionValues } from 'commander';
import { closest } from 'fastest-levenshtein';
import { CHECKS } from '../../../checks/index.ts';
import { UsageError } from '../../model/errors.ts';
import { bareId } from '../../model/results.ts';
import { Page, pageOptionsFor } from '../../report/text/page.ts';
import type { DefineCommand } from '../context.ts';
import { oneOf } from '../option-values.ts';
import { type Rule, ruleOf } from './rule.ts';
import { drawRule, drawRuleList } from './text.ts';

export const define: DefineCommand = (command, { stdout, env }) => {
  const print = <Shown>(shown: Shown, { format }: OptionValues, draw: (page: Page, shown: Shown) => void): void => {
    if (format === 'json') return void stdout.write(`${JSON.stringify(shown, null, 2)}\n`);
    const page = new Page(pageOptionsFor(stdout, env));
    draw(page, shown);
    stdout.write(page.flush());
  };
  const format = new Option('-f, --format <format>', 'text (default) or json').argParser(oneOf('text', 'json'));
  command
    .command('list')
    .description('list the recommendations')
    .addOption(format)
    .action((options) => print(CHECKS.map(ruleOf), options, drawRuleList));
  command
    .command('show')
    .description('show how one is checked, and how to fix it')
    .argument('<id>', 'such as 7.1.2 or TMA-MCP-7.1.2')
    .addOption(format)
    .action((id: string, options) => print(findRule(id), options, drawRule));
};

function findRule(written: string): Rule {
  const wanted = bareId(written);
  const check = CHECKS.find(({ id }) => id === wanted);
  if (check) return ruleOf(check);
  const ids = CHECKS.map(({ id }) => id);
  const inSection = ids.filter((id) => id.startsWith(`${wanted}.`));
  const hint =
    inSection.length > 0 ? `That section has ${inSection.join(', ')}.` : `Did you mean ${closest(wanted, ids)}?`;
  throw new UsageError(`no recommendation "${written}". ${hint} See "tmaegis rules list".`);
}
