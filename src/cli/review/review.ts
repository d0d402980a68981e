import { existsSync } from 'node:fs';
import type { Check } from '../../define/check.ts';
import { Interrupted } from '../../model/errors.ts';
import { applyGate } from '../../model/gate.ts';
import type { AssertionResult, CheckResult, Report, ServerReport } from '../../model/report.ts';
import { count } from '../../model/words.ts';
import { daysFromNow, readingsOfDate, today } from '../../readers/dates.ts';
import type { Target } from '../../settings/target.ts';
import type { Fleet } from '../../settings/targets.ts';
import type { Context } from '../context.ts';
import { ensureWritable } from '../output/atomic-write.ts';
import { appendAttestation, applyAnswers, useAttestations } from './attestations-file.ts';
import { obstacleTo, QUESTIONS, supply, type TypedInput, wantedInputs } from './missing-inputs.ts';
import { Prompts } from './prompts.ts';
import { drawAssertion, drawCheck, drawNeed } from './screens.ts';

const DEFAULT_FILE = 'attestations.yaml';
const DEFAULT_DAYS_VALID = 90;
// Enter alone must never sign anything off.
const CHOICES = {
  open: 'Leave it open',
  met: 'Met: I checked, and it holds',
  unmet: 'Unmet: I checked, and it does not hold',
  nextCheck: 'Skip to the next check',
  finish: 'Finish the review',
};

type Scanner = (fleet: Fleet) => Promise<Report>;

/** One server, with its latest results. */
interface Subject {
  target: Target;
  server: ServerReport;
}

/** `--interactive`: asks for missing inputs and scans again, then records a person's word on what is still open. */
export class Review {
  readonly #prompts: Prompts;
  /** How many answers went into each file. */
  readonly #saved = new Map<string, number>();
  #signer: string | undefined;
  #expires = daysFromNow(DEFAULT_DAYS_VALID);

  constructor(
    private readonly context: Context,
    private readonly registry: readonly Check[],
  ) {
    this.#prompts = new Prompts(context);
  }

