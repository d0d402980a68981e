import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { secrets } from '../../src/check.ts';
import { readManifests } from '../../src/readers/manifests/read.ts';
import { scratchFile, scratchFolder } from '../support/cli.ts';
import { outcomes, scanFiles } from '../support/manifests.ts';

const HARDENED = [
  'user: "10001"',
  'read_only: true',
  'cap_drop: [ALL]',
  'security_opt: ["no-new-privileges:true", apparmor=docker-default]',
];
const block = (name, ...lines) => `  ${name}:\n${lines.map((line) => `    ${line}\n`).join('')}`;
const orders = (...lines) => `services:\n${block('orders', 'image: orders:1', ...lines)}`;
const override = (...lines) => `services:\n${block('orders', ...lines)}`;
const HEADER_KEY = 'Zq8vLm2Xr7Tk9Wp4';
const INNER = 'networks:\n  inner: { internal: true }\n  outer:\n';

const CASES: [string, string | string[], Record<string, string>][] = [
  [
    'a hardened service passes',
    orders(...HARDENED),
    {
      '9.1/non-root': 'pass',
      '9.1/read-only-root': 'pass',
      '9.1/capabilities': 'pass',
      '9.1/no-new-privileges': 'pass',
      '9.1/kernel-profiles': 'pass',
    },
  ],
  [
    'a bare service',
    orders(),
    {
      '9.1/non-root': 'undecided',
      '9.1/read-only-root': 'fail',
      '9.1/capabilities': 'fail',
      '9.1/no-new-privileges': 'fail',
      '9.1/kernel-profiles': 'undecided',
      '6.3/egress-policy': 'fail',
    },
  ],
  ['0:1000 is root', orders('user: 0:1000'), { '9.1/non-root': 'fail' }],
  ['a name is not resolved', orders('user: app'), { '9.1/non-root': 'undecided' }],
  [
    'a default of a variable is not taken',
    orders('user: ${UID:-1000}', 'read_only: ${RO:-true}', 'ports: ["${PORT:-80}:80"]', 'volumes: ["${DATA:-./a}:/a"]'),
    {
      '9.1/non-root': 'undecided',
      '9.1/read-only-root': 'undecided',
      '9.1/gateway-only': 'undecided',
      '4.2.1/grants-in-scope': 'undecided',
    },
  ],
  [
    'options that turn things off',
    orders('security_opt: ["no-new-privileges=false", "seccomp:unconfined"]'),
    { '9.1/no-new-privileges': 'fail', '9.1/kernel-profiles': 'fail' },
  ],
  ['AppArmor off', orders('security_opt: [apparmor=unconfined]'), { '9.1/kernel-profiles': 'fail' }],
  ['privileged', orders(...HARDENED, 'privileged: yes'), { '9.1/capabilities': 'fail', '9.1/kernel-profiles': 'fail' }],
  ['an anchor is merged', `x-safe: &safe\n  read_only: true\n${orders('<<: *safe')}`, { '9.1/read-only-root': 'pass' }],
  [
    'extends in the same file',
    orders(...HARDENED) + block('copy', 'extends: orders'),
    { '9.1/read-only-root': 'pass' },
  ],
  ['extends another file', override('extends: { file: a.yaml, service: a }'), { '9.1/read-only-root': 'undecided' }],
  ['include hides services', `include: [a.yaml]\n${orders(...HARDENED)}`, { '9.1/read-only-root': 'undecided' }],
  [
    'an override is merged',
    [orders(...HARDENED), override('read_only: false')],
    { '9.1/read-only-root': 'fail', '9.1/capabilities': 'pass' },
  ],
  [
    'an override alone shows no breach by omission',
    orders() + block('cache', 'restart: always'),
    { '9.1/read-only-root': 'undecided', '6.3/egress-policy': 'undecided' },
  ],
  [
    '!reset drops a setting',
    [orders(...HARDENED), override('cap_drop: !reset []', 'read_only: !reset null')],
    { '9.1/capabilities': 'fail', '9.1/read-only-root': 'fail' },
  ],
  [
    '!override replaces a list',
    [orders('ports: ["80:80"]'), override('ports: !override ["127.0.0.1:80:80"]')],
    { '9.1/gateway-only': 'pass' },
  ],
  ...[
    ['bridge', 'pass'],
    ['macvlan', 'undecided'],
  ].map(([driver, outcome]) => [
    `a network with the driver ${driver}`,
    `${orders('ports: ["127.0.0.1:80:80"]')}networks:\n  default: { driver: ${driver} }\n`,
    { '9.1/gateway-only': outcome },
  ]),
  [
    'an override replaces a mount',
    [orders('volumes: ["/:/a"]'), override('volumes: ["/srv/orders:/a:ro"]')],
    { '4.2.1/grants-in-scope': 'pass' },
  ],
  [
    'a service behind a profile may not run',
    orders(...HARDENED) + block('debug', 'image: a', 'profiles: [dev]'),
    { '9.1/read-only-root': 'undecided' },
  ],
  ...['8080', '"80:80"', '"0.0.0.0:80:80"', '"[::]:80:80"', '{ target: 80, published: 80 }'].map((port) => [
    `${port} is published`,
    orders(`ports: [${port}]`),
    { '9.1/gateway-only': 'fail' },
  ]),
  ...['"127.0.0.1:80:80"', '"[::1]:80:80/tcp"', '"127.0.0.1:${PORT:-80}:80"', '{ target: 80, host_ip: 127.0.0.1 }'].map(
    (port) => [`${port} is not`, orders(`ports: [${port}]`), { '9.1/gateway-only': 'pass' }],
  ),
  [
    "the gateway's port is not held against the server",
    orders() + block('gateway', 'image: a', 'ports: ["443:443"]'),
    { '9.1/gateway-only': 'undecided' },
  ],
  [
    'an internal network',
    orders('networks: [inner]') + INNER,
    { '6.3/egress-policy': 'pass', '6.3/direct-blocked': 'not-applicable' },
  ],
  [
    "the engine's own network",
    `${orders('networks: [inner]')}networks:\n  inner: { internal: true, name: host }\n`,
    { '6.3/egress-policy': 'undecided' },
  ],
  [
    'a rule that opens disks',
    orders('networks: [inner]', 'device_cgroup_rules: ["b 8:* rmw"]') + INNER,
    { '6.3/egress-policy': 'undecided' },
  ],
  ['one outer network is enough', orders('networks: [inner, outer]') + INNER, { '6.3/egress-policy': 'fail' }],
  ['a network that is defined elsewhere', orders('networks: [inner]'), { '6.3/egress-policy': 'undecided' }],
  ['an approved resolver', orders('dns: 192.0.2.53'), { '6.3/resolvers-approved': 'pass' }],
  [
    'a mounted resolv.conf replaces the listed resolvers',
    orders('dns: 192.0.2.53', 'volumes: ["./resolv.conf:/etc/resolv.conf:ro"]'),
    { '6.3/resolvers-approved': 'undecided' },
  ],
  ['a device may be a disk', orders('devices: [/dev/sda1]'), { '9.2/mechanism': 'undecided' }],
  [
    'a hook has rights of its own',
    orders(...HARDENED, 'post_start: [{ command: chown, user: root, privileged: true }]'),
    { '9.1/non-root': 'fail', '9.1/capabilities': 'fail' },
  ],
  [
    "a variable may raise a hook's rights",
    orders(...HARDENED, 'post_start: [{ command: chown, user: "${AS}", privileged: "${RAISE}" }]'),
    { '9.1/non-root': 'undecided', '9.1/capabilities': 'undecided' },
  ],
  [
    "a variable in a hook hides none of the service's own rights",
    orders('user: root', 'post_start: [{ command: chown, user: "${AS}", privileged: "${RAISE}" }]'),
    { '9.1/non-root': 'fail', '9.1/capabilities': 'fail' },
  ],
  [
    'a variable for privileged hides no breach',
    orders('privileged: ${RAISE}', 'security_opt: [seccomp=unconfined]', 'volumes: ["/:/host"]'),
    { '9.1/capabilities': 'fail', '9.1/kernel-profiles': 'fail', '9.2/mechanism': 'fail' },
  ],
  [
    'a variable for privileged holds back a pass',
    orders(...HARDENED, 'privileged: ${RAISE}'),
    { '9.1/capabilities': 'undecided', '9.1/kernel-profiles': 'undecided', '9.2/mechanism': 'undecided' },
  ],
  [
    'capabilities that another file may drop are no breach beside such a variable',
    orders('privileged: ${RAISE}', 'extends: { file: base.yaml, service: base }'),
    { '9.1/capabilities': 'undecided' },
  ],
  ...['pid: host', 'pid: ${PID_MODE}', 'use_api_socket: ${ENGINE}'].map((line) => [
    `${line} may open the host`,
    orders(line),
    { '9.2/mechanism': 'undecided' },
  ]),
  [
    'a seccomp profile that may only log',
    orders('security_opt: [seccomp=./audit.json, apparmor=docker-default]'),
    { '9.1/kernel-profiles': 'undecided' },
  ],
  ['another resolver', orders('dns: [192.0.2.53, 198.51.100.1]'), { '6.3/resolvers-approved': 'fail' }],
  ['named volumes are not host paths', orders('volumes: ["data:/data", /cache]'), { '4.2.1/grants-in-scope': 'pass' }],
  [
    'unless their driver binds one',
    `${orders('volumes: ["data:/data"]')}volumes:\n  data: { driver_opts: { o: bind, device: / } }`,
    { '9.2/mechanism': 'fail' },
  ],
  ...[
    '"~:/a"',
    '"${HOME}:/a:ro"',
    '"/var/run/docker.sock:/a"',
    "'C:\\Users\\a:/a'",
    '{ type: bind, source: /etc, target: /a }',
  ].map((volume) => [`${volume} is out of scope`, orders(`volumes: [${volume}]`), { '4.2.1/grants-in-scope': 'fail' }]),
];

