/** Each field of the example's logs in turn is left out, and filled with a stand-in. The stand-in may pass no more. */
import pLimit from 'p-limit';
import { expect, test, vi } from 'vitest';
import * as interpreter from '../../../src/evidence/logs/interpreter.ts';
import { ALL_IDS, scanExample } from '../../support/example.ts';
import { checkOf } from '../../support/reference.ts';

const SCANS_AT_ONCE = 6;

/** By log file. */
const rewrites = new Map<string, (data: object) => object>();

function scanRewritten(ids: string[], rewrite: (data: object) => object) {
  return scanExample(ids, ({ settings }) => {
    for (const file of [...settings.auditLog, ...settings.hostLog]) rewrites.set(file, rewrite);
  });
}

function rewriteRecords() {
  const { interpreterOf } = interpreter;
  vi.spyOn(interpreter, 'interpreterOf').mockImplementation((...options) => {
    const interpret = interpreterOf(...options);
    return (entries, file, isFresh) => {
      const [, rewrite] = [...rewrites].find(([path]) => file.endsWith(path));
      const rewritten = entries.map((entry) => {
        const text = JSON.stringify(rewrite(entry.data));
        return { ...entry, text, data: JSON.parse(text) };
      });
      return interpret(rewritten, file, isFresh);
    };
  });
}

test('no assertion passes on a stand-in for a field that it needs', async () => {
  rewriteRecords();
  const fields = new Set<string>();
  const clean = await scanRewritten(ALL_IDS, (data) => {
    for (const field of Object.keys(data)) fields.add(field);
    return data;
  });
  const overLogs = clean
    .assertionsThatAre('compliant')
    .filter((name) => clean.assertion(name).evidence.some(({ file }) => rewrites.has(file)));
  const ids = [...new Set(overLogs.map(checkOf))];
  expect(fields.size).toBeGreaterThan(30);

  const needed = new Set<string>();
  const passes = await pLimit(SCANS_AT_ONCE).map(fields, async (field) => {
    const passingWith = async (value: unknown, checks: string[]) => {
      const result = await scanRewritten(checks, (data) => (field in data ? { ...data, [field]: value } : data));
      return result.assertionsThatAre('compliant');
    };
    const without = await passingWith(undefined, ids);
    const needing = overLogs.filter((name) => !without.includes(name));
    if (needing.length === 0) return [];
    needed.add(field);
    const withStandIn = await passingWith('undefined', needing.map(checkOf));
    return needing.filter((name) => withStandIn.includes(name)).map((name) => `${name} passes on ${field}`);
  });
  expect(needed.size).toBeGreaterThan(20);
  expect(passes.flat()).toEqual([]);
});
