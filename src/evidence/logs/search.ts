/** Finds the scan's requests in the audit log, with one wait for all of them. */
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, type Scan, type Source, source } from '../../define/source.ts';
import { dig, isText, type JsonPath } from '../../model/json.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { type Generation, readRange } from '../../readers/logs/log-file.ts';
import { server } from '../server/server.ts';
import { FIELD } from './fields.ts';
import { interpreterOf, type Learned } from './interpreter.ts';
import { auditLog, type Log } from './log.ts';
import { type Sightings, serverNameIn } from './own-records.ts';
import { LogParser } from './parser.ts';
import { isOurId, type LogRecord } from './record.ts';

const DEFAULT_WAIT_SECONDS = 3;
/** A log that has not grown by now, after all our requests, is most likely a copy. */
const WAIT_FOR_GROWTH_MS = 1000;
const WAIT_FOR_REPEATS_MS = 1000;
const LONGEST_PAUSE_MS = 100;
/** A timestamp may be cut to whole seconds, and two clocks differ a little. */
const SAME_MOMENT_MS = 1500;
/** A record that was written during the scan and is so far off shows a wrong clock, whose times tell nothing. */
const WRONG_CLOCK_MS = 300_000;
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
  /** True for such a record whose content points to some other request. */
  mayBeAnothers?(this: void, record: LogRecord): boolean;
  /** Another record would do in its place, so the wait does not go on for this one. */
  isOptional?: boolean;
  /** Every such record counts, and work that the server did not await may still add one. */
  mayRepeat?: boolean;
}

/** Picks the records of one exchange out of those written during the scan. */
export class Search {
  readonly records: LogRecord[] = [];
  match: LogRecord | undefined;
  /** One that fits, but for its time or by its content may be another request's. */
  stray: LogRecord | undefined;
  /** Records that fit and hold nothing of the request. */
  readonly #unmarked: LogRecord[] = [];
  readonly #needles: string[];
  readonly #links = new Set<unknown>();

  constructor(readonly sought: Sought) {
    const { exchange, needles = [] } = sought;
    this.#needles = [...[exchange.id].filter(isOurId), exchange.marker, ...needles].filter(isText);
  }

  offer(record: LogRecord): void {
    const { exchange, test = () => true, orByTime, mayBeAnothers } = this.sought;
    const link = record.get(FIELD.correlationId);
    const id = record.get(FIELD.id);
    const isAboutAnother = isOurId(id) && id !== exchange.id;
    if (this.#needles.some((needle) => record.text.includes(needle)) || (this.#links.has(link) && !isAboutAnother)) {
      if (this.records.length < MAX_RECORDS) {
        this.records.push(record);
        if (isText(link) && link.length >= MIN_LINK_LENGTH) this.#links.add(link);
      }
      if (!(this.match && this.records.includes(this.match)) && test(record)) this.match = record;
    } else if (orByTime && !isAboutAnother && this.#unmarked.length < MAX_RECORDS && test(record)) {
      if (isAtAnotherTime(record, exchange) || mayBeAnothers?.(record)) this.stray ??= record;
      else this.#unmarked.push(record);
    }
  }

  #owns(record: LogRecord): boolean {
    return this.records.includes(record) || this.#links.has(record.get(FIELD.correlationId));
  }

  /** Gives an unmarked record to each search that has no match of its own. One record stands for one request. */
  static matchByTime(searches: Search[]): void {
    const takenFor = new Map<LogRecord, Exchange>();
    for (const search of searches) {
      const { exchange, orByTime } = search.sought;
      if (!orByTime || (search.match && search.records.includes(search.match))) continue;
      const others = searches.filter(({ sought }) => sought.exchange !== exchange);
      const isFree = (record: LogRecord): boolean =>
        (takenFor.get(record) ?? exchange) === exchange && !others.some((other) => other.#owns(record));
      search.match = search.#unmarked.find((record) => search.#owns(record)) ?? search.#unmarked.find(isFree);
      if (search.match) takenFor.set(search.match, exchange);
    }
  }
}

function isAtAnotherTime({ instant }: LogRecord, { sentAt, endedAt }: Exchange): boolean {
  const apart = instant?.hasZone ? Math.max(sentAt - instant.ms, instant.ms - endedAt) : 0;
  return apart > SAME_MOMENT_MS && apart < WRONG_CLOCK_MS;
}

function isOver({ match, sought: { mayRepeat, exchange } }: Search): boolean {
  return match !== undefined && (!mayRepeat || Date.now() - exchange.endedAt >= WAIT_FOR_REPEATS_MS);
}

/** The sources that say which records to wait for. */
export const AWAITED = new WeakSet<Source<unknown>>();

