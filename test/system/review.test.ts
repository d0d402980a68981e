import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { BIN, scan, scratchFolder } from '../support/cli.ts';
import { TASK_TOKENS, tasksServer } from '../support/real-servers.ts';

/** The bundled command in a real terminal, on a tmux server of its own. */
async function inTmux(folder: string, args: string[]) {
  const tmux = async (...words: string[]) =>
    (await promisify(execFile)('tmux', ['-u', '-f', '/dev/null', '-S', join(folder, 'socket'), ...words])).stdout;
  const shell = ['sh', '-c', '"$@"; echo "exit status $?"; exec cat', 'sh'];
  const command = ['env', '-i', 'TERM=screen', process.execPath, BIN, ...args];
  await tmux('new-session', '-d', '-x', '80', '-y', '40', '-c', folder, ...shell, ...command);
  onTestFinished(() => tmux('kill-server'));
  const screen = () => tmux('capture-pane', '-p', '-J', '-S', '-');
  const see = (text: string) => vi.waitFor(async () => expect(await screen()).toContain(text), { timeout: 60_000 });
  return {
    screen,
    see,
    /** ◆ marks the question that is waiting. */
    async answer(question: string, ...keys: string[]) {
      await see(`◆  ${question}`);
      await tmux('send-keys', '--', ...keys);
    },
  };
}

test('the guided review of 5.5.1 in a real terminal, and a second scan with its answers', async () => {
  const [server, folder] = [await tasksServer(), scratchFolder()];
  const handle = await server.createTask();
  const args = ['--url', server.url, '--check', '5.5.1', '--include-manual'];
  const terminal = await inTmux(folder, ['scan', ...args, '--interactive']);
  await terminal.answer('Keep the answers in', 'Enter');
  await terminal.answer('Bearer token of the first identity', TASK_TOKENS.TMAEGIS_TOKEN, 'Enter');
  await terminal.answer('Handle of a task', handle, 'Enter');
  await terminal.answer('Bearer token of a second', TASK_TOKENS.TMAEGIS_OTHER_TOKEN, 'Enter');
  await terminal.see('other-identity is compliant');
  await terminal.answer('Does it hold?', 'Down', 'Enter');
  await terminal.answer('What did you look at?', 'Both tokens got HTTP 401.', 'Enter');
  await terminal.answer('Your name', 'security team', 'Enter');
  await terminal.answer('Valid until', 'Enter');
  await terminal.answer('Does it hold?', 'C-c');
  await terminal.see('exit status 130');

  const file = join(folder, 'attestations.yaml');
  const seen = (await terminal.screen()) + readFileSync(file, 'utf8');
  for (const secret of [handle, ...Object.values(TASK_TOKENS)]) expect(seen).not.toContain(secret);
  const second = await scan([...args, '--task-id', handle, '--attestations', file], TASK_TOKENS);
  expect(second.code).toBe(0);
  expect(second.assertion('5.5.1/stale-credential').attestation).toMatchObject({ by: 'security team', answer: 'met' });
});
