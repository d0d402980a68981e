import { Command, CommanderError } from 'commander';
import { isOutOfDescriptors } from '../descriptors.ts';
import { Interrupted } from '../interrupted.ts';
import { BENCHMARK, PRODUCT } from '../product.ts';
import { Secrets } from '../settings/secrets.ts';
import { UsageError } from '../usage-error.ts';
import { messageOf, printableLine } from '../words.ts';
import type { Context, DefineCommand, Terminal } from './context.ts';

const EXIT = { usage: 2, untrusted: 3, interrupted: 130 };

/** Only the command that runs is loaded. */
const COMMANDS: Record<string, [summary: string, load: () => Promise<{ define: DefineCommand }>]> = {
  scan: ['audit one MCP server, or a fleet', () => import('./scan.ts')],
  rules: ['list the recommendations, or show one', () => import('./rules.ts')],
  demo: ['scan a hardened and a faulty server on loopback', () => import('./demo.ts')],
  init: ['write a settings file for a server', () => import('./init.ts')],
  discover: ['write an inventory from the MCP client configs on this machine', () => import('./discover.ts')],
  baseline: ['record what a live server offers, for review', () => import('./baseline.ts')],
  report: ['render saved JSON reports again, merging shards', () => import('./report.ts')],
  diff: ['compare two JSON reports', () => import('./diff.ts')],
};

/** Arguments in, exit code out. No error leaves as a stack trace. */
export async function run(args: string[], terminal: Terminal): Promise<number> {
  const secrets = new Secrets();
  secrets.learn([args, { ...terminal.env }]);
  let exitCode = 0;
  const say = (line: string): void => void terminal.stderr.write(`${printableLine(secrets.redact(line))}\n`);
  const sayLines = (text: string): void => text.trimEnd().split('\n').forEach(say);
  const context: Context = { ...terminal, args, secrets, say, exitWith: (code) => (exitCode = code) };

  const program = new Command(PRODUCT.name)
    .description(`A read-only audit of MCP servers against the ${BENCHMARK}.`)
    .version(PRODUCT.version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ writeOut: (text) => terminal.stdout.write(text), writeErr: sayLines });
  try {
    const wanted = args[0] === 'help' ? args[1] : args[0];
    for (const [name, [summary, load]] of Object.entries(COMMANDS)) {
      const command = program.command(name).description(summary);
      if (name === wanted) (await load()).define(command, context);
    }
    await program.parseAsync(args, { from: 'user' });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
    if (terminal.interrupt.aborted || error instanceof Interrupted) return EXIT.interrupted;
    const isUsage = error instanceof UsageError;
    sayLines(`${PRODUCT.name}: ${isUsage || isOutOfDescriptors(error) ? '' : 'internal error: '}${messageOf(error)}`);
    return isUsage ? EXIT.usage : EXIT.untrusted;
  }
}
