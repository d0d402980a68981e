import { createContext, Script } from 'node:vm';
import type { JsonPath } from '../json.ts';
import { clip } from '../words.ts';

export const JQ_SECONDS = 5;

/** Its message says what went wrong with the filter, and never quotes the input. */
export class FilterError extends Error {}

export interface Jq {
  /** Every output of the filter for JSON text, which may hold many values. */
  run(filter: string, json: string): unknown[];
  /** Where the filter's first output stands, if the filter is a plain path. */
  pathOf(filter: string, json: string): JsonPath | undefined;
}

let loading: Promise<Jq> | undefined;

/** Loaded on first use, since most scans need no filter. */
export function loadJq(): Promise<Jq> {
  loading ??= create();
  return loading;
}

async function create(): Promise<Jq> {
  const engine = await (await import('jq-wasm/inline')).loadJq();
  // An endless filter blocks the thread, and only a script's timeout can stop that.
  const script = new Script('call()');
  const context = createContext({});

  function run(filter: string, json: string): unknown[] {
    let output: { stdout: string; stderr: string };
    try {
      context.call = () => engine.raw(json, filter, ['-c', '--']);
      output = script.runInContext(context, { timeout: JQ_SECONDS * 1000 }) as typeof output;
    } catch {
      // The instance is ruined now.
      loading = undefined;
      throw new FilterError(`it ran out of memory or did not end within ${JQ_SECONDS} s`);
    }
    // jq exits 0 after an error in any input but the last, so only stderr tells.
    if (/^jq: /m.test(output.stderr)) throw new FilterError(causeOf(output.stderr));
    return output.stdout
      .split('\n')
      .filter(Boolean)
      .map((line): unknown => JSON.parse(line));
  }

  const pathOf = (filter: string, json: string): JsonPath | undefined =>
    run(`first(try path(${filter}\n))`, json)[0] as JsonPath | undefined;
  return { run, pathOf };
}

function causeOf(stderr: string): string {
  const [line = ''] = /^jq: .*/m.exec(stderr) ?? [];
  const isCompileError = /compile error/.test(stderr);
  const cause = line.replace(/^jq: error(?: \(at .*?\))?:? */, '').replace(/ at <top-level>.*/, '');
  // A run-time message quotes the data that it stumbled on.
  return clip(isCompileError ? cause : cause.replace(/ ?[("'].*/, '') || 'it raised an error', 160);
}
