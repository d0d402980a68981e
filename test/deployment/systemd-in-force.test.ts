import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readManifests } from '../../src/readers/manifests/read.ts';
import { scratchFile, scratchFolder } from '../support/cli.ts';
import { outcomes, scanFiles } from '../support/manifests.ts';

const SANDBOX = `[Service]
ExecStart=/opt/orders/server
User=10001
NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=strict
ProtectHome=yes
SystemCallFilter=@system-service
AppArmorProfile=orders
IPAddressDeny=any
IPAddressAllow=localhost
ReadWritePaths=/srv/orders
`;
const ASSERTIONS = {
  user: '9.1/non-root',
  root: '9.1/read-only-root',
  capabilities: '9.1/capabilities',
  escalation: '9.1/no-new-privileges',
  profiles: '9.1/kernel-profiles',
  gateway: '9.1/gateway-only',
  egress: '6.3/egress-policy',
  files: '4.2.1/grants-in-scope',
};
const START = (prefix) => `ExecStart=\nExecStart=${prefix}/opt/orders/server`;

async function expectOutcomes(path: string, lines: string, wanted: Record<string, string>) {
  const expected = Object.fromEntries(Object.entries(wanted).map(([name, outcome]) => [ASSERTIONS[name], outcome]));
  const inputs = { baseline: { paths: ['/srv/orders'], destinations: ['localhost'] }, declare: { gateway: true } };
  expect(outcomes(await scanFiles({ [path]: SANDBOX + lines }, inputs), expected)).toEqual(expected);
}

