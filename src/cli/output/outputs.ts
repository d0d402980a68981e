import type { Command } from 'commander';
import type { Report } from '../../model/report.ts';
import { print } from '../../readers/pipes.ts';
import { FORMAT_NAMES, type Format, render } from '../../report/formats.ts';
import { wantsColor } from '../../report/palette.ts';
import { describeExit } from '../../report/phrases.ts';
import { columnsOf } from '../../report/wrap.ts';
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
  const files = destinations.flatMap(({ path, format }) => (path ? [{ path, format }] : []));
  const onStdout = destinations.find(({ path }) => !path);
  refuseToOverwrite(
    files.map(({ path }) => path),
    inputs,
  );
  for (const { path } of files) await ensureWritable(path);

  const isStreams = await Promise.all(files.map(({ path }) => isStream(path)));

  return async (report) => {
    // A scan finds some inputs only as it runs, such as rotated logs.
    const found = report.servers.flatMap((server) => server.inputs.map(({ path }) => path));
    const write = async ({ path, format }: Required<Destination>): Promise<string> => {
      refuseToOverwrite([path], found);
      const plain = { env, quiet: false, columns: columnsOf({}), color: false };
      await writeAtomically(path, await render(report, format, plain));
      return path;
    };
    const show = async ({ format }: Destination): Promise<undefined> => {
      const terminal = { env, quiet, columns: columnsOf(stdout), color: wantsColor(stdout, env) };
      // `run` reports a failure of stdout, for every command.
      await print(await render(report, format, terminal), stdout);
    };
    // Files on disk come first, since a reader can hold up the rest for ever. One that fails costs no other.
    const outcomes = [
      ...(await Promise.allSettled(files.filter((_, index) => !isStreams[index]).map(write))),
      ...(await Promise.allSettled([
        ...files.filter((_, index) => isStreams[index]).map(write),
        ...(onStdout ? [show(onStdout)] : []),
      ])),
    ];
    for (const outcome of outcomes) {
      if (outcome.status === 'fulfilled' && outcome.value && !quiet) context.say(`Wrote ${outcome.value}.`);
    }
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
    if (!onStdout && !quiet) context.say(describeExit(report));
  };
}
