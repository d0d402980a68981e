/** Tables that judge plain evidence, with no server and no scan. */
import { expect, test } from 'vitest';
import { judgeAssertion } from '../../src/engine/judge.ts';
import { inFile, undecided } from '../../src/model/verdict.ts';
import { Exchange } from '../../src/protocol/exchange.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { definitionOf } from './assertions.ts';

/** `evidence` has a value for each of the assertion's `needs` that its judge reads. */
export function judgeOn(name: string, evidence: Record<string, unknown>) {
  const assertion = definitionOf(name);
  const stray = Object.keys(evidence).find((need) => !(need in assertion.needs));
  if (stray) throw new Error(`${name} does not need "${stray}"`);
  const strict = new Proxy(evidence, {
    get(given, need: string) {
      if (!(need in given)) throw new Error(`${name} reads "${need}", which the case does not give`);
      return given[need];
    },
  });
  return judgeAssertion(assertion, strict);
}

type Case = [title: string, evidence: Record<string, unknown>, status: string, message?: string | RegExp];

/** One test for each case of an assertion, named `check/assertion`. */
export function testAssertion(name: string, cases: Case[]) {
  test.for(cases)(`${name}: %s`, ([, evidence, status, message = '']) => {
    const verdict = judgeOn(name, evidence);
    expect(verdict.status, verdict.message).toBe(status);
    expect(verdict.message).toMatch(message);
  });
}

/** An exchange that has ended. `error` is a JSON-RPC code; `failure` says why nothing came. */
export function reply({ error: code, failure, label = 'the probe', ...fields }: Record<string, unknown> = {}) {
  const error = code === undefined ? undefined : { code, message: 'refused' };
  const response = error || fields.result ? { jsonrpc: '2.0', id: 1, error, result: fields.result } : undefined;
  return Object.assign(new Exchange(label, new Secrets(), { id: 1 }), {
    status: failure ? undefined : 200,
    text: response ? undefined : '',
    failure: failure && { kind: failure, message: failure },
    isOpen: false,
    error,
    response,
    ...fields,
  });
}

/** A probe with this answer, beside a control that was served. */
export function probeGot(answer: Record<string, unknown>) {
  return { control: reply({ label: 'the control', result: {} }), probe: reply(answer) };
}

/** A value from a file: a mapped setting, a declaration or a key of the baseline. */
export function stated(value: unknown) {
  return { value, evidence: inFile('server.json', 1, 'it is set') };
}

/** What `attempt` gives for a source that has this value. */
export function found(value: unknown) {
  return { value };
}

/** What `attempt` gives for a source whose input is missing. */
export const MISSING = { halted: undecided('It was not given.', 'an input') };

/** A mapped setting, with its value as its type reads it. Wrap it in `found` where the assertion attempts it. */
export function setTo(value: unknown, name = 'theKey') {
  return { ...stated(value), name, shown: JSON.stringify(value) ?? 'not set' };
}
