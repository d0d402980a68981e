/** Everything that a check needs to read the server's and the host's logs. */
export { blindSpots, everyRecord, type Flaw, noRecords, passIfAllRead, type Survey } from './every-record.ts';
export {
  anyValue,
  FIELD,
  isIdentity,
  type LogEvent,
  type LogField,
  logEvent,
  logField,
  remembering,
} from './fields.ts';
export type { Fold } from './fold.ts';
export { auditLog, hostLog, type Log } from './log.ts';
export { logFold } from './pass.ts';
export type { ReadLog } from './reading.ts';
export { keyOf, type LogRecord } from './record.ts';
export type { Sought } from './search.ts';
export { Tally } from './tally.ts';
export { type Instant, isBefore, parseTime } from './time.ts';
export { recordsOf, recordsOfEach, type Trail } from './trail.ts';
