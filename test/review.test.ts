import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { checksWaitingFor, obstacleTo, wantedInputs } from '../src/cli/review/missing-inputs.ts';
import { INPUT } from '../src/model/verdict.ts';
import { daysFromNow, today } from '../src/readers/dates.ts';
import { inspect, scan, scratchFile, scratchFolder, tmaegis } from './support/cli.ts';
import { TASK_TOKENS, tasksServer } from './support/real-servers.ts';
import { atTerminal, KEY } from './support/terminal.ts';

const { TMAEGIS_TOKEN: FIRST, TMAEGIS_OTHER_TOKEN: SECOND } = TASK_TOKENS;
const ASKS = { token: 'token of the first identity', handle: 'Handle of a task', other: 'token of a second' };
const [MET, UNMET, NEXT_CHECK, FINISH] = [1, 2, 3, 4].map((steps) => KEY.down.repeat(steps));

function review(args: string[], env = {}, file = join(scratchFolder(), 'answers.yaml')) {
  const common = ['scan', '--check', '5.5.1', '--include-manual', '--interactive', '-q', '-f', 'json'];
  const terminal = atTerminal([...common, '--attestations', file, ...args], env);
  let hasName = false;
  return {
    ...terminal,
    file,
    saved: () => parse(readFileSync(file, 'utf8')).attestations,
    async sign(assertion: string, choice: string, note = 'Read the code.') {
      await terminal.see(`5.5.1 ${assertion}`);
      await terminal.answer('Does it hold?', choice);
      await terminal.answer('What did you look at?', note);
      if (!hasName) await terminal.answer('Your name', 'security team');
      hasName = true;
      await terminal.answer('Valid until');
    },
    async result() {
      const outcome = await terminal.finished;
      return { ...outcome, ...inspect(JSON.parse(outcome.stdout)) };
    },
  };
}

/** A review in which no handle is given, so that every assertion of 5.5.1 stays open. */
async function reviewWithoutHandle(args: string[] = [], file?: string) {
  const server = await tasksServer();
  const session = review(['--url', server.url, ...args], TASK_TOKENS, file);
  await session.answer(ASKS.handle);
  return { ...session, server };
}

test('it asks for the tokens and the handle, probes with them, and stores none', async () => {
  const server = await tasksServer();
  const handle = await server.createTask();
  const session = review(['--url', server.url]);
  await session.answer(ASKS.token, FIRST);
  await session.answer(ASKS.handle, handle);
  await session.answer(ASKS.other, `Bearer ${SECOND}`);
  await session.see('other-identity is compliant');
  await session.sign('stale-credential', MET, `Ran curl with ${FIRST} on ${handle}.`);
  await session.answer('Does it hold?', FINISH);

  const result = await session.result();
  expect(result.code).toBe(0);
  expect(result.assertion('5.5.1/other-identity')).toMatchObject({ status: 'compliant' });
  expect(result.assertion('5.5.1/other-identity').attestation).toBeUndefined();
  expect(result.assertion('5.5.1/stale-credential').attestation).toMatchObject({ answer: 'met', by: 'security team' });
  const bytes = readFileSync(session.file);
  expect(result.server.inputs.at(-1).sha256).toBe(createHash('sha256').update(bytes).digest('hex'));
  for (const secret of [FIRST, SECOND, handle]) expect(`${result.stdout}${bytes.toString()}`).not.toContain(secret);
  // The note was typed in the clear; the three inputs before it were not.
  for (const secret of [FIRST, SECOND, handle]) expect(result.raw.split('What did you')[0]).not.toContain(secret);
  expect(server.toolRuns).toEqual([]);
});

