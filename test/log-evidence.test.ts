/** What a log has to be before it shows anything: read, the server's own, and not the work of a filter. */
import { describe, expect, test } from 'vitest';
import { readFilterText } from '../src/readers/logs/filter-text.ts';
import { jsonLines, scan, scanWith, scratchFile } from './support/cli.ts';
import { auditAssertion, hostAssertion, loggingServer } from './support/logs.ts';

const IDS = '7.1.2/id-on-every-record';
const FIELDS = '7.1.1/core-fields';
const call = (id, more = {}) => ({
  time: '2026-07-28T09:30:00Z',
  event: 'request',
  method: 'tools/call',
  rpc_id: id,
  ...more,
});

describe('a log that gives nothing', () => {
  const log = [call(1, { channel: 'audit', tool: 'a', status: 200 }), call(null, { channel: 'audit', status: 200 })];

  test.each([
    [{}, 1],
    [{ audit: '.chanel == "audit"' }, 3, 'map.log.audit fits no record'],
    [{ request: '.kind == "call"' }, 3, 'map.log.request fits no record'],
    [{ method: '.verb' }, 3, 'map.log.method fits no record'],
    [{ tool: '.tol' }, 3, '"tol" looks mistyped'],
    [{ cancellation: '.event == "reqeust"' }, 3, '"reqeust" looks mistyped'],
    [{ refused: '.status != "200"' }, 3, 'fits every request'],
    [{ refused: '.stauts != 200' }, 3, '"stauts" looks mistyped'],
    [{ audit: '.channel == "audit" or .event == "reqest"' }, 3, '"reqest" fits no record'],
    [{ audit: '.channel == "audit" or .channel == "audits"' }, 1],
    [{ audit: '.event != "unrequest"' }, 1],
    [{ refused: 'true' }, 3, 'reads nothing of a record'],
    [{ audit: 'false' }, 3, 'reads nothing of a record'],
    [{ tool: '".tool"' }, 3, 'reads nothing of a record'],
    [{ tool: '.params.tool' }, 3, 'list map.log.tool in declare.idleFilters'],
    [{ denial: '.status == "200"' }, 3, 'map.log.denial fits no record'],
    [{ denial: '.event = "denied"' }, 3, 'fits every record'],
    [{ denial: '.event == "denied" or "blocked"' }, 3, 'fits every record'],
    [{ denial: '.event == "request"' }, 1],
    [{ denial: '.event == "turned_away"' }, 1],
    [{ denial: '.detail.event == "turned_away"' }, 3, 'map.log.denial fits no record'],
    [{ refused: '.status >= 400' }, 1],
    [{ cancellation: '.event == "cancelled"' }, 1],
  ])('with the filters %j', async (filters, code, reason = '') => {
    const { report } = await scanWith('7.1', { log, map: { log: filters } });
    expect([report.exitCode, report.exitReason]).toEqual([code, expect.stringContaining(reason)]);
  });

  test.each([
    ['.task', 'map.log.taskId', 1],
    ['.task', 'map.hostLog.taskId', 3],
    ['.tol', 'map.log.taskId', 3],
  ])('the idle filter %s, with %s declared', async (taskId, idleFilters, code) => {
    const { report } = await scanWith('7.1', { log, map: { log: { taskId } }, declare: { idleFilters } });
    expect(report.exitCode).toBe(code);
  });

  test.each([
    ['auditLog', '7', ''],
    ['auditLog', '7', 'Listening\n'],
    ['hostLog', '4', ''],
  ])('an %s without a record, for section %s', async (key, section, content) => {
    const { report } = await scanWith(section, { [key]: scratchFile('any.log', content) });
    expect(report.exitReason).toMatch(/cannot be trusted: .* has no record/);
  });

  test('a log that no selected check reads is no reason', async () => {
    expect((await scanWith('2.4', { log: [] })).server.emptyInputs).toBeUndefined();
  });

  test('nor is one that only the config names', async () => {
    const config = { auditLog: scratchFile('audit.log', '') };
    expect((await scanWith('7', { config })).server.emptyInputs).toBeUndefined();
  });

  test('each server that shares a host log reports it', async () => {
    const hostLog = scratchFile('host.log', '');
    const inventory = scratchFile('fleet.json', { servers: ['a', 'b'].map((name) => ({ name, hostLog })) });
    const { report } = await scan(['--inventory', inventory, '--check', '4.1.3', '--include-manual']);
    expect(report.servers.map(({ emptyInputs }) => emptyInputs?.length)).toEqual([1, 1]);
  });
});