test.each(CASES)('%s', async (_, texts, expected) => {
  const files = Object.fromEntries([texts].flat().map((text, index) => [`compose-${index}.yaml`, text]));
  const result = await scanFiles(files, {
    baseline: { paths: ['/srv/orders'], resolvers: ['192.0.2.0/24'] },
    declare: { gateway: true },
  });
  expect(outcomes(result, expected)).toEqual(expected);
});

test('a named server behind a gateway that is also its proxy', async () => {
  const files = {
    'compose.yaml':
      orders(...HARDENED, 'networks: [inner]') +
      block('edge', 'image: a', 'ports: ["443:443"]', 'networks: [inner, outer]') +
      INNER,
  };
  const declare = { gateway: true, workloads: ['orders'] };
  const expected = { '9.1/gateway-only': 'pass', '9.1/read-only-root': 'pass', '6.3/egress-policy': 'pass' };
  expect(outcomes(await scanFiles(files, { declare, baseline: { destinations: ['edge'] } }), expected)).toEqual(
    expected,
  );
  expect((await scanFiles(files, { declare })).assertion('6.3/egress-policy').decidedBy).toBe(
    'destinations in the baseline',
  );
});

test.each([
  [block('db', 'image: postgres:16'), 'undecided'],
  [block('db', 'image: postgres:16', 'ports: ["5432:5432"]'), 'undecided'],
  [block('gateway', 'image: a'), 'undecided'],
  [block('front', 'image: registry.example.com:5000/library/traefik:v3', 'ports: ["80:80"]'), 'compliant'],
])('the only neighbour is %j', async (neighbour, status) => {
  const declare = { gateway: true, workloads: ['orders'] };
  const result = await scanFiles({ 'compose.yaml': orders(...HARDENED) + neighbour }, { declare });
  expect(result.assertion('9.1/gateway-only').status).toBe(status);
  expect(result.check('9.1').status).not.toBe('compliant');
  expect(result.assertion('9.1/non-root')).toMatchObject({
    declared: true,
    items: { judged: 1, exempt: 1, unread: 0 },
  });
});

