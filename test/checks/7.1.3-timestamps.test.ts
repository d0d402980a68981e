import { appendFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FileOrder } from '../../checks/07-observability/7.1.3-timestamps.ts';
import { parseTime } from '../../src/readers/logs/time.ts';
import { jsonLines, scanWith, scratchFile, scratchFolder } from '../support/cli.ts';
import { testAssertion } from '../support/evidence.ts';
import { auditAssertion, loggingServer, readLog, tallyOf } from '../support/logs.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  expect((await scanReference({}, ['--check', '7.1.3'])).check('7.1.3').status).toBe('compliant');
});

testFaults('7.1.3');

const stamped = (times) => times.map((time) => ({ time }));
const at = (clock: string) => `2026-07-28T${clock}`;

test('times are read as Date reads them', () => {
  const dates = fc.date({ min: new Date('1990-01-01'), max: new Date('2200-01-01'), noInvalidDate: true });
  fc.assert(
    fc.property(dates, fc.constantFrom('Z', '+05:30', '-08:00'), (date, zone) => {
      const written = date.toISOString().replace('Z', zone);
      expect(parseTime(written).ms).toBe(Date.parse(written));
    }),
    { seed: 1 },
  );
});

test.each([
  [[at('09:30:00Z'), at('09:30:00.123456789Z'), at('11:30:01+02:00')], 'compliant'],
  [['20260728T093000Z'], 'compliant'],
  [[at('09:30:00Z'), '20260728T093000Z'], 'non-compliant'],
  [[at('09:30:00Z'), at('09:30:01')], 'non-compliant'],
  [[1785231000000], 'non-compliant'],
  [['2026-07-28 09:30:00,123'], 'non-compliant'],
  [['2026-02-30T09:30:00Z'], 'non-compliant'],
  [[at('24:30:00Z')], 'non-compliant'],
  [['July 28, 2026'], 'non-compliant'],
])('iso-format of %j', async (times, status) => {
  expect((await auditAssertion('7.1.3/iso-format', stamped(times))).status).toBe(status);
});

test.each([
  ['journald', (message) => ({ __REALTIME_TIMESTAMP: '1785231000000000', MESSAGE: JSON.stringify(message) })],
  [
    'OTLP',
    (message) => {
      const record = { timeUnixNano: '1785231000000000000', body: { stringValue: JSON.stringify(message) } };
      return { resourceLogs: [{ scopeLogs: [{ logRecords: [record] }] }] };
    },
  ],
])('the epoch time of %s fails, unless the record has its own', async (_, wrap) => {
  expect((await auditAssertion('7.1.3/iso-format', [wrap({})])).status).toBe('non-compliant');
  expect((await auditAssertion('7.1.3/iso-format', [wrap({ time: at('09:30:00Z') })])).status).toBe('compliant');
});

const backwards = stamped([at('09:30:01Z'), at('09:30:00Z')]);
const byProcess = (...records) => records.map(([pid, minute]) => ({ pid, time: at(`09:${minute}:00Z`) }));
const interleaved = (key) => [...backwards, ...backwards].map((record, index) => ({ ...record, [key]: index % 2 }));
test.each([
  ['equal times', stamped([at('09:30:00Z'), at('09:30:00.000Z')]), {}, 'compliant'],
  ['instants, not strings', stamped([at('11:30:00+02:00'), at('09:31:00Z')]), {}, 'compliant'],
  [
    'a nanosecond back',
    stamped([at('09:29:00Z'), at('09:30:00.000000002Z'), at('09:30:00.000000001Z')]),
    {},
    'non-compliant',
  ],
  ['two processes', interleaved('pid'), {}, 'compliant'],
  ['a host that may be a header', interleaved('host'), {}, 'undecided'],
  ['two pods', interleaved('k8s.pod.name'), {}, 'compliant'],
  ['two Python workers', interleaved('process'), {}, 'compliant'],
  [
    'a clock that is set back over a restart',
    [1, 1, 2, 2].map((pid, second) => ({ pid, timestamp: `2026-07-28T0${9 - pid}:00:0${second}Z` })),
    {},
    'undecided',
  ],
  ['a restart a minute back', byProcess([1, '30'], [1, '32'], [2, '31'], [2, '33']), {}, 'undecided'],
  ['a worker that flushes late', byProcess([1, '32'], [2, '31'], [2, '33'], [1, '34']), {}, 'compliant'],
  ['a mapped writer', interleaved('box'), { map: { log: { writer: '.box' } } }, 'compliant'],
  ['an export, newest first', [...backwards, ...stamped([at('09:30:00Z'), at('09:00:00Z')])], {}, 'undecided'],
  ['replicas with no key', [...backwards, ...backwards], { declare: { replicas: 2 } }, 'undecided'],
  ['one record', backwards.slice(1), {}, 'undecided'],
])('ordered with %s', async (_, records, settings, status) => {
  expect((await auditAssertion('7.1.3/ordered', records, settings)).status).toBe(status);
});

test('each file is a stream of its own', async () => {
  const auditLog = ['a.log', 'b.log'].map((name) => scratchFile(name, jsonLines(backwards.toReversed())));
  expect((await scanWith('7.1.3', { auditLog })).assertion('7.1.3/ordered').status).toBe('compliant');
});