/** Waits until every sought record has shown up, and learns where the log keeps ids and methods. */
export const followed = source({
  phase: 'after',
  needs: { log: auditLog },
  async collect({ log }, scan): Promise<Learned> {
    const awaited = [...scan.planned].filter((item): item is Source<Sought[]> => AWAITED.has(item));
    const outcomes = await Promise.allSettled(awaited.map((item) => scan.get(item)));
    const sought = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? outcome.value : []));
    const live = scan.planned.has(server) ? (await scan.get(attempt(server))).value : undefined;
    const samples = (live ? [live.opening, live.base] : []).map((exchange) => new Search({ exchange }));
    const searches = sought.filter(({ isOptional }) => !isOptional).map((item) => new Search(item));

    const newRecords = follower(log);
    const catchUp = async (): Promise<boolean> => {
      for await (const record of newRecords()) for (const search of [...samples, ...searches]) search.offer(record);
      Search.matchByTime(searches);
      return searches.every(isOver) && (!live || samples.some(({ match }) => match));
    };
    await waitUntil(catchUp, log, scan);
    return { ...learnFrom(samples), server: sightingsOf(live?.identity, [...samples, ...searches]) };
  },
});

async function waitUntil(isDone: () => Promise<boolean>, { files }: Log, scan: Scan): Promise<void> {
  const { probe, declare } = scan.target.settings;
  const started = performance.now();
  const longestWaitMs = (): number => {
    if (scan.interrupt.aborted || !files.some(({ canGrow }) => canGrow)) return 0;
    if (probe?.logWait !== undefined) return probe.logWait * 1000;
    if (declare?.liveLog || files.some(({ hasGrown }) => hasGrown)) return DEFAULT_WAIT_SECONDS * 1000;
    return declare?.liveLog === false ? 0 : WAIT_FOR_GROWTH_MS;
  };
  for (let pause = 2; !(await isDone()) && performance.now() - started < longestWaitMs(); pause *= 2) {
    await sleep(Math.min(pause, LONGEST_PAUSE_MS));
  }
}

/** Each call of the result reads what has been appended to the log since the last. */
function follower(log: Log): () => AsyncGenerator<LogRecord> {
  const interpreter = interpreterOf(log);
  const cursors = new Map<Generation, { at: number; parser: LogParser }>();
  return async function* () {
    for (const file of log.files) {
      await file.refresh();
      for (const generation of file.generations) {
        const cursor = cursors.get(generation) ?? {
          at: generation.freshFrom,
          parser: new LogParser(`the new part of ${file.name}`, interpreter, generation),
        };
        cursors.set(generation, cursor);
        for await (const bytes of readRange(generation.handle, cursor.at, generation.size)) {
          cursor.at += bytes.length;
          yield* cursor.parser.push(bytes, true);
        }
      }
    }
  };
}

/** Only a record that holds a random value of the request itself: one that is linked to it may be a downstream's. */
function sightingsOf(identity: unknown, searches: Search[]): Sightings {
  const ours = searches.flatMap(({ records, sought: { exchange } }) => {
    const marks = [...[exchange.id].filter(isOurId), exchange.marker].filter(isText);
    return records.filter(({ text }) => marks.some((mark) => text.includes(mark)));
  });
  const names = [dig(identity, 'name'), dig(identity, 'title'), ...ours.map(serverNameIn)].filter(isText);
  return { names: [...new Set(names)], isInLog: ours.length > 0 };
}

function learnFrom(samples: Search[]): Learned {
  const found = samples.flatMap(({ records, sought }) => records.map((record) => ({ record, sent: sought.exchange })));
  if (found.length === 0) return {};
  const pathsOf = (key: 'id' | 'method', among: typeof found): JsonPath[] => {
    const paths = among.flatMap(({ record, sent }) => record.pathsOf(sent.request?.[key] as string));
    return [...new Map(paths.map((path) => [JSON.stringify(path), path])).values()];
  };
  const id = pathsOf('id', found);
  // A correlation id may repeat the request's id here, and hold one of the server's own where the request had none.
  const named = id.filter((path) => !/correlation|trace/i.test(path.join()));
  // An access line may have the method among its headers. Beside the request's own record, it is no second request.
  const methodPaths = (among: typeof found): JsonPath[] =>
    pathsOf(
      'method',
      among.filter(({ record }) => record.method === undefined),
    );
  const proper = found.filter(({ record, sent }) => !record.isAccessLine || record.holds(sent.id as string));
  const isProperlyLogged = pathsOf('method', proper).length > 0;
  const method = methodPaths(isProperlyLogged ? proper : found);
  return { id: named.length > 0 ? named : id, method: method.length > 0 ? method : undefined };
}
