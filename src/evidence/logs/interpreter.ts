import { dig, type JsonPath } from '../../model/json.ts';
import type { Entry } from '../../readers/logs/unwrapper.ts';
import { FieldReader } from './field-reader.ts';
import { ALL_FIELDS, FIELD, isRpcMethod, type LogField, slotFor } from './fields.ts';
import type { Log } from './log.ts';
import { SUPPLIED } from './mappings.ts';
import type { Sightings } from './own-records.ts';
import { LogRecord } from './record.ts';
import { isStandIn, isVariable } from './stand-ins.ts';

/** Where the records of our marked requests had their id and method. No path for the id: they lacked it. */
export interface Learned {
  id?: JsonPath[];
  method?: JsonPath[];
  server?: Sightings;
}

export type Interpreter = (entries: readonly Entry[], file: string, isFresh: boolean) => LogRecord[];

/** Gives entries their meaning: by the operator's mapping, else by what was learned, else by common names. */
export function interpreterOf(
  { mappings, isMapped }: Log,
  learned: Learned = {},
  asked: Uint8Array = new Uint8Array(0),
): Interpreter {
  const idPaths = isMapped(FIELD.id) ? [] : (learned.id ?? []);
  const methodPaths = isMapped(FIELD.method) ? undefined : learned.method;
  const mapped = ALL_FIELDS.filter(isMapped).map((field) => ({
    field,
    slot: slotFor(field),
    filter: mappings.keys.indexOf(field.key),
    // A field without names is a test, to which no output means no.
    ifAbsent: field.names.length > 0 ? undefined : false,
  }));
  const reader = new FieldReader(ALL_FIELDS.filter((field) => !isMapped(field) && !(field.key === 'id' && learned.id)));

  return (entries, file, isFresh) => {
    const outputs = mappings.keys.length > 0 ? mappings.apply(entries, file) : [];
    const records: LogRecord[] = [];
    for (let index = 0; index < entries.length; index += 1) {
      const { data, text, line, envelope } = entries[index] as Entry;
      const values = reader.read(data);
      if (envelope) {
        if (values[slotFor(FIELD.time)] === undefined && !isMapped(FIELD.time)) {
          values[slotFor(FIELD.time)] = values[slotFor(FIELD.borrowedTime)] = envelope.time;
        }
        values[slotFor(FIELD.writer)] ??= envelope.writer;
      }
      for (const path of idPaths)
        values[slotFor(FIELD.id)] = values[slotFor(FIELD.rpcId)] ??= present(FIELD.id, dig(data, ...path));
      if (methodPaths)
        values[slotFor(FIELD.method)] ??= methodPaths.map((path) => dig(data, ...path)).find(isRpcMethod);
      for (const { field, slot, filter, ifAbsent } of mapped) {
        const output = outputs[index]?.[filter];
        values[slot] = output === SUPPLIED || isVariable(output) ? undefined : (present(field, output) ?? ifAbsent);
      }
      if (values[FIELD.isAudit.slot] !== false)
        records.push(new LogRecord(data, text, file, line, isFresh, values, reader.signs, asked));
    }
    return records;
  };
}

/** An empty block or list is a value only in a field that takes one, such as the arguments of a call. */
function present({ isEmpty, accepts }: LogField, value: unknown): unknown {
  if (value === null || value === '' || isEmpty(value)) return undefined;
  return typeof value === 'object' && !accepts(value) && Object.values(value).every(isStandIn) ? undefined : value;
}
