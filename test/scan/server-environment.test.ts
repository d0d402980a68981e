/** A server that we start gets what any program needs, and what the operator names. */
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { scan, scratchFile, tmaegis } from '../support/cli.ts';

const BASICS = { PATH: '/usr/bin', HOME: '/home/ci', LANG: 'C.UTF-8', TMPDIR: '/tmp' };
const JOB = {
  ...BASICS,
  AWS_SECRET_ACCESS_KEY: 'made-up-cloud-key-1',
  HTTPS_PROXY: 'http://ci:made-up-password@127.0.0.1:9',
  NODE_OPTIONS: '--no-warnings',
  TMAEGIS_TOKEN: 'made-up-first-token',
  APP_MODE: 'test',
  APP_TOKEN: 'made-up-orders-token',
};

/** A command that writes down its environment. `extras` are its variables beyond the basics. */
function witness() {
  const seen = scratchFile('environment.json', '');
  const script = scratchFile(
    'server.cjs',
    `require('fs').writeFileSync(${JSON.stringify(seen)}, JSON.stringify(process.env))`,
  );
  const extras = () => {
    const environment = JSON.parse(readFileSync(seen, 'utf8'));
    expect(environment).toMatchObject(BASICS);
    return Object.fromEntries(
      Object.entries(environment).filter(([name]) => !(name in BASICS) && !name.startsWith('__CF')),
    );
  };
  return { command: [process.execPath, script], extras, hasRun: () => readFileSync(seen, 'utf8') !== '' };
}

const settings = (keys: unknown) => ['--settings', scratchFile('settings.yaml', keys)];

describe.each(['scan', 'baseline'])('%s', (command) => {
  test.each([
    [[], {}],
    [
      ['--env', 'APP_MODE', '--env', 'URL=http://db/?a=b', '--env', 'EMPTY='],
      { APP_MODE: 'test', URL: 'http://db/?a=b', EMPTY: '' },
    ],
    [['--env', 'APP_*', '--env', 'APP_MODE=live'], { APP_MODE: 'live', APP_TOKEN: JOB.APP_TOKEN }],
  ])('with %j passes on %j', async (args, passed) => {
    const server = witness();
    await tmaegis([command, ...args, '--', ...server.command], JOB);
    expect(server.extras()).toEqual(passed);
  });
});

test.each([
  ['a list', 'env: [APP_MODE, PORT=08080]'],
  ['a map', 'env:\n  APP_MODE:\n  PORT: 08080\n'],
  ['a map with another source', 'env:\r\n  APP_MODE: { env: APP_MODE }\r\n  PORT: "08080"\r\n'],
])('the settings name variables in %s, and --env adds to them', async (_, text) => {
  const server = witness();
  await tmaegis(['scan', ...settings(text), '--env', 'MORE=1', '--', ...server.command], JOB);
  expect(server.extras()).toEqual({ APP_MODE: 'test', PORT: '08080', MORE: '1' });
});

test('a value from a file or a variable may hold what no header could', async () => {
  const server = witness();
  const env = { KEY: { file: scratchFile('key', 'first line\nsecond line\n') }, GREETING: { env: 'OURS' } };
  await tmaegis(['scan', ...settings({ env }), '--', ...server.command], { ...JOB, OURS: 'Grüße' });
  expect(server.extras()).toEqual({ KEY: 'first line\nsecond line', GREETING: 'Grüße' });
});

test.each([
  ['SERVICE_NAME', 'orders-server', 'orders-server'],
  ['APP_RELEASE', '2.14.0', '2.14.0'],
  ['WORKERS', '1', '1'],
  ['TOKEN_CACHE', '/var/cache/orders', '/var/cache/orders'],
  ['DATABASE_URL', 'postgres://app:Tq4mZ81vk@db.internal:5432/orders', 'postgres://[redacted]@db.internal:5432/orders'],
  ['UPSTREAM', 'made-up-words-7', '[redacted]'],
  ['SERVICE_NAME', 'Tq4mZ81vkWn7pX26hd', '[redacted]'],
])('passed by its name, %s=%s shows as %s', async (name, value, shown) => {
  const script = scratchFile('server.cjs', `console.error('Got', process.env.${name}); process.exit(1)`);
  const args = ['--env', name, '--check', '5.1.1', '--', process.execPath, script];
  expect((await scan(args, { [name]: value })).server.problem).toContain(`"Got ${shown}"`);
});

test("no pattern passes on one of the scanner's credentials", async () => {
  const server = witness();
  await tmaegis(
    ['scan', ...settings({ expiredToken: { env: 'APP_TOKEN' } }), '--env', '*', '--', ...server.command],
    JOB,
  );
  expect(Object.keys(server.extras()).sort()).toEqual([
    'APP_MODE',
    'AWS_SECRET_ACCESS_KEY',
    'HTTPS_PROXY',
    'NODE_OPTIONS',
  ]);
});

test.each([
  ['a token', { token: { env: 'APP_TOKEN' } }],
  ['a header', { headers: { 'x-api-key': { env: 'APP_TOKEN' } } }],
])('nor %s of another server, in whichever shard that is', async (_, credential) => {
  const server = witness();
  const others = ['a', 'b', 'c', 'd'].map((name) => ({ name, command: ['no-such-program'] }));
  const owner = { name: 'orders', command: ['no-such-program'], ...credential };
  const servers = [{ name: 'local', command: server.command, env: ['APP_*'] }, ...others, owner];
  const args = ['scan', '--inventory', scratchFile('fleet.json', { servers }), '--launch', '--check', '5.1.1'];
  for (const total of [1, 2, 3]) {
    for (let index = 1; index <= total; index += 1) await tmaegis([...args, '--shard', `${index}/${total}`], JOB);
    expect(server.extras()).toEqual({ APP_MODE: 'test' });
  }
});

test.each([
  ['APP_MOOD', /APP_MOOD is not set/],
  ['APP_*=1', /takes no value/],
  ['=1', /NAME, NAME=VALUE/],
])('--env %s is a usage error, and nothing starts', async (variable, message) => {
  const server = witness();
  const { code, stderr } = await tmaegis(['scan', '--env', variable, '--', ...server.command], JOB);
  expect([code, stderr, server.hasRun()]).toEqual([2, expect.stringMatching(message), false]);
});