test('a sign-off is bound to the images and the confinement, and to nothing else', async () => {
  const digestOf = async (text) => (await scanFiles({ 'compose.yaml': text })).assertion('6.3/direct-blocked').digest;
  const signed = await digestOf(orders('volumes: ["./a:/a"]'));
  expect(signed).toMatch(/^sha256:/);
  expect(await digestOf(`# moved\n${orders('volumes: ["./a:/a"]', 'environment: [A=1]')}`)).toBe(signed);
  for (const changed of [orders().replace(':1', ':2'), orders('ports: ["80:80"]'), orders() + block('b', 'image: b')]) {
    expect(await digestOf(changed)).not.toBe(signed);
  }
});

test.each([
  ['the baseline', { transport: 'stdio' }, ['command: serve --transport http']],
  ['a command behind a published port', undefined, ['command: bridge -- serve --transport stdio', 'ports: ["80:80"]']],
])('%s cannot make an HTTP server a stdio one', async (_, baseline, lines) => {
  expect((await scanFiles({ 'compose.yaml': orders(...lines) }, { baseline })).check('9.1').status).toBe(
    'non-compliant',
  );
});

test('no declared sandbox holds a privileged container', async () => {
  const result = await scanFiles(
    { 'compose.yaml': orders('privileged: true', 'user: root') },
    { declare: { fileConfinement: 'other' } },
  );
  expect(result.assertion('9.2/mechanism').status).toBe('non-compliant');
});

test('a declared firewall leaves open egress to a person', async () => {
  const result = await scanFiles({ 'compose.yaml': orders() }, { declare: { egressFirewall: true } });
  expect(result.assertion('6.3/egress-policy')).toMatchObject({ status: 'undecided', attestable: true });
});

