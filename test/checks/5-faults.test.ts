import { expect, test } from 'vitest';
import { isRealTool } from '../../src/protocol/call.ts';
import { scan } from '../support/cli.ts';
import { referenceServer, scanReference, testFaults } from '../support/reference.ts';

const CHECKS = ['5.1.1', '5.1.2', '5.1.3', '5.2.1', '5.2.2', '5.2.3', '5.3.1', '5.4.1', '5.6.1'];

test('with its full settings, every assertion that applies to the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', CHECKS.join(), '--strict']);
  const open = ['undecided', 'error', 'non-compliant'].flatMap(result.assertionsThatAre);
  expect(open.map((assertion) => `${assertion}: ${result.assertion(assertion).message}`)).toEqual([]);
  const dropped = result.assertionsThatAre('not-applicable').filter((assertion) => !assertion.startsWith('5.3.1'));
  expect(dropped).toEqual(['5.2.2/session-alone', '5.2.2/session-other-identity']);
  expect(result.code).toBe(0);
});

test('a URL and a token decide 5.1.2, 5.1.3 and 5.2.3, and run no tool', async () => {
  const sent = [];
  const watcher = () => ({ middleware: { edge: (call, next) => (sent.push(call.message ?? {}), next()) } });
  const { url, tokens } = await referenceServer({ parts: [watcher] });
  const result = await scan(['--url', url.href, '--check', '5', '--include-manual'], { TMAEGIS_TOKEN: tokens.token });
  expect(CHECKS.filter((id) => result.check(id).status === 'compliant')).toEqual(['5.1.2', '5.1.3', '5.2.3']);
  expect(sent.filter(isRealTool)).toEqual([]);
  expect(result.stdout).not.toMatch(/The tmaegis reference server|Greet 1/);
  expect(result.code).toBe(0);
});

test('without --active, full settings still run no tool', async () => {
  const sent = [];
  const watcher = () => ({ middleware: { edge: (call, next) => (sent.push(call.message ?? {}), next()) } });
  const server = await referenceServer({ parts: [watcher] });
  const result = await scan(['--settings', await server.writeSettings(), '--check', CHECKS.join()]);
  expect(sent.filter(isRealTool)).toEqual([]);
  expect(result.assertion('5.4.1/dot-dot')).toMatchObject({ status: 'undecided', decidedBy: '--active' });
  expect(result.stderr).not.toContain('this scan may');
});

test('an active scan announces each tool that it calls, and shows no handle or file content', async () => {
  const called = new Set<string>();
  const handles = [];
  const watch = ({ message }, next) => {
    if (isRealTool(message ?? {})) called.add(message.params.name);
    if (message?.params?.arguments?.basket) handles.push(message.params.arguments.basket);
    return next();
  };
  const options = { faults: ['5.4.1/dot-dot'], parts: [() => ({ middleware: { edge: watch } })] };
  const { stdout, stderr } = await scanReference(options, ['--check', CHECKS.join(), '-v']);
  expect(called.size).toBe(9);
  for (const name of called) expect(stderr).toContain(`call the tool ${name} (`);
  expect(handles).not.toEqual([]);
  for (const secret of [...handles, 'canary-was-read', 'Hello.']) expect(stdout + stderr).not.toContain(secret);
});

testFaults('5.1.1', '5.1.2', '5.1.3', '5.2.1', '5.2.2', '5.2.3', '5.4.1', '5.6.1');
