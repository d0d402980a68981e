import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Overview } from '../../src/report/overview.ts';
import { renderText } from '../../src/report/text/index.ts';
import { pageOptionsFor } from '../../src/report/text/page.ts';
import { columnsOf, wrap, wrapSteps } from '../../src/report/wrap.ts';
import { occurrences, unwrapped } from './readers.ts';
import {
  assertion,
  COMMAND,
  deadServer,
  fleetOf,
  mixedServer,
  rendered,
  reportOf,
  reportWith,
  result,
  server,
} from './sample.ts';

const mixed = reportOf([mixedServer()]);

test.each([80, 60])('every line but a command fits %i columns', (columns) => {
  const long = reportWith([assertion('long', 'non-compliant', { message: `https://example.com/${'x'.repeat(300)}` })]);
  for (const report of [mixed, long, fleetOf(1200)]) {
    const lines = renderText(report, { columns, color: false, quiet: false }).split('\n');
    expect(lines.filter((line) => line.length > columns && line.trim() !== COMMAND)).toEqual([]);
  }
});

test('the table has the findings first, most severe first and waived last, then the rest by section', async () => {
  const table = (await rendered(mixed, 'text')).split('━━')[0];
  const order = [...table.matchAll(/^│ ([\d.]+) /gm)].map(([, id]) => id).join(' ');
  expect(order).toBe('10.1 2.2 7.1.2 1 1.1 1.2 2 2.1 3 3.1.2 5 5.5.1 7 7.1.3');
  for (const remark of ['(waived)', '(attested)', '(1 not examined)']) expect(table).toContain(remark);
});

test('a finding shows what was expected, what was observed, the evidence and the fix', async () => {
  const text = unwrapped(await rendered(mixed, 'text'));
  expect(text).toContain(
    '✗ old-tls Expected Expectation of old-tls. Observed Seen at old-tls. Evidence probe of old-tls → HTTP 200 Fix Remedy for 2.2. More: tmaegis rules show 2.2',
  );
});

test('open checks name their input, and the summary ranks the inputs', async () => {
  const text = unwrapped(await rendered(mixed, 'text'));
  expect(text).toContain('1.2 drift: Seen at drift. Needs --baseline.');
  expect(text).toContain('1 result waived. 4 assertions not examined. 1 recommendation left out.');
  expect(text).toContain('Add next · --audit-log, for 2 assertions in 2 checks · --baseline');
  expect(text).toContain('Gate Exit 1. Non-compliant: 2.2, 10.1.');
});

test('with many open assertions, each check takes one line', async () => {
  const open = (id: string) =>
    assertion(id, 'undecided', { decidedBy: id === 'c' ? 'a clearer answer' : '--manifest' });
  const results = ['1.1', '1.2', '1.3'].map((id) => result(id, ['a', 'b', 'c'].map(open)));
  const text = await rendered(reportOf([server('orders', results)]), 'text');
  expect(occurrences(text, '│ Needs --manifest; a clearer answer\n')).toBe(3);
  expect(unwrapped(text)).toContain('Add next --manifest, for 6 assertions in 3 checks Gate');
});

test('the keys that a check needs of one file are listed together', () => {
  const inputs = ['--active and tools.safe in the settings', '--baseline', 'token in the settings', '--active'];
  const report = reportWith(inputs.map((decidedBy, index) => assertion(`r${index}`, 'undecided', { decidedBy })));
  expect(new Overview(report).checks[0].needs()).toBe('--active; tools.safe, token in the settings; --baseline');
});

test("a Manual check's command stands on one line, with nothing to strip before pasting", async () => {
  const text = await rendered(mixed, 'text');
  expect(text).toContain(`1. Read the task:\n     ${COMMAND}\n2. Judge.`);
});

test('a server that served nothing has its problem shown once, and no table of errors', async () => {
  const text = await rendered(reportOf([deadServer('down')]), 'text');
  expect(occurrences(text, 'The connection was refused.')).toBe(1);
  expect(text).not.toMatch(/Nothing was served|┌/);
  expect(text).toContain('Exit 3.');
});

test('what files decided is still shown when the server is down', async () => {
  const down = deadServer('down');
  down.results.push(result('9.2', [assertion('root', 'non-compliant')]));
  const text = await rendered(reportOf([down]), 'text');
  expect(text).toMatch(/^│ 9\.2 .* non-compliant/m);
  expect(text).toContain('In error, as no request was served: 1.1, 2.2, 10.1.');
});

test('errors with one cause are reported once', async () => {
  const assertions = ['a', 'b'].map((id) => assertion(id, 'error', { message: 'It timed out.' }));
  const text = await rendered(reportWith(assertions), 'text');
  expect(occurrences(text, 'It timed out.')).toBe(1);
  expect(text).toContain('2.4/a, 2.4/b');
});

test('-q keeps the findings and the summary', async () => {
  const text = await rendered(mixed, 'text', ['-q']);
  expect(text).toMatch(/Findings.*old-tls.*Summary.*Exit 1/s);
  expect(text).not.toMatch(/┌|Manual review|Add next/);
});

test('the roll-up of a fleet does not grow with it', async () => {
  const [small, large] = [await rendered(fleetOf(60), 'text'), await rendered(fleetOf(600), 'text')];
  expect(large.split('\n').length).toBeLessThan(small.split('\n').length + 10);
  expect(large).toMatch(/^│ 2\.2 +│ Title of 2\.2 +│ +200 │ +1 │ +· │ +399 │/m);
  expect(large).toMatch(/Server .*\n.*\n│ down /);
  expect(large).toContain('the worst 40 of 600 servers');
});

test.each([
  [true, {}, true],
  [true, { NO_COLOR: '1' }, false],
  [true, { NO_COLOR: '' }, true],
  [true, { TERM: 'dumb' }, false],
  [true, { FORCE_COLOR: '0' }, false],
  [false, {}, false],
  [false, { FORCE_COLOR: '1' }, true],
])('on a terminal: %s, with %o, colour is %s', (isTTY, env, expected) => {
  expect(pageOptionsFor({ isTTY }, env).color).toBe(expected);
});

test('colour adds nothing but colour', async () => {
  const colored = await rendered(mixed, 'text', [], { FORCE_COLOR: '1' });
  expect(colored).toContain('\u001b[31m');
  expect(colored.replaceAll('\u001b', '¤').replace(/¤\[\d+m/g, '')).toBe(await rendered(mixed, 'text'));
});

test('wrapping loses nothing and keeps to the width', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'grapheme', maxLength: 200 }), fc.integer({ min: 2, max: 80 }), (text, width) => {
      const lines = wrap(text, width);
      expect(lines.join('').replace(/\s/g, '')).toBe(text.replace(/\s/g, ''));
      expect(lines.every((line) => line.length <= width && line.isWellFormed())).toBe(true);
    }),
    { seed: 1 },
  );
  expect(wrap('注文サーバー', 8)).toEqual(['注文サー', 'バー']);
  expect([{}, { columns: 0 }, { columns: 70 }, { columns: 200 }].map(columnsOf)).toEqual([80, 80, 70, 80]);
});

test('a step that is only a command gets no number', () => {
  expect(wrapSteps(['Run:', '  ls', 'Look.'], 80)).toEqual(['1. Run:', '     ls', '2. Look.']);
});
