import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { millisecondsOf } from '../../src/readers/units.ts';
import { scratchFile } from '../support/cli.ts';
import { reply, testAssertion } from '../support/evidence.ts';
import { scanConfig, scanScripted } from '../support/scripted-server.ts';

const METHOD = 'notifications/tools/list_changed';
const START = Date.UTC(2026, 8, 1);
const emission = (ms: number, more = {}) => ({
  time: new Date(START + ms).toISOString(),
  method: METHOD,
  stream_id: 'a',
  ...more,
});
const logOf = (records) => scratchFile('audit.log', records.map((record) => `${JSON.stringify(record)}\n`).join(''));
const NO_STREAM = { stream_id: undefined };

test.each([
  ['spaced records', 500, [emission(1), emission(601)], 'compliant'],
  ['a short gap', 500, [emission(1), emission(601), emission(701)], 'non-compliant'],
  ['one change sent to two streams', 500, [emission(1), emission(2, { stream_id: 'b' }), emission(601)], 'compliant'],
  [
    'two types at once',
    500,
    [emission(1), emission(2, { method: 'notifications/prompts/list_changed' }), emission(601)],
    'compliant',
  ],
  ['a burst with no stream named', 500, [emission(1, NO_STREAM), emission(2, NO_STREAM)], 'undecided'],
  ['spaced records with no stream named', 500, [emission(1, NO_STREAM), emission(601, NO_STREAM)], 'compliant'],
  ['a burst across two files, newest first', 500, [2101, 4001, 1, 2001].map((ms) => emission(ms)), 'non-compliant'],
  ['files that overlap', 500, [1, 2001, 1, 2001].map((ms) => emission(ms)), 'compliant'],
  ['a gap that is seconds short of a long interval', '1m', [emission(1), emission(55_001)], 'non-compliant'],
  ['one record', 500, [emission(1)], 'undecided'],
  ['an empty log', 500, [], 'undecided'],
  ['the same whole second', 500, [emission(0), emission(0)], 'undecided'],
  ['neighbouring whole seconds', 500, [emission(0), emission(1000)], 'undecided'],
  ['whole seconds far apart', 500, [emission(0), emission(9000)], 'compliant'],
  ['whole seconds under a long interval', '1m', [emission(0), emission(9000)], 'non-compliant'],
  ['a record with no time', 500, [emission(1), emission(9, { time: undefined }), emission(601)], 'undecided'],
  ['a record with a zero time', 500, [emission(1), emission(-START)], 'undecided'],
  ['a change that was held back', 500, [emission(1), emission(9, { event: 'suppressed' }), emission(601)], 'undecided'],
  [
    'a change that is only in a message',
    500,
    [emission(1), { msg: 'sent notifications/resources/list_changed' }, emission(601)],
    'undecided',
  ],
  ['two processes on one stream', 500, [1, 41, 601, 641].map((ms) => emission(ms, { pid: ms % 100 })), 'undecided'],
  ['no interval', 0, [emission(1), emission(601)], 'undecided'],
])('logged-spacing with %s', async (_, listChangedInterval, records, status) => {
  const { assertion } = await scanConfig('5.2.1', { listChangedInterval }, { auditLog: logOf(records) });
  expect(assertion('5.2.1/logged-spacing').status).toBe(status);
});

test.each([
  [null, 'non-compliant'],
  [-1, 'non-compliant'],
  ['2s', 'compliant'],
  ['often', 'undecided'],
  ['never', 'undecided'],
  [true, 'undecided'],
])('an interval of %s', async (listChangedInterval, status) => {
  expect((await scanConfig('5.2.1', { listChangedInterval })).assertion('5.2.1/interval-set').status).toBe(status);
});

test.each([
  ['days apart', [1, 9e7, 2e8], 'undecided'],
  ['one interval apart, once', [1, 502, 9000], 'undecided'],
  ['one interval apart, in a row', [1, 502, 1004], 'compliant'],
])('notifications that are %s', async (_, times, status) => {
  const auditLog = logOf(times.map((ms) => emission(ms)));
  const { check, assertion } = await scanConfig('5.2.1', { listChangedInterval: 500 }, { auditLog });
  expect([assertion('5.2.1/throttle-seen').status, check('5.2.1').status]).toEqual([status, status]);
});

