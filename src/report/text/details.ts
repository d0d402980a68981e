/** What stands under the table. */

import type { Evidence, Report } from '../../model/report.ts';
import { count, listSome } from '../../model/words.ts';
import {
  type CheckOverview,
  errorsByCause,
  findingsIn,
  type Group,
  groupBy,
  isFleet,
  namesOf,
  needsReview,
  notesOf,
  openIn,
  rowIdsOf,
  type Sighting,
  signedFor,
  unreachableByCause,
  withFindings,
} from '../overview.ts';
import {
  briefFix,
  describeEvidence,
  describeNeeds,
  describeRule,
  describeSignatures,
  describeWaiver,
  rowNames,
} from '../phrases.ts';
import { wrapSteps } from '../wrap.ts';
import type { Page } from './page.ts';

const MAX_EVIDENCE_SHOWN = 4;
/** In a fleet, each server may have its own version of a finding, an error or a note. */
const MAX_VERSIONS_SHOWN = 5;
const MAX_ENTRIES_SHOWN = 20;
/** Up to this many open rows are each explained; beyond it, each check gets one line. */
const MAX_OPEN_ROWS_EXPLAINED = 8;

export class Details {
  readonly #isFleet: boolean;

  constructor(
    private readonly page: Page,
    private readonly report: Report,
    private readonly checks: CheckOverview[],
  ) {
    this.#isFleet = isFleet(report);
  }

  findings(): void {
    const { page } = this;
    const failing = withFindings(this.checks);
    if (failing.length > 0) page.heading('Findings', page.paint['non-compliant']);
    for (const check of failing) {
      this.#title(check);
      for (const { row, versions } of findingsIn(check)) {
        page.gap();
        page.say(`✗ ${row.id}`, page.paint['non-compliant'], '  ');
        page.field('Expected', row.expected);
        this.#some(versions, MAX_VERSIONS_SHOWN, (same) => this.#finding(same));
      }
      page.gap();
      page.field('Context', this.#isFleet ? [] : check.rule.evidence?.map(describeEvidence));
      page.field('Fix', briefFix(check.rule));
    }
  }

  #finding(same: Group<Sighting>): void {
    const [{ row }] = same;
    this.#servers(same);
    this.page.field('Observed', row.message);
    this.#evidence(row.evidence);
    this.page.field('Waived', row.waiver && describeWaiver(row.waiver), this.page.paint.undecided);
  }

  errors(): void {
    const { page } = this;
    const causes = errorsByCause(this.checks);
    if (causes.length > 0) page.heading('Errors', page.paint.error);
    this.#some(causes, MAX_ENTRIES_SHOWN, (same) => {
      page.gap();
      page.field('Error', same[0].row.message, page.paint.error);
      this.#servers(same);
      page.field('In', listSome(rowNames(same)));
      this.#evidence(same[0].row.evidence);
    });
  }

  unreachable(): void {
    const { page } = this;
    const causes = unreachableByCause(this.report.servers);
    if (causes.length > 0) page.heading('No request was served', page.paint.error);
    this.#some(causes, MAX_ENTRIES_SHOWN, (servers) => {
      page.gap();
      this.#servers(servers.map((server) => ({ server })));
      page.field('Problem', servers[0].problem, page.paint.strong);
    });
  }

  notExamined(): void {
    const { page } = this;
    const open = this.checks.filter((check) => check.open > 0);
    if (open.length === 0) return;
    page.heading('Not examined', page.paint.undecided);
    page.gap();
    const isShort = open.reduce((sum, check) => sum + check.open, 0) <= MAX_OPEN_ROWS_EXPLAINED;
    for (const check of open) {
      const isExplained = !this.#isFleet && (isShort || this.report.gate.required.includes(check.rule.id));
      page.field(check.rule.id, isExplained ? explain(openIn(check)) : `Needs ${describeNeeds(check)}`);
    }
    if (!isShort && !this.#isFleet) page.field('', 'Name a check in --check to see the reasons.', page.paint.faint);
  }

  manualSteps(): void {
    const { page } = this;
    const open = this.checks.filter(needsReview);
    if (open.length > 0) page.heading('Manual review', page.paint.manual);
    for (const check of open) {
      this.#title(check);
      page.add(wrapSteps(check.rule.steps ?? [], page.columns));
    }
  }

  waivers(): void {
    this.#signed('Waivers', signedFor(this.checks, 'waiver'));
  }

  attestations(): void {
    this.#signed('Attestations', signedFor(this.checks, 'attestation'));
  }

  #signed(title: string, entries: Group<Sighting>[]): void {
    const { page } = this;
    if (entries.length === 0) return;
    page.heading(title);
    page.gap();
    this.#some(entries, this.#isFleet ? MAX_ENTRIES_SHOWN : Infinity, (same) => {
      page.field(same[0].result.id, `${rowIdsOf(same).join(', ')}. ${describeSignatures(same[0].row).join(' ')}`);
      this.#servers(same);
    });
  }

  notes(): void {
    const { page } = this;
    const notes = notesOf(this.report.servers);
    if (notes.length === 0) return;
    page.heading('Notes');
    page.gap();
    this.#some(notes, this.#isFleet ? MAX_ENTRIES_SHOWN : Infinity, (same) => {
      page.field('Note', same[0].note);
      this.#servers(same);
    });
  }

  #title({ rule }: CheckOverview): void {
    this.page.gap();
    this.page.say(`${rule.id} ${rule.title}`, this.page.paint.strong);
    this.page.say(`${rule.ruleId}, ${describeRule(rule)}`, this.page.paint.faint);
  }

  #servers(items: Parameters<typeof namesOf>[0]): void {
    if (this.#isFleet) this.page.servers(namesOf(items));
  }

  #evidence(evidence: Evidence[]): void {
    const lines = [...new Set(evidence.map(describeEvidence))];
    const hidden = lines.length - MAX_EVIDENCE_SHOWN;
    const shown = hidden > 1 ? [...lines.slice(0, MAX_EVIDENCE_SHOWN), `and ${hidden} more`] : lines;
    this.page.field('Evidence', shown);
  }

  #some<Entry>(entries: Entry[], limit: number, show: (entry: Entry) => void): void {
    for (const entry of entries.slice(0, limit)) show(entry);
    if (entries.length <= limit) return;
    this.page.field('', `and ${count(entries.length - limit, 'other')}: see the HTML, CSV or JSON report`);
  }
}

function explain(open: Sighting[]): string[] {
  return groupBy(open, ({ row }) => `${row.message} ${row.decidedBy}`).map((same) => {
    const [{ row }] = same;
    const digest = row.digest ? ` Its digest is ${row.digest}.` : '';
    return `${rowIdsOf(same).join(', ')}: ${row.message} Needs ${row.decidedBy}.${digest}`;
  });
}