describe('what a filter supplies itself', () => {
  test.each(['true', '"orders"', '1 == 1', 'now | todate', '{name: "orders"}', 'false | not # always', '.by | "user"'])(
    '%s is a constant',
    (filter) => expect(readFilterText(filter).isConstant).toBe(true),
  );

  test.each([
    '.',
    '.a | not',
    '.a | tostring',
    '.a | .b',
    'has("a")',
    '{name}',
    '"\\(.a)"',
    '.["a"]',
    'length > 1',
    'tostring',
  ])('%s is none', (filter) => expect(readFilterText(filter).isConstant).toBe(false));

  test.each([
    ['.n // 1', { n: 1 }, 'compliant'],
    ['.n // 1', { other: 1 }, 'non-compliant'],
    ['.n | tostring', {}, 'non-compliant'],
    ['.rpc | .n // 1', { rpc: { n: 1 } }, 'compliant'],
    ['.rpc | .n // 1', { rpc: {} }, 'non-compliant'],
    ['1', {}, 'undecided'],
  ])('the id %s of %j', async (id, fields, status) => {
    expect((await auditAssertion(IDS, [call(undefined, fields)], { map: { log: { id } } })).status).toBe(status);
  });

  test.each([
    [{}, '"orders"'],
    [{}, '.service // "orders"'],
    [{ app: `$\{SERVICE}` }, '.app'],
    [{ server: `$\{SERVICE}` }, undefined],
    [{ server: { name: '{{ name }}' } }, undefined],
  ])('%j with the filter %s names no server', async (fields, server) => {
    const { status } = await auditAssertion(FIELDS, [call(1, fields)], { map: { log: { server } } });
    expect(status).not.toBe('compliant');
  });
});

describe("a filter on the host's log", () => {
  const message = { event: 'app_message', server: 'a', method: 'ui/message', ok: false, state: 'sent', sent: true };

  test.each([
    [{ consent: '.ok', delivered: '.sent' }, 'non-compliant'],
    [{ consent: '.ok // true', delivered: '.sent' }, 'non-compliant'],
    [{ consent: '.ok != null', delivered: '.sent' }, 'non-compliant'],
    [{ consent: 'has("ok")', delivered: '.sent' }, 'non-compliant'],
    [{ consent: '.ok', delivered: '.snet == true' }, 'undecided'],
    [{ consent: '.ok', delivered: '.relayed == true' }, 'undecided'],
    [{ consent: '.ok', delivered: '.state == "snet"' }, 'undecided'],
    [{ consent: '.ok', delivered: '.state == "relayed"' }, 'compliant'],
    [{ consent: '.ok | not', appMessage: '.ok != null' }, 'compliant'],
    [{ consent: '.ok | not', server: '.upstream' }, 'undecided'],
  ])('%j', async (hostLog, status) => {
    expect((await hostAssertion('4.3.2/risky-channels', [message], { map: { hostLog } })).status).toBe(status);
  });
});

describe("another server's records", () => {
  const of = (server, id = 1) => call(id, { server });

  test.each([
    ['alone', [of('billing'), call(2)], {}, 'undecided'],
    ['alone, with a breach', [of('billing', null)], {}, 'undecided'],
    ['beside a start-up of ours', [{ event: 'start', server: 'orders' }, of('billing')], {}, 'undecided'],
    ['with a breach, beside ours', [of('orders'), of('billing', null)], {}, 'compliant'],
    ['beside our breach', [of('orders'), of('orders', null), of('billing')], {}, 'non-compliant'],
    ['that are ours, spelled otherwise', [of('Orders-MCP'), of({ name: 'com.example/orders' })], {}, 'compliant'],
    ['under a name like ours', [of('orders'), of('orders-worker', null)], {}, 'undecided'],
    ["under a logger's name", [of('orders'), call(null, { name: 'http', pid: 1 })], {}, 'undecided'],
    ['under a name that was left out', [of('orders'), of('orders-old', null)], { loggedAs: 'orders' }, 'compliant'],
    ['under a declared name', [of('shop'), of('shop', null)], { loggedAs: 'shop' }, 'non-compliant'],
  ])('%s', async (_, records, declare, status) => {
    expect((await auditAssertion(IDS, records, { name: 'orders', declare })).status).toBe(status);
  });

  test.each([
    ['orders-prod', 'orders', 'compliant'],
    ['orders', 'orders/1.4.2', 'compliant'],
    ['orders', 'orders-2', 'compliant'],
    ['orders-prod', 'orders-staging', 'undecided'],
    ['orders-1', 'orders-2', 'undecided'],
    ['orders/mcp', 'billing/mcp', 'undecided'],
  ])('the server %s, logged as %s', async (name, logged, status) => {
    expect((await auditAssertion(IDS, [of(logged)], { name })).status).toBe(status);
  });

  test('a log of nothing else cannot be trusted', async () => {
    const { report } = await scanWith('7', { name: 'orders', log: [of('billing')] });
    expect(report.exitReason).toContain('names only another server');
  });

  test('the name beside our own requests is ours, however it is spelled', async () => {
    const server = await loggingServer(({ id, method }) => ({ service: 'shop', method, rpc_id: id ?? 0 }));
    server.write(call(null, { service: 'shop' }), call(null, { service: 'billing' }));
    const result = await scanWith('7.1.2', { ...server.settings, name: 'orders' });
    expect(result.assertion(IDS)).toMatchObject({ status: 'non-compliant', evidence: [{ line: 1 }] });
  });

  test('each server of a fleet is judged on its own part of a shared log', async () => {
    const auditLog = scratchFile('audit.log', jsonLines([of('orders'), of('billing'), of('billing', null)]));
    const inventory = scratchFile('fleet.json', { servers: ['orders', 'billing'].map((name) => ({ name, auditLog })) });
    const { report } = await scan(['--inventory', inventory, '--check', '7.1.2']);
    const statuses = Object.fromEntries(report.servers.map(({ name, results }) => [name, results[0].status]));
    expect(statuses).toEqual({ orders: 'undecided', billing: 'non-compliant' });
    expect(report.exitCode).toBe(1);
  });
});
