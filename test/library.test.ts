import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test, vi } from 'vitest';
import { render, scan, UsageError } from '../src/index.ts';
import { FORMAT_NAMES } from '../src/report/formats.ts';
import { inspect, scanWith, scratchFile, scratchFolder, tmaegis } from './support/cli.ts';
import { mockServer, modernServer } from './support/mock-server.ts';
import { CLIENT, oidcIssuer, serverBehind } from './support/oidc.ts';
import { EVERYTHING, REAL_SERVERS } from './support/real-servers.ts';
import { referenceServer } from './support/reference.ts';

const TOKEN = 'k7Qw2nZp9Lx4Vb8Rt3Ym6Hc1';

function statusesIn({ servers: [{ results }] }) {
  return results.flatMap(({ id, assertions }) => assertions.map((item) => `${id}/${item.id} ${item.status}`));
}

test('it gives the verdicts and the exit code of the command', async () => {
  const { url } = await REAL_SERVERS['SDK 2.6']();
  const report = await scan({ url }, { includeManual: true });
  const command = await scanWith('1,2,3,4,5,6,7,8,9,10', { url });
  expect(statusesIn(report)).toEqual(statusesIn(command.report));
  expect([report.exitCode, report.gate]).toEqual([command.code, command.report.gate]);
});

test.each([
  [[], {}, 0],
  [['2.4/missing-name'], {}, 1],
  [['2.4/missing-name'], { env: {} }, 3],
])('with the faults %j and the options %j, the gate is %i', async (faults, options, exitCode) => {
  const { url, tokens } = await referenceServer({ faults });
  const report = await scan({ url: url.href }, { check: ['2.4'], env: { TMAEGIS_TOKEN: tokens.token }, ...options });
  expect(report.exitCode).toBe(exitCode);
  expect(JSON.stringify(report)).not.toContain(tokens.token);
});

test("it reads a check's own keys, and paths from the working folder", async () => {
  const config = relative('.', scratchFile('server.json', { host: { rate: 0 } }));
  const report = await scan({ config, map: { config: { elicitationRateLimit: '.host.rate' } } }, { check: ['4.1.3'] });
  expect(inspect(report).assertion('4.1.3/rate-limit').status).toBe('non-compliant');
});

test('it starts a command from the settings, and one from a config only with launch', async () => {
  const command = [process.execPath, EVERYTHING, 'stdio'];
  const contactOf = async (settings, launch?) =>
    (await scan(settings, { check: ['5.1.1'], launch })).servers[0].contact;
  const config = scratchFile('server.json', { command });
  expect(await contactOf({ command })).toBe('answered');
  expect(await contactOf({ config })).toBe('failed');
  expect(await contactOf({ config }, true)).toBe('answered');
});

test.each([
  [{ ur1: 'x' }, {}, 'settings: unknown key "ur1". Did you mean "url"?'],
  [{ token: TOKEN }, {}, 'a credential itself never goes'],
  ['https://mcp.example.com', {}, 'settings: must be a set of keys and values.'],
  [{ config: 'absent.json' }, {}, 'missing'],
  [{}, { strcit: true }, 'options: unknown key "strcit". Did you mean "strict"?'],
  [{}, { failOn: 'critical' }, 'failOn: must be one of low, medium, high.'],
  [{}, { check: [] }, 'check: must not be empty.'],
  [{}, { check: ['12'] }, 'no check or section "12"'],
  [{}, new AbortController().signal, 'options: must be { signal }'],
  [{ auditLog: `${TOKEN}.log` }, { env: { API_TOKEN: TOKEN } }, '[redacted]'],
])('the settings %j with the options %j are refused', async (settings, options, message) => {
  const error = await scan(settings, options).catch((reason) => reason);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toContain(message);
  expect(error.stack).not.toContain(TOKEN);
});

test('it signs in with client credentials', async () => {
  const issuer = await oidcIssuer();
  const { url } = await serverBehind(issuer);
  const signIn = { issuer: issuer.origin, clientId: CLIENT.id, clientSecret: { env: 'SECRET' }, scopes: 'tools:call' };
  const report = await scan({ url, signIn }, { check: ['3.3.1'], env: { SECRET: CLIENT.secret } });
  expect(inspect(report).assertion('3.3.1/audience-claim').status).toBe('compliant');
});

test('an abort closes the connections and rejects with its reason', async () => {
  const stop = new AbortController();
  const reason = new Error('enough');
  const { url, requests } = await mockServer(() => stop.abort(reason));
  await expect(scan({ url, timeout: 600 }, { signal: stop.signal })).rejects.toBe(reason);
  await vi.waitFor(() => expect(requests.map(({ socket }) => socket.destroyed)).not.toContain(false));

  const sent = requests.length;
  await expect(scan({ url }, { signal: stop.signal })).rejects.toBe(reason);
  expect(requests).toHaveLength(sent);
});

test('an abort ends a started server', async () => {
  const marker = join(scratchFolder(), 'pid');
  const script = `fs.writeFileSync(process.argv[1], String(process.pid)); setInterval(() => {}, 1000)`;
  const stop = new AbortController();
  const scanning = scan({ command: [process.execPath, '-e', script, marker] }, { signal: stop.signal });
  const pid = await vi.waitUntil(() => existsSync(marker) && Number(readFileSync(marker, 'utf8')), 30_000);
  stop.abort();
  await expect(scanning).rejects.toThrow('aborted');
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
});

test('changing a report changes no later one', async () => {
  const settings = { config: scratchFile('server.json', {}) };
  const tagsOf = async () => (await scan(settings, { check: ['2.4'] })).servers[0].results[0].tags;
  (await tagsOf()).length = 0;
  expect(await tagsOf()).toContain('mcp');
});

test.each(FORMAT_NAMES)('render gives %s as the report command writes it', async (format) => {
  const report = await scan({ url: (await modernServer()).url }, { check: ['2.4'] });
  const file = join(scratchFolder(), 'rendered');
  await tmaegis(['report', scratchFile('report.json', report), '-o', `${format}=${file}`], process.env);
  const read = format === 'json' ? JSON.parse : String;
  expect(read(await render(report, format))).toEqual(read(readFileSync(file, 'utf8')));
});

test('render refuses an unknown format', async () => {
  await expect(render({}, 'pdf')).rejects.toThrow('must be one of text, json');
});

test('the built library prints nothing, handles no signal and lets the process end', async () => {
  const server = await referenceServer({ tls: true });
  const program = `
    const { render, scan } = await import(${JSON.stringify(resolve('dist/index.js'))});
    const report = await scan(JSON.parse(process.argv[1]), { includeManual: true, active: true });
    const events = process.eventNames().filter((name) => /^SIG|^un/.test(String(name)));
    console.log(JSON.stringify([report.exitCode, events, (await render(report, 'html')).slice(0, 15)]));`;
  const settings = readFileSync(await server.writeSettings(), 'utf8');
  const args = ['--input-type=module', '-e', program, settings];
  expect(await promisify(execFile)(process.execPath, args, { cwd: server.folder })).toEqual({
    stdout: '[0,[],"<!doctype html>"]\n',
    stderr: '',
  });
});
