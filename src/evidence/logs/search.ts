import { isText } from '../../model/json.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { FIELD } from './fields.ts';
import { isOurId, type LogRecord } from './record.ts';

const MAX_RECORDS = 100;
const MIN_LINK_LENGTH = 8;

/** A record that a request of ours should have left in the audit log. */
export interface Sought {
  /** Its records are those that hold its random id or its marker, or share a correlation id with one that does. */
  exchange: Exchange;
  /** For the verdict: "a record that names the prompt". Default: "a record". */
  what?: string;
  /** True for the wanted record. The wait goes on until one has come. Default: any record of the exchange. */
  test?(this: void, record: LogRecord): boolean;
  /** More random values of ours by which its records can be known, such as a made-up origin. */
  needles?: string[];
  /** A request refused before it was read leaves no marker: accept any record of this scan that passes `test`. */
  orByTime?: boolean;
  /** Another record would do in its place, so the wait does not go on for this one. */
  isOptional?: boolean;
}

/** Picks the records of one exchange out of those written during the scan. */
export class Search {
  readonly records: LogRecord[] = [];
  match: LogRecord | undefined;
  readonly #needles: string[];
  readonly #links = new Set<unknown>();

  constructor(readonly sought: Sought) {
    const { exchange, needles = [] } = sought;
    this.#needles = [...[exchange.id].filter(isOurId), exchange.marker, ...needles].filter(isText);
  }

  offer(record: LogRecord): void {
    const { exchange, test = () => true, orByTime } = this.sought;
    const link = record.get(FIELD.correlationId);
    const id = record.get(FIELD.id);
    const isAboutAnother = isOurId(id) && id !== exchange.id;
    if (this.#needles.some((needle) => record.text.includes(needle)) || (this.#links.has(link) && !isAboutAnother)) {
      if (this.records.length < MAX_RECORDS) {
        this.records.push(record);
        if (isText(link) && link.length >= MIN_LINK_LENGTH) this.#links.add(link);
      }
      if (!(this.match && this.records.includes(this.match)) && test(record)) this.match = record;
    } else if (orByTime && !this.match && !isAboutAnother && test(record)) {
      this.match = record;
    }
  }
}
