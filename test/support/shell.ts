import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, openSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { BIN } from './cli.ts';

/** The bundled command in a folder, with a shell's redirections after it and its commands before it. */
export function redirected(folder: string, args: string[], redirections = '', before = '') {
  const child = spawn('sh', ['-c', `${before} exec "$@" ${redirections}`, 'sh', process.execPath, BIN, ...args], {
    cwd: folder,
    env: { PATH: process.env.PATH, TMPDIR: folder },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const finished = Promise.all([once(child, 'exit'), text(child.stderr)]).then(([[code], stderr]) => ({
    code,
    stderr,
  }));
  return { child, finished };
}

export function namedPipe(folder: string, name = 'pipe') {
  execFileSync('mkfifo', [join(folder, name)]);
  return join(folder, name);
}

/** Holds an end of a pipe open until the test ends. The writing end opens only once something reads. */
export function holdOpen(pipe: string, end: 'O_RDONLY' | 'O_WRONLY') {
  const descriptor = openSync(pipe, constants[end] | constants.O_NONBLOCK);
  onTestFinished(() => closeSync(descriptor));
  return descriptor;
}
