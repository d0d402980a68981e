import { existsSync } from 'node:fs';
import { devNull } from 'node:os';
import pLimit from 'p-limit';
import { CHECKS } from '../../../checks/index.ts';
import { Collector } from '../../engine/collector.ts';
import { showPath } from '../../evidence/catalog/drift.ts';
import { UsageError } from '../../model/errors.ts';
import { errored, Halt, halt } from '../../model/verdict.ts';
import { count } from '../../model/words.ts';
import { type Document, parseDocument } from '../../readers/document.ts';
import { maxBaselineMib, readTextFile } from '../../readers/files.ts';
import { baselineSchemaFor, entriesOf } from '../../settings/baseline.ts';
import { isNamed, type Target } from '../../settings/target.ts';
import type { Context, DefineCommand } from '../context.ts';
import { nonEmpty } from '../option-values.ts';
import { ensureWritable, isStream, writeAtomically } from '../output/atomic-write.ts';
import { isStdout, refuseToOverwrite } from '../output/destinations.ts';
import { updateFile } from '../output/locked-update.ts';
import { addServerOptions, fleetFromOptions, type ServerOptions } from '../server-options.ts';
import { type Outcome, type Recorded, sizeIn, withRecordings } from './file.ts';
import { recording } from './snapshot.ts';

const SERVERS_AT_ONCE = 8;
const MAX_LINES_PER_SERVER = 40;
const NOT_RECORDED = 3;

interface BaselineOptions extends ServerOptions {
  inventory?: string;
  output?: string;
}

export const define: DefineCommand = (command, context) => {
  addServerOptions(command)
    .option('--inventory <file>', 'record every server of a fleet', nonEmpty)
    .optionsGroup('Output:')
    .option('-o, --output <file>', 'the baseline to create, or to update in place (default: stdout)', nonEmpty)
    .action(async (words: string[], options: BaselineOptions) => {
      const { inventory } = options;
      const output = options.output && !isStdout(options.output) ? options.output : undefined;
      if (inventory && words.length > 0) throw new UsageError('Name either an inventory or a command, not both.');
      if (/^\w+=-$/.test(output ?? '')) throw new UsageError('A baseline goes to stdout as YAML: write -o -.');
      const earlier = await open(output);
      entriesOf(earlier, CHECKS);
      if (output) await ensureWritable(output);
      // A baseline that the settings name is no input here, and need not exist yet.
      const inputs = { inventoryFile: inventory, flags: { baseline: devNull } };
      const { targets } = await fleetFromOptions(words, options, context, inputs);
      for (const target of targets) requireRecordable(target);
      const read = targets.flatMap((target) => target.inputs.map(({ path }) => path));
      if (output) refuseToOverwrite([output], read);

      const { recorded, unasked } = await recordAll(targets, earlier, context);
      const outcomes = recorded.length > 0 ? await save(recorded, earlier, output, context) : [];
      report(outcomes, context);
      const leftOut = [...recorded.slice(outcomes.length).map(({ target }) => target), ...unasked];
      if (leftOut[0]) {
        context.say(
          `${count(leftOut.length, 'server')} not recorded, from ${leftOut[0].name} on: this baseline holds ${maxBaselineMib(earlier.path)} MiB at most. Give them an inventory and a baseline of their own.`,
        );
      }
      if (outcomes.length < targets.length) context.exitWith(NOT_RECORDED);
    });
};

/** `earlier` saves parsing the same text again. */
async function open(path: string | undefined, earlier?: Document): Promise<Document> {
  const isStored = path !== undefined && existsSync(path) && !(await isStream(path));
  const file = isStored
    ? await readTextFile(path, 'baseline', maxBaselineMib(path))
    : { role: 'baseline', path: path ?? 'stdout', sha256: '', text: '' };
  return file.sha256 === earlier?.sha256 ? earlier : parseDocument(file);
}

/** No further server is contacted once the baseline is full. */
async function recordAll(
  targets: Target[],
  file: Document,
  context: Context,
): Promise<{ recorded: Recorded[]; unasked: Target[] }> {
  const unasked: Target[] = [];
  let bytes = 0;
  const taken = await pLimit(SERVERS_AT_ONCE).map(targets, async (target) => {
    if (bytes > maxBaselineMib(file.path) * 2 ** 20) return void unasked.push(target);
    const recorded = await record(target, context);
    if (recorded) bytes += sizeIn(file, recorded.live);
    return recorded;
  });
  context.interrupt.throwIfAborted();
  return { recorded: taken.filter((item) => item !== undefined), unasked };
}

async function save(
  recorded: Recorded[],
  earlier: Document,
  output: string | undefined,
  { stdout, interrupt }: Context,
): Promise<Outcome[]> {
  if (output && !(await isStream(output))) {
    const change = async (): Promise<{ text?: string; outcomes: Outcome[] }> => {
      // A person or another run may have edited it while the servers answered.
      const before = await open(output, earlier);
      const { text, outcomes } = withRecordings(before, recorded);
      return { text: text === before.text ? undefined : text, outcomes };
    };
    return (await updateFile(output, change, interrupt)).outcomes;
  }
  const { text, outcomes } = withRecordings(earlier, recorded);
  if (output) await writeAtomically(output, text);
  else stdout.write(text);
  return outcomes;
}

function requireRecordable(target: Target): void {
  if (!target.endpoint || target.isConfigOnly) {
    throw new UsageError('A baseline is taken from a live server. Name one with --url, or put a command after --.');
  }
  if (!isNamed(target, target.secrets.redact(target.name))) {
    throw new UsageError(
      "The server's command holds a credential, so it cannot serve as its name. Set name in the settings.",
    );
  }
}

async function record(target: Target, context: Context): Promise<Recorded | undefined> {
  const scan = new Collector(target, { interrupt: context.interrupt });
  try {
    const live = await scan.get(recording);
    // No baseline could hold an entry that its schema refuses.
    const parsed = baselineSchemaFor(CHECKS).safeParse({ servers: [{ name: target.name, ...live }] });
    const flaw = parsed.error?.issues[0];
    if (flaw) halt(errored(`In what it offers, ${showPath(flaw.path.slice(2).map(String))} ${flaw.message}`));
    return { target, live };
  } catch (error) {
    if (!(error instanceof Halt)) throw error;
    context.say(target.secrets.redact(`${target.name}: not recorded. ${scan.facts.problem ?? error.verdict.message}`));
    return undefined;
  } finally {
    await scan.end();
  }
}

function report(outcomes: Outcome[], { say }: Context): void {
  for (const { name, isNew, changes, remarks, digest } of outcomes) {
    say(`${name}: ${isNew ? 'recorded' : changes.length > 0 ? 'updated' : 'unchanged'}, digest ${digest}`);
    const lines = [...remarks, ...changes];
    for (const line of lines.slice(0, MAX_LINES_PER_SERVER)) say(`  ${line}`);
    if (lines.length > MAX_LINES_PER_SERVER) say(`  and ${count(lines.length - MAX_LINES_PER_SERVER, 'more line')}`);
  }
  if (outcomes.some(({ isNew, changes }) => isNew || changes.length > 0)) {
    say('No check passes on this snapshot until you review it and attest its digest for 1.2 baseline-approved.');
  }
}