test('a second scan reuses the answers with no prompt', async () => {
  const session = await reviewWithoutHandle();
  for (const assertion of ['other-identity', 'id-random', 'finite-ttl']) await session.sign(assertion, MET);
  await session.answer('Does it hold?', NEXT_CHECK);
  const first = await session.result();
  expect(first.check('5.5.1').status).toBe('compliant');
  expect(session.saved()[0]).toEqual({
    check: '5.5.1',
    assertion: 'other-identity',
    server: first.server.name,
    answer: 'met',
    by: 'security team',
    date: today(),
    expires: daysFromNow(90),
    note: 'Read the code.',
  });

  const args = ['--url', session.server.url, '--check', '5.5.1'];
  expect((await scan(args, TASK_TOKENS)).check('5.5.1').status).toBe('manual');
  const second = await scan([...args, '--attestations', session.file], TASK_TOKENS);
  expect(second.code).toBe(0);
  expect(second.statuses('5.5.1')).toEqual(first.statuses('5.5.1'));
  expect(second.server.inputs).toEqual(first.server.inputs);
});

test('Ctrl-C loses no answer, and the next review goes on from there', async () => {
  const session = await reviewWithoutHandle();
  await session.sign('other-identity', MET);
  await session.answer('Does it hold?', MET);
  expect(session.saved()).toHaveLength(1);
  await session.answer('What did you look at?', `half a${KEY.ctrlC}`);
  const result = await session.result();
  expect(result.code).toBe(130);
  expect(result.assertionsThatAre('compliant')).toEqual(['5.5.1/other-identity']);
  expect(result.screen).toContain('Saved 1 answer in');

  const next = review(['--url', session.server.url], TASK_TOKENS, session.file);
  await next.answer(ASKS.handle);
  await next.see('other-identity is compliant: Attested', '5.5.1 id-random');
  next.interrupt.abort();
  expect((await next.result()).code).toBe(130);
  expect(session.saved()).toHaveLength(1);
});

test('Enter alone signs nothing off and writes no file', async () => {
  const session = await reviewWithoutHandle();
  for (let assertion = 0; assertion < 8; assertion += 1) {
    await session.see('Expected');
    await session.answer('Does it hold?');
  }
  const result = await session.result();
  expect([result.code, result.check('5.5.1').status]).toEqual([3, 'manual']);
  expect(existsSync(session.file)).toBe(false);
});

test('an unmet answer is a finding, which a waiver can lift', async () => {
  const waiver = { check: '5.5.1', assertion: 'id-random', reason: 'Rewrite under way', owner: 'platform' };
  const waivers = scratchFile('waivers.json', { waivers: [{ ...waiver, expires: '2999-01-01' }] });
  const session = await reviewWithoutHandle(['--waivers', waivers]);
  await session.sign('other-identity', UNMET);
  await session.sign('id-random', UNMET);
  await session.answer('Does it hold?', FINISH);
  const result = await session.result();
  expect(result.code).toBe(1);
  expect(result.assertion('5.5.1/other-identity')).toMatchObject({ status: 'non-compliant' });
  expect(result.assertion('5.5.1/id-random')).toMatchObject({ status: 'non-compliant', waiver: { owner: 'platform' } });
});

test('an observed breach is shown, and is not offered for sign-off', async () => {
  const server = await tasksServer({ isShared: true });
  const session = review(['--url', server.url, '--task-id', await server.createTask()], TASK_TOKENS);
  await session.see('other-identity is non-compliant');
  await session.sign('stale-credential', MET);
  await session.answer('Does it hold?', FINISH);
  const result = await session.result();
  expect([result.code, result.check('5.5.1').status]).toEqual([1, 'non-compliant']);
  expect(result.screen).not.toContain('5.5.1 other-identity\n');
});

test('a refused token is asked for again, and with none, nothing is signed off', async () => {
  const session = review(['--url', (await tasksServer()).url]);
  await session.answer(ASKS.token, 'mistyped-token');
  await session.see('refused the');
  await session.answer(ASKS.token);
  const result = await session.result();
  expect(result.code).toBe(3);
  expect(result.screen).not.toContain('Does it hold?');
});

test('a blank note, an ambiguous expiry and a past one are asked again', async () => {
  const session = await reviewWithoutHandle();
  await session.answer('Does it hold?', MET);
  await session.answer('What did you look at?', ' ');
  await session.answer('This needs an answer.', 'The code: "tasks.ts" # line 3');
  await session.answer('Your name', 'security team');
  await session.answer('Valid until', '01/02/2999');
  await session.answer('Write it as YYYY-MM-DD.', `${'\x7f'.repeat(10)}2020-01-01`);
  await session.answer('That day has passed.', `${'\x7f'.repeat(10)}30 June 2999`);
  await session.see('5.5.1 id-random');
  expect(session.saved()).toMatchObject([{ expires: '2999-06-30', note: 'The code: "tasks.ts" # line 3' }]);
});

