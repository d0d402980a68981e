import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { judgeLabel, readProcess } from '../../src/readers/process/read.ts';
import { IDLE, listening, startChild } from '../support/child.ts';
import { scratchFile, scratchFolder } from '../support/cli.ts';
import { scanFiles } from '../support/manifests.ts';

const node = (script: string, ...args: string[]) => [process.execPath, '-e', script, '--', ...args];
const asStdio = (pid, more = {}) =>
  scanFiles(
    {},
    {
      ...more,
      settings: {
        pid,
        clientConfig: scratchFile('mcp.json', { mcpServers: { orders: { command: 'node' } } }),
        ...more.settings,
      },
    },
  );

describe.runIf(process.platform === 'linux')('a real child process', () => {
  test('shows its account, command line and environment', async () => {
    const { pid } = await startChild(node(IDLE, 'two words'), { ORDERS: 'a=b' });
    const { account, commandLines, environment } = await readProcess(pid);
    expect(account.value.uid).toBe(process.geteuid());
    expect(commandLines[0].value.at(-1)).toBe('two words');
    expect([...environment.value.keys()]).toContain('ORDERS');
    expect(environment.value.get('ORDERS')).toBe('a=b');
  });

  test('with no listener is a proper stdio server', async () => {
    const { pid } = await startChild(node(IDLE));
    expect((await asStdio(pid)).check('2.1').status).toBe('compliant');
  });

  test("answers for its child's listener, whose purpose must be known", async () => {
    const parent = `require("child_process").spawn(process.execPath, ["-e", process.argv[1]], { stdio: "inherit" })`;
    const { pid, line } = await startChild(node(parent, listening('127.0.0.1')));
    const statusWith = async (more) => (await asStdio(pid, more)).assertion('2.1/no-mcp-listener').status;
    expect(await statusWith({})).toBe('undecided');
    expect(await statusWith({ declare: { otherListeners: [Number(line)] } })).toBe('compliant');
  });

  test('fails when its listener is for MCP', async () => {
    const { pid } = await startChild(node(listening('127.0.0.1'), '--transport', 'sse'));
    expect((await asStdio(pid)).assertion('2.1/no-mcp-listener').status).toBe('non-compliant');
  });

  test('on loopback is out of reach of all but a gateway', async () => {
    const { pid, line } = await startChild(node(listening('127.0.0.1')));
    const statusWith = async (gateway) =>
      (await scanFiles({}, { settings: { pid }, declare: { gateway } })).assertion('9.1/gateway-only');
    expect(await statusWith(true)).toMatchObject({
      status: 'compliant',
      message: expect.stringContaining(`127.0.0.1:${line}`),
    });
    expect([(await statusWith(undefined)).status, (await statusWith(false)).status]).toEqual([
      'undecided',
      'non-compliant',
    ]);
  });

  test('that only runs docker is not the server', async () => {
    const folder = scratchFolder();
    symlinkSync(process.execPath, join(folder, 'docker'));
    const { pid } = await startChild([join(folder, 'docker'), '-e', IDLE, 'run']);
    const result = await scanFiles({}, { settings: { pid } });
    expect([...result.assertionsThatAre('compliant'), ...result.assertionsThatAre('non-compliant')]).toEqual([]);
    expect(result.assertion('9.1/non-root').message).toContain('only starts a container');
  });

  test('gives away no value of its environment or arguments', async () => {
    const { pid } = await startChild(node(listening('127.0.0.1'), '--password', 'plum-orchard-77'), {
      API_KEY: 'pear-orchard-88',
    });
    expect((await asStdio(pid)).stdout).not.toContain('orchard');
  });
});

test('elsewhere than on Linux, the assertions say why they are undecided', async () => {
  const { pid } = await startChild(node(IDLE));
  const platform = Object.getOwnPropertyDescriptor(process, 'platform');
  onTestFinished(() => void Object.defineProperty(process, 'platform', platform));
  Object.defineProperty(process, 'platform', { value: 'darwin' });
  const result = await scanFiles({}, { settings: { pid } });
  expect(result.assertion('9.1/non-root')).toMatchObject({
    status: 'undecided',
    message: expect.stringContaining('only on Linux'),
  });
});

test.each([
  ['docker-default (enforce)', undefined, true],
  ['orders (complain)', undefined, false],
  ['unconfined', undefined, false],
  ['system_u:system_r:container_t:s0:c1,c2', '1', true],
  ['system_u:system_r:container_t:s0', '0', false],
  ['system_u:system_r:container_t:s0', undefined, undefined],
  ['system_u:system_r:unconfined_service_t:s0', '1', false],
])('the label %s with enforce %s confines: %s', (label, enforce, confines) => {
  expect(judgeLabel(label, enforce).value).toBe(confines);
});
