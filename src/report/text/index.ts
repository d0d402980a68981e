import type { Evidence, Report } from '../../model/report.ts';
import { count, listSome } from '../../model/words.ts';
import type { RenderOptions } from '../formats.ts';
import { type CheckOverview, fullIdsOf, groupBy, idsOf, type OnServer, Overview, serversOf } from '../overview.ts';
import { briefFix, describeEvidence, describeProtocol, describeRule, describeWaiver } from '../phrases.ts';
import { wrapSteps } from '../wrap.ts';
import { Page, type PageOptions, type Paint } from './page.ts';
import { drawFleet, drawStatuses } from './tables.ts';

const MAX_EVIDENCE_SHOWN = 4;
/** In a fleet, each server may have its own version of a finding, an error or a note. */
const MAX_VERSIONS_SHOWN = 5;
const MAX_ENTRIES_SHOWN = 20;
/** Up to this many open assertions are each explained; beyond it, each check gets one line. */
const MAX_OPEN_EXPLAINED = 8;

/** The report for a terminal. What matters most stands last, where the output stops scrolling. */
export function renderText(report: Report, options: RenderOptions): string {
  const overview = new Overview(report);
  const page = new ReportPage(overview, options);
  const isBrief = options.quiet || isOnlyUnreachable(report);

  if (!options.quiet) page.scope();
  if (!isBrief) (overview.isFleet ? drawFleet : drawStatuses)(page, overview);
  page.findings();
  page.errors();
  if (!isBrief) {
    page.notExamined();
    page.manualSteps();
    page.signed('Attestations', 'attestation');
  }
  page.signed('Waivers', 'waiver');
  page.notes();
  page.unreachable();
  page.summary(isBrief);
  return page.flush();
}

/** Nothing answered and no file decided anything, so a table would only repeat the one problem. */
function isOnlyUnreachable({ servers, summary }: Report): boolean {
  return servers.every(({ contact }) => contact === 'failed') && summary.compliant + summary['non-compliant'] === 0;
}

class ReportPage extends Page {
  constructor(
    private readonly overview: Overview,
    options: PageOptions,
  ) {
    super(options);
  }

  scope(): void {
    const { report, server } = this.overview;
    this.say(`${report.tool.name} ${report.tool.version}, ${report.benchmark}`, this.paint.strong);
    if (!server) return;
    this.gap();
    this.field('Server', server.name);
    this.field('Endpoint', server.endpoint ?? 'none: judged from files alone');
    if (server.contact === 'answered') this.field('Protocol', describeProtocol(server));
    this.field('Software', server.software);
  }

  findings(): void {
    for (const check of this.#under('Findings', this.overview.failing(), this.paint['non-compliant'])) {
      this.#title(check);
      for (const { assertion, versions } of check.findings()) {
        this.gap();
        this.say(`✗ ${assertion.id}`, this.paint['non-compliant'], '  ');
        this.field('Expected', assertion.expected);
        for (const same of this.#some(versions, MAX_VERSIONS_SHOWN)) {
          const { message, evidence, waiver } = same[0].assertion;
          this.#servers(same);
          this.field('Observed', message);
          this.#evidence(evidence);
          this.field('Waived', waiver && describeWaiver(waiver), this.paint.undecided);
        }
      }
      this.gap();
      if (!this.overview.isFleet) this.field('Context', check.rule.evidence?.map(describeEvidence));
      this.field('Fix', briefFix(check.rule));
    }
  }

  errors(): void {
    for (const [text, same] of this.#under('Errors', this.overview.errors(), this.paint.error, MAX_ENTRIES_SHOWN)) {
      this.gap();
      this.field('Error', text, this.paint.error);
      this.#servers(same);
      this.field('In', listSome(fullIdsOf(same)));
      this.#evidence(same[0].assertion.evidence);
    }
  }

  notExamined(): void {
    const { isFleet, report, openCount } = this.overview;
    const isShort = openCount <= MAX_OPEN_EXPLAINED;
    for (const check of this.#under('Not examined', this.overview.incomplete(), this.paint.undecided)) {
      const isExplained = !isFleet && (isShort || report.gate.required.includes(check.rule.id));
      this.field(check.rule.id, isExplained ? explainOpen(check) : `Needs ${check.needs()}`);
    }
    if (!isShort && !isFleet) this.field('', 'Name a check in --check to see the reasons.', this.paint.faint);
  }

