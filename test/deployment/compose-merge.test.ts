import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { readManifests } from '../../src/readers/manifests/read.ts';
import { scratchFile, scratchFolder } from '../support/cli.ts';
import { outcomes, scanFiles } from '../support/manifests.ts';

const service = (...lines) => `services:\n  orders:\n${lines.map((line) => `    ${line}\n`).join('')}`;
const orders = (...lines) => service('image: orders:1', ...lines);
const SAFE = ['user: "1000"', 'read_only: true'];
const STAGES = 'FROM a AS dev\nUSER root\nFROM dev AS release\nUSER 10001\n';
const BOUND = 'volumes:\n  data: { driver_opts: { type: none, o: bind, device: /srv/orders } }\n';
const INNER = 'networks:\n  inner: { internal: true }\n  outer:\n';

async function expectOutcomes(files: Record<string, string>, expected: Record<string, string>) {
  const result = await scanFiles(files, { baseline: { paths: ['/srv/orders'] }, declare: { gateway: true } });
  expect(outcomes(result, expected)).toEqual(expected);
}

test.each([
  ['build: { context: ., target: dev }', 'build: { args: { A: b } }', 'fail'],
  ['build: { context: ., target: dev }', 'build: .', 'fail'],
  ['build: .', 'build: { target: DEV }', 'fail'],
  ['build: { context: ., target: dev }', 'build: { target: release }', 'pass'],
  ['build: { context: ., target: dev }', 'build: { target: !reset null }', 'pass'],
  ['build: { context: ., target: dev }', 'build: !override { context: . }', 'pass'],
  ['build: { dockerfile: other.Dockerfile }', 'build: { context: . }', 'undecided'],
  ['build: .', 'build: { target: "${STAGE}" }', 'undecided'],
  ['build: .', 'build: { additional_contexts: [release=docker-image://b] }', 'undecided'],
  ['build: .', 'build: { dockerfile_inline: "FROM a\\nUSER 0" }', 'fail'],
])('the user of %j under %j', async (base, override, outcome) => {
  const files = { 'compose.yaml': service(base), 'compose.override.yaml': service(override), Dockerfile: STAGES };
  await expectOutcomes(files, { '9.1/non-root': outcome });
});

test.each<[string, string, string, string, string]>([
  ['an empty value changes nothing', orders(...SAFE), service('user:'), '9.1/non-root', 'pass'],
  [
    'a tag in an anchor',
    orders(...SAFE),
    `x-open: &open\n  read_only: !reset null\n${service('<<: *open')}`,
    '9.1/read-only-root',
    'fail',
  ],
  [
    "a tag of another service on the key's line",
    orders('ports: ["80:80"]'),
    'services: { a: { image: a, network_mode: none, ports: !reset [] }, orders: { ports: ["127.0.0.1:81:80"] } }',
    '9.1/gateway-only',
    'undecided',
  ],
  [
    'a whole service is replaced',
    orders(...SAFE),
    'services:\n  orders: !override { image: a }',
    '9.1/read-only-root',
    'fail',
  ],
  [
    'a whole service is dropped',
    `${orders(...SAFE)}  debug: { image: a }\n`,
    'services:\n  debug: !reset null',
    '9.1/read-only-root',
    'pass',
  ],
  ['an override adds a service', orders(...SAFE), 'services:\n  debug: { image: a }', '9.1/read-only-root', 'fail'],
  ['ports add up', orders('ports: ["80:80"]'), service('ports: ["127.0.0.1:80:80"]'), '9.1/gateway-only', 'fail'],
  [
    'a long mount replaces a short one',
    orders('volumes: ["/:/data/"]'),
    service('volumes: [{ type: tmpfs, target: /data }]'),
    '9.2/mechanism',
    'pass',
  ],
  [
    'an anonymous volume replaces a mount',
    orders('volumes: ["/:/a"]'),
    service('volumes: [/a]'),
    '9.2/mechanism',
    'pass',
  ],
  ['a mount elsewhere replaces none', orders('volumes: ["/:/a"]'), service('volumes: [/b]'), '9.2/mechanism', 'fail'],
  [
    'driver options merge key by key',
    orders('volumes: ["data:/data"]') + BOUND,
    'volumes:\n  data: { driver_opts: { device: / } }',
    '9.2/mechanism',
    'fail',
  ],
  [
    'a list of networks and a block',
    orders('networks: [inner]') + INNER,
    service('networks: { outer: }'),
    '6.3/egress-policy',
    'fail',
  ],
  [
    'one network is left',
    orders('networks: [inner, outer]') + INNER,
    service('networks: { outer: !reset null }'),
    '6.3/egress-policy',
    'pass',
  ],
  [
    'a network is defined anew',
    orders('networks: [inner]') + INNER,
    'networks:\n  inner: !override {}',
    '6.3/egress-policy',
    'fail',
  ],
  [
    'a tag of an extended service clears nothing in the file below',
    orders('volumes: ["/:/a"]'),
    `${service('extends: base')}  base: { image: a, volumes: !override [] }\n`,
    '9.2/mechanism',
    'fail',
  ],
])('%s', async (_, base, override, assertion, outcome) => {
  await expectOutcomes({ 'compose.yaml': base, 'compose.override.yaml': override }, { [assertion]: outcome });
});

