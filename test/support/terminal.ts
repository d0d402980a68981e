import { PassThrough } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { expect, onTestFinished, vi } from 'vitest';
import { COMMANDS } from '../../src/cli/commands.ts';
import { run } from '../../src/cli/run.ts';

export const KEY = { enter: '\r', down: '\x1b[B', ctrlC: '\x03' };

/** Runs a command in this process, on streams that pass for a terminal. */
export function atTerminal(args: string[], env = {}) {
  const stdin = Object.assign(new PassThrough(), { isTTY: true, setRawMode: () => {} });
  const stderr = Object.assign(new PassThrough(), { isTTY: true, columns: 100 });
  const stdout = new PassThrough();
  const written = { screen: '', stdout: '' };
  stderr.on('data', (chunk) => (written.screen += chunk));
  stdout.on('data', (chunk) => (written.stdout += chunk));
  const interrupt = new AbortController();
  const exited = run(args, { env, stdin, stdout, stderr, interrupt: interrupt.signal }, COMMANDS);
  onTestFinished(async () => {
    interrupt.abort();
    await exited;
  });

  let read = 0;
  const screen = () => stripVTControlCharacters(written.screen);
  return {
    interrupt,
    /** Waits until each text has appeared, after the one before it. */
    async see(...texts: string[]) {
      for (const text of texts) {
        await vi.waitFor(() => expect(screen().slice(read)).toContain(text), { timeout: 30_000, interval: 10 });
        read = screen().indexOf(text, read) + text.length;
      }
    },
    async answer(question: string, keys = '') {
      await this.see(question);
      read = screen().length;
      stdin.write(keys.endsWith(KEY.ctrlC) ? keys : keys + KEY.enter);
    },
    finished: exited.then((code) => ({ code, stdout: written.stdout, screen: screen(), raw: written.screen })),
  };
}
