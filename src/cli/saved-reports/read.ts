/** Reading JSON reports back. They are untrusted input, and may be many times larger than the heap. */
import { getHeapStatistics } from 'node:v8';
import { UsageError } from '../../model/errors.ts';
import { dig, type JsonPath } from '../../model/json.ts';
import type { Report, ServerReport } from '../../model/report.ts';
import { rollUp } from '../../model/results.ts';
import { count } from '../../model/words.ts';
import { validate } from '../../settings/validate.ts';
import { BadJson, type Chunks, inPieces, parseReport, ReportSource } from './parser.ts';
import { Pool } from './pool.ts';
import { reportSchema, serverSchema } from './schema.ts';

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

type Trim = (server: ServerReport) => ServerReport;

/** Reads the reports of one command, which share its memory. `trim` leaves out what the command has no use for. */
export function reportReader(interrupt: AbortSignal, trim?: Trim): (path: string) => Promise<SavedReport> {
  const pool = new Pool();
  const heapBytes = getHeapStatistics().heap_size_limit;
  let listingBytes = 0;
  let serversRead = 0;

  function keep(server: ServerReport, path: string): ServerReport {
    const kept = pool.share(trim?.(server) ?? server);
    serversRead += 1;
    listingBytes += LISTING_BYTES.server + kept.results.length * LISTING_BYTES.result;
    for (const { assertions } of kept.results) listingBytes += assertions.length * LISTING_BYTES.assertion;
    if (pool.bytes + listingBytes <= (heapBytes - UNUSABLE_BYTES) * USABLE_SHARE) return kept;
    const fix = `Allow more, as with NODE_OPTIONS=--max-old-space-size=${Math.round(heapBytes / 2 ** 20) * 2}.`;
    throw new UsageError(`${path}: Node's memory limit is reached after ${count(serversRead, 'server')}. ${fix}`);
  }

  async function parse(chunks: Chunks, source: ReportSource): Promise<SavedReport> {
    const { path, lineOf } = source;
    const servers: ServerReport[] = [];
    // The version may follow the servers, and a wrong one is the better explanation.
    let mistake: UsageError | undefined;
    const { outline, overLimit } = await parseReport(chunks, path, (value) => {
      if (mistake) return false;
      const server = validServer(value, ['servers', servers.length], source);
      if (server instanceof UsageError) mistake = server;
      else servers.push(keep(server, path));
      return !mistake;
    });
    // If reading stopped among the servers, the version may be in the part that was not read.
    const isVersionUnread = overLimit && servers.length > 0 && dig(outline, 'schemaVersion') === undefined;
    if (!isVersionUnread) requireKnownVersion(outline, source);
    mistake ??= overLimit;
    if (mistake) throw mistake;
    const report = validate({ path, lineOf, value: outline }, reportSchema, { stopsEarly: true });
    return { path, report: { ...pool.share(report), servers } };
  }

  return (path) => {
    const source = new ReportSource(path);
    return parse(source.read(interrupt), source).catch((error: unknown) => {
      if (!(error instanceof BadJson)) throw error;
      const document = source.document();
      if (!document) throw new UsageError(`${source.path}: not valid JSON: ${error.message}.`);
      const withoutComments = Buffer.from(JSON.stringify(document.value));
      return parse(inPieces(withoutComments), source);
    });
  };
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
