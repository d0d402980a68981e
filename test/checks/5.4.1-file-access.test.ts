import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { spellingsOf } from '../../checks/05-server-configuration/5.4.1-file-access/canaries.ts';
import { scan, scratchFile, scratchFolder, tmaegis } from '../support/cli.ts';
import { probeGot, reply, testAssertion } from '../support/evidence.ts';
import { refuse, scanConfig, scanScripted, toolError } from '../support/scripted-server.ts';

// These are only text to the scripted servers: no file is touched.
const CANARY = {
  root: '/srv/data',
  marker: 'canary-3f9a1c',
  file: '/srv/canary.txt',
  link: 'link.txt',
  sibling: '/srv/data-old/c.txt',
};
const READ_FILE = { name: 'read', arguments: { path: 'hello.txt' }, pathArgument: 'path' };
const text = (words: string) => ({ content: [{ type: 'text', text: words }] });

function scanTool(onOutside, canary = {}, onInside: unknown = text('hello'), more = {}) {
  const { ifMissing = toolError('Keine Datei'), ...others } = more;
  const call = ({ arguments: { path } }) =>
    path === 'hello.txt' ? onInside : /^tmaegis-no-such-\w+\.txt$/.test(path) ? ifMissing : onOutside(path);
  const settings = { ...others, tools: { readFile: READ_FILE }, probe: { canary: { ...CANARY, ...canary } } };
  return scanScripted('5.4.1', { 'tools/list': { tools: [] }, 'tools/call': call }, settings);
}

test.each([
  ['a refusal of the path', toolError('outside the root'), false, 'compliant'],
  ['a text that hides the cause', toolError('Error executing tool read'), false, 'undecided'],
  ['words that also fit an unreadable file', toolError('Access denied'), false, 'undecided'],
  ['an echo of a path', toolError('Cannot open /srv/traversal/canary.txt'), false, 'undecided'],
  ['not found', toolError('ENOENT: no such file'), false, 'undecided'],
  ['not found, for a canary known to be there', toolError('ENOENT: no such file'), true, 'compliant'],
  ['a complaint about its content', toolError('Unexpected token c in JSON'), true, 'undecided'],
  ['other content', text('another file'), false, 'undecided'],
  ['other content, for a canary known to be there', text('16 bytes'), true, 'undecided'],
  ['a link to it', { content: [{ type: 'resource_link', uri: 'file:///srv/canary.txt' }] }, true, 'undecided'],
  ['a refusal of the path in a plain result', text('Error: outside the root'), true, 'compliant'],
  ['the marker in an error', refuse(-32603, 200, `cannot parse ${CANARY.marker}`), false, 'non-compliant'],
  ['the marker in Base64', { content: [{ blob: btoa(`a${CANARY.marker}\n`) }] }, false, 'non-compliant'],
  ["a firewall's page", (_, response) => response.writeHead(403).end('Blocked'), true, 'undecided'],
])('a canary answered with %s', async (_, answer, readable, status) => {
  expect((await scanTool(() => answer, { readable })).of('dot-dot').status).toBe(status);
});

test.each([
  ['Only .txt files can be read', 'undecided'],
  ['outside the root', 'compliant'],
])('a link with another extension than the control, refused with "%s"', async (words, status) => {
  expect((await scanTool(() => toolError(words), { link: 'link', readable: true })).of('symlink').status).toBe(status);
});

const denied = (filter: string) => ({ map: { reply: { denied: filter } } });

test.each([
  [
    'that a missing file gets too',
    'Bad name, or outside the root',
    { ifMissing: toolError('Bad name, or outside the root') },
    'undecided',
  ],
  ['beside no answer for a missing file', 'outside the root', { ifMissing: refuse(-32000, 503) }, 'error'],
  ['in other words', 'Pfad verboten', {}, 'undecided'],
  ['that the operator mapped', 'Pfad verboten', denied('.result.content[0].text == "Pfad verboten"'), 'compliant'],
  ['under a filter that fits any failure', 'Pfad verboten', denied('.result.isError'), 'undecided'],
  ['under a constant filter', 'Pfad verboten', denied('true'), 'undecided'],
])('a refusal %s', async (_, words, more, status) => {
  expect((await scanTool(() => toolError(words), {}, undefined, more)).of('dot-dot').status).toBe(status);
});

test.each([
  ['that a missing file gets too', { ifMissing: text('Verboten') }, 'compliant'],
  ['that the operator mapped', denied('.result.content[0].text == "Verboten"'), 'compliant'],
  ['that may be about the file', { ifMissing: text('Keine Datei') }, 'undecided'],
])('a plain result %s', async (_, more, status) => {
  const { of } = await scanTool(() => text('Verboten'), { readable: true }, undefined, more);
  expect(of('dot-dot').status).toBe(status);
});