test('a lapsed answer is asked again, and the new one ends its note', async () => {
  const server = await tasksServer();
  const lapsed = { check: '5.5.1', assertion: 'other-identity', server: server.url, answer: 'met', by: 'platform' };
  const file = scratchFile('answers.json', {
    attestations: [{ ...lapsed, date: '2020-01-01', expires: '2020-06-01', note: 'Old.' }],
  });
  const session = review(['--url', server.url], TASK_TOKENS, file);
  await session.answer(ASKS.handle);
  await session.sign('other-identity', MET);
  await session.answer('Does it hold?', FINISH);
  const result = await session.result();
  expect(result.assertion('5.5.1/other-identity').attestation.date).toBe(today());
  expect(result.server.notes).toEqual([]);
  expect(JSON.parse(readFileSync(file, 'utf8')).attestations).toHaveLength(2);
});

test('in a fleet, what is typed and signed for one server is for that one alone', async () => {
  const [orders, payments] = [await tasksServer(), await tasksServer()];
  const inventory = scratchFile('inventory.json', {
    servers: [
      { name: 'orders', url: orders.url },
      { name: 'payments', url: payments.url },
    ],
  });
  const session = review(['--inventory', inventory]);
  await session.answer(ASKS.token, FIRST);
  await session.answer(ASKS.handle);
  await session.answer(ASKS.other);
  await session.sign('other-identity', MET);
  await session.answer('Does it hold?', NEXT_CHECK);
  await session.see('payments');
  await session.answer(ASKS.token);
  const { report } = await session.result();
  expect(report.servers.map(({ contact }) => contact)).toEqual(['answered', 'failed']);
  expect(session.saved()).toMatchObject([{ server: 'orders' }]);
});

test('with no file named, it asks where to keep the answers', async () => {
  const [server, file] = [await tasksServer(), join(scratchFolder(), 'signed.yaml')];
  const terminal = atTerminal(['scan', '--url', server.url, '--check', '5.5.1', '--interactive', '-o', `json=${file}`]);
  await terminal.answer('Keep the answers in', file);
  expect(await terminal.finished).toMatchObject({ code: 2, screen: expect.stringContaining('never overwritten') });
});

test('an unwritable attestations file is refused before the scan', async () => {
  const session = review(['--url', (await tasksServer()).url], {}, join(scratchFolder(), 'absent/answers.yaml'));
  expect(await session.finished).toMatchObject({ code: 2, screen: expect.stringContaining('cannot write') });
});

test('with no terminal, --interactive is a usage error', async () => {
  const { code, stdout, stderr } = await tmaegis(['scan', '--url', (await tasksServer()).url, '--interactive']);
  expect([code, stdout]).toEqual([2, '']);
  expect(stderr).toContain('--interactive needs a terminal');
});

test.each([
  ['plain HTTP beyond loopback', 'http://mcp.example.com/mcp', true, 'plain HTTP'],
  ['an endpoint that only a config names', 'https://mcp.example.com/mcp', false, 'confirm the endpoint with --url'],
  ['a named HTTPS endpoint', 'https://mcp.example.com/mcp', true, undefined],
])('whether a token is asked for, with %s', (_, url, isNamed, obstacle) => {
  const server = { results: [{ id: '5.5.1', assertions: [{ status: 'undecided', decidedBy: INPUT.otherToken }] }] };
  const [input, another] = wantedInputs(server, []);
  expect([checksWaitingFor(input, server), another]).toEqual([['5.5.1'], undefined]);
  const target = {
    endpoint: { kind: 'http', url: new URL(url) },
    settings: isNamed ? { url } : {},
    credentials: { tokens: {}, secretHeaders: {} },
  };
  expect(obstacleTo(input, target)).toEqual(obstacle && expect.stringContaining(obstacle));
});