  /** Loads the servers, each with a writable attestations file. The one that `--attestations` names may be new. */
  async load(named: string | undefined, loadFleet: (attestations?: string) => Promise<Fleet>): Promise<Fleet> {
    const fleet = await loadFleet(named !== undefined && existsSync(named) ? named : undefined);
    const without = fleet.targets.filter(({ settings }) => named !== undefined || !settings.attestations);
    if (without.length > 0) {
      const path = named ?? (await this.#prompts.text('Keep the answers in', DEFAULT_FILE));
      await useAttestations(path, without, this.registry);
    }
    for (const path of new Set(fleet.targets.map(fileOf))) await ensureWritable(path);
    return fleet;
  }

  async run(fleet: Fleet, scan: Scanner): Promise<Report> {
    const report = await scan(fleet);
    if (report.unfinished) return report;
    const subjects = fleet.targets.flatMap((target, index) => {
      const server = report.servers[index];
      return server ? [{ target, server }] : [];
    });
    const outcome = (): Report =>
      applyGate({
        ...report,
        finishedAt: new Date().toISOString(),
        servers: subjects.map(({ server, target }) => applyAnswers(server, target)),
      });
    try {
      for (const subject of subjects) {
        await this.#completeInputs(subject, scan);
        if ((await this.#reviewServer(subject, fleet)) === 'finish') break;
      }
      return outcome();
    } catch (error) {
      if (!(error instanceof Interrupted) && !this.context.interrupt.aborted) throw error;
      return { ...outcome(), exitCode: 130, exitReason: 'The review was interrupted.' };
    } finally {
      this.#sumUp();
    }
  }

  /** One input often reveals the need for the next, so this goes on until nothing more is typed. */
  async #completeInputs(subject: Subject, scan: Scanner): Promise<void> {
    const declined = new Set<TypedInput>();
    let typed: TypedInput[] = [];
    while (!subject.target.isConfigOnly) {
      const wanted = wantedInputs(subject.server, typed).filter((input) => !declined.has(input));
      typed = [];
      for (const input of wanted) {
        if (await this.#askFor(input, subject)) typed.push(input);
        else declined.add(input);
      }
      if (typed.length === 0) return;
      const [server] = (await scan({ targets: [subject.target] })).servers;
      if (!server) throw new Interrupted();
      subject.server = server;
    }
  }

  async #askFor(input: TypedInput, { target, server }: Subject): Promise<boolean> {
    const obstacle = obstacleTo(input, target);
    this.#prompts.show((page) => {
      drawNeed(page, server, input);
      page.field('Not asked', obstacle && target.secrets.redact(obstacle), page.paint.undecided);
    });
    if (obstacle) return false;
    const value = await this.#prompts.secret(`${QUESTIONS[input]} (not stored; Enter skips)`, (answer) =>
      /[^\x20-\x7e]/.test(answer) ? 'A header cannot carry one of these characters.' : undefined,
    );
    if (value !== undefined) supply(input, value, target, this.context.secrets);
    return value !== undefined;
  }

  async #reviewServer({ server, target }: Subject, fleet: Fleet): Promise<'finish' | 'go on'> {
    // With no scan to go by, a person would be signing off blind.
    if (server.contact === 'failed') return 'go on';
    const open = server.results.filter((result) => attestableOf(result).length > 0);
    for (const [index, result] of open.entries()) {
      this.#prompts.show((page) => drawCheck(page, server, result, `${index + 1} of ${open.length}`));
      for (const assertion of attestableOf(result)) {
        this.#prompts.show((page) => drawAssertion(page, result.id, assertion));
        const choice = await this.#prompts.choose('Does it hold?', CHOICES);
        if (choice === 'finish') return choice;
        if (choice === 'nextCheck') break;
        if (choice === 'open') continue;
        await this.#record(choice, result.id, assertion, target);
        const sharing = fleet.targets.filter((other) => fileOf(other) === fileOf(target));
        await useAttestations(fileOf(target), sharing, this.registry);
      }
    }
    return 'go on';
  }

  async #record(answer: 'met' | 'unmet', check: string, open: AssertionResult, target: Target): Promise<void> {
    const note = await this.#prompts.text('What did you look at?');
    this.#signer ??= await this.#prompts.text('Your name');
    const written = await this.#prompts.text('Valid until', this.#expires, problemWithExpiry);
    this.#expires = readingsOfDate(written)[0] ?? written;
    // A note may quote the command that was run, token and all.
    const redact = (text: string): string => target.secrets.redact(text);
    const signature = { by: redact(this.#signer), date: today(), expires: this.#expires, note: redact(note) };
    const entry = { check, assertion: open.id, server: redact(target.name), answer, ...signature, digest: open.digest };
    await appendAttestation(fileOf(target), entry, this.registry, this.context.interrupt);
    this.#saved.set(fileOf(target), (this.#saved.get(fileOf(target)) ?? 0) + 1);
  }

  #sumUp(): void {
    const saved = [...this.#saved].map(([path, answers]) => `${count(answers, 'answer')} in ${path}`);
    const reuse = 'Later scans read them with --attestations.';
    this.context.say(saved.length > 0 ? `Saved ${saved.join(', ')}. ${reuse}` : 'No answer was recorded.');
  }
}

/** Core ones first. */
function attestableOf({ assertions }: CheckResult): AssertionResult[] {
  return assertions.filter(({ attestable }) => attestable).sort((a, b) => Number(b.core) - Number(a.core));
}

function fileOf({ settings }: Target): string {
  return settings.attestations ?? DEFAULT_FILE;
}

function problemWithExpiry(written: string): string | undefined {
  const [day, other] = readingsOfDate(written);
  if (!day || other) return 'Write it as YYYY-MM-DD.';
  return day < today() ? 'That day has passed.' : undefined;
}