test('the documents of one file are merged', async () => {
  await expectOutcomes({ 'compose.yaml': `${orders(...SAFE)}---\n${orders()}` }, { '9.1/read-only-root': 'pass' });
});

test.each([
  ['compose.prod.yaml', [], 'pass'],
  ['production.yaml', [], 'pass'],
  ['compose.prod.yaml', ['init: true\nname: other'], 'undecided'],
  ['docker-compose.yaml', [], 'undecided'],
  ['compose.prod.yaml', ['read_only: true'], 'pass'],
  ['compose.prod.yaml', ['read_only: false'], 'fail'],
  ['other/compose.yaml', [], 'fail'],
])('a second complete file %s with %j', async (name, lines, outcome) => {
  await expectOutcomes(
    { 'compose.yaml': orders(...SAFE), [name]: orders(...lines) },
    { '9.1/read-only-root': outcome },
  );
});

test('two complete files of which neither is the default may be alternatives', async () => {
  const files = { 'compose.staging.yaml': orders(...SAFE), 'compose.prod.yaml': orders() };
  await expectOutcomes(files, { '9.1/read-only-root': 'undecided' });
});

test.each([
  ['compose.yaml', 'compose.prod.yaml', 'fail'],
  ['base.yaml', 'prod.yaml', 'fail'],
  ['common.yaml', 'compose.yaml', 'fail'],
  ['compose.prod.yaml', 'compose.yaml', 'pass'],
  ['docker-compose-prod.yml', 'docker-compose.yml', 'pass'],
  ['override.yaml', 'app.yaml', 'pass'],
])('%s without an image, and then %s as root', async (first, second, outcome) => {
  await expectOutcomes({ [first]: service(...SAFE), [second]: orders('user: root') }, { '9.1/non-root': outcome });
});

test.each([
  ['compose.yaml', orders('cap_drop: [ALL]', 'extends: { file: missing.yaml, service: base }')],
  ['compose.yaml', orders('cap_drop: [ALL]', 'extends: orders')],
  ['compose.override.yaml', service('cap_drop: [ALL]')],
  ['orders.service.d/hardening.conf', '[Service]\nCapabilityBoundingSet=\nEnvironment=MODE=fast\n'],
])('%s passes nothing while what it rests on is out of view: %j', async (name, text) => {
  const result = await scanFiles({ [name]: text }, { args: ['--check', '6.2,9.1'] });
  const expected = { '9.1/capabilities': 'undecided', '6.2/manifests-by-reference': 'undecided' };
  expect(outcomes(result, expected)).toEqual(expected);
});