test.each<[string, Record<string, string>]>([
  ['', Object.fromEntries(Object.keys(ASSERTIONS).map((name) => [name, 'pass']))],
  ['NoNewPrivileges=\nProtectSystem=', { escalation: 'pass', root: 'pass' }],
  ['NoNewPrivileges=nope\nProtectSystem=Full', { escalation: 'pass', root: 'pass' }],
  ['ProtectSystem=no\nProtectSystem=strict # why', { root: 'fail' }],
  ['IPAddressDeny=\nPrivateNetwork=yes\nPrivateNetwork=', { egress: 'pass' }],
  ['IPAddressDeny=\nPrivateNetwork="yes"', { egress: 'fail' }],
  ['User=', { user: 'fail' }],
  ['SystemCallFilter=', { profiles: 'fail' }],
  ['BindPaths=/\nBindReadOnlyPaths=', { files: 'pass' }],
  ['ReadWritePaths=/\nReadWriteDirectories=', { root: 'pass' }],
  ['ReadWritePaths=//etc/', { root: 'fail' }],
  ['ReadWritePaths=data', { files: 'pass' }],
  ['CapabilityBoundingSet="" none SYS_ADMIN', { capabilities: 'pass' }],
  ['CapabilityBoundingSet=21', { capabilities: 'fail' }],
  ['CapabilityBoundingSet=~typo', { capabilities: 'fail' }],
  ['CapabilityBoundingSet=cap_mknod\nPrivateDevices=yes', { capabilities: 'pass' }],
  ['SystemCallFilter=\nSystemCallFilter=~@mount', { profiles: 'pass' }],
  ['SystemCallFilter=\nSystemCallFilter=~@mount,@swap', { profiles: 'fail' }],
  ['SystemCallFilter=\nSystemCallFilter=~@mount\nSystemCallFilter=@mount', { profiles: 'fail' }],
  ['IPAddressAllow=api.example.com', { egress: 'pass' }],
  ['IPAddressDeny=\nIPAddressDeny=all', { egress: 'fail' }],
  ['IPAddressDeny=\nRestrictAddressFamilies=AF_UNIX af_inet', { egress: 'fail' }],
  ['IPAddressDeny=\nRestrictAddressFamilies=AF_INET\nRestrictAddressFamilies=none', { egress: 'pass' }],
  ['IPAddressDeny=\nRestrictAddressFamilies=none\nRestrictAddressFamilies=~AF_PACKET', { egress: 'fail' }],
  ['IPAddressDeny=\nRestrictNetworkInterfaces=lo', { egress: 'undecided' }],
  ['Slice=apps.slice', { egress: 'undecided', gateway: 'undecided' }],
  ['PrivateNetwork=yes\n[Unit]\nJoinsNamespaceOf=vpn.service', { egress: 'undecided', gateway: 'undecided' }],
  ['PrivateNetwork=yes\nNetworkNamespacePath=/run/netns/a', { egress: 'undecided', gateway: 'undecided' }],
  ['[Unit]\nUser=root\n[service]\nUser=root\n[X-Notes]\nA=b', { user: 'pass' }],
  ['Environment=A=b\\\\\nUser=root', { user: 'fail' }],
  ['Environment=A=b \\ \nUser=root', { user: 'fail' }],
  ['Environment=A=b \\\n# note\nUser=root', { user: 'pass' }],
  [START('!!'), { user: 'pass', root: 'pass' }],
  [START('-!'), { user: 'fail', root: 'pass' }],
  [
    'ExecStart=\nExecStart="+/opt/a b"',
    { user: 'fail', escalation: 'fail', egress: 'undecided', gateway: 'undecided' },
  ],
  [`${START('+')}\nIPAddressDeny=\nRestrictAddressFamilies=AF_UNIX`, { egress: 'fail' }],
  [`Type=oneshot\n${START('+')}\nExecStart=/bin/true`, { user: 'fail' }],
  ['ExecStart=/bin/a ; +/bin/b', { user: 'fail' }],
  ['ExecStart=/bin/sh -c "a ; +b"', { user: 'pass' }],
  ['ExecStartPre=/bin/a', { user: 'pass' }],
  ['ExecStartPre=+/bin/a', { user: 'undecided', root: 'undecided', egress: 'pass' }],
  ['ExecStartPre=+/bin/a\nExecStartPre=', { user: 'pass' }],
  ['ExecStopPost=!/bin/a', { user: 'undecided', root: 'pass' }],
  ['ExecReload=+/bin/a\nProtectSystem=no', { root: 'fail' }],
  ['PermissionsStartOnly=yes\nExecStartPre=/bin/a', { user: 'undecided' }],
  ['ExecStartPre=/usr/bin/docker run --rm -v /:/host a', { files: 'fail' }],
  ['User=\nDynamicUser=yes\nProtectSystem=no\n[Install]\nWantedBy=default.target', { user: 'pass', root: 'pass' }],
  ['SupplementaryGroups=disk', { files: 'undecided' }],
  ['Group=docker\nGroup=orders', { files: 'pass' }],
  ['OpenFile=/var/run/docker.sock:engine', { files: 'fail' }],
  ['PAMName=login', { egress: 'undecided' }],
  ['CapabilityBoundingSet=~\nAmbientCapabilities=CAP_SYS_ADMIN', { egress: 'undecided' }],
  ['CapabilityBoundingSet=~\nAmbientCapabilities=CAP_NET_BIND_SERVICE', { egress: 'pass' }],
])('a system unit with %j', async (lines, expected) => {
  await expectOutcomes('orders.service', lines, expected);
});

test.each<[string, Record<string, string>]>([
  ['', { root: 'undecided', capabilities: 'undecided', egress: 'undecided', gateway: 'undecided', escalation: 'pass' }],
  ['PrivateNetwork=yes', { egress: 'undecided', gateway: 'undecided' }],
  ['PrivateUsers=yes', { root: 'pass', capabilities: 'pass', egress: 'undecided' }],
  ['PrivateUsers=yes\nPrivateNetwork=yes', { egress: 'pass' }],
  ['RestrictAddressFamilies=AF_UNIX', { egress: 'pass' }],
  ['CapabilityBoundingSet=CAP_SYS_ADMIN\nIPAddressAllow=192.0.2.1', { capabilities: 'fail', egress: 'fail' }],
])('a user unit with %j', async (lines, expected) => {
  await expectOutcomes('.config/systemd/user/orders.service', lines, expected);
});

test.each([
  ['orders.service', 'undecided'],
  ['etc/systemd/system/orders.service', 'pass'],
])('%s that default.target wants', async (path, egress) => {
  await expectOutcomes(path, 'User=\n[Install]\nWantedBy=default.target', { egress });
});

const MAIN = '[Service]\nExecStart=/opt/a\nUser=1\n';
const as = (uid: number) => `[Service]\nUser=${uid}\n`;

/** Gives only so many of the files. */
async function readUnits(files: Record<string, string>, count: number) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) scratchFile(name, text, folder);
  return readManifests(
    Object.keys(files)
      .slice(0, count)
      .map((name) => join(folder, name)),
  );
}