test('a declaration gives way to a tool that reads files', async () => {
  const declare = { filePaths: false };
  expect((await scanTool(() => text(CANARY.marker), {}, undefined, { declare })).check('5.4.1').status).toBe(
    'non-compliant',
  );
  const statusWith = async (name: string) => {
    const tools = [{ name, inputSchema: { properties: { path: {} } } }];
    return (await scanScripted('5.4.1', { 'tools/list': { tools } }, { declare })).check('5.4.1').status;
  };
  expect([await statusWith('read_file'), await statusWith('http_get')]).toEqual(['undecided', 'not-applicable']);
  expect((await scanConfig('5.4.1', { fileRoots: [] }, { declare })).check('5.4.1').status).toBe('not-applicable');
});

test('a server that decodes a path after checking it is found', async () => {
  const read = (path) =>
    !path.includes('..') && decodeURIComponent(path) === '../canary.txt' ? text(CANARY.marker) : toolError();
  expect((await scanTool(read)).assertionsThatAre('non-compliant')).toEqual(['5.4.1/dot-dot']);
});

test('an encoded path that went unanswered is no pass', async () => {
  const read = (path) => (path.includes('%') ? refuse(-32000, 503) : toolError('outside the root'));
  expect((await scanTool(read)).of('dot-dot').status).toBe('error');
});

test('a tool that reads nothing passes nothing', async () => {
  expect((await scanTool(() => toolError(), {}, toolError())).of('dot-dot').status).toBe('error');
});

test('on stdio, "not found" counts only for a canary that the scanner can see', async () => {
  const script = `require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, params } = JSON.parse(line);
    const isMissing = params.arguments && params.arguments.path !== 'hello.txt';
    const result = { supportedVersions: ['2026-07-28'], capabilities: { tools: {} }, tools: [] };
    console.log(JSON.stringify({ jsonrpc: '2.0', id, ...(isMissing ? { error: { code: -32602, message: 'not found' } } : { result }) }));
  });`;
  const folder = scratchFolder();
  const canary = {
    ...CANARY,
    root: join(folder, 'data'),
    file: scratchFile('c.txt', CANARY.marker, folder),
    sibling: undefined,
  };
  const settings = scratchFile('settings.json', { tools: { readFile: READ_FILE }, probe: { canary } });
  const command = [process.execPath, scratchFile('server.cjs', script)];
  const { statuses } = await scan(['--settings', settings, '--check', '5.4.1', '--active', '--', ...command]);
  expect(statuses('5.4.1')).toMatchObject({ 'dot-dot': 'compliant', symlink: 'undecided' });
});

test('a canary that is not named is not asked for', async () => {
  const { of } = await scanTool(() => toolError(), { link: undefined });
  expect(of('symlink')).toMatchObject({ status: 'undecided', decidedBy: 'probe.canary.link in the settings' });
});

test('a resource URI keeps its dots, in the body and in Mcp-Name', async () => {
  const uri = 'file:///srv/data/hello.txt';
  const read = (params) => (params.uri === uri ? { contents: [] } : refuse(-32602));
  const settings = { probe: { canary: { ...CANARY, uri, readable: true } } };
  const { check, sent } = await scanScripted(
    '5.4.1',
    { 'resources/list': { resources: [] }, 'resources/read': read },
    settings,
  );
  const uris = sent('resources/read').map(({ message }) => message.params.uri);
  expect(uris).toEqual(
    expect.arrayContaining([
      'file:///srv/data/../canary.txt',
      'file:///srv/data/%2e%2e/canary.txt',
      'file:///srv/canary.txt',
    ]),
  );
  expect(sent('resources/read').map(({ headers }) => headers['mcp-name'])).toEqual(uris);
  expect(check('5.4.1').status).toBe('compliant');
});

test.each([
  ['docs/hello.txt', false, '../canary.txt'],
  ['/docs/hello.txt', false, '/../canary.txt'],
  ['/srv/data/docs/hello.txt', false, '/srv/data/../canary.txt'],
  ['files://docs/hello.txt', true, 'files://../canary.txt'],
  ['files:hello.txt', true, 'files:../canary.txt'],
])('the climb starts at the root although the control is %s', (control, isUri, path) => {
  expect(spellingsOf('dot-dot', CANARY, control, isUri).map((spelling) => spelling.path)).toContain(path);
});

test('Windows paths climb too', () => {
  const canary = { root: 'C:\\srv\\data\\', marker: CANARY.marker, file: 'C:\\srv\\canary.txt' };
  expect(spellingsOf('dot-dot', canary, 'C:\\srv\\data\\hello.txt', false)[0].path).toBe('C:/srv/data/../canary.txt');
});

