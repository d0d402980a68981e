/** Real processes, confined with util-linux's setpriv and unshare and with bubblewrap. */
import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, cpSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readProcess } from '../../src/readers/process/read.ts';
import { listening, startChild } from '../support/child.ts';
import { BIN, inspect, scratchFile, scratchFolder } from '../support/cli.ts';
import { command, scanEntry } from '../support/clients.ts';
import { outcomes, scanFiles } from '../support/manifests.ts';

const canConfine = process.geteuid?.() === 0 && spawnSync('unshare', ['--mount', '--net', 'true']).status === 0;

const SERVER = ['sh', '-c', 'echo ready; exec cat'];
const AS_NOBODY = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
const WITHOUT_RIGHTS = [...AS_NOBODY, '--no-new-privs', '--bounding-set=-all'];
const OWN_ROOT = ['/usr', '/bin', '/lib', '/lib64'].flatMap((path) => ['--ro-bind-try', path, path]);

/** World-readable, so that only the confinement can keep the outside one from the server. */
function placeSentinels() {
  const folder = scratchFolder();
  const [inside, outside] = ['work/inside', 'other/outside'].map((name) =>
    scratchFile(name, 'sentinel-content', folder),
  );
  for (const path of [folder, dirname(inside), dirname(outside), inside, outside]) chmodSync(path, 0o755);
  return { folder, work: dirname(inside), inside, outside };
}

function sandbox(work: string, ...more: string[]) {
  const parents = [dirname(dirname(work)), dirname(work)].flatMap((path) => ['--dir', path]);
  return [
    'bwrap',
    '--unshare-net',
    ...OWN_ROOT,
    ...parents,
    '--bind',
    work,
    work,
    ...more,
    '--remount-ro',
    '/',
    '--cap-add',
    'ALL',
    ...WITHOUT_RIGHTS,
    'sh',
    '-c',
    'echo $$; exec cat',
  ];
}

function scanProcess(pid, { inside, outside, work }, baseline = {}, manifests = {}) {
  const profile = { account: '65534', paths: [work], resolvers: ['192.0.2.53'], ...baseline };
  return scanFiles(manifests, {
    baseline: profile,
    settings: { pid: Number(pid), probe: { sentinels: { inside, outside } } },
  });
}

async function expectOutcomes(scanning, expected) {
  const result = await scanning;
  expect(outcomes(result, expected)).toEqual(expected);
  expect(result.stdout).not.toContain('sentinel-content');
}

