import { Command } from 'commander';
import { type ReferenceOptions, startReferenceServer } from '../../fixtures/reference-server/index.ts';
import type { Fault } from '../../fixtures/reference-server/types.ts';
import { Interrupted } from '../model/errors.ts';
import { Page, pageOptionsFor } from '../report/text/page.ts';
import type { Context, DefineCommand } from './context.ts';
import { define as defineScan } from './scan.ts';

const FAULTS: Record<Fault, string> = {
  '2.4/name-mismatch': 'It does not compare the Mcp-Name header with the body.',
  '7.1.2/null-id': 'It accepts a request whose id is null.',
};

export const define: DefineCommand = (command, context) => {
  const { stdout, env } = context;
  const tell = (title: string, text: string, points: string[] = []): void => {
    const page = new Page(pageOptionsFor(stdout, env));
    page.section(title, page.paint.manual);
    page.say(text);
    for (const point of points) page.say(point, String, '  ');
    stdout.write(`\n${page.flush()}\n`);
  };
  command.action(async () => {
    // A proxy could not reach this machine's loopback.
    process.env.no_proxy = '*';
    tell(
      'Demo 1 of 2: a hardened server',
      'The official MCP SDK behind hardening middleware, on loopback. The scan is given its config, logs and baseline, and may call its tools (--active). What needs other evidence, such as a manifest, stays undecided.',
    );
    const hardened = await scanReference({}, ['--active'], context);
    tell('Demo 2 of 2: a faulty server', 'The same server with these faults switched on:', Object.values(FAULTS));
    const faulty = await scanReference({ faults: Object.keys(FAULTS) as Fault[] }, ['--quiet'], context);
    if (hardened !== 0 || faulty !== 1)
      throw new Error(`the demo's scans exited ${hardened} and ${faulty}, not 0 and 1`);
    tell('Next', 'The hardened server passed the gate with exit 0, and the faulty one stopped it with exit 1. Try:', [
      'tmaegis scan --url https://mcp.example.com/mcp',
      'tmaegis scan -- node server.js',
      'tmaegis rules show 2.4',
    ]);
  });
};

/** Runs the real `scan` command against a fresh server, and returns its exit code. */
async function scanReference(options: ReferenceOptions, flags: string[], context: Context): Promise<number> {
  const server = await startReferenceServer({ ...options, tls: true });
  try {
    const args = ['--settings', await server.writeSettings(), ...flags];
    // The user's own tokens and config have no part in the demo.
    const { NO_COLOR, FORCE_COLOR, TERM } = context.env;
    const env = { NO_COLOR, FORCE_COLOR, TERM };
    let exitCode = 0;
    const scan = new Command('scan').exitOverride();
    // No one needs a warning of side effects on a throwaway server.
    defineScan(scan, { ...context, args, env, say: () => {}, exitWith: (code) => (exitCode = code) });
    await scan.parseAsync(args, { from: 'user' });
    if (context.interrupt.aborted) throw new Interrupted();
    return exitCode;
  } finally {
    await server.stop();
  }
}
