import { setImmediate } from 'node:timers/promises';
import { Command, CommanderError } from 'commander';
import { causeOf, Interrupted, isOutOfDescriptors, messageOf, UsageError } from '../model/errors.ts';
import { BENCHMARK, PRODUCT } from '../model/product.ts';
import { printableLine } from '../model/words.ts';
import { print } from '../readers/pipes.ts';
import { Secrets } from '../secrets/secrets.ts';
import type { Commands, Context, Output, Terminal } from './context.ts';

export const EXIT = { usage: 2, untrusted: 3, interrupted: 130 };

/** Arguments in, exit code out. No error leaves as a stack trace. */
export async function run(args: string[], terminal: Terminal, commands: Commands): Promise<number> {
  const { stdout, stderr, interrupt } = terminal;
  const secrets = new Secrets();
  secrets.learn([args, { ...terminal.env }]);
  const say = (line: string): void => void stderr.write(`${printableLine(secrets.redact(line))}\n`);
  let stdoutFailure: Error | undefined;
  stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader that has seen enough, such as `head`, must not change the exit code.
    if (error.code !== 'EPIPE') stdoutFailure ??= error;
  });
  // There is nowhere to say this, and no result depends on it.
  stderr.on('error', () => {});

  const exitCode = await runCommand({ ...terminal, args, secrets, say }, commands);
  await flushed(stdout);
  if (stdoutFailure) say(`${PRODUCT.name}: cannot write to stdout: ${causeOf(stdoutFailure)}.`);
  await flushed(stderr);
  if (interrupt.aborted) return EXIT.interrupted;
  // Exits 0, 1 and 3 promise that the report was written.
  return stdoutFailure && exitCode !== EXIT.interrupted ? EXIT.usage : exitCode;
}

async function flushed(stream: Output): Promise<void> {
  if (stream.writableLength > 0) await print([''], stream);
  // A stream tells of a failure only after the write has returned.
  await setImmediate();
}

async function runCommand(surroundings: Omit<Context, 'exitWith'>, commands: Commands): Promise<number> {
  const { args, stdout, say, interrupt, crash } = surroundings;
  let exitCode = 0;
  const sayLines = (text: string): void => text.trimEnd().split('\n').forEach(say);
  const context: Context = { ...surroundings, exitWith: (code) => (exitCode = code) };

  const program = new Command(PRODUCT.name)
    .description(`A read-only audit of MCP servers against the ${BENCHMARK}.`)
    .version(PRODUCT.version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ writeOut: (text) => stdout.write(text), writeErr: sayLines });
  try {
    const wanted = args[0] === 'help' ? args[1] : args[0];
    for (const [name, [summary, load]] of Object.entries(commands)) {
      const command = program.command(name).description(summary);
      if (name === wanted) (await load()).define(command, context);
    }
    await Promise.race([program.parseAsync(args, { from: 'user' }), ...(crash ? [crash] : [])]);
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
    if (interrupt.aborted || error instanceof Interrupted) return EXIT.interrupted;
    const isUsage = error instanceof UsageError;
    sayLines(`${PRODUCT.name}: ${isUsage || isOutOfDescriptors(error) ? '' : 'internal error: '}${messageOf(error)}`);
    return isUsage ? EXIT.usage : EXIT.untrusted;
  }
}
