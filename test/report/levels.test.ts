import { expect, test } from 'vitest';
import { scratchFile, tmaegis } from '../support/cli.ts';
import { assertion, rendered, reportOf, result, server } from './sample.ts';

const results = [result('2.4', [assertion('a', 'compliant')]), result('2.5', [assertion('a', 'undecided')])];
const notRun = [
  { level: 1, manual: 19, automated: 18 },
  { level: 2, manual: 12, automated: 4 },
];
const selection = { level: 1, includeManual: false, active: false, leftOut: [], notRun };

test.for(['text', 'md', 'html'])('a green %s report says how much of each level is met', async (format) => {
  const report = reportOf([server('orders', results)], { selection });
  const text = await rendered(report, format);
  expect(report.exitCode).toBe(0);
  expect(text).toContain('Level 1: 1 of 39 compliant, 19 Manual not run, 18 Automated');
  expect(text).toContain('Level 2: not run (16 recommendations).');
});

test('a fleet counts each recommendation once for each server', async () => {
  const report = reportOf([server('a', results), server('b', results)], { selection });
  expect(await rendered(report, 'md')).toContain('Level 1, over 2 servers: 2 of 78 compliant, 38 Manual not run');
});

test('a scan at level 1 counts the Manual recommendations of that level alone', async () => {
  const { stdout } = await tmaegis(['scan', '--level', '1', '--config', scratchFile('server.json', { port: 1 })]);
  expect(stdout).toMatch(/Level 1: \d+ of 39 compliant, 19 Manual not run/);
});

test('report gates anew with --require-decided, and keeps that of the scan', async () => {
  const codeOf = async (requireDecided, ...args) => {
    const gate = { failOn: 'low', requireDecided, strict: false, required: [] };
    return (await tmaegis(['report', scratchFile('r.json', reportOf([server('a', results)], { gate })), ...args])).code;
  };
  expect([await codeOf(undefined), await codeOf(undefined, '--require-decided')]).toEqual([0, 1]);
  expect([await codeOf(true), await codeOf(true, '--no-require-decided')]).toEqual([1, 0]);
});
