/** Reading JSON reports back. They are untrusted input, and may be many times larger than the heap. */
import { getHeapStatistics } from 'node:v8';
import { UsageError } from '../../model/errors.ts';
import { dig, type JsonPath } from '../../model/json.ts';
import type { Report, ServerReport } from '../../model/report.ts';
import { rollUp } from '../../model/roll-up.ts';
import { count } from '../../model/words.ts';
import { tidyPath } from '../../readers/files.ts';
import { validate } from '../../settings/validate.ts';
import { BadJson, OverLimit, ReportParser } from './parser.ts';
import { Pool } from './pool.ts';
import { reportSchema, serverSchema } from './schema.ts';
import { inPieces, ReportSource } from './source.ts';

/** The heap's limit includes the room for new objects, where nothing stays. The code and the pool's index need some too. */
const UNUSABLE_BYTES = 80 * 2 ** 20;
/** The rest is for rendering. */
const USABLE_SHARE = 0.75;
/** Rendering lists every result and assertion for each server, shared or not. */
const LISTING_BYTES = { server: 1000, result: 80, assertion: 16 };

export interface SavedReport {
  path: string;
  report: Report;
}

interface Origin {
  path: string;
  lineOf(this: void, at: JsonPath): number | undefined;
}

/** Reads the reports of one command, which share its memory. */
export class ReportReader {
  readonly #pool = new Pool();
  readonly #room = (getHeapStatistics().heap_size_limit - UNUSABLE_BYTES) * USABLE_SHARE;
  #listingBytes = 0;
  #servers = 0;

  /** `trim` leaves out of a valid server what the command has no use for. */
  constructor(
    private readonly interrupt: AbortSignal,
    private readonly trim: (server: ServerReport) => ServerReport = (server) => server,
  ) {}

  async read(written: string): Promise<SavedReport> {
    const path = tidyPath(written);
    const source = new ReportSource(written, this.interrupt);
    const origin: Origin = { path, lineOf: (at) => source.document()?.lineOf(at) };
    const report = await this.#parse(source.read(), origin).catch((error: unknown) => {
      if (!(error instanceof BadJson)) throw error;
      const document = source.document();
      if (!document) throw UsageError.at(path, undefined, `not valid JSON: ${error.message}.`);
      const withoutComments = Buffer.from(JSON.stringify(document.value));
      return this.#parse(inPieces(withoutComments), origin);
    });
    return { path, report };
  }

  async #parse(chunks: Iterable<Buffer> | AsyncIterable<Buffer>, origin: Origin): Promise<Report> {
    const servers: ServerReport[] = [];
    // The version may follow the servers, and a wrong one is the better explanation.
    let mistake: UsageError | undefined;
    const parser = new ReportParser(origin.path, (value) => {
      if (mistake) return false;
      const server = validServer(value, ['servers', servers.length], origin);
      if (server instanceof UsageError) mistake = server;
      else servers.push(this.#keep(server, origin));
      return !mistake;
    });
    try {
      for await (const chunk of chunks) parser.write(chunk);
      parser.end();
    } catch (error) {
      if (!(error instanceof OverLimit)) throw error;
      mistake ??= error;
      if (servers.length > 0 && dig(parser.outline, 'schemaVersion') === undefined) throw mistake;
    }
    requireKnownVersion(parser.outline, origin);
    if (mistake) throw mistake;
    const outline = validate({ ...origin, value: parser.outline }, reportSchema, { stopsEarly: true });
    return { ...this.#pool.share(outline), servers };
  }

  #keep(server: ServerReport, { path }: Origin): ServerReport {
    const kept = this.#pool.share(this.trim(server));
    this.#servers += 1;
    this.#listingBytes += kept.results.reduce(
      (sum, { assertions }) => sum + LISTING_BYTES.result + assertions.length * LISTING_BYTES.assertion,
      LISTING_BYTES.server,
    );
    if (this.#pool.bytes + this.#listingBytes <= this.#room) return kept;
    const more = Math.round(getHeapStatistics().heap_size_limit / 2 ** 20) * 2;
    const fix = `Allow more, as with NODE_OPTIONS=--max-old-space-size=${more}.`;
    throw UsageError.at(
      path,
      undefined,
      `Node's memory limit is reached after ${count(this.#servers, 'server')}. ${fix}`,
    );
  }
}

function requireKnownVersion(outline: unknown, { path, lineOf }: Origin): void {
  const version = dig(outline, 'schemaVersion');
  if (version === undefined) {
    throw UsageError.at(path, 1, 'not a JSON report of tmaegis. Write one with "tmaegis scan -o FILE.json".');
  }
  if (version !== 1) {
    throw UsageError.at(
      path,
      lineOf(['schemaVersion']),
      'schemaVersion must be the number 1. This tmaegis reads no other.',
    );
  }
}

function validServer(value: unknown, root: JsonPath, origin: Origin): ServerReport | UsageError {
  try {
    const server = validate({ ...origin, value }, serverSchema, { root, stopsEarly: true });
    const refuse = (at: JsonPath, cause: string): UsageError =>
      UsageError.at(origin.path, origin.lineOf([...root, 'results', ...at]), `on "${server.name}", ${cause}`);
    const seen = new Set<string>();
    for (const [index, { id, status, assertions, manual }] of server.results.entries()) {
      const due = rollUp(assertions, manual);
      if (status !== due)
        return refuse([index, 'status'], `${id} is marked ${status}, but its assertions make it ${due}.`);
      if (seen.has(id)) return refuse([index], `${id} is listed twice.`);
      seen.add(id);
    }
    return server;
  } catch (error) {
    if (error instanceof UsageError) return error;
    throw error;
  }
}