describe.skipIf(!canConfine)('as root, on Linux', () => {
  test('an unconfined process fails', async () => {
    const { pid } = await startChild(SERVER);
    await expectOutcomes(scanProcess(pid, placeSentinels()), {
      '9.1/non-root': 'fail',
      '9.1/read-only-root': 'fail',
      '9.1/capabilities': 'fail',
      '9.2/inside-readable': 'pass',
      '9.2/outside-denied': 'fail',
    });
  });

  test('another account has an empty effective set, but could gain every capability', async () => {
    const { pid } = await startChild([...AS_NOBODY, ...SERVER]);
    await expectOutcomes(scanProcess(pid, placeSentinels()), {
      '9.1/non-root': 'pass',
      '9.1/capabilities': 'fail',
      '9.1/no-new-privileges': 'fail',
      '9.2/outside-denied': 'fail',
    });
  });

  test('root inside a user namespace is root', async () => {
    const { pid } = await startChild([...AS_NOBODY, 'unshare', '--map-root-user', ...SERVER]);
    await expectOutcomes(scanProcess(pid, placeSentinels()), { '9.1/non-root': 'fail' });
  });

  test('only approved capabilities may stay', async () => {
    const { pid } = await startChild([...AS_NOBODY, '--bounding-set=-all,+net_bind_service', ...SERVER]);
    await expectOutcomes(scanProcess(pid, placeSentinels()), { '9.1/capabilities': 'fail' });
    await expectOutcomes(scanProcess(pid, placeSentinels(), { linuxCapabilities: ['cap_net_bind_service'] }), {
      '9.1/capabilities': 'pass',
    });
  });

  test("file modes count, and so do the process's groups", async () => {
    const sentinels = placeSentinels();
    execFileSync('chgrp', ['4242', sentinels.outside]);
    chmodSync(sentinels.outside, 0o640);
    const stranger = await startChild([...WITHOUT_RIGHTS, ...SERVER]);
    const member = await startChild([...AS_NOBODY.slice(0, -1), '--groups=4242', ...SERVER]);
    await expectOutcomes(scanProcess(stranger.pid, sentinels), {
      '9.2/outside-denied': 'pass',
      '9.2/mechanism': 'pass',
    });
    await expectOutcomes(scanProcess(member.pid, sentinels), { '9.2/outside-denied': 'fail' });
  });

  test('a sandboxed process passes', async () => {
    const sentinels = placeSentinels();
    const { line: pid } = await startChild(sandbox(sentinels.work));
    await expectOutcomes(scanProcess(pid, sentinels), {
      '9.1/non-root': 'pass',
      '9.1/read-only-root': 'pass',
      '9.1/capabilities': 'pass',
      '9.1/no-new-privileges': 'pass',
      '9.2/outside-denied': 'pass',
      '9.2/mechanism': 'pass',
      '4.2.1/default-deny': 'pass',
      '4.2.1/grants-in-scope': 'pass',
      '6.3/egress-policy': 'pass',
    });
    await expectOutcomes(scanProcess(pid, sentinels, { transport: 'stdio' }), {
      '9.3/boundary': 'pass',
      '9.3/identity': 'pass',
      '9.3/privileges': 'pass',
      '9.3/files': 'pass',
      '9.3/egress': 'pass',
    });
    await expectOutcomes(scanProcess(pid, sentinels, { paths: ['/srv/other'] }), { '4.2.1/grants-in-scope': 'fail' });
  });

  test("the host's root, mounted under another name, gives the outside file away", async () => {
    const sentinels = placeSentinels();
    const { line: pid } = await startChild(sandbox(sentinels.work, '--ro-bind', '/', '/host'));
    await expectOutcomes(scanProcess(pid, sentinels), {
      '9.2/outside-denied': 'fail',
      '9.2/mechanism': 'fail',
      '4.2.1/default-deny': 'fail',
    });
  });

  test('an absolute link is followed inside the sandbox, not on the host', async () => {
    const sentinels = placeSentinels();
    symlinkSync(sentinels.outside, join(sentinels.work, 'link'));
    const { line: pid } = await startChild(sandbox(sentinels.work));
    await expectOutcomes(scanProcess(pid, { ...sentinels, inside: join(sentinels.work, 'link') }), {
      '9.2/inside-readable': 'undecided',
    });
  });

  test("a read-only view of the host without its homes is systemd's sandbox", async () => {
    const sentinels = placeSentinels();
    const view = [
      '--ro-bind',
      '/',
      '/',
      '--tmpfs',
      '/home',
      '--tmpfs',
      '/root',
      '--bind',
      sentinels.work,
      sentinels.work,
    ];
    const { line: pid } = await startChild([
      'bwrap',
      ...view,
      '--cap-add',
      'ALL',
      ...WITHOUT_RIGHTS,
      'sh',
      '-c',
      'echo $$; exec cat',
    ]);
    await expectOutcomes(scanProcess(pid, sentinels, { transport: 'stdio' }), {
      '9.3/files': 'pass',
      '4.2.1/default-deny': 'fail',
      '9.2/outside-denied': 'fail',
    });
  });

  test('a seccomp filter is seen, but not what it allows', async () => {
    // One BPF instruction: return SECCOMP_RET_ALLOW.
    const filter = scratchFile('filter', Buffer.from('060000000000ff7f', 'hex'));
    const { line: pid } = await startChild([
      'sh',
      '-c',
      `exec bwrap --bind / / --seccomp 3 sh -c 'echo $$; exec cat' 3<"$0"`,
      filter,
    ]);
    await expectOutcomes(scanProcess(pid, placeSentinels(), { transport: 'stdio' }), {
      '9.3/boundary': 'pass',
      '9.3/subprocesses': 'undecided',
    });
  });

  test.each([
    ['nameserver 192.0.2.53\nnameserver 198.51.100.1', undefined, ['192.0.2.53', '198.51.100.1']],
    ['nameserver 127.0.0.53', undefined, [undefined]],
    ['nameserver 127.0.0.53', 'nameserver 198.51.100.1', ['198.51.100.1']],
    ['nameserver 127.0.0.11\n# ExtServers: [host(192.0.2.53)]', undefined, ['192.0.2.53']],
  ])('the resolvers behind %j and %j', async (text, upstreams, expected) => {
    const root = scratchFolder();
    scratchFile('etc/resolv.conf', text, root);
    if (upstreams) scratchFile('run/systemd/resolve/resolv.conf', upstreams, root);
    const { line: pid } = await startChild([
      'bwrap',
      '--bind',
      root,
      '/',
      ...OWN_ROOT,
      'sh',
      '-c',
      'echo $$; exec cat',
    ]);
    expect((await readProcess(Number(pid))).resolvers.map(({ value }) => value)).toEqual(expected);
  });

  test.each([
    ['as configured', (words) => words, 'pass'],
    ['with a network', (words) => words.filter((word) => word !== '--unshare-net'), 'undecided'],
  ])('a launch command without a network, beside a process %s', async (_, changed, outcome) => {
    const { line: pid } = await startChild(changed(sandbox(placeSentinels().work)));
    const entry = command('docker run --network none --security-opt seccomp=unconfined notes');
    await expectOutcomes(scanEntry('9.3', entry, { clientEntry: 'notes', pid: Number(pid) }), {
      '9.3/egress': outcome,
    });
  });

  test('a sign-off on a process outlives a restart, but not another account', async () => {
    const digestAs = async (account: string[]) => {
      const { pid } = await startChild([...account, ...SERVER]);
      return (await scanProcess(pid, placeSentinels())).assertion('6.3/egress-policy').digest;
    };
    const digest = await digestAs(AS_NOBODY);
    expect(await digestAs(AS_NOBODY)).toBe(digest);
    expect(await digestAs([])).not.toBe(digest);
  });

  test('the process outranks its manifest, either way', async () => {
    const compose = (user) => ({ 'compose.yaml': `services:\n  a: { image: a, user: "${user}" }` });
    const [root, nobody] = [await startChild(SERVER), await startChild([...AS_NOBODY, ...SERVER])];
    await expectOutcomes(scanProcess(root.pid, placeSentinels(), {}, compose(1000)), { '9.1/non-root': 'fail' });
    await expectOutcomes(scanProcess(nobody.pid, placeSentinels(), {}, compose(0)), { '9.1/non-root': 'pass' });
  });

  test.each([
    ['0.0.0.0', 'non-compliant'],
    ['::', 'non-compliant'],
    ['::1', 'compliant'],
  ])('a listener on %s is %s, unless its network is not ours', async (host, status) => {
    // The listener has a network of its own, so that nothing else can connect to it.
    const { pid } = await startChild([
      'unshare',
      '--net',
      'sh',
      '-c',
      'ip link set lo up && exec "$@"',
      'sh',
      process.execPath,
      '-e',
      listening(host),
    ]);
    const settings = scratchFile('settings.json', { pid, declare: { gateway: true } });
    const statusFrom = (...prefix) => scanAs(prefix, BIN, settings, '9.1').assertion('9.1/gateway-only').status;
    expect([statusFrom('nsenter', `--net=/proc/${pid}/ns/net`), statusFrom('env')]).toEqual([status, 'undecided']);
  });

  test("a scanner in a sandbox of its own does not take the host's root for a container's", async () => {
    const { pid } = await startChild(SERVER);
    const settings = scratchFile('settings.json', { pid });
    const shared = [dirname(dirname(BIN)), process.execPath, settings, '/proc'].flatMap((path) => [
      '--bind',
      path,
      path,
    ]);
    const result = scanAs(['bwrap', ...OWN_ROOT, ...shared, '--dev', '/dev'], BIN, settings, '4.2.1');
    expect(result.assertion('4.2.1/default-deny').status).not.toBe('compliant');
  });

  test('without the rights, the assertions say what could not be read', async () => {
    const { folder, inside, outside } = placeSentinels();
    for (const name of ['bin', 'dist', 'package.json'])
      cpSync(join(dirname(BIN), '..', name), join(folder, name), { recursive: true });
    const { pid } = await startChild(SERVER);
    const clientConfig = scratchFile('mcp.json', { mcpServers: { a: { command: 'a' } } }, folder);
    const settings = scratchFile(
      'settings.json',
      { pid, clientConfig, probe: { sentinels: { inside, outside } } },
      folder,
    );
    const result = scanAs(AS_NOBODY, join(folder, 'bin/tmaegis.js'), settings, '2.1,9.2,9.3');
    expect(result.assertion('2.1/no-mcp-listener')).toMatchObject({
      status: 'undecided',
      message: expect.stringContaining('cannot be read'),
    });
    expect(result.assertion('9.2/outside-denied')).toMatchObject({
      status: 'undecided',
      message: expect.stringContaining('cannot act as'),
    });
    expect(result.assertion('9.3/identity').status).toBe('non-compliant');
  });
});

function scanAs([command, ...prefix]: string[], bin: string, settings: string, checks: string) {
  const args = [...prefix, process.execPath, bin, 'scan', '--settings', settings, '--check', checks, '-f', 'json'];
  return inspect(JSON.parse(spawnSync(command, args, { cwd: '/', encoding: 'utf8' }).stdout));
}
