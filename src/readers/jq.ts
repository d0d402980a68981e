import { createContext, Script } from 'node:vm';
import type { JsonPath } from '../model/json.ts';
import { clip } from '../model/words.ts';

const JQ_SECONDS = 5;

/** Its message says what went wrong with the filter, and never quotes the input. */
export class FilterError extends Error {}

export interface Jq {
  /** Every output of the filter for JSON text, which may hold many values. */
  run(filter: string, json: string): unknown[];
}

let loading: Promise<Jq> | undefined;

/** Loaded on first use, since most scans need no filter. */
export function loadJq(): Promise<Jq> {
  loading ??= create();
  return loading;
}

async function create(): Promise<Jq> {
  const { loadJq: loadEngine } = await import('jq-wasm/inline');
  let engine = await loadEngine();
  // An endless filter blocks the thread, and only a script's timeout can stop that.
  const script = new Script('call()');
  const context = createContext({});

  function run(filter: string, json: string): unknown[] {
    let output: { stdout: string; stderr: string };
    try {
      context.call = () => engine.raw(json, filter, ['-c', '--']);
      output = script.runInContext(context, { timeout: JQ_SECONDS * 1000 }) as typeof output;
    } catch {
      // The instance is ruined now, and the other servers of a fleet go on using this object.
      void loadEngine().then((fresh) => (engine = fresh));
      throw new FilterError(`it ran out of memory or did not end within ${JQ_SECONDS} s`);
    }
    // jq exits 0 after an error in any input but the last, so only stderr tells.
    if (/^jq: /m.test(output.stderr)) throw new FilterError(causeOf(output.stderr));
    return output.stdout
      .split('\n')
      .filter(Boolean)
      .map((line): unknown => JSON.parse(line));
  }

  return { run };
}

/** jq's own words for what went wrong. The rest of a run-time message is data, and so is all that `error` raises. */
const RUN_TIME_CAUSE =
  /Cannot (?:index|iterate over|check whether) (?:null|boolean|number|string|array|object)|cannot be (?:added|subtracted|multiplied|divided|negated|sorted|matched|parsed as a number)|has no (?:keys|length)|does not match format|No more inputs/;

function causeOf(stderr: string): string {
  const [line = ''] = /^jq: .*/m.exec(stderr) ?? [];
  if (line.startsWith('jq: error: ')) return clip(line.replace(/^jq: error: | at <top-level>.*/g, ''), 160);
  return RUN_TIME_CAUSE.exec(line)?.[0].replace(/^(?=cannot|has|does)/, 'a value ') ?? 'it raised an error';
}

const STEP = /\.([A-Za-z_]\w*)|\."([^"\\]*)"|\.?\["([^"\\]*)"\]|\.?\[(\d+)\]/g;

/** Most filters only name a field, which needs no jq. */
export function plainPath(filter: string): JsonPath | undefined {
  if (!filter.startsWith('.') || filter.replace(STEP, '') !== '') return undefined;
  return [...filter.matchAll(STEP)].map(
    ([, bare, quoted, bracketed, index]) => bare ?? quoted ?? bracketed ?? Number(index),
  );
}
