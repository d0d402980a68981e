import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { CHECKS } from '../checks/index.ts';
import { tools } from '../src/settings/keys/operator.ts';
import { withOwnKeys } from '../src/settings/keys/own.ts';
import { settingsSchemaFor } from '../src/settings/schema.ts';

const page = readFileSync(new URL('../docs/active-probes.md', import.meta.url), 'utf8');

test('the page says what is sent to each role of tool', () => {
  expect(
    Object.keys(withOwnKeys(tools, 'tools', CHECKS)).filter((role) => !page.includes(`\n| \`${role}\` |`)),
  ).toEqual([]);
});

test('its examples are valid settings', () => {
  const examples = [...page.matchAll(/```yaml\n(.*?)```/gs)].map(([, yaml]) =>
    settingsSchemaFor(CHECKS).safeParse(parse(yaml)),
  );
  expect(examples.map(({ error }) => error)).toEqual(Array(4).fill(undefined));
});
