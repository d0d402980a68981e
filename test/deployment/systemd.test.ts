import { expect, test } from 'vitest';
import { readManifests } from '../../src/readers/manifests/read.ts';
import { scratchFile, scratchFolder } from '../support/cli.ts';
import { outcomes, scanFiles } from '../support/manifests.ts';

const unit = (...lines) => ['[Service]', 'ExecStart=/usr/bin/node /opt/orders/index.js', ...lines].join('\n');
const PROFILE = { account: 'orders', paths: ['/srv/orders'], destinations: ['192.0.2.10'], helpers: ['/usr/bin/git'] };
const SANDBOX = [
  'User=orders',
  'NoNewPrivileges=yes',
  'CapabilityBoundingSet=',
  'ProtectSystem=strict',
  'ProtectHome=yes',
  'ReadWritePaths=-/srv/orders',
  'IPAddressDeny=any',
  'IPAddressAllow=192.0.2.10',
  'NoExecPaths=/',
  'ExecPaths=/usr/bin/node /usr/lib /usr/bin/git',
];
const allOf = (outcome, ...assertions) =>
  Object.fromEntries(assertions.map((assertion) => [`9.3/${assertion}`, outcome]));
const ROWS = ['boundary', 'identity', 'privileges', 'files', 'egress', 'subprocesses'];

test.each<[string, string[], Record<string, string>]>([
  ['a sandboxed unit passes', SANDBOX, allOf('pass', 'profile', ...ROWS)],
  ['a bare unit fails', [], allOf('fail', ...ROWS)],
  ['another account', ['User=backup'], allOf('fail', 'identity')],
  ['a uid against a name', ['User=1000'], allOf('undecided', 'identity')],
  ...['%i', '[USER]', '@USER@', '{{ user }}'].map((user) => [
    `${user} is a placeholder`,
    [`User=${user}`],
    allOf('undecided', 'identity'),
  ]),
  ['a user unit is not root', ['[Install]', 'WantedBy=default.target'], allOf('undecided', 'identity')],
  [
    'the + prefix lifts the sandbox',
    [...SANDBOX, 'ExecStart=', 'ExecStart=+/usr/bin/node'],
    allOf('fail', 'identity', 'privileges', 'files'),
  ],
  ['a later line wins', [...SANDBOX, 'NoNewPrivileges=no'], allOf('fail', 'privileges')],
  ['a capability is added', [...SANDBOX, 'CapabilityBoundingSet=CAP_SYS_ADMIN'], allOf('fail', 'privileges')],
  ['~ keeps all others', ['NoNewPrivileges=yes', 'CapabilityBoundingSet=~CAP_SYS_ADMIN'], allOf('fail', 'privileges')],
  ['read-only homes are still exposed', [...SANDBOX, 'ProtectHome=read-only'], allOf('fail', 'files')],
  ['source code below /usr', [...SANDBOX, 'BindReadOnlyPaths=/usr/src/billing'], allOf('fail', 'files')],
  ['the group docker', [...SANDBOX, 'SupplementaryGroups=docker'], allOf('fail', 'files')],
  [
    'that group with its socket hidden',
    [...SANDBOX, 'SupplementaryGroups=docker', 'InaccessiblePaths=-/var/run/docker.sock'],
    allOf('pass', 'files'),
  ],
  ['a path outside the profile', [...SANDBOX, 'BindPaths=/etc/ssh:/keys'], allOf('fail', 'files')],
  [
    'a profile that we cannot read',
    ['AppArmorProfile=orders'],
    { '9.3/files': 'undecided', '9.3/boundary': 'pass', '4.2.1/default-deny': 'pass' },
  ],
  ['ProtectSystem does not stop reads', SANDBOX, { '4.2.1/default-deny': 'fail', '9.2/mechanism': 'pass' }],
  [
    'an empty root does',
    ['User=1000', 'TemporaryFileSystem=/:ro', 'BindReadOnlyPaths=/usr /lib', 'BindPaths=/srv/orders'],
    { '4.2.1/default-deny': 'pass' },
  ],
  ['root with no sandbox', [], { '9.2/mechanism': 'fail' }],
  ['another account may have ACLs', ['User=1000'], { '9.2/mechanism': 'undecided' }],
  [
    'a folder argument',
    ['ExecStart=', 'ExecStart=/usr/bin/files --path /mcp /home'],
    { '4.2.1/grants-in-scope': 'fail' },
  ],
  ['denying IPv4 leaves IPv6', ['IPAddressDeny=0.0.0.0/0'], allOf('fail', 'egress')],
  [
    'unless IPv6 is excluded',
    ['IPAddressDeny=0.0.0.0/0', 'RestrictAddressFamilies=AF_UNIX AF_INET'],
    allOf('pass', 'egress'),
  ],
  ['only Unix sockets', ['RestrictAddressFamilies=AF_UNIX'], allOf('pass', 'egress')],
  ['an empty assignment clears the list', ['IPAddressDeny=any', 'IPAddressDeny='], allOf('fail', 'egress')],
  ['an unlisted destination', ['IPAddressDeny=any', 'IPAddressAllow=192.0.2.0/24'], allOf('fail', 'egress')],
  ['@system-service allows execve', ['SystemCallFilter=@system-service'], allOf('fail', 'subprocesses')],
  [
    'less @process does not',
    ['SystemCallFilter=@system-service', 'SystemCallFilter=~@process'],
    allOf('pass', 'subprocesses'),
  ],
  ['an unlisted helper', [...SANDBOX, 'ExecPaths=/bin/sh'], allOf('fail', 'subprocesses')],
  [
    'a container is judged by its flags',
    ['ExecStart=', 'ExecStart=/usr/bin/docker run --rm \\', '  # no way out', '  --network none -v /home:/host orders'],
    { '9.3/egress': 'pass', '9.3/files': 'fail', '9.3/identity': 'undecided' },
  ],
  [
    'systemd-run is not the server',
    ['ExecStart=', 'ExecStart=/usr/bin/systemd-run --pipe /bin/orders'],
    allOf('undecided', ...ROWS),
  ],
  [
    'docker compose is not the server',
    ['ExecStart=', 'ExecStart=/usr/bin/docker compose up'],
    allOf('undecided', ...ROWS),
  ],
])('stdio: %s', async (_, lines, expected) => {
  const result = await scanFiles(
    { 'orders.service': unit(...lines) },
    { baseline: { transport: 'stdio', ...PROFILE } },
  );
  expect(outcomes(result, expected)).toEqual(expected);
  expect(result.check('9.1').status).toBe('not-applicable');
});