test.each([
  ['audit.log.1', '09:31', 'undecided'],
  ['audit-2026-07-28.log', '09:31', 'undecided'],
  ['audit.log.1', '09:33', 'compliant'],
  ['errors.log', '09:31', 'compliant'],
])('%s ends at 09:32, and audit.log begins at %s', async (older, begin, status) => {
  const folder = scratchFolder();
  const write = (name, ...clocks) => scratchFile(name, jsonLines(stamped(clocks.map((it) => at(`${it}:00Z`)))), folder);
  const auditLog = [write(older, '09:30', '09:32'), write('audit.log', begin, '09:34')];
  expect((await scanWith('7.1.3', { auditLog })).assertion('7.1.3/ordered').status).toBe(status);
});

const fromNow = (seconds: number) => new Date(Date.now() + seconds * 1000).toISOString();
test.each([
  ['a recent record', () => fromNow(-60), {}, 'compliant'],
  ['an old export', () => fromNow(-3600), {}, 'undecided'],
  ['a record from the future', () => fromNow(3600), {}, 'non-compliant'],
  ['a wider tolerance', () => fromNow(3600), { probe: { clockTolerance: 7200 } }, 'compliant'],
  ['a time with no zone', () => fromNow(3600).slice(0, -1), {}, 'undecided'],
])('current with %s', async (_, time, settings, status) => {
  expect((await auditAssertion('7.1.3/current', stamped([time()]), settings)).status).toBe(status);
});

test('a slow clock shows in a marked record, with the Date header beside it', async () => {
  const server = await loggingServer(({ id }) => ({ id, time: fromNow(-3600) }));
  expect((await scanWith('7.1.3', server.settings)).assertion('7.1.3/current')).toMatchObject({
    status: 'non-compliant',
    message: expect.stringMatching(/\d{4} s before .* Date header/),
  });
});

test('a log with no known time field is undecided until it is mapped', async () => {
  expect((await auditAssertion('7.1.3/present', [{ when: at('09:30:00Z') }])).decidedBy).toBe(
    'map.log.time in the settings',
  );
  expect((await auditAssertion('7.1.3/present', [{}], { map: { log: { time: '.when' } } })).status).toBe(
    'non-compliant',
  );
});

const stepsOf = ({ pairs = 2, ...changes }, declare = {}, log = readLog()) => ({
  times: {
    timeline: {
      pairs,
      dated: 3,
      files: [
        Object.assign(
          new FileOrder(),
          { stepsForward: 1, hasLongStepForward: true, hasStepBackOnOneHost: true },
          changes,
        ),
      ],
    },
    log,
  },
  target: { settings: { declare } },
});
const back = tallyOf('an earlier time');

testAssertion('7.1.3/ordered', [
  ['no step back', stepsOf({}), 'compliant'],
  ['a step back by a named replica', stepsOf({ backwards: back }, { replicas: 2 }), 'non-compliant'],
  ['a step back by the only writer', stepsOf({ backwardsUnnamed: back }), 'non-compliant'],
  ['a step back among unnamed replicas', stepsOf({ backwardsUnnamed: back }, { replicas: 2 }), 'undecided'],
  ['only steps back, in a live file', stepsOf({ backwards: back, stepsForward: 0, hasGrown: true }), 'non-compliant'],
  ['nothing to compare', stepsOf({ pairs: 0 }), 'undecided', 'no two timed records'],
  ['a damaged line', stepsOf({}, {}, readLog({ damaged: tallyOf('damaged') })), 'undecided', 'could not be read'],
]);

test.each([
  ['the same writer', { pid: 1, hostname: 'a' }, 'non-compliant'],
  ['another host', { pid: 1, hostname: 'b' }, 'compliant'],
  ['a pid of another type', { pid: '1', hostname: 'a' }, 'compliant'],
  ['no host', { pid: 1 }, 'compliant'],
])('an earlier time between two records of one writer, from %s', async (_, other, status) => {
  const at = (second: number, writer: object) => ({ timestamp: `2026-07-28T09:30:0${second}Z`, ...writer });
  const first = { pid: 1, hostname: 'a' };
  expect((await auditAssertion('7.1.3/ordered', [at(4, first), at(5, first), at(1, other), at(6, first)])).status).toBe(
    status,
  );
});

test("the slow clock of a second replica is found in the scan's own records", async () => {
  const { url, auditLog } = await loggingServer(({ id, method }) => {
    const isSlow = method === 'tools/list';
    return {
      id,
      method,
      pod: isSlow ? 'b' : 'a',
      timestamp: new Date(Date.now() - (isSlow ? 1_200_000 : 0)).toISOString(),
    };
  });
  expect((await scanWith('7.1.3', { url, auditLog })).assertion('7.1.3/current').status).toBe('non-compliant');
});

test.each(['7.1.3/present', '7.1.1/core-fields'])("%s takes no payload's time for the record's", async (assertion) => {
  const [time, rest] = [at('09:30:00Z'), { event: 'request', server: 'a', correlation_id: 'c1' }];
  const [own, nested] = [
    { ...rest, time },
    { ...rest, data: { time } },
  ];
  expect((await auditAssertion(assertion, [nested, own])).status).toBe('undecided');
  expect((await auditAssertion(assertion, [nested, nested])).status).toBe('compliant');
});

test.each([
  ['Z', 'compliant'],
  ['', 'undecided'],
])('a second record of this moment, with the zone "%s", leaves current %s', async (zone, status) => {
  const now = () => new Date().toISOString();
  const server = await loggingServer((message) => ({ time: now(), request: message }));
  appendFileSync(server.settings.auditLog, `${JSON.stringify({ time: now().replace('Z', zone) })}\n`);
  expect((await scanWith('7.1.3', server.settings)).assertion('7.1.3/current').status).toBe(status);
});
