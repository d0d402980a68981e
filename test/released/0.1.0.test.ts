import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { CHECKS } from '../../checks/index.ts';
import { listenOnLoopback } from '../../fixtures/reference-server/listener.ts';
import { readDocument } from '../../src/readers/document.ts';
import { settingsSchemaFor } from '../../src/settings/schema.ts';
import { validate } from '../../src/settings/validate.ts';
import { inspect, scan, scratchFile, scratchFolder, tmaegis } from '../support/cli.ts';
import { ordersOffer, ordersServer, TOKEN } from './server.mjs';

const ENV = { PATH: process.env.PATH, ORDERS_TOKEN: TOKEN, BILLING_TOKEN: TOKEN };

const released = (name: string) => join(import.meta.dirname, '0.1.0', name);
const textOf = (name: string) => readFileSync(released(name), 'utf8');
const saved = (name: string) => JSON.parse(textOf(name));
const named = (changes) => changes.map(({ check, assertion }) => `${check}/${assertion}`);
const waivedIn = ({ results }) =>
  results.flatMap(({ id, assertions }) =>
    assertions.filter(({ waiver }) => waiver).map((assertion) => `${id}/${assertion.id}`),
  );

/** Starts the server, and moves to a copy of the released folder on the given day. */
async function enterCopy({ offer = ordersOffer(), day = '2027-01-15' } = {}) {
  const { origin, close } = await listenOnLoopback(ordersServer(offer), 'http');
  const [folder, previousFolder] = [scratchFolder(), process.cwd()];
  cpSync(released(''), folder, { recursive: true });
  cpSync(join(import.meta.dirname, 'server.mjs'), join(folder, 'server.mjs'));
  for (const name of ['init.yaml', 'settings.yaml', 'inventory.yaml']) {
    writeFileSync(join(folder, name), textOf(name).replaceAll('http://127.0.0.1:38471', origin));
  }
  process.chdir(folder);
  vi.useFakeTimers({ toFake: ['Date'], now: new Date(`${day}T12:00:00Z`), shouldAdvanceTime: true });
  onTestFinished(() => {
    vi.useRealTimers();
    process.chdir(previousFolder);
    return close();
  });
  return origin;
}

const scanOrders = (checks: string, ...args: string[]) =>
  scan(['--settings', 'settings.yaml', '--check', checks, ...args], ENV);

describe('reports', () => {
  test('a report comes back with every field', async () => {
    // The reason is worded anew on each reading.
    const { exitReason: _, ...report } = saved('report.json');
    const { code, stdout } = await tmaegis(['report', released('report.json'), '-f', 'json']);
    expect(JSON.parse(stdout)).toMatchObject(report);
    expect(code).toBe(1);
  });

  test.each(['text', 'html', 'md', 'csv', 'sarif', 'junit'])(
    'as %s, it shows a finding and a waiver',
    async (format) => {
      const { code, stdout } = await tmaegis(['report', released('report.json'), '-f', format]);
      expect(stdout).toContain('near-miss-origin');
      expect(stdout).toContain('Zoë');
      expect(code).toBe(1);
    },
  );

  test('its waivers still lift their findings from the gate', async () => {
    const report = saved('report.json');
    report.gate.required = [];
    inspect(report).assertion('2.5/near-miss-origin').status = 'compliant';
    const { code, stdout } = await tmaegis(['report', scratchFile('report.json', report), '-f', 'json']);
    expect(inspect(JSON.parse(stdout)).assertionsThatAre('non-compliant')).toEqual([
      '2.5/foreign-origin',
      '10.2/token-budgets',
    ]);
    expect(code).toBe(0);
  });

  test('two shards merge into the whole fleet', async () => {
    const { code, stdout } = await tmaegis([
      'report',
      released('shard-2.json'),
      released('shard-1.json'),
      '-f',
      'json',
    ]);
    const [[billing, desk, returns], [orders]] = ['shard-1.json', 'shard-2.json'].map((name) => saved(name).servers);
    expect(JSON.parse(stdout)).toMatchObject({
      servers: [billing, desk, orders, returns],
      summary: { compliant: 2, 'non-compliant': 5, 'not-applicable': 1, undecided: 0, manual: 0, error: 0 },
      exitCode: 1,
    });
    expect(code).toBe(1);
  });

  test('one shard does not pass for the fleet', async () => {
    const { code, stderr } = await tmaegis(['report', released('shard-1.json')]);
    expect(stderr).toContain('2/2');
    expect(code).toBe(2);
  });

  test('a report does not differ from itself', async () => {
    const { code, stdout } = await tmaegis(['diff', released('report.json'), released('report.json'), '-f', 'json']);
    expect(JSON.parse(stdout)).toMatchObject({ new: [], fixed: [], noLongerExamined: [], unchanged: 3 });
    expect(code).toBe(0);
  });

  test('a diff with a new scan shows only what changed on the server', async () => {
    await enterCopy({ offer: { ...ordersOffer(), capabilities: { ...ordersOffer().capabilities, logging: {} } } });
    const { report } = await scanOrders(saved('report.json').gate.required.join());
    const { code, stdout } = await tmaegis(['diff', 'report.json', scratchFile('new.json', report), '-f', 'json']);
    const comparison = JSON.parse(stdout);
    expect(named(comparison.new)).toEqual(['1.2/no-added-leaf', '2.5/rebinding-shape']);
    expect(comparison).toMatchObject({ fixed: [], noLongerExamined: [], unchanged: 3 });
    expect(code).toBe(1);
  });
});