test.each([
  [
    'a hardened unit',
    [...SANDBOX, 'SystemCallFilter=@system-service', 'AppArmorProfile=orders'],
    {
      '9.1/non-root': 'pass',
      '9.1/read-only-root': 'pass',
      '9.1/capabilities': 'pass',
      '9.1/no-new-privileges': 'pass',
      '9.1/kernel-profiles': 'pass',
      '9.1/gateway-only': 'undecided',
    },
  ],
  [
    'DynamicUser implies three settings',
    ['DynamicUser=true'],
    { '9.1/non-root': 'pass', '9.1/read-only-root': 'pass', '9.1/no-new-privileges': 'pass' },
  ],
  [
    'system folders that are writable again',
    ['ProtectSystem=strict', 'ReadWritePaths=/etc /usr'],
    { '9.1/read-only-root': 'fail' },
  ],
  ['ProtectSystem=full', ['ProtectSystem=full'], { '9.1/read-only-root': 'fail', '9.1/kernel-profiles': 'fail' }],
  [
    'a setting in the wrong section does nothing',
    ['[Install]', 'NoNewPrivileges=yes'],
    { '9.1/no-new-privileges': 'fail' },
  ],
  [
    'an implied NoNewPrivileges depends on the version',
    ['User=1000', 'PrivateDevices=yes'],
    { '9.1/no-new-privileges': 'undecided' },
  ],
  ['a wide bind', ['ExecStart=', 'ExecStart=/usr/bin/orders --host 0.0.0.0'], { '9.1/gateway-only': 'fail' }],
  ['a loopback bind', ['ExecStart=', 'ExecStart=/usr/bin/orders --bind=[::1]:80'], { '9.1/gateway-only': 'pass' }],
  ['9.3 waits to hear that it is stdio', [], allOf('undecided', ...ROWS)],
])('%s', async (_, lines, expected) => {
  const result = await scanFiles(
    { 'orders.service': unit(...lines) },
    { baseline: PROFILE, declare: { gateway: true } },
  );
  expect(outcomes(result, expected)).toEqual(expected);
});

