import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';

/** Says `ready`, and lives until its input closes. */
export const IDLE = 'console.log("ready"); process.stdin.resume()';

/** Prints its port. */
export const listening = (host: string) =>
  `const s = require("net").createServer().listen(0, "${host}", () => console.log(s.address().port + "")); process.stdin.on("end", process.exit).resume()`;

/** A real process, once it has printed its first line. It ends with the test. */
export async function startChild([command, ...args]: string[], env = {}) {
  const child = spawn(command, args, {
    env: { PATH: process.env.PATH, ...env },
    cwd: '/',
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const closed = once(child, 'close');
  onTestFinished(async () => {
    child.stdin.end();
    await closed;
  });
  const [line] = await Promise.race([
    once(child.stdout, 'data'),
    closed.then(() => Promise.reject(new Error(`${command} ended early`))),
  ]);
  return { pid: child.pid, line: String(line).trim() };
}
