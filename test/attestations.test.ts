import { expect, test } from 'vitest';
import { attest } from '../src/engine/attestations.ts';
import { daysFromNow, today } from '../src/readers/dates.ts';
import { scan, scratchFile, tmaegis } from './support/cli.ts';
import { modernServer } from './support/mock-server.ts';
import { EVERYTHING, TASK_TOKENS, tasksServer } from './support/real-servers.ts';

const SIGNED = { answer: 'met', by: 'platform', date: '2026-01-05', expires: '2999-06-30', note: 'Read the code.' };
const ENTRY = { check: '5.5.1', assertion: 'other-identity', server: 'orders', ...SIGNED };
const ROW = '5.5.1/other-identity';

function inputs(entries: object[], settings: object) {
  const attestations = scratchFile('answers.json', { attestations: entries.map((entry) => ({ ...ENTRY, ...entry })) });
  return ['--settings', scratchFile('settings.json', { name: 'orders', attestations, ...settings })];
}

async function scanAttested(entries: object[], { isShared = false, hasTask = false } = {}) {
  const server = await tasksServer({ isShared });
  const settings = { url: server.url, taskId: hasTask ? await server.createTask() : undefined };
  const result = await scan([...inputs(entries, settings), '--check', '5.5.1'], TASK_TOKENS);
  return { ...result, notes: result.server.notes.join('\n') };
}

test('attestations decide the open assertions, and are labelled and cited', async () => {
  const result = await scanAttested([{}, { assertion: 'id-random' }, { assertion: 'FINITE-TTL', server: 'Orders' }]);
  expect([result.code, result.check('5.5.1').status, result.notes]).toEqual([0, 'compliant', '']);
  expect(result.assertion(ROW)).toMatchObject({ status: 'compliant', attestation: SIGNED });
  expect(result.assertion(ROW).evidence[0]).toMatchObject({ kind: 'attestation', line: 3 });
  expect(result.server.inputs.map(({ role }) => role)).toContain('attestations file');
});

test('a check stays open until each of its core assertions is signed off', async () => {
  const result = await scanAttested([{}]);
  expect([result.code, result.check('5.5.1').status]).toEqual([3, 'manual']);
});

test('an unmet answer is a finding', async () => {
  const result = await scanAttested([{ answer: 'unmet' }]);
  expect([result.code, result.assertionsThatAre('non-compliant')]).toEqual([1, [ROW]]);
});

test.each([
  ['met', true, 'non-compliant', 'does not outweigh what the scan observed'],
  ['unmet', false, 'compliant', 'says unmet, but the scan observed compliance'],
])('an observation outweighs the answer %s', async (answer, isShared, status, note) => {
  const result = await scanAttested([{ answer }], { isShared, hasTask: true });
  expect([result.assertion(ROW).status, result.assertion(ROW).attestation]).toEqual([status, undefined]);
  expect(result.notes).toContain(note);
});

test('an attestation does not cover an error', async () => {
  const server = await modernServer((_, response) => response.writeHead(401).end());
  const result = await scan([...inputs([{}], { url: server.url }), '--check', '5.5.1']);
  expect([result.code, result.assertion(ROW).status]).toEqual([3, 'error']);
});

test('it holds on its last day, and decides nothing after it', async () => {
  expect((await scanAttested([{ expires: today() }])).assertion(ROW).status).toBe('compliant');
  const lapsed = await scanAttested([{ expires: daysFromNow(-1) }]);
  expect(lapsed.assertion(ROW).status).toBe('undecided');
  expect(lapsed.notes).toMatch(/answers\.json:3\) expired on/);
});

test.each([
  ['the newer', [{ answer: 'unmet', date: '2026-03-01' }, {}], 'non-compliant'],
  ['on one day, the later in the file', [{ answer: 'unmet' }, {}], 'compliant'],
  [
    'the newer even if it has lapsed',
    [{}, { answer: 'unmet', date: '2026-03-01', expires: '2026-03-02' }],
    'undecided',
  ],
])('of two answers, %s stands', async (_, entries, status) => {
  expect((await scanAttested(entries)).assertion(ROW).status).toBe(status);
});

test("another server's attestation does not count, and a note says why", async () => {
  const result = await scanAttested([{ server: 'billing' }]);
  expect(result.assertion(ROW).status).toBe('undecided');
  expect(result.notes).toContain('are all for other servers, not for "orders"');
});

test('a server whose command holds a secret is named as the report shows it', async () => {
  const command = ['--check', '5.5.1', '--', process.execPath, EVERYTHING, 'stdio', '--token=canary-3f9a7c21'];
  const { name } = (await scan(command)).server;
  expect(name).toContain('--token=…');
  const file = scratchFile('answers.json', { attestations: [{ ...ENTRY, assertion: 'id-random', server: name }] });
  expect((await scan(['--attestations', file, ...command])).assertion('5.5.1/id-random').attestation).toEqual(SIGNED);
});

test('in an Automated check, an assertion that a probe should decide cannot be attested', async () => {
  const config = scratchFile('server.json', {});
  const result = await scan([...inputs([{ check: '2.4', assertion: 'missing-name' }], { config }), '--check', '2.4']);
  expect([result.code, result.assertion('2.4/missing-name').status]).toEqual([3, 'undecided']);
  expect(result.server.notes.join()).toContain('only an observation decides that assertion');
});

test.each([
  ['the digest shown', 'sha256:new', 'sha256:new', 'compliant'],
  ['an earlier digest', 'sha256:old', 'sha256:new', 'undecided'],
  ['no digest', undefined, 'sha256:new', 'undecided'],
  ['a digest, in a scan without the baseline', 'sha256:old', undefined, 'undecided'],
])('a sign-off with %s', (_, signed, shown, status) => {
  const notes = [];
  const target = { name: 'orders', attestations: [{ ...ENTRY, digest: signed }] };
  const assertion = { id: ENTRY.assertion, status: 'undecided', attestable: true, digest: shown, evidence: [] };
  expect(attest('5.5.1', assertion, { target, note: (text) => notes.push(text) }).status).toBe(status);
  expect(notes).toHaveLength(status === 'compliant' ? 0 : 1);
});

test.each([
  ...Object.keys(ENTRY).map((key) => [{ [key]: undefined }, `:3: attestations[0].${key}: is required.`]),
  [{ answer: 'yes' }, ':7: attestations[0].answer: must be one of met, unmet.'],
  [{ date: '2999-01-01' }, ':9: the date 2999-01-01 lies in the future.'],
  [{ expires: '2025-01-01' }, ':9: the attestation is dated 2026-01-05, after it expires on 2025-01-01.'],
  [{ assertion: 'other-idntity' }, ':3: 5.5.1 has no assertion "other-idntity". Did you mean "other-identity"?'],
])('a mistake names its line and cause: %j', async (entry, message: string) => {
  const { code, stderr } = await tmaegis(['scan', ...inputs([entry], { config: scratchFile('server.json', {}) })]);
  expect(code).toBe(2);
  expect(stderr).toContain(`answers.json${message}`);
});
