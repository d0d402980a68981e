import { expect, test } from 'vitest';
import { scan, scratchFile, tmaegis } from '../support/cli.ts';
import { modernServer } from '../support/mock-server.ts';
import { scanReference } from '../support/reference.ts';
import { occurrences, unwrapped } from './readers.ts';
import { assertion, deadServer, fleetOf, reportOf, result, server, WAIVER } from './sample.ts';

function diff(older: object, newer: object, ...args: string[]) {
  return tmaegis(['diff', scratchFile('old.json', older), scratchFile('new.json', newer), ...args]);
}

/** The exit code, then each change. */
async function changes(older: object, newer: object) {
  const { code, stdout } = await diff(older, newer, '-f', 'json');
  const comparison = JSON.parse(stdout);
  const listed = ['new', 'fixed', 'noLongerExamined'].flatMap((kind) =>
    comparison[kind].map(({ assertion }) => `${kind} ${assertion}`),
  );
  return [code, ...listed];
}

function beside(state: string) {
  const assertions = {
    waived: [assertion('a', 'non-compliant', { waiver: WAIVER })],
    declared: [assertion('a', 'not-applicable', { declared: true })],
    attested: [
      assertion('a', 'compliant', {
        attestation: { answer: 'met', by: 'ops', date: '2026-01-01', expires: '2999-01-01', note: 'Seen.' },
      }),
    ],
    absent: [],
    cleared: [],
  }[state] ?? [assertion('a', state)];
  const cleared = state === 'cleared' ? ['a'] : [];
  return reportOf([server('orders', [result('2.4', [assertion('steady', 'compliant'), ...assertions], { cleared })])]);
}

test.each([
  ['compliant', 'compliant', [0]],
  ['non-compliant', 'non-compliant', [0]],
  ['undecided', 'compliant', [0]],
  ['undecided', 'error', [3]],
  ['compliant', 'not-applicable', [0]],
  ['non-compliant', 'waived', [0]],
  ['compliant', 'non-compliant', [1, 'new a']],
  ['undecided', 'non-compliant', [1, 'new a']],
  ['absent', 'non-compliant', [1, 'new a']],
  ['waived', 'non-compliant', [1, 'new a']],
  ['compliant', 'waived', [0, 'new a']],
  ['non-compliant', 'compliant', [0, 'fixed a']],
  ['non-compliant', 'not-applicable', [0, 'fixed a']],
  ['non-compliant', 'cleared', [0, 'fixed a']],
  ['non-compliant', 'absent', [1, 'noLongerExamined a']],
  ['non-compliant', 'undecided', [1, 'noLongerExamined a']],
  ['non-compliant', 'error', [1, 'noLongerExamined a']],
  ['compliant', 'undecided', [1, 'noLongerExamined a']],
  ['non-compliant', 'declared', [1, 'noLongerExamined a']],
  ['non-compliant', 'attested', [1, 'noLongerExamined a']],
  ['compliant', 'declared', [1, 'noLongerExamined a']],
  ['compliant', 'absent', [1, 'noLongerExamined a']],
])('from %s to %s: %j', async (before, after, expected) => {
  expect(await changes(beside(before), beside(after))).toEqual(expected);
});

test('a breach in a config is fixed by correcting it, not by leaving the config out', async () => {
  const { url } = await modernServer();
  const reportFor = async (config?: object) =>
    (await scan(['--url', url, '--check', '2.4', ...(config ? ['--config', scratchFile('c.json', config)] : [])]))
      .report;
  const breached = await reportFor({ cis_2_4: false });
  expect(await changes(breached, await reportFor({ cis_2_4: true }))).toEqual([0, 'fixed config-revision']);
  expect(await changes(breached, await reportFor())).toEqual([1, 'noLongerExamined config-revision']);
});

test('the servers of a fleet are matched by name', async () => {
  const one = (name: string, status: string) => server(name, [result('2.4', [assertion(`of-${name}`, status)])]);
  const older = reportOf([one('kept', 'non-compliant'), one('gone', 'compliant')]);
  const newer = reportOf([one('added', 'non-compliant'), one('kept', 'non-compliant')]);
  expect(await changes(older, newer)).toEqual([1, 'new of-added', 'noLongerExamined of-gone']);
});

test('a new server that never answered is no pass', async () => {
  const kept = server('kept', [result('2.4', [assertion('a', 'compliant')])]);
  expect(await changes(reportOf([kept]), reportOf([kept, deadServer('added')]))).toEqual([3]);
});

test('one cause is reported once for a whole fleet', async () => {
  const { stdout } = await diff(fleetOf(300), fleetOf(3));
  expect(occurrences(stdout, 'The server is not in the new report.')).toBeLessThan(4);
  expect(stdout).toMatch(/Servers │ s3, s6, /);
});

test('two real scans show the new and the fixed finding', async () => {
  const reportFor = async (fault: string) => (await scanReference({ faults: [fault] }, ['--check', '2.4'])).report;
  const { code, stdout } = await diff(await reportFor('2.4/missing-name'), await reportFor('2.4/missing-method'));
  expect(code).toBe(1);
  expect(unwrapped(stdout)).toMatch(
    /New findings ━+ Assertion 2.4\/missing-method .*Fixed ━+ Assertion 2.4\/missing-name /,
  );
  expect(unwrapped(stdout)).toContain(
    '1 new, 1 fixed, 0 no longer examined, 0 still failing. Gate Exit 1. 1 new finding.',
  );
});

test('a missing report is a usage error', async () => {
  const { code, stderr } = await tmaegis(['diff', 'none.json', 'none.json']);
  expect([code, stderr]).toEqual([2, 'tmaegis: missing none.json (the report). Check the path.\n']);
});

test("a client config's only entry is not compared with one of another name", async () => {
  const only = (name: string) =>
    reportOf([{ ...server(name, [result('6.2', [assertion('a', 'non-compliant')])]), onPaper: true }]);
  expect(await changes(only('orders'), only('orders'))).toEqual([0]);
  expect(await changes(only('orders'), only('billing'))).toEqual([1, 'new a', 'noLongerExamined a']);
});

test('a finding is not fixed by leaving out the input that showed it', async () => {
  const evidence = [{ kind: 'file', summary: 'a literal', file: 'mcp.json', line: 3 }];
  const inputs = (path: string) => ({ inputs: [{ role: 'client config', path, sha256: '0' }] });
  const of = (status: string, more = {}) =>
    reportOf([server('orders', [result('6.2', [assertion('a', status, { evidence })])], more)]);
  const older = of('non-compliant', inputs('mcp.json'));
  expect(await changes(older, of('compliant', inputs('moved.json')))).toEqual([0, 'fixed a']);
  expect(await changes(older, of('compliant'))).toEqual([1, 'noLongerExamined a']);
});
