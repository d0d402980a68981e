import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { scan, scratchFile, spawnTmaegis, tmaegis } from '../support/cli.ts';
import { mockServer, modernServer } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';

const inventory = (content) => ['--inventory', scratchFile('inventory.json', content), '--check', '2.4'];
const statusesOf = ({ report }) =>
  Object.fromEntries(report.servers.map(({ name, results }) => [name, results[0].status]));
const tokensSeenBy = ({ requests }) => [...new Set(requests.map(({ headers }) => headers.authorization))];

test('a dead server and one past its deadline spoil no other', async () => {
  const [good, old, dead, silent] = await Promise.all([
    REAL_SERVERS['SDK 2.6'](),
    REAL_SERVERS['SDK 2.0.0'](),
    mockServer(() => {}),
    mockServer(() => {}),
  ]);
  dead.stop();
  const result = await scan(
    inventory({
      defaults: { timeout: 50 },
      servers: [
        { name: 'good', url: good.url },
        { name: 'old', url: old.url },
        { name: 'dead', url: dead.url },
        { name: 'silent', url: silent.url, deadline: 0.2 },
      ],
    }),
  );
  expect(statusesOf(result)).toEqual({ good: 'compliant', old: 'non-compliant', dead: 'error', silent: 'error' });
  expect(result.report.servers.at(-1).problem).toContain('deadline');
  expect(result.report.summary).toMatchObject({ compliant: 1, 'non-compliant': 1, error: 2 });
  expect(result.code).toBe(3);
});

test('each server gets its own credential or the default, and never TMAEGIS_TOKEN', async () => {
  const [first, second, third] = await Promise.all([modernServer(), modernServer(), modernServer()]);
  const env = { TMAEGIS_TOKEN: 'personal-token', FLEET: 'fleet-token', OWN: 'its-own-token' };
  const servers = [{ url: first.url }, { url: second.url, token: { env: 'OWN' } }];
  await scan(inventory({ defaults: { token: { env: 'FLEET' } }, servers }), env);
  await scan(inventory({ servers: [{ url: third.url }] }), env);
  expect([first, second, third].map(tokensSeenBy)).toEqual([
    ['Bearer fleet-token'],
    ['Bearer its-own-token'],
    [undefined],
  ]);

  const named = await tmaegis(
    ['scan', ...inventory({ servers: [{ url: third.url, token: { env: 'TMAEGIS_TOKEN' } }] })],
    env,
  );
  expect([named.code, tokensSeenBy(third)]).toEqual([2, [undefined]]);
});

test("one server's waivers lift no other's finding", async () => {
  const { url } = await REAL_SERVERS['SDK 2.0.0']();
  const waivers = scratchFile('waivers.json', {
    waivers: [{ check: '2.4', reason: 'Upgrade planned', owner: 'platform', expires: '2999-01-01' }],
  });
  expect((await scan(inventory({ servers: [{ name: 'a', url, waivers }] }))).code).toBe(0);
  expect(
    (
      await scan(
        inventory({
          servers: [
            { name: 'a', url, waivers },
            { name: 'b', url },
          ],
        }),
      )
    ).code,
  ).toBe(1);
});

test.each([
  [['--concurrency', '2', '--host-concurrency', '9'], 2],
  [['--concurrency', '9', '--host-concurrency', '3'], 3],
])('%j scans at most %i servers at once', async (args, limit) => {
  let [open, most] = [0, 0];
  const { origin } = await mockServer(async ({ message }, response) => {
    if (message.method === 'server/discover') {
      most = Math.max(most, ++open);
      await sleep(150);
      open -= 1;
    }
    response.writeHead(401).end();
  });
  const servers = Array.from({ length: 7 }, (_, index) => ({ url: `${origin}/${index}` }));
  await scan([...inventory({ servers }), ...args]);
  expect(most).toBeGreaterThan(1);
  expect(most).toBeLessThanOrEqual(limit);
});

test('Ctrl-C writes what is finished and exits 130', async () => {
  const [good, silent] = await Promise.all([REAL_SERVERS['SDK 2.6'](), mockServer(() => {})]);
  const args = inventory({
    servers: [
      { name: 'a', url: good.url },
      { name: 'b', url: silent.url },
      { name: 'c', url: good.url },
    ],
  });
  const file = join(dirname(args[1]), 'report.json');
  const { child, finished } = spawnTmaegis(['scan', ...args, '--concurrency', '1', '--timeout', '50', '-o', file]);
  await vi.waitFor(() => expect(silent.requests).not.toEqual([]), 30_000);
  child.kill('SIGINT');
  expect((await finished).code).toBe(130);
  const report = JSON.parse(readFileSync(file, 'utf8'));
  expect([statusesOf({ report }), report.unfinished, report.exitCode]).toEqual([{ a: 'compliant' }, ['b', 'c'], 130]);
});

test.each([
  ['servers:\n  - { name: a, url: "URL" }\n  - { name: A, url: "URL" }', /inventory.yaml:3: .*same name/],
  [
    'servers:\n  - { name: a, url: "URL" }\n  - { name: b, url: "URL", token: { env: UNSET } }',
    /inventory.yaml:3: UNSET/,
  ],
  ['servers:\n  - { name: a, url: "URL" }\n  - { name: b, ulr: "URL" }', /inventory.yaml:3: .*"url"/],
  [
    'servers:\n  - { name: a, url: "URL" }\n  - { name: b, url: "URL", auditLog: gone.jsonl }',
    /inventory.yaml:3: .*gone.jsonl/,
  ],
  [
    'servers:\n  - { name: a, url: "URL" }\n  - { name: b, url: "URL", manifest: gone.yaml }',
    /inventory.yaml:3: .*gone.yaml/,
  ],
])('a bad entry is refused, with its line, before any request: %j', async (text, message) => {
  const { url, requests } = await modernServer();
  const file = scratchFile('inventory.yaml', text.replaceAll('URL', url));
  const { code, stderr } = await tmaegis(['scan', '--inventory', file, '--check', '2.4']);
  expect([code, stderr, requests.length]).toEqual([2, expect.stringMatching(message), 0]);
});
