import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKS } from '../checks/index.ts';
import { FAULTS } from './support/faults/index.ts';
import { checkOf } from './support/reference.ts';

/** The benchmark's recommendations, each as id, level, and A for Automated or M for Manual. */
const BENCHMARK = `
  1.1 1A, 1.2 1M, 1.3 2M, 1.4 1A,
  2.1 1M, 2.2 1A, 2.3 2M, 2.4 1A, 2.5 1A,
  3.1.1 1A, 3.1.2 1M, 3.2.1 2M, 3.2.2 1M, 3.2.3 1M, 3.3.1 1A, 3.3.2 2A, 3.3.3 2M, 3.3.4 2M, 3.3.5 2M,
  4.1.1 1M, 4.1.2 1M, 4.1.3 1M, 4.1.4 2A, 4.1.5 2M, 4.2.1 1M, 4.2.2 1A, 4.2.3 1M, 4.3.1 1M, 4.3.2 1M,
  5.1.1 1A, 5.1.2 1A, 5.1.3 1A, 5.2.1 2A, 5.2.2 1M, 5.2.3 1A, 5.3.1 1A, 5.4.1 1A, 5.5.1 2M, 5.6.1 2M,
  6.1 1M, 6.2 1A, 6.3 1M,
  7.1.1 1A, 7.1.2 1A, 7.1.3 1A, 7.2.1 1A, 7.2.2 2A,
  8.1 1M, 8.2 1M, 8.3 2M,
  9.1 2M, 9.2 1A, 9.3 2M,
  10.1 1M, 10.2 1M`
  .trim()
  .split(/,\s+/);

const filesUnder = (folder: string) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, String(name)))
    .filter((path) => path.endsWith('.ts'));

test("the registry holds the benchmark's 55 recommendations: 39 at level 1, 24 automated", () => {
  expect(CHECKS.map(({ id, level, manual }) => `${id} ${level}${manual ? 'M' : 'A'}`)).toEqual(BENCHMARK);
  const amounts = [CHECKS, CHECKS.filter(({ level }) => level === 1), CHECKS.filter(({ manual }) => !manual)];
  expect(amounts.map(({ length }) => length)).toEqual([55, 39, 24]);
});

test('each entry of a section is one recommendation, named after its id', async () => {
  const sections = readdirSync('checks').filter((name) => name !== 'index.ts');
  const entries = sections.flatMap((section) => readdirSync(join('checks', section)).map((name) => [section, name]));
  const defined: string[] = [];
  for (const [section, name] of entries) {
    const { default: check } = await import(resolve('checks', section, name, name.endsWith('.ts') ? '' : 'index.ts'));
    expect(CHECKS.includes(check), `checks/${section}/${name} is no registered recommendation`).toBe(true);
    expect(name.split('-')[0]).toBe(check.id);
    expect(Number.parseInt(section, 10)).toBe(Number.parseInt(check.id, 10));
    defined.push(check.id);
  }
  expect(defined.sort()).toEqual(CHECKS.map(({ id }) => id).sort());
});

test('each check has a core assertion, and says what it expects and how to fix it', () => {
  for (const { id, title, description, remediation, steps, assertions } of CHECKS) {
    const entries = Object.entries(assertions);
    expect(
      entries.map(([, { basis }]) => basis),
      id,
    ).toContain('core');
    expect(
      entries.filter(([slug]) => !/^[a-z\d]+(?:-[a-z\d]+)*$/.test(slug)),
      id,
    ).toEqual([]);
    const texts = [title, description, remediation, ...(steps ?? []), ...entries.map(([, { expects }]) => expects)];
    expect(
      texts.filter((text) => text.trim() === ''),
      id,
    ).toEqual([]);
    expect(steps?.length, id).not.toBe(0);
  }
  expect(new Set(CHECKS.map(({ title }) => title)).size).toBe(CHECKS.length);
});

test('the coverage page has every check with every assertion, and no other', () => {
  const [, ...sections] = readFileSync('docs/coverage.md', 'utf8').split(/^### /m);
  const documented = sections.map((text) => [text.split('\n')[0], ...text.match(/(?<=^\| `)[^`]+/gm)]);
  expect(documented).toEqual(CHECKS.map(({ ruleId, assertions }) => [ruleId, ...Object.keys(assertions)]));
});

test('each check that has faults is named by one call of testFaults', () => {
  const calls = filesUnder('test/checks').flatMap(
    (path) => readFileSync(path, 'utf8').match(/^testFaults\([^)]*/gm) ?? [],
  );
  const named: string[] = calls.flatMap((call) => call.match(/[\w.]+(?=')/g));
  const withFaults = new Set(Object.keys(FAULTS).map(checkOf));
  expect(named.sort()).toEqual([...withFaults].sort());
});
