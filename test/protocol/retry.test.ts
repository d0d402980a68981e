import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { type Hiccup, hiccupOf, Retries } from '../../src/protocol/retry.ts';

beforeEach(() => {
  vi.useFakeTimers({ now: Date.UTC(2030, 0, 1), toFake: ['Date'] });
  vi.spyOn(Math, 'random').mockReturnValue(0);
});
afterEach(() => void vi.useRealTimers());

const within = (seconds: number) => new Retries(Date.now() + seconds * 1000);

/** The waits of one request that meets the same hiccup every time. */
function waitsFor(retries: Retries, hiccup: Hiccup, retryAfter?: string) {
  const [waits, nextWait] = [[], retries.forRequest()];
  for (let wait; (wait = nextWait(hiccup, retryAfter)?.milliseconds) !== undefined; vi.setSystemTime(Date.now() + wait))
    waits.push(wait);
  return waits;
}

test('only a status that may pass is a hiccup', () => {
  const statuses = [400, 404, 429, 500, 501, 502, 504, 505, 524];
  const kinds = [undefined, undefined, 'limiter', 'fault', undefined, 'outage', 'outage', undefined, 'outage'];
  expect(statuses.map((status) => hiccupOf(status))).toEqual(kinds);
});

test('the waits double, and after one request has waited in vain the others try once', () => {
  const retries = within(120);
  expect(waitsFor(retries, 'outage')).toEqual([100, 200, 400, 800, 1600, 3200]);
  expect([waitsFor(retries, 'outage'), waitsFor(retries, 'fault')]).toEqual([[100], [100, 200, 400]]);
});

test('a limiter that names no time gets more than a minute', () => {
  expect(waitsFor(within(120), 'limiter').reduce((sum, wait) => sum + wait)).toBeGreaterThan(60_000);
});

test.each([
  ['50', [50_000, 50_000]],
  ['Tue, 01 Jan 2030 00:01:30 GMT', [90_000, 200, 400, 800, 1600]],
  ['121', []],
])('Retry-After: %s is followed up to the deadline', (header, waits) => {
  expect(waitsFor(within(120), 'limiter', header)).toEqual(waits);
});
