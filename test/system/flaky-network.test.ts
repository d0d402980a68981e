/** Random 503s, rate limits and resets change no verdict. */
import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { scan } from '../support/cli.ts';
import { gatewayTo, verdictsOf } from '../support/gateway.ts';
import { REAL_SERVERS, TASK_TOKENS } from '../support/real-servers.ts';
import { referenceServer } from '../support/reference.ts';

const SCANS = 30;
const HICCUPS = [
  (response) => response.writeHead(503).end('Service Unavailable'),
  (response) => response.socket.resetAndDestroy(),
  (response) => response.writeHead(429).end(),
  (response) => response.writeHead(403).end('API rate limit exceeded'),
  // The server has acted by then, and only its reply is lost.
  async (response, forward) => (await forward()) && response.writeHead(503).end(),
  async (response, forward) => (await forward()) && response.socket.resetAndDestroy(),
];

const SERVERS = {
  ...REAL_SERVERS,
  async 'the reference server'() {
    const { url, tokens } = await referenceServer();
    return { url: url.href, env: { TMAEGIS_TOKEN: tokens.token, TMAEGIS_OTHER_TOKEN: tokens.otherToken } };
  },
};
const NAMES = [
  'the reference server',
  'SDK 2.6',
  'SDK 2.6, tasks',
  'SDK 1, stateful',
  'SDK 1, stateless',
  'server-everything, HTTP',
  'server-everything, SSE',
];

test.each(NAMES.flatMap((name) => [1, 5].map((percent) => [name, percent] as const)))(
  `%s gives ${SCANS} scans the verdicts of a clean one when %i in 100 replies fail`,
  async (name, percent) => {
    const server = await SERVERS[name]();
    const env = server.env ?? (name.includes('tasks') ? TASK_TOKENS : {});
    let [seed, requests, hiccups] = [0, 0, 0];
    const { url } = await gatewayTo(server.url, (_, response, forward) => {
      const dice = createHash('sha256').update(`${seed} ${++requests}`).digest();
      if (seed === 0 || dice.readUInt32BE() / 2 ** 32 >= percent / 100) return false;
      hiccups += 1;
      return HICCUPS[dice[4] % HICCUPS.length](response, forward);
    });
    const verdicts = async () => verdictsOf(await scan(['--url', url, '--include-manual'], env));
    const clean = await verdicts();
    expect(clean.filter((line) => line.endsWith('error'))).toEqual([]);
    const changed = [];
    for (seed = 1; seed <= SCANS; seed += 1, requests = 0) {
      const flaky = await verdicts();
      const [gained, lost] = [
        flaky.filter((line) => !clean.includes(line)),
        clean.filter((line) => !flaky.includes(line)),
      ];
      if (gained.length + lost.length > 0) changed.push({ seed, gained, lost });
    }
    expect(changed, JSON.stringify(changed)).toEqual([]);
    expect(hiccups).toBeGreaterThan(5);
  },
);
