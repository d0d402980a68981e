/** What the server's other clients advertise, as its audit log shows. */

import { type Source, source, sourcePerKey } from '../../define/source.ts';
import { isObject, parseJson } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { defineField, FIELD } from '../logs/fields.ts';
import { foldRecords } from '../logs/folds.ts';
import { auditLog } from '../logs/log.ts';
import type { ReadLog } from '../logs/reading.ts';
import { keyOf, type LogRecord } from '../logs/record.ts';

const METHODS = { sampling: 'sampling/createMessage', elicitation: 'elicitation/create' };
type Feature = keyof typeof METHODS;

/** Not a bare `capabilities`, which may be the server's own. */
const OF_CLIENT = defineField('clientCapabilities', 'client capabilities, params capabilities', () => true);
const KNOWN = new Set<unknown>(['roots', 'sampling', 'elicitation', 'tasks', 'experimental', 'extensions']);
const MAX_CLIENTS = 5000;

interface Advertising {
  /** The first sign that a client has the feature. */
  shown?: Evidence;
  /** A request without the feature, if the log shows the capabilities of every client and none has it. */
  absent?: Evidence;
  log: ReadLog;
}

/** Undefined for what is no block or list of them, such as a digest or a count. */
function namesIn(logged: unknown): unknown[] | undefined {
  const value = typeof logged === 'string' ? parseJson(logged) : logged;
  if (isObject(value)) return Object.keys(value).filter((name) => value[name] !== null && value[name] !== false);
  return Array.isArray(value) ? value : undefined;
}

function clientOf(record: LogRecord): unknown {
  return keyOf(record.get(FIELD.clientName));
}

/** The scanner's malformed probes have no id, and a log may leave the client's name out. */
function mayBeOurs(record: LogRecord): boolean {
  return !record.has(FIELD.clientName) && (record.isFresh || !record.has(FIELD.id));
}

export const advertising = sourcePerKey((feature: Feature) =>
  foldRecords(auditLog, {
    start() {
      const [known, unknown] = [new Set<unknown>(), new Set<unknown>()];
      let shown: Evidence | undefined;
      let absent: Evidence | undefined;
      let isUnclear = false;
      let hasSessions = false;

      function addCapabilities(record: LogRecord): void {
        const names = namesIn(record.get(FIELD.clientCapabilities));
        if (names?.includes(feature)) shown = record.cite(`a client advertises ${feature}`);
        else if (!record.has(OF_CLIENT)) addWithout(record);
        else if (!names?.every((name) => KNOWN.has(name))) isUnclear = true;
        else if (record.isRequest && !mayBeOurs(record)) {
          absent ??= record.cite(`client capabilities without ${feature}`);
          hasSessions ||= record.method === 'initialize';
          if (known.size < MAX_CLIENTS) known.add(clientOf(record));
        }
      }

      function addWithout(record: LogRecord): void {
        if (!record.isRequest || mayBeOurs(record) || record.wasTurnedAway) return;
        // In a session, only `initialize` carries the client's name and capabilities.
        if (hasSessions && record.method !== 'initialize' && !record.has(FIELD.clientName)) return;
        if (unknown.size < MAX_CLIENTS) unknown.add(clientOf(record));
        else isUnclear = true;
      }

      return {
        add(record) {
          if (shown || record.isOurs) return;
          if (record.method === METHODS[feature]) shown = record.cite(`a request for ${feature}`);
          else if (record.has(FIELD.clientCapabilities)) addCapabilities(record);
          else addWithout(record);
        },
        finish(log): Advertising {
          const isWhole = !shown && !isUnclear && [...unknown].every((client) => known.has(client));
          return { shown, absent: isWhole ? absent : undefined, log };
        },
      };
    },
  }),
);

/** For `contradictedBy`. */
export function advertised(feature: Feature): Source<Evidence | undefined> {
  return source({ needs: { clients: advertising(feature) }, collect: ({ clients }) => clients.shown });
}
