/** An HTTP access line beside an audit record is no second request, and need not have an audit record's fields. */
import { FIELD } from '../evidence/logs/fields.ts';
import type { LogRecord } from '../evidence/logs/record.ts';
import { Tally } from '../evidence/logs/tally.ts';

/** Access lines of one kind, and what they would add to each tally of breaches. */
class Held {
  readonly lines = new Tally();
  readonly #gaps = new Map<Tally, Tally>();

  add(record: LogRecord, gaps: readonly { lacking: Tally; summary: string }[]): void {
    this.lines.add(record, 'the form of an HTTP access line, and may repeat another record');
    for (const { lacking, summary } of gaps) {
      const own = this.#gaps.get(lacking) ?? new Tally();
      this.#gaps.set(lacking, own);
      own.add(record, summary);
    }
  }

  countAsBreaches(): void {
    for (const [lacking, own] of this.#gaps) lacking.addAll(own);
  }
}

/** Holds back the access lines that lack a field, until the end of the log shows what they are. */
export class AccessLines {
  readonly #plain = new Held();
  readonly #withMethod = new Held();
  #hasAuditRecord = false;
  /** The server's audit records have this form themselves, so one without an id is just that. */
  #isFormOfAuditRecords = false;

  /** For every record that is judged. */
  see(record: LogRecord): void {
    this.#hasAuditRecord ||= (record.isRequest || record.peek(FIELD.tool) !== undefined) && !record.isAccessLine;
    this.#isFormOfAuditRecords ||= record.peek(FIELD.httpMethod) !== undefined && record.has(FIELD.rpcId);
  }

  hold(record: LogRecord, gaps: Parameters<Held['add']>[1]): void {
    (record.method === undefined ? this.#plain : this.#withMethod).add(record, gaps);
  }

  /** With no audit records beside them, they are the audit records. One that names a method may be either. */
  settle(unclear: Tally): { judged: number; exempt: number } {
    const [plain, withMethod] = [this.#plain, this.#withMethod];
    if (this.#hasAuditRecord && !this.#isFormOfAuditRecords) unclear.addAll(withMethod.lines);
    else withMethod.countAsBreaches();
    if (!this.#hasAuditRecord) plain.countAsBreaches();
    const exempt = this.#hasAuditRecord ? plain.lines.count : 0;
    return { judged: plain.lines.count + withMethod.lines.count - exempt, exempt };
  }
}
