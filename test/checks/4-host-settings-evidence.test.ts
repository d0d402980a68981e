import { expect, test } from 'vitest';
import { dig } from '../../src/model/json.ts';
import { inFile } from '../../src/model/verdict.ts';
import { scanWith, scratchFile } from '../support/cli.ts';
import { found, MISSING, setTo, stated, testAssertion } from '../support/evidence.ts';

const evidence = inFile('a file', 1, 'it is set');
const client = { name: 'Claude Code' };
const TRUSTS = { enableAllProjectMcpServers: true };
const ASKS = { enableAllProjectMcpServers: false };

function fileOf(scope: string, value: object, path = '/project/.claude/settings.json') {
  return { client, scope, document: { path }, at: (...steps: string[]) => dig(value, ...steps), cite: () => evidence };
}

const given = (...configs: object[]) => ({ view: { configs } });
const unknown = { ...fileOf('user', {}), client: undefined };

testAssertion('4.1.2/auto-trust-off', [
  ['settings that ask', given(fileOf('user', ASKS)), 'compliant'],
  ['trust that a managed file overrides', given(fileOf('user', TRUSTS), fileOf('managed', ASKS)), 'compliant'],
  [
    "a project's trust that its local file overrides",
    given(fileOf('project', TRUSTS), fileOf('local', ASKS)),
    'compliant',
  ],
  [
    "a user's trust that one project overrides",
    given(fileOf('user', TRUSTS), fileOf('project', ASKS)),
    'non-compliant',
  ],
  ['trust in the block of one project', given(fileOf('user', { projects: { '/a': TRUSTS } })), 'non-compliant'],
  ['trust beside an unknown client', given(fileOf('user', TRUSTS), unknown), 'non-compliant'],
  ['settings that ask beside an unknown client', given(fileOf('user', ASKS), unknown), 'undecided'],
  ['a switch that holds a variable', given(fileOf('user', { enableAllProjectMcpServers: '${TRUST}' })), 'undecided'],
  ['a list of servers under another name', given(fileOf('project', {}, '/project/servers.json')), 'undecided'],
  ['a list of servers alone', given(fileOf('project', {}, '/project/.mcp.json')), 'undecided', /No settings file/],
]);

testAssertion('4.1.2/no-self-approval', [
  ['a committed approval', given(fileOf('project', { enabledMcpjsonServers: ['notes'] })), 'non-compliant'],
  ['one that a managed file overrules', given(fileOf('project', TRUSTS), fileOf('managed', ASKS)), 'not-applicable'],
  ['one that is not committed', given(fileOf('local', TRUSTS)), 'not-applicable'],
]);

const list = { names: new Set(['PATH']), evidence };
const runningWith = (...names: string[]) => ({
  list,
  envFiles: [],
  running: { pid: 1, environment: stated(new Map(names.map((name) => [name, '']))) },
});

testAssertion('4.2.2/env-within-allowlist', [
  ['listed variables', runningWith('PATH'), 'compliant'],
  ['an env file that was not read', { ...runningWith('PATH'), envFiles: [stated('.env')] }, 'undecided', '".env"'],
  ['a mounted env file', { ...runningWith('PATH'), envFiles: [stated('/run/secrets/env')] }, 'compliant'],
  ['no variable at all', runningWith(), 'undecided'],
  ['an unlisted one', runningWith('PATH', 'CLOUD_KEY'), 'non-compliant', /CLOUD_KEY/],
  ["a package runner's", runningWith('PATH', 'npm_execpath', 'INIT_CWD'), 'undecided'],
  ["an unlisted one among a package runner's", runningWith('npm_execpath', 'CLOUD_KEY'), 'non-compliant'],
]);

const launchedWith = (env: object, text?: string) => ({
  list,
  started: { words: ['notes'], env, evidence },
  envFiles: [{ ...stated('.env'), file: text && { path: '.env', text } }],
});

testAssertion('4.2.2/config-within-allowlist', [
  ['listed variables', launchedWith({ PATH: '/bin' }, 'PATH=/usr/bin'), 'compliant'],
  ['an env file that was not read', launchedWith({ PATH: '/bin' }), 'undecided'],
  [
    'unlisted ones in the entry and its file',
    launchedWith({ A: '1' }, 'PATH=/bin\nB=2'),
    'non-compliant',
    /passes A, B,/,
  ],
]);

const policy = (destinations: unknown) => ({
  uriSchemes: found(setTo(['limited'])),
  uriDestinations: found(setTo(destinations)),
});

testAssertion('4.2.3/policy-set', [
  ['limits only', policy(['limited']), 'compliant'],
  ['every host beside an unread item', policy([undefined, 'all']), 'non-compliant'],
  ['destinations that are not mapped', { ...policy([]), uriDestinations: MISSING }, 'undecided'],
]);

test.each([
  [['https', 'mailto:'], ['*.example.com', 'https://docs.example.org/guide', '10.0.0.0/8'], 'compliant'],
  ['https, http', 'localhost:3000', 'compliant'],
  [['https'], ['TODO', 'https://*'], 'non-compliant'],
  ['*', ['example.com'], 'non-compliant'],
  ['${SCHEMES:-*}', '${HOSTS:-*}', 'undecided'],
  [['https', 'banana'], ['example.com'], 'undecided'],
  [['https', 'file'], ['example.com'], 'undecided'],
  [['https'], ['example.com', 'TODO'], 'undecided'],
  [['https'], ['*.co.uk'], 'undecided'],
  [['https'], ['0.0.0.0'], 'undecided'],
  [['https'], [], 'undecided'],
])('4.2.3/policy-set of the schemes %j and the destinations %j', async (schemes, hosts, status) => {
  const config = scratchFile('host.json', { schemes, hosts });
  const map = { config: { uriSchemes: '.schemes', uriDestinations: '.hosts' } };
  expect((await scanWith('4.2.3', { config, map })).assertion('4.2.3/policy-set').status).toBe(status);
});