test('an event name alone is no breach, and the mapping says what was sent', async () => {
  const change = emission(5, { method: undefined, event: 'tools_list_changed' });
  const auditLog = logOf([emission(1), change, emission(9, { event: 'suppressed' }), emission(601)]);
  const statusWith = async (log) => {
    const map = { config: { listChangedInterval: '.ms' }, log };
    const { statuses } = await scanConfig('5.2.1', { ms: 500 }, { auditLog, map });
    return [statuses('5.2.1')['logged-spacing'], statuses('5.2.1')['emissions-logged']];
  };
  expect(await statusWith({})).toEqual(['undecided', 'undecided']);
  expect(await statusWith({ listChanged: '.method != null and .event == null' })).toEqual(['compliant', 'compliant']);
});

test('a damaged record holds back a pass', async () => {
  const whole = [emission(1), emission(601)].map((record) => JSON.stringify(record));
  const auditLog = scratchFile('audit.log', [whole[0], whole[0].slice(0, -5), whole[1], ''].join('\n'));
  const { assertion } = await scanConfig('5.2.1', { listChangedInterval: 500 }, { auditLog });
  for (const name of ['logged-spacing', 'emissions-logged']) {
    expect(assertion(`5.2.1/${name}`)).toMatchObject({
      status: 'undecided',
      message: expect.stringContaining('could not be read'),
    });
  }
});

test.each([
  ['500ms', 'non-compliant'],
  ['2s', 'compliant'],
])('an interval of %s where 2 s are approved', async (listChangedInterval, status) => {
  const baseline = scratchFile('baseline.json', { servers: [{ name: 'a', listChangedIntervalMs: 2000 }] });
  const { assertion } = await scanConfig('5.2.1', { listChangedInterval }, { name: 'a', baseline });
  expect(assertion('5.2.1/interval-set').status).toBe(status);
});

test('the baseline gives the interval, unless it is mapped', async () => {
  const baseline = scratchFile('baseline.json', { servers: [{ name: 'a', listChangedIntervalMs: 500 }] });
  expect((await scanConfig('5.2.1', {}, { name: 'a', baseline })).assertion('5.2.1/interval-set').status).toBe(
    'compliant',
  );
  const { assertion } = await scanConfig('5.2.1', { listChangedInterval: '$INTERVAL' }, { name: 'a', baseline });
  expect(assertion('5.2.1/interval-set').status).toBe('undecided');
});

test.each([
  ['1h30m', 5_400_000],
  ['PT24H', 86_400_000],
  ['P1DT1M', 86_460_000],
  [' 2 Days ', 172_800_000],
  ['60', 60_000],
  ['1,000', undefined],
  ['P1M', undefined],
  ['5 moons', undefined],
])('the duration %s', (written, milliseconds) => {
  expect(millisecondsOf(written, 1000)).toBe(milliseconds);
});

test('a server that promises no list changes is exempt, unless its log shows some', async () => {
  const statusWith = async (settings) =>
    (await scanScripted('5.2.1', { 'tools/list': { tools: [] } }, settings)).check('5.2.1').status;
  expect(await statusWith({})).toBe('not-applicable');
  expect(await statusWith({ auditLog: logOf([]) })).toBe('not-applicable');
  expect(await statusWith({ auditLog: logOf([emission(1)]) })).toBe('undecided');
});

test('a promise of list changes on the legacy side counts too', async () => {
  const initialize = { protocolVersion: '2025-11-25', capabilities: { tools: { listChanged: true } } };
  const { check } = await scanScripted('5.2.1', { initialize, 'tools/list': { tools: [] } });
  expect(check('5.2.1').status).toBe('undecided');
});

