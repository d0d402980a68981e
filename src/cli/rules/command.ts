import { closest } from 'fastest-levenshtein';
import { CHECKS } from '../../../checks/index.ts';
import { UsageError } from '../../model/errors.ts';
import { bareId } from '../../model/results.ts';
import { Page, pageOptionsFor } from '../../report/text/page.ts';
import type { DefineCommand } from '../context.ts';
import { oneOf } from '../option-values.ts';
import { type Rule, ruleOf } from './rule.ts';
import { drawRule, drawRuleList } from './text.ts';

interface Options {
  format?: 'text' | 'json';
}

export const define: DefineCommand = (command, { stdout, env }) => {
  const print = <Shown>(shown: Shown, { format }: Options, draw: (page: Page, shown: Shown) => void): void => {
    const page = new Page(pageOptionsFor(stdout, env));
    if (format !== 'json') draw(page, shown);
    stdout.write(format === 'json' ? `${JSON.stringify(shown, null, 2)}\n` : page.toString());
  };
  const list = command
    .command('list')
    .description('list the recommendations')
    .action((options: Options) => print(CHECKS.map(ruleOf), options, drawRuleList));
  const show = command
    .command('show')
    .description('show how one is checked, and how to fix it')
    .argument('<id>', 'such as 7.1.2 or TMA-MCP-7.1.2')
    .action((id: string, options: Options) => print(findRule(id), options, drawRule));
  for (const each of [list, show])
    each.option('-f, --format <format>', 'text (default) or json', oneOf('text', 'json'));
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