test.each<[string, Record<string, string>, number, string[]]>([
  [
    'by name, whatever the folder',
    { 'a-b.service': MAIN, 'a-b.service.d/10.conf': as(2), 'service.d/9.conf': as(3) },
    1,
    ['a-b.service 3'],
  ],
  [
    'of a family',
    { 'a-b.service': MAIN, 'a-.service.d/1.conf': as(2), 'b-.service.d/2.conf': as(3) },
    1,
    ['a-b.service 2'],
  ],
  [
    'the closer of one name',
    { 'a.service': MAIN, 'a.service.d/1.conf': '', 'service.d/1.conf': as(3) },
    1,
    ['a.service 1'],
  ],
  ['only those that end in .conf', { 'a.service': MAIN, 'a.service.d/1.conf.bak': as(2) }, 2, ['a.service 1']],
  ['none without a heading', { 'a.service': MAIN, 'a.service.d/1.conf': 'User=2' }, 1, ['a.service 1']],
  [
    'of a template and its instance',
    { 'a@.service': MAIN, 'a@.service.d/1.conf': as(2), 'a@x.service.d/2.conf': as(0) },
    1,
    ['a@.service 2', 'a@x.service 0'],
  ],
  [
    'not those of a namesake',
    { 'prod/a.service': MAIN, 'test/a.service': MAIN, 'test/a.service.d/1.conf': as(2) },
    2,
    ['a.service 1', 'a.service 2'],
  ],
  [
    'from /etc over /usr/lib',
    {
      'etc/systemd/system/a.service.d/1.conf': as(2),
      'usr/lib/systemd/system/a.service': MAIN,
      'usr/lib/systemd/system/a.service.d/1.conf': as(3),
    },
    2,
    ['a.service 2'],
  ],
  [
    'to the unit in /etc alone',
    { 'etc/systemd/system/a.service': MAIN + as(2), 'lib/systemd/system/a.service': MAIN },
    2,
    ['a.service 2'],
  ],
])('drop-ins apply: %s', async (_, files, count, expected) => {
  const { workloads } = await readUnits(files, count);
  expect(workloads.map(({ name, account }) => `${name} ${account.value?.uid}`)).toEqual(expected);
});

test('what systemd ignores is noted, and what may be a secret is not shown', async () => {
  const text = `${MAIN}NoNewPrivileges=yes # why\n--key plum-orchard --a=b\n[Install]\nProtectHome=yes`;
  const { notes, workloads } = await readUnits({ 'a.service': text }, 1);
  expect(notes).toEqual([
    expect.stringMatching(/ignores this value of NoNewPrivileges, at .*a\.service:4/),
    expect.stringMatching(/ignores ProtectHome outside its section, at .*a\.service:7/),
  ]);
  expect(workloads[0].unread).toMatchObject([{ summary: 'line 5 is not judged' }]);
});

test('a socket that the unit names opens its port, unless it is cleared', async () => {
  const openingsWith = async (lines) => {
    const files = { 'a.service': `${MAIN}PrivateNetwork=yes\nSockets=b.socket`, 'b.socket': `[Socket]\n${lines}` };
    return (await readUnits(files, 2)).workloads[0].openings.map(({ value }) => value);
  };
  expect(await openingsWith('ListenStream=80')).toEqual(['every-address']);
  expect(await openingsWith('ListenStream=80\nListenDatagram=')).toEqual([]);
});

test('a unit with no [Service] section is a gap', async () => {
  expect((await readUnits({ 'a.service': MAIN.replace('Service', 'service') }, 1)).gaps).toHaveLength(1);
});

test('a drop-in without its unit decides nothing by what it leaves out, even if it replaces the command', async () => {
  const { workloads, gaps } = await readUnits(
    { 'a.service.d/override.conf': '[Service]\nExecStart=\nExecStart=/opt/b' },
    1,
  );
  expect([workloads.map(({ account }) => account.value), gaps.length]).toEqual([[undefined], 1]);
});

test('a folder among the drop-ins is passed over', async () => {
  const { files } = await readUnits({ 'a.service': MAIN, 'a.service.d/old.conf/10.conf': as(0) }, 1);
  expect(files).toHaveLength(1);
});
