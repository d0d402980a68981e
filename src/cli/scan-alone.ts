/** `scan` is bundled without the other commands, since most of its time goes into compiling code. */

// Node loads its own modules faster before `runInProcess` changes V8's flags, and the connector needs many.
import '../protocol/connector.ts';
import { SCAN_SUMMARY } from './context.ts';
import { runInProcess } from './process.ts';
import { define } from './scan.ts';

export const main = (args: string[]): Promise<void> =>
  runInProcess(args, { scan: [SCAN_SUMMARY, async () => ({ define })] });
