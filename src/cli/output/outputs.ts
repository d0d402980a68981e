import type { Command } from 'commander';
import type { Format, Report } from '../../model/report.ts';
import { print } from '../../readers/pipes.ts';
import { FORMAT_NAMES, render } from '../../report/formats.ts';
import { describeExit } from '../../report/phrases.ts';
import { PLAIN_PAGE, pageOptionsFor } from '../../report/text/page.ts';
import type { Target } from '../../settings/target.ts';
import type { Context } from '../context.ts';
import { oneOf, repeated } from '../option-values.ts';
import { ensureWritable, isStream, writeAtomically } from './atomic-write.ts';
import { type Destination, destinationsOf, refuseToOverwrite } from './destinations.ts';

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

/** The targets share most of their settings, so each block is gone through once. */
function stringsIn(value: unknown, seen: Set<object>): string[] {
  if (typeof value === 'string') return [value];
  if (typeof value !== 'object' || value === null || seen.has(value)) return [];
  seen.add(value);
  return Object.values(value).flatMap((member) => stringsIn(member, seen));
}

/** Every path that a scan may read. Any text in the settings counts, so that a new key needs no entry here. */
export function filesReadBy(targets: readonly Target[]): string[] {
  const seen = new Set<object>();
  return targets.flatMap(({ inputs, settings, endpoint }) => [
    ...inputs.map(({ path }) => path),
    ...stringsIn(settings, seen),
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
  const files = destinations.flatMap(({ path }) => path ?? []);
  refuseToOverwrite(files, inputs);
  for (const path of files) await ensureWritable(path);
  const isOnDisk = await Promise.all(destinations.map(async ({ path }) => path && !(await isStream(path))));
  const onDisk = destinations.filter((_, index) => isOnDisk[index]);
  const streams = destinations.filter((_, index) => !isOnDisk[index]);

  return async (report) => {
    // A scan finds some inputs only as it runs, such as rotated logs.
    const found = report.servers.flatMap((server) => server.inputs.map(({ path }) => path));
    const write = async ({ path, format }: Destination): Promise<string | undefined> => {
      if (path) {
        refuseToOverwrite([path], found);
        await writeAtomically(path, await render(report, format, { env, quiet: false, ...PLAIN_PAGE }));
      } else {
        // `run` reports a failure of stdout, for every command.
        await print(await render(report, format, { env, quiet, ...pageOptionsFor(stdout, env) }), stdout);
      }
      return path;
    };
    // Files on disk come first, since a reader can hold up the rest for ever. One that fails costs no other.
    const outcomes = await Promise.allSettled(onDisk.map(write));
    outcomes.push(...(await Promise.allSettled(streams.map(write))));
    for (const outcome of outcomes) {
      if (outcome.status === 'fulfilled' && outcome.value && !quiet) context.say(`Wrote ${outcome.value}.`);
    }
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
    if (files.length === destinations.length && !quiet) context.say(describeExit(report));
  };
}
