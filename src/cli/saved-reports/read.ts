/** Reading JSON reports back. They are untrusted input, and may be many times larger than the heap. */
import { getHeapStatistics } from 'node:v8';
import { UsageError } from '../../model/errors.ts';
import { dig, type JsonPath } from '../../model/json.ts';
import type { Report, ServerReport } from '../../model/report.ts';
import { rollUp } from '../../model/results.ts';
import { count } from '../../model/words.ts';
import { validate } from '../../settings/validate.ts';
import { BadJson, parseReport } from './parser.ts';
import { Pool } from './pool.ts';
import { reportSchema, serverSchema } from './schema.ts';
import { inPieces, ReportSource } from './source.ts';

/** The heap's limit includes the room for new objects, where nothing stays. Code and the pool's index need some too. */
const UNUSABLE_BYTES = 80 * 2 ** 20;
/** The rest is for rendering. */
const USABLE_SHARE = 0.75;
/** Rendering lists every result and assertion for each server, shared or not. */
const LISTING_BYTES = { server: 1000, result: 80, assertion: 16 };

export interface SavedReport {
  path: string;
  report: Report;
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
    const source = new ReportSource(written);
    const report = await this.#parse(source.read(this.interrupt), source).catch((error: unknown) => {
      if (!(error instanceof BadJson)) throw error;
      const document = source.document();
      if (!document) throw new UsageError(`${source.path}: not valid JSON: ${error.message}.`);
      const withoutComments = Buffer.from(JSON.stringify(document.value));
      return this.#parse(inPieces(withoutComments), source);
    });
    return { path: source.path, report };
  }

  async #parse(chunks: Iterable<Buffer> | AsyncIterable<Buffer>, source: ReportSource): Promise<Report> {
    const { path, lineOf } = source;
    const servers: ServerReport[] = [];
    // The version may follow the servers, and a wrong one is the better explanation.
    let mistake: UsageError | undefined;
    const { outline, overLimit } = await parseReport(chunks, path, (value) => {
      if (mistake) return false;
      const server = validServer(value, ['servers', servers.length], source);
      if (server instanceof UsageError) mistake = server;
      else servers.push(this.#keep(server, path));
      return !mistake;
    });
    // If reading stopped among the servers, the version may be in the part that was not read.
    const isVersionUnread = overLimit && servers.length > 0 && dig(outline, 'schemaVersion') === undefined;
    if (!isVersionUnread) requireKnownVersion(outline, source);
    mistake ??= overLimit;
    if (mistake) throw mistake;
    const report = validate({ path, lineOf, value: outline }, reportSchema, { stopsEarly: true });
    return { ...this.#pool.share(report), servers };
  }

  #keep(server: ServerReport, path: string): ServerReport {
    const kept = this.#pool.share(this.trim(server));
    this.#servers += 1;
    this.#listingBytes += kept.results.reduce(
      (sum, { assertions }) => sum + LISTING_BYTES.result + assertions.length * LISTING_BYTES.assertion,
      LISTING_BYTES.server,
    );
    if (this.#pool.bytes + this.#listingBytes <= this.#room) return kept;
    const more = Math.round(getHeapStatistics().heap_size_limit / 2 ** 20) * 2;
    const fix = `Allow more, as with NODE_OPTIONS=--max-old-space-size=${more}.`;
    throw new UsageError(`${path}: Node's memory limit is reached after ${count(this.#servers, 'server')}. ${fix}`);
  }
}

function requireKnownVersion(outline: unknown, { path, lineOf }: ReportSource): void {
  const version = dig(outline, 'schemaVersion');
  if (version === undefined) {
    throw UsageError.at(path, 1, 'not a JSON report of tmaegis. Write one with "tmaegis scan -o FILE.json".');
  }
  const problem = 'schemaVersion must be the number 1. This tmaegis reads no other.';
  if (version !== 1) throw UsageError.at(path, lineOf(['schemaVersion']), problem);
}

function validServer(value: unknown, root: JsonPath, { path, lineOf }: ReportSource): ServerReport | UsageError {
  try {
    const server = validate({ path, lineOf, value }, serverSchema, { root, stopsEarly: true });
    const refuse = (at: JsonPath, cause: string): UsageError =>
      UsageError.at(path, lineOf([...root, 'results', ...at]), `on "${server.name}", ${cause}`);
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
