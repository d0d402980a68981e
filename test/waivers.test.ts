import { expect, test } from 'vitest';
import { daysFromNow, today } from '../src/readers/dates.ts';
import { scan, scratchFile, tmaegis } from './support/cli.ts';
import { modernServer } from './support/mock-server.ts';
import { TASK_TOKENS, tasksServer } from './support/real-servers.ts';
import { referenceServer } from './support/reference.ts';

const SIGNED = { reason: 'Fix is scheduled', owner: 'platform', expires: '2999-06-30' };
const TWO_FAULTS = ['2.4/missing-name', '2.4/method-mismatch'];

function waiversFile(waivers: object[]) {
  return scratchFile('waivers.json', { waivers: waivers.map((waiver) => ({ check: '2.4', ...SIGNED, ...waiver })) });
}

async function scanWaived(waivers: (url: string) => object[], faults = TWO_FAULTS, args = ['--check', '2.4']) {
  const { url, tokens } = await referenceServer({ faults });
  const result = await scan(['--url', url.href, '--waivers', waiversFile(waivers(url.href)), ...args], {
    TMAEGIS_TOKEN: tokens.token,
  });
  return { ...result, notes: result.server.notes.filter((note) => note.includes('waiver')).join('\n') };
}

test('a waiver for a check lifts its findings from the gate, and leaves them visible', async () => {
  const result = await scanWaived(() => [{}]);
  expect([result.code, result.check('2.4').status, result.notes]).toEqual([0, 'non-compliant', '']);
  expect(result.report.summary['non-compliant']).toBe(1);
  for (const assertion of TWO_FAULTS)
    expect(result.assertion(assertion)).toMatchObject({ status: 'non-compliant', waiver: SIGNED });
  expect(result.assertion('2.4/name-mismatch').waiver).toBeUndefined();
});

test('a waiver for one assertion lifts no other', async () => {
  const result = await scanWaived(() => [{ assertion: 'missing-name' }]);
  expect(result.code).toBe(1);
  expect(TWO_FAULTS.map((assertion) => result.assertion(assertion).waiver)).toEqual([SIGNED, undefined]);
});

test('of two that cover an assertion, the narrower is shown', async () => {
  const result = await scanWaived(() => [{ assertion: 'missing-name', owner: 'gateway' }, {}]);
  expect(TWO_FAULTS.map((assertion) => result.assertion(assertion).waiver.owner)).toEqual(['gateway', 'platform']);
});

test('a waiver holds on its last day, and waives nothing after it', async () => {
  expect((await scanWaived(() => [{ expires: today() }])).code).toBe(0);
  const expired = await scanWaived(() => [{ expires: daysFromNow(-1) }]);
  expect([expired.code, expired.assertion(TWO_FAULTS[0]).waiver]).toEqual([1, undefined]);
  expect(expired.notes).toMatch(/waivers\.json:3\) expired on .* and waives nothing/);
});

test('a waiver narrowed to a server is for that one alone', async () => {
  expect((await scanWaived((url) => [{ server: url }])).code).toBe(0);
  const stray = await scanWaived(() => [{ server: 'billing' }]);
  expect(stray.code).toBe(1);
  expect(stray.notes).toContain('no server here is named "billing"');
});

test('an unused waiver is pointed out, unless its check was not selected', async () => {
  const result = await scanWaived(() => [{}, { check: '7.1.2' }], []);
  expect(result.code).toBe(0);
  expect(result.notes).toMatch(/^The waiver for 2\.4 \(.*\) is unused[^\n]*$/);
});

test('assertions that were not examined do not make the waiver of a compliant check look used', async () => {
  const server = await tasksServer();
  const args = ['--url', server.url, '--check', '5.5.1', '--task-id', await server.createTask()];
  const result = await scan([...args, '--waivers', waiversFile([{ check: '5.5.1' }])], TASK_TOKENS);
  expect(result.check('5.5.1').status).toBe('compliant');
  expect(result.server.notes.join()).toContain('is unused but for assertions that were not examined');
});

test('under --strict, a waiver also lifts what is undecided', async () => {
  const args = ['--check', '2.4,5.5.1', '--strict'];
  expect((await scanWaived(() => [], [], args)).code).toBe(1);
  const waived = await scanWaived(() => [{ check: '5.5.1' }], [], args);
  expect([waived.code, waived.check('5.5.1').status]).toEqual([0, 'manual']);
});