test.each([
  ['ipc: host', 'fail'],
  ['ipc: private', 'pass'],
  ['cgroup: host', 'fail'],
  ['devices: ["/dev/sda:/dev/xvda:r"]', 'fail'],
  ['devices: [{ source: /dev/mem, target: /dev/a }]', 'fail'],
  ['devices: [/dev/dri, nvidia.com/gpu=all]', 'pass'],
  ['devices: [vendor.example/disk=a]', 'undecided'],
  ['device_cgroup_rules: ["b 8:* rmw"]', 'undecided'],
  ['pid: container:other', 'undecided'],
  ['volumes: [{ type: cluster, source: a, target: /a }]', 'undecided'],
  ['volumes: ["/usr:/usr:ro,rw"]', 'fail'],
  ['secrets: [engine]\nsecrets: { engine: { file: /var/run/docker.sock } }', 'fail'],
  ['secrets: [key]\nsecrets: { key: { file: ./key } }', 'pass'],
  ...[
    ['{ external: true }', 'undecided'],
    ['{ driver: local-persist, driver_opts: { mountpoint: / } }', 'undecided'],
    ['{ driver_opts: { type: nfs, o: addr=192.0.2.1, device: ":/" } }', 'undecided'],
    ['{ driver_opts: { o: "${HOW}", device: / } }', 'undecided'],
    ['{ driver_opts: { type: ext4, device: /dev/sda1 } }', 'fail'],
    ['{ driver_opts: { o: "ro,rbind", device: /etc } }', 'fail'],
    ['{ driver: local, driver_opts: { o: bind, device: /srv/orders } }', 'pass'],
    ['{ driver_opts: { type: tmpfs, device: tmpfs } }', 'pass'],
  ].map(([volume, outcome]) => [`volumes: ["data:/data"]\nvolumes: { data: ${volume} }`, outcome]),
])('what %j reaches', async (line, outcome) => {
  const result = await scanFiles(
    { 'compose.yaml': orders(...SAFE, line) },
    { baseline: { paths: ['/srv/orders'], transport: 'stdio' } },
  );
  expect(outcomes(result, { '9.3/files': outcome })).toEqual({ '9.3/files': outcome });
});

test.each([
  ['security_opt: [systempaths=unconfined]', 'undecided'],
  ['runtime: sysbox-runc', 'undecided'],
  ['runtime: runsc', 'pass'],
  ['provider: { type: cloud }', 'undecided'],
  ['deploy: { sandbox: off }', 'undecided'],
  ['volumes: [{ type: tmpfs, target: /a, shared: true }]', 'undecided'],
  ['restart: always\nvolumes: { a: { mount: / } }', 'undecided'],
  ['x-note: a\nx-more: b', 'pass'],
])('a pass beside %j', async (line, outcome) => {
  await expectOutcomes({ 'compose.yaml': orders(...SAFE, line) }, { '9.1/non-root': outcome });
});

/** Gives only the files that are listed, or else the first. */
async function readProject(files: Record<string, string>, given = Object.keys(files).slice(0, 1)) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) scratchFile(name, text, folder);
  const read = await readManifests(given.map((name) => join(folder, name)));
  const mounts = read.workloads.map(({ name, mounts: all }) => [
    name,
    ...all.map(({ value }) => value?.replace(folder, '')),
  ]);
  return { ...read, mounts };
}

const MOUNTS = 'volumes: ["./data:/data"]';

test('paths of an override start from the first file, and those of an extended or included file from its own', async () => {
  const files = {
    'compose.yaml': `include: [db/compose.yaml]\n${orders('extends: { file: lib/common.yaml, service: orders }')}`,
    'more/compose.override.yaml': service('volumes: ["./logs:/logs"]'),
    'lib/common.yaml': service(MOUNTS),
    'db/compose.yaml': `services:\n  db: { image: a, ${MOUNTS} }`,
  };
  const expected = [
    ['db', '/db/data'],
    ['orders', '/lib/data', '/logs'],
  ];
  for (const given of [Object.keys(files).slice(0, 2), Object.keys(files)]) {
    expect(await readProject(files, given)).toMatchObject({ mounts: expected, gaps: [], files: { length: 4 } });
  }
});

test('a given file of services to extend is exempt', async () => {
  const files = {
    'compose.yaml': service('extends: { file: common.yaml, service: orders }', ...SAFE),
    'common.yaml': orders('user: root'),
  };
  expect((await scanFiles(files)).assertion('9.1/non-root')).toMatchObject({
    status: 'compliant',
    items: { judged: 1, exempt: 1 },
  });
});

test.each([
  ['app.yaml', 'worker', 'fail'],
  ['app.yaml', 'orders', 'pass'],
  ['compose.base.yaml', 'worker', 'pass'],
])('a complete service in %s that %s extends', async (file, heir, outcome) => {
  const extending = `services:\n  ${heir}: { user: "1000", extends: { file: ${file}, service: orders } }`;
  await expectOutcomes({ [file]: orders('user: root'), 'more.yaml': extending }, { '9.1/non-root': outcome });
});

