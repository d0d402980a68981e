/** Learns what each assertion reads by scanning the reference servers with nothing else, and noting what it misses. */
import { CHECKS } from '../../checks/index.ts';
import { startReferenceServer } from '../../fixtures/reference-server/index.ts';
import type { WeightedAssertion } from '../../src/define/check.ts';
import type { Source } from '../../src/define/source.ts';
import { Collector } from '../../src/engine/collector.ts';
import { planFor, withNeeds } from '../../src/engine/plan.ts';
import { Halt, INPUT, type Verdict } from '../../src/model/verdict.ts';
import { readDocument } from '../../src/readers/document.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { type Settings, settingsSchemaFor } from '../../src/settings/schema.ts';
import type { Target } from '../../src/settings/target.ts';
import { TargetLoader } from '../../src/settings/target-loader.ts';
import { validate } from '../../src/settings/validate.ts';

/** An option, a variable, or a key of the settings or the baseline, within the prose of a `decidedBy`. */
const NAMED_INPUT = /--[a-z-]+|TMAEGIS_\w+|[\w.]+ in the (?:settings|baseline)/g;
/** The first token goes with the server, and the page has a column of its own for people. */
const UNLISTED: string[] = [INPUT.token, INPUT.attestation];

/** Spelled as in `INPUT`. */
export interface AssertionInputs {
  /** What it asks for when it is left undecided. */
  needed: Set<string>;
  /** Everything that its sources look for, also as a fallback or for a closer look. */
  read: Set<string>;
}

function inputsIn(verdict: Verdict | undefined): string[] {
  if (verdict?.status === 'error') throw new Error(`the scan of a reference server failed: ${verdict.message}`);
  return (verdict?.decidedBy?.match(NAMED_INPUT) ?? []).filter((input) => !UNLISTED.includes(input));
}

function verdictOfHalt(error: unknown): Verdict {
  if (error instanceof Halt) return error.verdict;
  throw error;
}

async function addMissed(
  { needs, judge }: WeightedAssertion,
  { needed, read }: AssertionInputs,
  scan: Collector,
): Promise<void> {
  const halts = new Map<Source<unknown>, Verdict | undefined>();
  for (const source of withNeeds(Object.values(needs))) {
    halts.set(source, await scan.get(source).then(() => undefined, verdictOfHalt));
  }
  // A scan reports only the first halt. A source that did not halt has done without whatever it missed.
  const blocking = (source: Source<unknown>): string[] =>
    halts.get(source) ? [...inputsIn(halts.get(source)), ...source.needs.flatMap(blocking)] : [];
  const verdict = await scan.gather(needs).then(judge).catch(verdictOfHalt);
  for (const input of [...halts.values()].flatMap(inputsIn)) read.add(input);
  if (verdict.status === 'not-applicable') return;
  for (const input of [...inputsIn(verdict), ...Object.values(needs).flatMap(blocking)]) needed.add(input);
}

async function scanForMissed(target: Target, inputsOf: Map<WeightedAssertion, AssertionInputs>): Promise<void> {
  const scan = new Collector(target, { interrupt: new AbortController().signal });
  try {
    await scan.run(planFor(CHECKS));
    for (const [assertion, inputs] of inputsOf) await addMissed(assertion, inputs, scan);
  } finally {
    await scan.end();
  }
}

function targetOf(settings: Settings): Promise<Target> {
  const options = { env: {}, secrets: new Secrets(), registry: CHECKS, active: false, allowPlaintextToken: false };
  return new TargetLoader({ ...options, launch: true }).load([{ settings }]);
}

export async function inputsByAssertion(): Promise<Map<WeightedAssertion, AssertionInputs>> {
  const assertions = CHECKS.flatMap((check) => Object.values(check.assertions));
  const inputsOf = new Map(
    assertions.map((assertion): [WeightedAssertion, AssertionInputs] => [
      assertion,
      { needed: new Set(), read: new Set() },
    ]),
  );
  const server = await startReferenceServer({ tls: true });
  try {
    const everything = validate(
      await readDocument(await server.writeSettings(), 'settings file'),
      settingsSchemaFor(CHECKS),
    );
    const { url, ca, token, tools, probe, otherToken } = everything;
    const targets = [
      await targetOf({}),
      await targetOf({ url, ca, token }),
      await targetOf({ command: [process.execPath, 'fixtures/stdio-server.mjs'] }),
      // Some probes ask for the server only once they have something to aim at.
      { ...(await targetOf({ token, otherToken, tools, probe })), active: true },
    ];
    for (const target of targets) await scanForMissed(target, inputsOf);
  } finally {
    await server.stop();
  }
  return inputsOf;
}
