import { readdirSync, readFileSync } from 'node:fs';
import Ajv from 'ajv/dist/2020.js';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { DEPLOYMENT_PARTS } from '../fixtures/deployment/index.ts';
import { GENERATED } from '../scripts/docs/generated.ts';
import { JSON_SCHEMAS } from '../scripts/docs/json-schemas.ts';
import { scan } from './support/cli.ts';
import { referenceServer } from './support/reference.ts';

test.each(Object.keys(GENERATED))('%s is current; if not, run "npm run docs"', async (path) => {
  expect(readFileSync(path, 'utf8')).toBe(await GENERATED[path]());
});

test('schemas/ holds nothing that is not generated', () => {
  expect(readdirSync('schemas').filter((name) => !(`schemas/${name}` in GENERATED))).toEqual([]);
});

function errorsOf(name: string, value: unknown) {
  const ajv = new Ajv({ allowUnionTypes: true, validateFormats: false });
  return ajv.validate(JSON_SCHEMAS[name], value) ? [] : ajv.errors.map(({ keyword }) => keyword);
}

test("the example deployment's files and its report fit their schemas", async () => {
  const server = await referenceServer({ tls: true, parts: DEPLOYMENT_PARTS, faults: ['2.4/missing-name'] });
  const path = await server.writeSettings();
  const read = (file: string) => parse(readFileSync(file, 'utf8'));
  const settings = read(path);
  expect(errorsOf('settings', settings)).toEqual([]);
  expect(errorsOf('inventory', { defaults: { timeout: 5 }, servers: [settings] })).toEqual([]);
  expect(errorsOf('baseline', read(settings.baseline))).toEqual([]);
  expect(errorsOf('attestations', read(settings.attestations))).toEqual([]);
  const { report } = await scan(['--settings', path, '--include-manual']);
  expect(errorsOf('report', { ...report, addedLater: true })).toEqual([]);
  expect(errorsOf('report', { ...report, exitCode: 2 })).toEqual(['enum']);
});

test.each([
  ['settings', '{ $schema: settings.schema.json, auditLog: a.jsonl, manifest: [a.yaml, b.yaml] }', []],
  ['settings', '{ ur1: x }', ['additionalProperties']],
  ['settings', '{ token: pasted-token }', ['type']],
  ['settings', '{ token: { env: A, file: b } }', ['maxProperties']],
  ['inventory', '{ servers: [{ ur1: x }] }', ['additionalProperties']],
  ['waivers', 'waivers: [{ check: 2.4, reason: r, owner: o, expires: 2027-06-30 }]', []],
  ['waivers', 'waivers: [{ check: 2.4, reason: r, owner: o }]', ['required']],
])('the schema of the %s judges %s as the scanner does', (name, text, errors) => {
  expect(errorsOf(name, parse(text))).toEqual(errors);
});