test('a link inside the approved folder is followed', async () => {
  const folder = scratchFolder();
  symlinkSync('/', join(folder, 'link'));
  const result = await scanFiles(
    { 'compose.yaml': orders(`volumes: ["${folder}/link:/a"]`) },
    { baseline: { paths: [folder] } },
  );
  expect(result.assertion('4.2.1/grants-in-scope')).toMatchObject({
    status: 'non-compliant',
    message: expect.stringContaining('a link to /'),
  });
});

test.each([
  ['FROM a\nUSER 1000:0', 'pass'],
  ['FROM a\nUSER 1000\nuser root', 'fail'],
  ['FROM scratch\nCOPY a /', 'fail'],
  ['FROM a', 'undecided'],
  ['FROM a AS build\nUSER 1000\nFROM b', 'undecided'],
  ['FROM a AS Base\nUSER 1000\nFROM base', 'pass'],
  ['FROM a\nRUN true && \\\n  # note\n  useradd -r app\nUSER app', 'pass'],
  ['FROM a\nRUN useradd -o -u 0 app\nUSER app', 'fail'],
  ['ARG U=1000\nFROM a\nUSER $U', 'undecided'],
  ["FROM a\nUSER 0\nRUN <<'EOF' sh\nUSER 1000\nEOF\n", 'fail'],
  ['# escape=`\nFROM a\nRUN a `\n  b\nWORKDIR C:\\\nUSER 1000', 'pass'],
])('the user of %j', async (text, outcome) => {
  const expected = { '9.1/non-root': outcome, '9.1/read-only-root': 'undecided', '6.3/egress-policy': 'undecided' };
  expect(outcomes(await scanFiles({ Dockerfile: text }), expected)).toEqual(expected);
});

test('a service takes the user of the Dockerfile that it builds, unless it sets one', async () => {
  const statusWith = async (...lines) =>
    (
      await scanFiles({ 'compose.yaml': override('build: app', ...lines), 'app/Dockerfile': 'FROM a\nUSER root' })
    ).assertion('9.1/non-root').status;
  expect([await statusWith(), await statusWith('user: "1000"')]).toEqual(['non-compliant', 'compliant']);
});

test.for([
  ['Dockerfile', `FROM a\nRUN echo $(curl -H "X-Api-Key: ${HEADER_KEY}" api.example.com)`],
  ['compose.yaml', orders(`command: 'echo $(curl -H "X-Api-Key: ${HEADER_KEY}" api.example.com)'`)],
  ['a.service', `[Service]\nExecStart=echo $(curl -H "X-Api-Key: ${HEADER_KEY}" api.example.com)`],
])('a secret inside a command substitution is found in %s', async ([name, text]) => {
  const { commands } = await readManifests([scratchFile(name, text)]);
  expect(commands[0].value).toEqual(['echo', '$(curl', '-H', `X-Api-Key: ${HEADER_KEY}`, 'api.example.com)']);
  expect(await secrets.findSecrets(commands[0].value)).toMatchObject([{ certainty: 'confirmed', value: HEADER_KEY }]);
});

test('exposes the commands and values of both', async () => {
  const { commands, entries } = await readManifests([
    scratchFile('compose.yaml', orders('command: node "a b.js"', 'environment: [A=x=y, B]')),
    scratchFile(
      'Dockerfile',
      'FROM --platform=linux a:1 AS one\nARG C=2\nENV D="x y" E=3\nENV F old form\nCOPY --from=b:2 / /\nFROM one\nCMD ["a", "b"]',
    ),
  ]);
  expect(commands.map(({ value }) => value)).toEqual([
    ['node', 'a b.js'],
    ['a', 'b'],
  ]);
  expect(entries.map(({ name, form, value }) => (form === 'literal' ? `${name}=${value}` : name))).toEqual([
    'A=x=y',
    'B',
    'C=2',
    'D=x y',
    'E=3',
    'F=old form',
  ]);
});

test('a sign-off is bound to the name of a seccomp profile', async () => {
  const digestWith = async (profile) =>
    (await scanFiles({ 'compose.yaml': orders(`security_opt: ["seccomp=${profile}"]`) })).assertion(
      '6.3/direct-blocked',
    ).digest;
  expect(await digestWith('no-exec.json')).not.toBe(await digestWith('stock.json'));
});

test.each([
  ['envoy', []],
  ['cloudflare/cloudflared', ['peer']],
])('%s on the loopback of a service opens it to %j', async (image, expected) => {
  const text = orders() + block('side', `image: ${image}`, 'network_mode: service:orders');
  const { workloads } = await readManifests([scratchFile('compose.yaml', text)]);
  expect(workloads[0].openings.map(({ value }) => value)).toEqual(expected);
});
