import type { Command } from 'commander';
import { ensureWritable, writeAtomically } from '../report/atomic-write.ts';
import { destinationsOf, refuseToOverwrite } from '../report/destinations.ts';
import { FORMAT_NAMES, type Format, render } from '../report/formats.ts';
import type { Report } from '../report/model.ts';
import { wantsColor } from '../report/palette.ts';
import { describeExit } from '../report/phrases.ts';
import { columnsOf } from '../report/wrap.ts';
import type { Target } from '../settings/target.ts';
import type { Context, Output } from './context.ts';
import { oneOf, repeated } from './option-values.ts';

export interface OutputOptions {
  format?: Format;
  output?: string[];
  quiet?: boolean;
}

export function addOutputOptions(command: Command): Command {
  return command
    .optionsGroup('Output:')
    .option('-f, --format <format>', `${FORMAT_NAMES.join(', ')} (default: text)`, oneOf(...FORMAT_NAMES))
    .option(
      '-o, --output <file>',
      'write a file, in the format of -f, of its extension or of FORMAT=FILE; may repeat',
      repeated,
    )
    .option('-q, --quiet', 'no progress, and only what is wrong and the summary as text');
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** Every path that a scan may read. Any text in the settings counts, so that a new key needs no entry here. */
export function filesReadBy(targets: readonly Target[]): string[] {
  return targets.flatMap(({ inputs, settings, endpoint }) => [
    ...inputs.map(({ path }) => path),
    ...stringsIn(settings),
    ...(endpoint?.kind === 'stdio' ? [endpoint.command, ...endpoint.args] : []),
  ]);
}

/** Refuses a bad format, an unwritable path or one of `inputs` now, and returns the way to write the report later. */
export async function prepareOutputs(
  options: OutputOptions,
  context: Context,
  inputs: readonly string[] = [],
): Promise<(report: Report) => Promise<void>> {
  const { env, stdout } = context;
  const quiet = options.quiet === true;
  const destinations = destinationsOf(options.format, options.output ?? []);
  const files = destinations.flatMap(({ path, format }) => (path ? [{ path, format }] : []));
  const onStdout = destinations.find(({ path }) => !path);
  refuseToOverwrite(
    files.map(({ path }) => path),
    inputs,
  );
  for (const { path } of files) await ensureWritable(path);

  return async (report) => {
    if (onStdout) {
      const terminal = { env, quiet, columns: columnsOf(stdout), color: wantsColor(stdout, env) };
      await print(await render(report, onStdout.format, terminal), stdout);
    }
    // A scan finds some inputs only as it runs, such as rotated logs.
    const found = report.servers.flatMap((server) => server.inputs.map(({ path }) => path));
    const written = await Promise.allSettled(
      files.map(async ({ path, format }) => {
        refuseToOverwrite([path], found);
        await writeAtomically(
          path,
          await render(report, format, { env, quiet: false, columns: columnsOf({}), color: false }),
        );
        if (!quiet) context.say(`Wrote ${path}.`);
      }),
    );
    // One full disk must not cost the other files.
    for (const outcome of written) if (outcome.status === 'rejected') throw outcome.reason;
    if (!onStdout && !quiet) context.say(describeExit(report));
  };
}

async function print(chunks: Iterable<string>, stream: Output): Promise<void> {
  for (const chunk of chunks) {
    const isReaderGone = await new Promise((resolve) => stream.write(chunk, resolve));
    if (isReaderGone) return;
  }
}
