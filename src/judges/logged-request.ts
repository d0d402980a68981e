/** What the scan's own requests left in the audit log. */

import { type Source, source, target } from '../define/source.ts';
import { FIELD } from '../evidence/logs/fields.ts';
import { foldRecords } from '../evidence/logs/folds.ts';
import { auditLog } from '../evidence/logs/log.ts';
import type { ReadLog } from '../evidence/logs/reading.ts';
import type { LogRecord } from '../evidence/logs/record.ts';
import { AWAITED, Search, type Sought } from '../evidence/logs/search.ts';
import { server } from '../evidence/server/server.ts';
import { asDeclared, fail, INPUT, pass, undecided, type Verdict } from '../model/verdict.ts';
import type { Target } from '../settings/target.ts';

export interface LoggedRequest extends Sought {
  /** Every record of the exchange. */
  records: LogRecord[];
  /** The record that passed the test. */
  match?: LogRecord;
  /** A pass with a match. Without one, a failure only where the log would have to show it; else undecided. */
  verdict: Verdict;
  log: ReadLog;
}

/** The records of each exchange that `seek` picks from a probe's result. `seek` may halt. */
export function recordsOfEach<T>(probe: Source<T>, seek: (sent: T) => Sought[]): Source<LoggedRequest[]> {
  const sought = source({ needs: { probe }, collect: (gathered) => seek(gathered.probe) });
  AWAITED.add(sought);
  return foldRecords(auditLog, {
    needs: { sought, target },
    start(gathered) {
      const searches = gathered.sought.map((item) => new Search(item));
      return {
        add(record) {
          if (record.isFresh) for (const search of searches) search.offer(record);
        },
        finish(log) {
          Search.matchByTime(searches);
          return searches.map((search) => {
            const { records, match } = search;
            return { ...search.sought, records, match, log, verdict: judge(search, log, gathered.target) };
          });
        },
      };
    },
  });
}

/** As `recordsOfEach`, for one exchange. */
export function recordsOf<T>(probe: Source<T>, seek: (sent: T) => Sought): Source<LoggedRequest> {
  return source({
    needs: { requests: recordsOfEach(probe, (sent) => [seek(sent)]) },
    collect: ({ requests }) => requests[0] as LoggedRequest,
  });
}

function judge({ sought, records, match, stray }: Search, log: ReadLog, { settings }: Target): Verdict {
  const { exchange, what = 'a record' } = sought;
  if (match) {
    const how = records.includes(match) ? '' : ', matched by time';
    return pass(`The audit log has ${what} for ${exchange.label}${how}.`, exchange, match.cite(what));
  }
  const seen = records.slice(0, 3).map((record) => record.cite('a record of that request'));
  const cited = [exchange, ...(seen.length > 0 ? seen : log.searched)];
  const missing = `The audit log lacks ${what} for ${exchange.label}`;
  const doubt = (why: string, input: string): Verdict => undecided(`${missing}, but ${why}.`, input, ...cited);
  if (stray) {
    const why = `The audit log has ${what}, but it may belong to another request than ${exchange.label}.`;
    return undecided(why, "records that hold the request's traceparent", exchange, stray.cite(what));
  }
  if (log.files.some(({ wasRotated }) => wasRotated)) return doubt('it was rotated during the scan', 'another scan');
  if (log.hasFreshGap)
    return doubt('it gained a line that could not be read', `only JSON or logfmt in the ${log.role}`);
  if (records.length > 0)
    return fail(`${missing}, though it has ${records.length > 1 ? 'others' : 'another record'} of it.`, ...cited);
  if (log.ofUnsureOwner.count > 0 || (sought.orByTime && log.ofOthers.count > 0))
    return doubt("it may stand under another server's name", INPUT.setting('declare.loggedAs'));
  if (!log.isLive)
    return doubt('it did not grow during the scan, so it may be a copy', `the live log as ${INPUT.auditLog}`);
  if ((settings.declare?.replicas ?? 1) > 1)
    return doubt('another replica may have served it', 'a scan of one replica');
  if (log.records === 0 && log.unparsed.count > 0)
    return doubt('none of its lines is a record', 'a log in JSON or logfmt');
  if (log.records === 0 && log.unselected > 0)
    return doubt('the filter selects none of its records', log.mappingOf(FIELD.isAudit));
  if (settings.declare?.gateway && [401, 403].includes(exchange.status ?? 0)) {
    return doubt('the gateway may have refused it', `the gateway's log as ${INPUT.auditLog}`);
  }
  const breach = fail(`${missing}.`, ...cited);
  return log.hasGrown ? breach : asDeclared(breach);
}

/** Either request will do: which methods a server must log is the business of 7.1.1. */
export const loggedOpening = recordsOfEach(server, ({ opening, base }) =>
  [opening, base].map((exchange) => ({ exchange, isOptional: true })),
);