describe('on a live stream', () => {
  /** `onChange` gets a function that notifies, and the number of changes so far. */
  function scanLive(intervalMs: number, onChange, settings = {}) {
    let [notify, changes] = [(_isLast) => {}, 0];
    const listen = ({ message: { id } }, response) => {
      const _meta = { 'io.modelcontextprotocol/subscriptionId': id };
      const send = (method) =>
        response.write(`data: ${JSON.stringify({ jsonrpc: '2.0', method, params: { _meta } })}\n\n`);
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      send('notifications/subscriptions/acknowledged');
      notify = (isLast) => (send(METHOD), isLast && response.end());
    };
    const handlers = {
      'tools/list': { tools: [] },
      'subscriptions/listen': () => listen,
      'tools/call': async () => (await onChange(notify, ++changes), { content: [] }),
    };
    const inputs = {
      config: scratchFile('server.json', { intervalMs }),
      map: { config: { listChangedInterval: '.intervalMs' } },
      tools: { listChanging: { name: 'refresh' } },
    };
    return scanScripted('5.2.1', handlers, { ...inputs, ...settings }, { listChanged: true });
  }

  test('silence proves no throttle', async () => {
    expect((await scanLive(50, () => {})).of('live-spacing').status).toBe('undecided');
  });

  test('nor does a stream that ends after one notification', async () => {
    const { of } = await scanLive(100, (notify, changes) => changes === 1 && notify(true));
    expect(of('live-spacing').status).toBe('error');
  });

  test('nor does a tool that changes the list only once', async () => {
    const { of } = await scanLive(100, (notify, changes) => changes === 1 && notify());
    expect(of('throttle-seen').status).toBe('undecided');
  });

  test('a debounce that is shorter than the interval fails', async () => {
    let timer: NodeJS.Timeout;
    const { of } = await scanLive(10_000, (notify) => (clearTimeout(timer), (timer = setTimeout(() => notify(), 100))));
    expect(of('live-spacing').status).toBe('non-compliant');
  });

  test('notifications that a proxy may have held back are no finding', async () => {
    const late = (notify, changes) => changes === 5 && setTimeout(() => [notify(), notify()], 600);
    expect((await scanLive(500, late)).of('live-spacing').message).toContain('buffered');
  });

  test('calls that are slower than the interval prove nothing', async () => {
    const { of } = await scanLive(20, (notify, changes) => sleep(200 * changes).then(notify));
    expect(of('live-spacing').message).toContain('too far apart');
  });

  test.each([
    [2, 'compliant'],
    [1, 'undecided'],
  ])('two notifications, of which the log has %d, are %s', async (logged, status) => {
    const auditLog = logOf([]);
    const onChange = (notify, changes) => {
      if (changes <= logged) appendFileSync(auditLog, `${JSON.stringify(emission(changes))}\n`);
      if (changes <= 2) notify();
    };
    expect((await scanLive(50, onChange, { auditLog })).of('emissions-logged').status).toBe(status);
  });

  test('a notification that a live log lacks fails', async () => {
    const settings = { auditLog: logOf([{ event: 'start' }]), declare: { liveLog: true }, probe: { logWait: 0.1 } };
    expect((await scanLive(50, (notify) => notify(), settings)).of('emissions-logged').status).toBe('non-compliant');
  });
});

/** Five calls from time zero on, and when their notifications arrived. */
function heardAt(times: number[], changedAt = [5, 15, 25, 35, 45]) {
  const arrivals = new Map(times.length > 0 ? [[METHOD, times]] : []);
  return { interval: 1000, liveChanges: { calls: [reply({ result: {}, sentAt: 0 })], changedAt, arrivals } };
}

testAssertion('5.2.1/live-spacing', [
  ['an interval apart', heardAt([10, 1010]), 'compliant'],
  ['too early', heardAt([10, 20]), 'non-compliant', '10 ms apart'],
  ['close together, but late', heardAt([1000, 1010]), 'undecided', 'buffered'],
  ['after slow calls', heardAt([10, 1010], [5, 1005]), 'undecided', 'too far apart'],
  ['none', heardAt([]), 'undecided', 'No notification'],
]);
