import { expect, test } from 'vitest';
import { controlOf, exposureOf, isBroad } from '../../src/readers/confinement/host-paths.ts';
import { isWithinNetwork } from '../../src/readers/confinement/networks.ts';
import { definitionOf } from '../support/assertions.ts';
import { container, deployed, fact, running } from '../support/deployment.ts';
import { MISSING, stated, testAssertion } from '../support/evidence.ts';

/** Gives the assertion only what it needs, and nothing for the rest of its needs. */
function testReach(name: string, cases) {
  const needed = (all) => Object.fromEntries(Object.keys(definitionOf(name).needs).map((need) => [need, all[need]]));
  testAssertion(
    name,
    cases.map(([title, all, ...expected]) => [title, needed(all), ...expected]),
  );
}

const CONFINED = {
  account: { uid: 1000, isRoot: false },
  capabilities: [],
  noNewPrivileges: true,
  mandatoryAccess: true,
  seccomp: 'default',
  fileView: 'own',
  egress: [],
};
const ROOT = { account: { uid: 0, isRoot: true }, mandatoryAccess: false };
const SOCKET = '/run/containerd/containerd.sock';

/** What any of the assertions below needs. */
function judging(subject, paths?: string[]) {
  const deployment = subject.pid
    ? deployed([], { process: subject })
    : deployed([subject], { declare: { gateway: true } });
  const scope = { deployment, paths: paths && stated(paths), folderArguments: [], real: (path) => path };
  return { deployment, scope, test: MISSING };
}
const inContainer = (values = {}, more = {}) => container({ ...CONFINED, ...values }, { image: stated('a'), ...more });
const holding = (...capabilities) => judging(inContainer({ capabilities }));
const mounting = (path, paths?) => judging(inContainer({}, { mounts: [fact(path)] }), paths);
const unit = (values) => judging(container({ ...CONFINED, capabilities: ['ALL'], ...values }, { kind: 'systemd' }));

for (const assertion of ['9.2/mechanism', '9.3/files', '4.2.1/default-deny']) {
  testReach(assertion, [
    ['a capability that stays inside', holding('NET_BIND_SERVICE'), 'compliant'],
    ['one that mounts', holding('SYS_ADMIN'), 'undecided', 'SYS_ADMIN'],
    ['one that opens files by handle', holding('DAC_READ_SEARCH'), 'undecided'],
    ['all of them', holding('ALL'), 'undecided', 'every capability'],
    ['capabilities that are not known', judging(inContainer({ capabilities: undefined })), 'undecided'],
    ['a stock profile over an unknown view', judging(inContainer({ fileView: undefined })), 'undecided'],
    ['an ordinary account whose bounding set is whole', unit({}), 'compliant'],
    ['the same, running', judging(running({ ...CONFINED, capabilities: ['SYS_ADMIN', 'SYS_MODULE'] })), 'compliant'],
    ['root whose bounding set is whole', unit(ROOT), 'undecided'],
    [
      'a capability hides no breach',
      judging(inContainer({ capabilities: ['ALL'] }, { mounts: [fact('/')] })),
      'non-compliant',
    ],
  ]);
}

testReach('9.2/mechanism', [
  ['a folder of its own', mounting('/var/lib/orders'), 'compliant'],
  ['the folder of every service', mounting('/var/lib'), 'undecided', 'more than a working directory'],
  ['a disk', mounting('/dev/nvme0n1'), 'undecided'],
  ['a broad folder that is approved', mounting('/var/log', ['/var/log']), 'compliant'],
  ["root among the host's sockets", unit({ ...ROOT, capabilities: [], fileView: 'masked' }), 'undecided', 'sockets'],
]);

for (const assertion of [
  '9.1/no-new-privileges',
  '9.3/privileges',
  '9.3/boundary',
  '9.3/egress',
  '6.3/egress-policy',
]) {
  testReach(assertion, [
    ['a working directory', mounting('/srv/orders'), 'compliant'],
    ["the runtime's socket", mounting(SOCKET), 'undecided', 'take over the host'],
    ["the host's disk", mounting('/dev/sda1'), 'undecided', 'take over the host'],
  ]);
}

testReach('6.3/egress-policy', [
  ['a privileged container', holding('ALL'), 'undecided'],
  [
    'the socket hides no open network',
    judging(inContainer({ egress: 'open' }, { mounts: [fact(SOCKET)] })),
    'non-compliant',
  ],
]);

const granted = (values, path = '/srv/orders') => judging(inContainer(values, { mounts: [fact(path)] }), [path]);

testReach('4.2.1/grants-in-scope', [
  ['an approved mount', granted({}), 'compliant'],
  ["the same among the host's processes", granted({ fileView: undefined }), 'undecided'],
  ['the same, privileged', granted({ fileView: 'host', capabilities: ['ALL'] }), 'undecided'],
]);

const profiled = (...mounts) => judging(container({ ...CONFINED, fileView: 'masked' }, { kind: 'systemd', mounts }));

testReach('4.2.1/default-deny', [
  ['a profile', profiled(), 'compliant'],
  ["a profile, and the runtime's socket", profiled(fact(SOCKET)), 'undecided', 'take over the host'],
]);

testReach('9.3/boundary', [['a mount that is not known', mounting(undefined), 'undecided']]);

const unread = [fact('a key').evidence];
const reachedBy = (way, more = {}) => judging(inContainer({}, { openings: [fact(way)], ...more }));

testReach('9.1/gateway-only', [
  ['a gateway', reachedBy('gateway'), 'compliant'],
  ['an unread key holds that back', reachedBy('gateway', { unread }), 'undecided', 'not read in full'],
  ['and hides no breach', reachedBy('every-address', { unread }), 'non-compliant'],
]);

test.each([
  '//var/run/docker.sock',
  '/var/run/',
  '/run/k3s',
  '/run/user/1000',
  '/run/cri-dockerd.sock',
  '/Users/a/.docker/run',
  '~/.docker',
])("%s holds a runtime's socket", (path) => {
  expect([exposureOf(path), controlOf(path)]).toEqual(Array(2).fill("the container runtime's socket"));
});

test.each([
  ['/etc/', true],
  ['/etc/kubernetes/pki', true],
  ['/home/a/.ssh/id_ed25519', true],
  ['/proc/1/root', true],
  ['/srv/orders/../', true],
  ['/private/etc', true],
  ['/run/user/1000/keyring/ssh', true],
  ['/run/mysqld/mysqld.sock', true],
  ['/etc/orders', false],
  ['/run/orders', false],
  ['/home/a/notes', false],
  ['/data', false],
])('whether %s is broad', (path, expected) => {
  expect([isBroad(path), exposureOf(path)]).toEqual([expected, undefined]);
});

test.each([
  ['app=proxy in namespace team=a,tier=b', 'app=proxy', true],
  ['app=proxy in namespace team=a,tier=b', 'namespace tier=b', true],
  ['namespace team=a,app=proxy', 'app=proxy', false],
])('whether the peer %s lies within %s', (peer, approved, expected) => {
  expect(isWithinNetwork(peer, approved)).toBe(expected);
});
