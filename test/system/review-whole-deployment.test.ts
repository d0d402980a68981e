import { expect, test } from 'vitest';
import { DEPLOYMENT_PARTS } from '../../fixtures/deployment/index.ts';
import { scan, scratchFile } from '../support/cli.ts';
import { referenceServer } from '../support/reference.ts';
import { atTerminal, KEY } from '../support/terminal.ts';

const MET = KEY.down;

test('every open assertion of a whole deployment can be signed off, and a changed baseline reopens its own', async () => {
  const server = await referenceServer({ tls: true, parts: DEPLOYMENT_PARTS });
  const settings = await server.writeSettings();
  const file = scratchFile('answers.yaml', '');
  const args = ['--settings', settings, '--include-manual', '--attestations', file];
  const openAssertions = ({ server: { results } }) =>
    results.flatMap(({ id, assertions }) =>
      assertions.filter((assertion) => assertion.attestable).map((assertion) => `${id}/${assertion.id}`),
    );
  const before = openAssertions(await scan(args));

  const terminal = atTerminal(['scan', ...args, '--interactive', '-q']);
  await terminal.answer('Handle of a task');
  for (const index of before.keys()) {
    await terminal.see('Expected');
    await terminal.answer('Does it hold?', MET);
    await terminal.answer('What did you look at?', 'The fixture.');
    if (index === 0) await terminal.answer('Your name', 'security team');
    await terminal.answer('Valid until');
  }
  expect((await terminal.finished).code).toBe(0);
  expect(before).toContain('1.2/baseline-approved');
  expect(openAssertions(await scan(args))).toEqual([]);

  await server.writeSettings({ baseline: { clients: [{ name: 'another client', version: '1' }] } });
  expect(openAssertions(await scan([...args, '--check', '1.2']))).toEqual(['1.2/baseline-approved']);
});
