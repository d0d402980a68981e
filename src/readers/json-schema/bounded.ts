import { getHeapStatistics } from 'node:v8';
import { createContext, Script } from 'node:vm';
import { dig } from '../../model/json.ts';
import { mebibytes } from '../../model/words.ts';
import { SCHEMA_LIMITS, SchemaProblem } from './limits.ts';

// A pattern that backtracks for ever blocks the thread, and only a script's timeout can stop that.
const script = new Script('work()');
const context = createContext({});
let heapCeiling = Infinity;

/** Call this often inside bounded work: a full heap ends the process long before the time is up. */
export function checkMemory(): void {
  if (getHeapStatistics().used_heap_size <= heapCeiling) return;
  throw new SchemaProblem('limit', `takes more than ${mebibytes(SCHEMA_LIMITS.bytes)} to evaluate`);
}

/** Runs the work that one schema steers, within the limits of memory and stack. All runs share one limit of time. */
export function createBounds(): <T>(work: () => T) => T {
  let millisecondsLeft = SCHEMA_LIMITS.seconds * 1000;
  return <T>(work: () => T): T => {
    const startedAt = performance.now();
    heapCeiling = getHeapStatistics().used_heap_size + SCHEMA_LIMITS.bytes;
    context.work = work;
    try {
      return script.runInContext(context, { timeout: Math.max(1, Math.ceil(millisecondsLeft)) }) as T;
    } catch (error) {
      if (error instanceof RangeError) throw new SchemaProblem('limit', 'is too deep to evaluate');
      if (dig(error, 'code') !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      throw new SchemaProblem('limit', `takes more than ${SCHEMA_LIMITS.seconds} s to evaluate`);
    } finally {
      context.work = undefined;
      millisecondsLeft -= performance.now() - startedAt;
    }
  };
}