describe.each(['yaml', 'json'])('a baseline and its attestation in %s', (format) => {
  const [baseline, attestations] = [`baseline.${format}`, `attestations.${format}`];
  const [{ digest, answer, by, date, expires, note }] = parse(textOf(attestations)).attestations;
  const scanAgainstIt = () => scanOrders('1.2', '--baseline', baseline, '--attestations', attestations);

  test('they still approve the same server', async () => {
    await enterCopy();
    const result = await scanAgainstIt();
    expect(result.assertion('1.2/baseline-approved')).toMatchObject({
      digest,
      attestation: { answer, by, date, expires, note },
    });
    expect([result.check('1.2').status, result.code]).toEqual(['compliant', 0]);
  });

  test('recording the same server again changes no byte', async () => {
    await enterCopy();
    const { code, stderr } = await tmaegis(['baseline', '--settings', 'settings.yaml', '-o', baseline], ENV);
    expect(stderr).toContain(digest);
    expect(readFileSync(baseline, 'utf8')).toBe(textOf(baseline));
    expect(code).toBe(0);
  });

  test('a changed capability is drift', async () => {
    const offer = ordersOffer();
    offer.capabilities.tools.listChanged = true;
    await enterCopy({ offer });
    const result = await scanAgainstIt();
    expect([result.assertionsThatAre('non-compliant'), result.code]).toEqual([['1.2/no-changed-leaf'], 1]);
  });

  test('recording a changed tool changes its digest alone, and voids the attestation', async () => {
    const offer = ordersOffer();
    offer.tools[1].description = 'Deletes an order.';
    await enterCopy({ offer });
    await tmaegis(['baseline', '--settings', 'settings.yaml', '-o', baseline], ENV);
    const [before, after] = [textOf(baseline), readFileSync(baseline, 'utf8')].map((text) => parse(text).servers[0]);
    expect(after.tools[0].digest).not.toBe(before.tools[0].digest);
    expect(after).toMatchObject({
      ...before,
      recorded: '2027-01-15',
      tools: [{ name: 'find-order' }, before.tools[1]],
    });
    expect((await scanAgainstIt()).assertion('1.2/baseline-approved').status).toBe('undecided');
  });

  test.each([
    ['2027-09-30', 'compliant'],
    ['2027-10-01', 'undecided'],
  ])('on %s the approval is %s', async (day, status) => {
    await enterCopy({ day });
    expect((await scanAgainstIt()).assertion('1.2/baseline-approved').status).toBe(status);
  });
});

describe('waivers', () => {
  test('one for an assertion lifts that assertion alone', async () => {
    await enterCopy();
    const result = await scanOrders('2.5');
    expect(result.assertion('2.5/foreign-origin')).toMatchObject({
      status: 'non-compliant',
      waiver: { reason: 'The gateway checks Origin', owner: 'platform', expires: '2027-06-30' },
    });
    expect([waivedIn(result.server), result.code]).toEqual([['2.5/foreign-origin'], 1]);
  });

  test.each([
    ['2027-03-31', 0],
    ['2027-04-01', 1],
  ])('with one for a whole check, a scan on %s exits %i', async (day, code) => {
    await enterCopy({ day });
    const result = await scanOrders('10.2');
    expect([result.assertionsThatAre('non-compliant'), result.code]).toEqual([['10.2/token-budgets'], code]);
  });
});

describe('settings', () => {
  test('every key is read with its value', async () => {
    await enterCopy();
    const document = await readDocument('every-key.yaml', 'settings file');
    expect(validate(document, settingsSchemaFor(CHECKS))).toMatchObject(parse(textOf('every-key.yaml')));
  });

  test('the file from init names the same server and evidence', async () => {
    const origin = await enterCopy();
    const result = await scan(['--settings', 'init.yaml', '--check', '2.5,7.1.3'], { TMAEGIS_TOKEN: TOKEN });
    expect(result.server).toMatchObject({ name: 'orders', endpoint: `${origin}/mcp`, contact: 'answered' });
    expect(result.server.inputs.map(({ path }) => path)).toEqual(['init.yaml', 'server.json', 'audit.jsonl']);
    expect(result.assertion('2.5/foreign-origin').status).toBe('non-compliant');
  });

  test('filled in, they read the same files and give the same verdicts', async () => {
    await enterCopy();
    const before = inspect(saved('report.json'));
    const after = await scanOrders(before.report.gate.required.join());
    const otherThanSettings = ({ inputs }) => inputs.filter(({ path }) => path !== 'settings.yaml');
    expect(otherThanSettings(after.server)).toEqual(otherThanSettings(before.server));
    // `declare.local: false` used to hide this breach.
    const revealed = { '2.5': { 'rebinding-shape': 'non-compliant' } };
    for (const { id, status } of before.server.results) {
      expect(after.statuses(id), id).toMatchObject({ ...before.statuses(id), ...revealed[id] });
      expect(after.check(id).status, id).toBe(status);
    }
    expect([waivedIn(after.server), after.code]).toEqual([waivedIn(before.server), 1]);
  });
});

test.each([1, 2])('shard %i of the inventory has the same servers and verdicts', async (index) => {
  const origin = await enterCopy();
  const before = JSON.parse(textOf(`shard-${index}.json`).replaceAll('http://127.0.0.1:38471', origin));
  const args = ['--inventory', 'inventory.yaml', '--launch', '--check', '1.2,2.5', '--shard', `${index}/2`];
  const { report } = await scan(args, ENV);
  const outline = (server) => ({
    name: server.name,
    endpoint: server.endpoint,
    contact: server.contact,
    statuses: server.results.map(({ status }) => status),
    waived: waivedIn(server),
  });
  expect(report.servers.map(outline)).toEqual(before.servers.map(outline));
  expect(report.shard).toEqual(before.shard);
});