test('no waiver lifts an error', async () => {
  const server = await modernServer(
    (request, response) => !request.headers['mcp-method'] && response.writeHead(503).end(),
  );
  const waivers = waiversFile([{}, { assertion: 'missing-method' }]);
  const result = await scan(['--url', server.url, '--check', '2.4', '--waivers', waivers]);
  expect([result.code, result.server.contact]).toEqual([3, 'answered']);
  expect(result.assertion('2.4/missing-method').status).toBe('error');
  expect(result.assertion('2.4/missing-method').waiver).toBeUndefined();
  expect(result.server.notes.filter((note) => note.endsWith('lifts no error.'))).toHaveLength(2);
});

test('no waiver lifts a server that served nothing', async () => {
  const server = await modernServer((_, response) => response.writeHead(401).end());
  expect((await scan(['--url', server.url, '--check', '2.4', '--waivers', waiversFile([{}])])).code).toBe(3);
});

const CLEAN = 'waivers:\n  - check: 2.4\n    reason: Fix is scheduled\n    owner: platform\n    expires: 2999-06-30\n';

/** A scan of a config alone, whose marker fails 2.4. */
function scanOfFile(text: string) {
  const config = scratchFile('server.json', { cis_2_4: false });
  return ['--config', config, '--check', '2.4', '--waivers', scratchFile('waivers.yaml', text)];
}

test.each([
  ['a BOM and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ['comments and empty lines', `# accepted\n---\n${CLEAN.replaceAll('\n', ' # why\n\n')}`],
  ['another letter case', CLEAN.replace(/\w+:/g, (key) => key.toUpperCase())],
  ['the rule id', CLEAN.replace('2.4', 'tma-mcp-2.4')],
  ...['2999/6/30', '30.06.2999', '6/30/2999', 'June 30th, 2999', '30 Jun 2999', '29990630', '2999-06-30T00:00:00Z'].map(
    (date) => [`the date ${date}`, CLEAN.replace('2999-06-30', date)],
  ),
])('a file with %s reads like a clean one', async (_, text) => {
  const result = await scan(scanOfFile(text));
  expect([result.code, result.assertion('2.4/config-revision').waiver]).toEqual([0, SIGNED]);
});

test.each(['', '# none yet\n', 'waivers:\n', 'waivers: []\n'])('the file %j waives nothing', async (text) => {
  expect((await scan(scanOfFile(text))).code).toBe(1);
});

test.each([
  ...['reason', 'owner', 'expires'].map((key) => [
    CLEAN.replace(new RegExp(`.*${key}.*\n`), ''),
    `:2: waivers[0].${key}: is required.`,
  ]),
  [CLEAN.replace('platform', '" "'), ':4: waivers[0].owner: must not be empty.'],
  [`${CLEAN}    assertion:\n`, ':6: waivers[0].assertion: must not be empty.'],
  [`${CLEAN}    server:\n`, ':6: waivers[0].server: must not be empty.'],
  [`${CLEAN}    asertion: missing-name\n`, ':6: waivers[0]: unknown key "asertion". Did you mean "assertion"?'],
  [`${CLEAN}    assertion: mising-name\n`, ':2: 2.4 has no assertion "mising-name". Did you mean "missing-name"?'],
  [CLEAN.replace('2.4', '2.40'), ':2: no check "2.40".'],
  [CLEAN.replace('2.4', '2'), ':2: no check "2".'],
  [
    CLEAN.replace('2999-06-30', '01/02/2999'),
    ':5: waivers[0].expires: "01/02/2999" could mean 2999-02-01 or 2999-01-02.',
  ],
  [CLEAN.replace('2999-06-30', '2999-02-30'), ':5: waivers[0].expires: "2999-02-30" is not a date'],
  [CLEAN.replace('2999-06-30', 'never'), ':5: waivers[0].expires: "never" is not a date'],
])('a mistake names its line and cause: %j', async (text, message) => {
  const { code, stdout, stderr } = await tmaegis(['scan', ...scanOfFile(text)]);
  expect([code, stdout]).toEqual([2, '']);
  expect(stderr).toContain(`waivers.yaml${message}`);
});
