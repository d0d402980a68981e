import { expect, test } from 'vitest';
import { CHECKS } from '../checks/index.ts';
import { tmaegis } from './support/cli.ts';

const words = (text: string) => text.replaceAll('│', ' ').replace(/\s+/g, ' ');

test('rules list shows every recommendation within 80 columns', async () => {
  const { code, stdout } = await tmaegis(['rules', 'list']);
  expect(code).toBe(0);
  expect(stdout.match(/^TMA-MCP-\S+/gm)).toEqual(CHECKS.map(({ ruleId }) => ruleId));
  expect(words(stdout)).toContain('TMA-MCP-5.5.1 2 medium manual ');
  expect(stdout.split('\n').filter((line) => line.length > 80)).toEqual([]);
});

test('as JSON, the list holds each rule in full', async () => {
  const rules = JSON.parse((await tmaegis(['rules', 'list', '-f', 'json'])).stdout);
  const shown = JSON.parse((await tmaegis(['rules', 'show', '7.1.2', '--format', 'json'])).stdout);
  expect(rules).toHaveLength(CHECKS.length);
  expect(rules).toContainEqual(shown);
  expect(shown).toMatchObject({
    ruleId: 'TMA-MCP-7.1.2',
    level: 1,
    severity: 'high',
    manual: false,
    operatingSystems: ['any'],
    tags: ['ai', 'logging', 'mcp', 'mcp-server'],
    reference: 'CIS MCP Server Benchmark v1.0.0 - 7.1.2',
    officialTitle: 'Ensure non-null JSON-RPC request IDs are enforced and included in audit logs',
  });
  expect(shown.assertions).toContainEqual(expect.objectContaining({ id: 'null-id', basis: 'core', attestable: false }));
});

test('rules show tells all that each rule holds', async () => {
  for (const check of CHECKS) {
    const shown = words((await tmaegis(['rules', 'show', check.ruleId.toLowerCase()])).stdout);
    const facts = `Severity ${check.severity} Level ${check.level} Kind ${check.manual ? 'manual' : 'automated'}`;
    const assertions = Object.entries(check.assertions).flatMap(([id, { expects }]) => [id, expects]);
    const prose = [
      check.title,
      check.officialTitle ?? '',
      check.description,
      check.remediation,
      ...(check.steps ?? []),
    ];
    for (const text of [
      check.ruleId,
      facts,
      'any operating system',
      check.tags.join(', '),
      check.reference,
      ...assertions,
      ...prose,
    ]) {
      expect(shown).toContain(words(text).trim());
    }
  }
});

test('rules show lists the settings that only that check reads', async () => {
  const { settings } = JSON.parse((await tmaegis(['rules', 'show', '2.5', '-f', 'json'])).stdout);
  const description = 'The origins that may call the server from a browser. Empty: none may.';
  expect(settings).toContainEqual({ key: 'origins', file: 'baseline', description });
  const shown = words((await tmaegis(['rules', 'show', '2.5'])).stdout);
  expect(shown.split('Settings that only this check reads')[1]).toContain(`origins (in the baseline) ${description}`);
});

test('a key of the settings file goes by its whole path, and a check without keys has no such section', async () => {
  const rules = JSON.parse((await tmaegis(['rules', 'list', '-f', 'json'])).stdout);
  const mapped = rules.find(({ settings }) => settings.some(({ key }) => key.startsWith('map.config.')));
  const shown = words((await tmaegis(['rules', 'show', mapped.id])).stdout);
  for (const { key, description } of mapped.settings.filter(({ file }) => file === 'settings')) {
    expect(key).toMatch(/^(?:tools|declare|probe|map\.\w+)\.\w+$/);
    expect(shown).toContain(`${key} ${words(description.replaceAll('`', ''))}`);
  }
  const bare = rules.find(({ settings }) => settings.length === 0);
  expect((await tmaegis(['rules', 'show', bare.id])).stdout).not.toContain('Settings that only');
});

test('an example is printed as it is, to be pasted', async () => {
  const example = CHECKS.find(({ id }) => id === '2.4')
    .remediation.match(/^ {2}.*/gm)
    .join('\n');
  expect(example).toContain('proxy_pass');
  expect((await tmaegis(['rules', 'show', '2.4'])).stdout).toContain(example);
});

test.each([
  ['7.1.22', 'Did you mean 7.1.2?'],
  ['5.5', 'That section has 5.5.1.'],
])('rules show %s is a usage error with a hint', async (id, hint) => {
  expect(await tmaegis(['rules', 'show', id])).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(hint),
  });
});