test('an included file has its own overrides and folder', async () => {
  const { mounts } = await readProject({
    'compose.yaml': 'include:\n  - { path: [a.yaml, b.yaml], project_directory: run }',
    'a.yaml': orders('volumes: ["/:/data"]'),
    'b.yaml': service(MOUNTS),
  });
  expect(mounts).toEqual([['orders', '/run/data']]);
});

test.each(['oci://registry.example.com/a:1', '"${STACK}.yaml"', 'broken.yaml', 'other.yaml', '{ env_file: a }'])(
  'an include of %s is a gap',
  async (item) => {
    const files = { 'compose.yaml': `include: [${item}]\n${orders()}`, 'broken.yaml': 'a: [', 'other.yaml': 'a: b' };
    expect((await readProject(files)).gaps).toMatchObject([{ line: 1 }]);
  },
);

test('files that include each other lose no service, and services that extend each other pass nothing', async () => {
  const cycle = { 'compose.yaml': 'include: [a.yaml]', 'a.yaml': `include: [compose.yaml]\n${orders()}` };
  expect((await readProject(cycle)).mounts).toEqual([['orders']]);
  const text = `${orders('extends: b')}  b: { image: a, extends: orders }`;
  await expectOutcomes({ 'compose.yaml': text }, { '9.1/read-only-root': 'undecided', '9.2/mechanism': 'undecided' });
});

test('the last value of a variable is in force, and every value is stored', async () => {
  const files = { 'compose.yaml': orders('environment: [A=1, B=2]'), 'more.yaml': service('environment: { A: 3 }') };
  const { workloads, entries } = await readProject(files, Object.keys(files));
  const shown = (list) => list.map(({ name, value }) => `${name}=${value}`);
  expect([shown(workloads[0].environment), shown(entries)]).toEqual([
    ['A=3', 'B=2'],
    ['A=1', 'B=2', 'A=3'],
  ]);
});

test('a build takes from its contexts', async () => {
  const build =
    'build: { context: ., additional_contexts: { a: docker-image://b:1, c: ./c, d: "https://example.com/d.git" } }';
  const files = { 'compose.yaml': service(build), Dockerfile: 'FROM a\nCOPY --from=c / /\nCOPY --from=e / /' };
  const { workloads } = await readProject(files, Object.keys(files));
  expect(workloads[0].buildSources?.map(({ value }) => value)).toEqual(['b:1', 'https://example.com/d.git', 'e']);
});

test.each([
  ['compose.yaml', 'compose.override.yaml', [], 1],
  ['docker-compose.yml', 'compose.override.yml', [], 1],
  ['compose.yaml', 'compose.override.yaml', ['compose.override.yaml'], 0],
  ['compose.yaml', 'compose.override.yaml', ['compose.prod.yaml'], 0],
  ['rendered.yaml', 'compose.override.yaml', [], 0],
])('%s beside %s, given with %j, leaves %i unread', async (base, override, more, count) => {
  const files = { [base]: orders(), [override]: service('user: root'), 'compose.prod.yaml': service('init: true') };
  const { gaps } = await readProject(files, [base, ...more]);
  expect(gaps.map(({ file = '' }) => basename(file))).toEqual(Array(count).fill(override));
});

test('an override extends a file of the project, not one beside itself', async () => {
  const files = {
    'compose.yaml': orders(),
    'more/prod.override.yaml': service('extends: { file: common.yaml, service: orders }'),
    'common.yaml': service(MOUNTS),
    'more/common.yaml': service('volumes: ["./other:/data"]'),
  };
  const { mounts, gaps } = await readProject(files, Object.keys(files).slice(0, 2));
  expect([mounts.flat().includes('/more/other'), gaps.length]).toEqual([false, 1]);
});

test('included files past the limit on their size are unread', async () => {
  const large = `${orders()}#${'a'.repeat(5 * 2 ** 20)}`;
  const files = { 'compose.yaml': 'include:\n- a.yaml\n- b.yaml', 'a.yaml': large, 'b.yaml': large };
  expect((await readProject(files)).gaps).toMatchObject([{ line: 3 }]);
});

test('the alphabet does not put an override of a folder below its base', async () => {
  const { workloads } = await readProject({ 'dev.yaml': service('user: root'), 'stack.yaml': orders(...SAFE) }, ['.']);
  expect(workloads.map(({ account }) => account.value?.isRoot)).toEqual([true]);
});