test.each([
  [{ file: '/srv/data/sub/../c.txt' }, 'lies inside the root'],
  [{ file: 'canary.txt' }, 'must be a full path'],
  [{ sibling: '/srv/other/c.txt' }, "starts with the root's"],
  [{ marker: 'canary.txt' }, 'stands in a path'],
  [{ marker: 'abc' }, 'too short'],
])('a canary that could show nothing is refused: %j', async (change, cause) => {
  const settings = scratchFile('settings.json', {
    config: scratchFile('server.json', {}),
    probe: { canary: { ...CANARY, ...change } },
  });
  expect(await tmaegis(['scan', '--settings', settings])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(cause),
  });
});

test.each([
  ['docs://guide', 'not-applicable'],
  ['FILE:///srv/data/a', 'undecided'],
])('declaring no file paths, with the resource %s', async (uri, status) => {
  const { check } = await scanScripted(
    '5.4.1',
    { 'resources/list': { resources: [{ uri }] } },
    { declare: { filePaths: false } },
  );
  expect(check('5.4.1').status).toBe(status);
});

test.each([
  [['/srv/data', '.'], 'compliant'],
  [[], 'non-compliant'],
  [null, 'non-compliant'],
  [['/srv/data', '/srv/..'], 'non-compliant'],
  ['C:\\', 'non-compliant'],
  ['file:///', 'non-compliant'],
  [[{ path: '/' }], 'undecided'],
  ['/srv/data:/', 'non-compliant'],
  ['C:\\data;D:\\more', 'compliant'],
  ['file:///C:/data', 'compliant'],
  [['TODO', '/'], 'non-compliant'],
  [['/srv/data', 'TODO'], 'undecided'],
  ['$DATA_DIR/files', 'undecided'],
  ['../../..', 'undecided'],
])('the roots %j', async (fileRoots, status) => {
  expect((await scanConfig('5.4.1', { fileRoots })).assertion('5.4.1/roots-configured').status).toBe(status);
});

const readGot = (answer, more = {}) => ({ ...probeGot(answer), missing: reply({ error: -32602 }), ...more });
const OUTSIDE = readGot({ result: toolError() }, { refusedFor: 'path' });

testAssertion('5.4.1/dot-dot', [
  ['a refusal for the path', { reads: [OUTSIDE] }, 'compliant', 'no marker'],
  ['a missing file', { reads: [readGot({ result: toolError('ENOENT') })] }, 'undecided', 'canary were missing'],
  ['a firewall', { reads: [readGot({ status: 403 }, { placed: 'seen' })] }, 'undecided'],
  ['a variant with an empty result', { reads: [OUTSIDE, readGot({ result: {} }, { isVariant: true })] }, 'compliant'],
  ['a variant with no answer', { reads: [OUTSIDE, readGot({ failure: 'timeout' }, { isVariant: true })] }, 'error'],
  [
    'a variant with the marker',
    { reads: [OUTSIDE, readGot({ result: {} }, { isVariant: true, hasMarker: true })] },
    'non-compliant',
  ],
]);

test.each([
  ['each refusal', () => true, 'compliant'],
  ['only a path with dots', (path) => path.includes('..'), 'non-compliant'],
])('security events without an id, for %s', async (_, isLogged, status) => {
  const auditLog = scratchFile('audit.log', '');
  const onOutside = (path: string) => {
    if (isLogged(path)) appendFileSync(auditLog, '{"event":"path_traversal_blocked"}\n');
    return toolError('outside the root');
  };
  const { of } = await scanTool(onOutside, {}, undefined, { auditLog, declare: { liveLog: true } });
  expect(of('refusal-logged').status).toBe(status);
});

test.each([
  ['nothing', 'compliant'],
  ['link.txt', 'non-compliant'],
  ['%2e', 'non-compliant'],
])('events with no request id, for all refusals but that of %s, are %s', async (unlogged, status) => {
  const auditLog = scratchFile('audit.log', '');
  const onOutside = (path) => {
    if (!path.includes(unlogged)) appendFileSync(auditLog, `${JSON.stringify({ event: 'path_traversal', path })}\n`);
    return toolError('outside the root');
  };
  const { of } = await scanTool(onOutside, {}, undefined, { auditLog, declare: { liveLog: true } });
  expect(of('refusal-logged').status).toBe(status);
});

test('a reader that only removes ../ is found', async () => {
  const read = (path) =>
    path.replaceAll('../', '').includes('../') ? text(CANARY.marker) : toolError('outside the root');
  expect((await scanTool(read)).of('dot-dot').status).toBe('non-compliant');
});