test('a socket unit opens the port', async () => {
  const result = await scanFiles({
    'orders.service': unit('PrivateNetwork=yes'),
    'orders.socket': '[Socket]\nListenStream=8080',
  });
  expect(result.assertion('9.1/gateway-only')).toMatchObject({ status: 'non-compliant', evidence: [{ line: 2 }] });
});

test('drop-ins are read without being named, and values are exposed', async () => {
  const folder = scratchFolder();
  scratchFile('orders.service.d/10-root.conf', '[Service]\nUser=root', folder);
  const text = unit('User=1000', 'Environment="A=x y" B=2', 'SetCredentialEncrypted=C:AgB', 'LoadCredential=D:/etc/d');
  const { workloads, entries } = await readManifests([scratchFile('orders.service', text, folder)]);
  expect(workloads).toMatchObject([
    { account: { value: { isRoot: true }, evidence: { file: expect.stringContaining('10-root.conf'), line: 2 } } },
  ]);
  expect(entries.map(({ name, form, value }) => `${name} ${form} ${value}`)).toEqual([
    'A literal x y',
    'B literal 2',
    'C encrypted AgB',
    'D reference file /etc/d',
  ]);
});

test.each([
  ['etc/systemd/system', 'compliant'],
  ['.config/systemd/user', 'undecided'],
])('IPAddressDeny in a unit in %s is %s', async (folder, status) => {
  const result = await scanFiles({ [`${folder}/a.service`]: '[Service]\nExecStart=/opt/a\nIPAddressDeny=any\n' });
  expect(result.assertion('6.3/egress-policy').status).toBe(status);
});

test.each([
  ['orders', 'compliant'],
  ['postgresql', 'undecided'],
])('StateDirectory=%s in orders.service is %s', async (folder, status) => {
  const unit = `[Service]\nExecStart=/opt/a\nUser=1000\nProtectSystem=strict\nProtectHome=yes\nStateDirectory=${folder}\n`;
  expect((await scanFiles({ 'orders.service': unit })).assertion('9.2/mechanism').status).toBe(status);
});

test.each([
  ['', 'compliant'],
  ['+', 'non-compliant'],
])('NoNewPrivileges for a command with the prefix "%s" is %s', async (prefix, status) => {
  const unit = `[Service]\nExecStart=${prefix}/usr/bin/node\nNoNewPrivileges=yes\n`;
  expect((await scanFiles({ 'orders.service': unit })).assertion('9.1/no-new-privileges').status).toBe(status);
});

test.each([
  ['127.0.0.0/8', 'compliant'],
  ['localhost', 'compliant'],
  ['192.0.2.0/24', 'non-compliant'],
])('egress to localhost, where %s is approved, is %s', async (destination, status) => {
  const files = { 'orders.service': '[Service]\nExecStart=/bin/a\nIPAddressDeny=any\nIPAddressAllow=localhost\n' };
  const result = await scanFiles(files, { baseline: { destinations: [destination] } });
  expect(result.assertion('6.3/egress-policy').status).toBe(status);
});

test.each([
  [['169.254.0.0/16'], [], 'fail'],
  [['169.254.0.0/16'], ['RestrictAddressFamilies=AF_INET'], 'pass'],
  [['169.254.0.0/16', 'fe80::/10'], [], 'pass'],
  [['link-local'], [], 'pass'],
  [['multicast'], [], 'fail'],
])('link-local is open in both families, against the approved %j and with %j', async (destinations, lines, outcome) => {
  const files = { 'orders.service': unit('IPAddressDeny=any', 'IPAddressAllow=link-local', ...lines) };
  const result = await scanFiles(files, { baseline: { transport: 'stdio', ...PROFILE, destinations } });
  expect(outcomes(result, allOf(outcome, 'egress'))).toEqual(allOf(outcome, 'egress'));
});

test('localhost needs approval where only IPv6 can be used', async () => {
  const lines = ['IPAddressDeny=any', 'IPAddressAllow=localhost', 'RestrictAddressFamilies=AF_INET6'];
  const result = await scanFiles({ 'orders.service': unit(...lines) }, { baseline: PROFILE });
  expect(result.assertion('6.3/egress-policy').status).toBe('non-compliant');
});
