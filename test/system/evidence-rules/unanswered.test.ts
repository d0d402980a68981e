/** Each request of the example's scan in turn gets a lasting 503. Nothing that cited its reply may still pass. */
import pLimit from 'p-limit';
import { expect, test, vi } from 'vitest';
import { CHECKS } from '../../../checks/index.ts';
import { HttpClient } from '../../../src/protocol/http.ts';
import { ALL_IDS, scanExample } from '../../support/example.ts';
import { checkOf } from '../../support/reference.ts';

const SPOILED = 'x-test-unavailable';
/** The scans spend most of their time between retries. */
const SCANS_AT_ONCE = 8;

const withoutRandomParts = (label: string) =>
  label.replace(/[\w-]*\d[\w-]{7,}|:\d{4,5}\b/g, (part) => (/^\d{4}-/.test(part) ? part : '*'));

const unavailable = () => ({
  middleware: { audit: (call, next) => (call.headers.has(SPOILED) ? new Response(null, { status: 503 }) : next()) },
});

/** By request. A cleared assertion leaves no evidence in the report, so this listens to the judges. */
async function assertionsCiting() {
  const citing = new Map<string, Set<string>>();
  const spies = CHECKS.flatMap(({ id, assertions }) =>
    Object.entries(assertions).map(([name, assertion]) => {
      const { judge } = assertion;
      return vi.spyOn(assertion, 'judge').mockImplementation((gathered) => {
        const verdict = judge(gathered);
        const exchanges = verdict.evidence.filter(({ kind }) => kind === 'exchange');
        for (const { summary } of verdict.status === 'undecided' ? [] : exchanges) {
          const label = withoutRandomParts(summary.split(' → ')[0]);
          // Plain HTTP to the TLS port gets no reply that could be replaced.
          if (label.includes('http://')) continue;
          citing.set(label, (citing.get(label) ?? new Set()).add(`${id}/${name}`));
        }
        return verdict;
      });
    }),
  );
  await scanExample(ALL_IDS);
  for (const spy of spies) spy.mockRestore();
  return citing;
}

test('no assertion is compliant or cleared after a reply that it cited became a lasting 503', async () => {
  const citing = await assertionsCiting();
  expect(citing.size).toBeGreaterThan(80);

  const spoiledAt = new Map<string, { label: string; hits: number }>();
  const deliver = Reflect.get(HttpClient.prototype, 'deliver');
  vi.spyOn(HttpClient.prototype, 'deliver').mockImplementation(function (pending, request) {
    const spoiled = spoiledAt.get(request.url.origin);
    if (spoiled?.label !== withoutRandomParts(pending.exchange.label)) return deliver.call(this, pending, request);
    spoiled.hits += 1;
    return deliver.call(this, pending, { ...request, headers: { ...request.headers, [SPOILED]: '1' } });
  });

  const standing = await pLimit(SCANS_AT_ONCE).map(citing, async ([label, names]) => {
    const spoiled = { label, hits: 0 };
    const aim = ({ endpoint }) => spoiledAt.set(endpoint.url.origin, spoiled);
    const result = await scanExample([...names].map(checkOf), aim, { parts: [unavailable] });
    if (spoiled.hits === 0) return [`${label} was not sent again`];
    const stands = (name: string) =>
      result.assertion(name)?.status === 'compliant' ||
      result.check(checkOf(name)).cleared?.includes(name.split('/')[1]);
    return [...names].filter(stands).map((name) => `${name} stands without ${label}`);
  });
  expect(standing.flat()).toEqual([]);
});