  manualSteps(): void {
    const open = this.overview.checks.filter(
      ({ rule, summary, openCount }) => rule.manual && (summary.manual > 0 || openCount > 0),
    );
    for (const check of this.#under('Manual review', open, this.paint.manual)) {
      this.#title(check);
      this.add(wrapSteps(check.rule.steps ?? [], this.columns));
    }
  }

  signed(title: string, record: 'waiver' | 'attestation'): void {
    for (const [text, same] of this.#under(title, this.overview.signed(record), String, this.#fleetLimit)) {
      this.field(same[0].result.id, `${idsOf(same).join(', ')}. ${text}`);
      this.#servers(same);
    }
  }

  notes(): void {
    for (const [text, same] of this.#under('Notes', this.overview.notes(), String, this.#fleetLimit)) {
      this.field('Note', text);
      this.#servers(same);
    }
  }

  unreachable(): void {
    const causes = this.overview.unreachable();
    for (const [text, same] of this.#under('No request was served', causes, this.paint.error, MAX_ENTRIES_SHOWN)) {
      this.gap();
      this.#servers(same);
      this.field('Problem', text, this.paint.strong);
    }
  }

  summary(isBrief: boolean): void {
    const { report, counts, verdict } = this.overview;
    const next = isBrief ? [] : this.overview.nextInputs().map(([input, gain]) => `${input}, for ${gain}`);
    this.section('Summary');
    this.field('Results', counts);
    this.field('', this.overview.caveats().join(' '));
    this.field('Coverage', this.overview.levels);
    this.field('Unfinished', report.unfinished && listSome(report.unfinished));
    this.field('Add next', next);
    this.field('Gate', verdict.reason, (line) => this.paint.strong(this.paint[verdict.tone](line)));
  }

  get #fleetLimit(): number {
    return this.overview.isFleet ? MAX_ENTRIES_SHOWN : Infinity;
  }

  /** Starts a section, unless it would be empty, and returns the entries to draw in it. */
  #under<Entry>(title: string, entries: Entry[], paint: Paint, limit = Infinity): Iterable<Entry> {
    if (entries.length > 0) this.section(title, paint);
    return this.#some(entries, limit);
  }

  /** The first entries. Once those are drawn, it says how many are left out. */
  *#some<Entry>(entries: Entry[], limit: number): Iterable<Entry> {
    yield* entries.slice(0, limit);
    const others = entries.length - limit;
    if (others > 0) this.field('', `and ${count(others, 'other')}: see the HTML, CSV or JSON report`);
  }

  #title({ rule }: CheckOverview): void {
    this.gap();
    this.say(`${rule.id} ${rule.title}`, this.paint.strong);
    this.say(`${rule.ruleId}, ${describeRule(rule)}`, this.paint.faint);
  }

  #servers(items: OnServer[]): void {
    if (this.overview.isFleet) this.servers(serversOf(items));
  }

  #evidence(evidence: Evidence[]): void {
    const lines = [...new Set(evidence.map(describeEvidence))];
    const hidden = lines.length - MAX_EVIDENCE_SHOWN;
    this.field('Evidence', hidden > 1 ? [...lines.slice(0, MAX_EVIDENCE_SHOWN), `and ${hidden} more`] : lines);
  }
}

function explainOpen(check: CheckOverview): string[] {
  const groups = groupBy(
    check.open(),
    ({ assertion: { message, decidedBy, digest } }) => `${message} ${decidedBy} ${digest}`,
  );
  return groups.flatMap((same) => {
    const { message, decidedBy, digest, evidence } = same[0].assertion;
    const reason = `${idsOf(same).join(', ')}: ${message} Needs ${decidedBy}.`;
    // Whoever attests has to see what the digest stands for.
    return digest
      ? [reason, ...evidence.map((item) => `Seen: ${describeEvidence(item)}`), `Its digest is ${digest}.`]
      : reason;
  });
}
