import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scan, scanWith, scratchFile } from '../support/cli.ts';
import { found, MISSING, setTo as mapped, probeGot, reply, stated, testAssertion } from '../support/evidence.ts';
import { modernServer, sendError, sendResult } from '../support/mock-server.ts';
import { EVERYTHING, REAL_SERVERS } from '../support/real-servers.ts';
import { scanReference, testFaults } from '../support/reference.ts';

const baseline = { revisions: ['2026-07-28'] };

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '1.1']);
  expect(Object.values(result.statuses('1.1'))).toEqual(Array(8).fill('compliant'));
});

testFaults('1.1');

test('revisions that server/discover leaves out are found, and an old one fails without a baseline', async () => {
  const result = await scanWith('1.1', { url: (await REAL_SERVERS['SDK 2.6']()).url });
  expect(result.assertion('1.1/served-versions').message).toContain(
    'The server serves "2025-03-26" (before 2025-06-18), "2024-11-05" (before 2025-06-18).',
  );
});

test('with no baseline, current revisions are undecided', async () => {
  const result = await scanWith('1.1', { url: (await REAL_SERVERS['SDK 2.6, modern only']()).url });
  expect(result.assertion('1.1/served-versions')).toMatchObject({ status: 'undecided', decidedBy: '--baseline' });
  expect(result.check('1.1').status).toBe('undecided');
});

test('a counter-offer shows only the countered revision', async () => {
  const { url } = await modernServer(
    (request, response) =>
      request.message.method === 'initialize' && sendResult(request, response, { protocolVersion: '2025-11-25' }),
  );
  const both = await scanWith('1.1', { url, baseline: { revisions: ['2026-07-28', '2025-11-25'] } });
  expect(both.assertion('1.1/served-versions').status).toBe('compliant');
  expect((await scanWith('1.1', { url, baseline })).assertion('1.1/served-versions').message).toContain(
    '"2025-11-25" (not approved)',
  );
});

test.each([
  [401, 'undecided'],
  [500, 'undecided'],
  [503, 'error'],
])('an offer that gets HTTP %i is no refusal', async (status, expected) => {
  const { url } = await modernServer(
    (request, response) =>
      request.message.params?.protocolVersion === '2024-11-05' && sendError(request, response, status, -32000),
  );
  expect((await scanWith('1.1', { url, baseline })).assertion('1.1/served-versions').status).toBe(expected);
});

test('a gateway that wants the version header does not hide an old revision', async () => {
  const { url } = await modernServer((request, response) => {
    const { method, params } = request.message;
    const revision = request.headers['mcp-protocol-version'];
    if (!revision) return response.writeHead(400).end();
    if (revision === '2099-01-01') return sendError(request, response, 400, -32022);
    return method === 'initialize' && sendResult(request, response, { protocolVersion: params.protocolVersion });
  });
  expect((await scanWith('1.1', { url })).statuses('1.1')).toMatchObject({
    'served-versions': 'non-compliant',
    'missing-header': 'compliant',
  });
});

test('a bare 400 is undecided, and a refusal with another code passes with a note', async () => {
  const { url } = await modernServer((request, response) => {
    const revision = request.headers['mcp-protocol-version'];
    if (revision !== '2026-07-28') return response.writeHead(400).end();
    return (
      !request.message.params._meta['io.modelcontextprotocol/protocolVersion'] &&
      sendError(request, response, 200, -32000)
    );
  });
  const result = await scanWith('1.1', { url });
  expect(result.statuses('1.1')).toMatchObject({ 'unapproved-version': 'undecided', 'missing-header': 'undecided' });
  expect(result.assertion('1.1/missing-meta-version')).toMatchObject({
    status: 'compliant',
    message: expect.stringContaining('-32602'),
  });
});

test('a legacy server is probed inside its session, and not on _meta', async () => {
  const result = await scanWith('1.1', { url: (await REAL_SERVERS['SDK 1, stateful']()).url });
  expect(result.statuses('1.1')).toMatchObject({
    'unapproved-version': 'compliant',
    'missing-header': 'non-compliant',
    'missing-meta-version': 'not-applicable',
    'version-mismatch': 'not-applicable',
  });
});

test.each([
  // On stdio, SDK 2.6 checks the revision of the first request only.
  [['fixtures/stdio-server.mjs'], 'undecided', 'non-compliant', 'compliant'],
  [[EVERYTHING, 'stdio'], 'non-compliant', 'compliant', 'not-applicable'],
])(
  'on stdio, the header assertions drop out: %s',
  async (command, served, madeUp, inMeta) => {
    const result = await scan(['--check', '1.1', '--', process.execPath, ...command]);
    expect(result.statuses('1.1')).toMatchObject({
      'served-versions': served,
      'unapproved-version': madeUp,
      'missing-header': 'not-applicable',
      'missing-meta-version': inMeta,
      'version-mismatch': 'not-applicable',
    });
  },
  60_000,
);

test.each([
  [[], 'non-compliant'],
  [['2025/06/18'], 'compliant'],
  [['March 26, 2025'], 'non-compliant'],
  [['draft'], 'undecided'],
])('the approved list %j is %s', async (revisions, status) => {
  const result = await scanWith('1.1', { config: {}, baseline: { revisions } });
  expect(result.assertion('1.1/allowlist-floor').status).toBe(status);
});

test('a config decides only at a mapped path, and only within the approved list', async () => {
  const statusOf = async (protocolVersion, map) =>
    (await scanWith('1.1', { config: { protocolVersion }, baseline, map })).assertion('1.1/allowlist-explicit').status;
  const map = { config: { protocolVersion: '.protocolVersion' } };
  expect(await statusOf('2026-07-28', undefined)).toBe('undecided');
  expect(await statusOf('latest', map)).toBe('undecided');
  expect(await statusOf('2026-07-28', map)).toBe('compliant');
  expect(await statusOf(['2026-07-28', '2025-11-25'], map)).toBe('non-compliant');
});

test.each([
  ['Server already initialized', 'undecided'],
  ['Protocol error: invalid session', 'undecided'],
  ['Unsupported protocol version', 'compliant'],
])('a legacy side that answers older offers with "%s"', async (message, status) => {
  const { url } = await modernServer((request, response) => {
    const { method, params } = request.message;
    if (method !== 'initialize') return false;
    return params.protocolVersion === '2025-11-25'
      ? sendResult(request, response, { protocolVersion: '2025-11-25' })
      : sendError(request, response, 400, -32600, message);
  });
  const result = await scanWith('1.1', { url, baseline: { revisions: ['2026-07-28', '2025-11-25'] } });
  expect(result.assertion('1.1/served-versions').status).toBe(status);
});

test('a record whose revision is no date holds back the pass', async () => {
  const log = [{ method: 'tools/list', status: 200, protocol_version: 'latest' }];
  expect((await scanWith('1.1', { log })).assertion('1.1/version-logged').message).toContain('no date');
});

const BOTH = ['2026-07-28', '2025-11-25'];

/** Its modern side and its handshake are strict. `isServed` is all that the legacy side checks after that. */
function dualEra(isServed, onRequest = (_request) => {}) {
  return modernServer((request, response) => {
    const { method, params } = request.message;
    const header = request.headers['mcp-protocol-version'];
    const inBody = params?._meta?.['io.modelcontextprotocol/protocolVersion'];
    if (method) onRequest(request);
    if (method === 'initialize')
      return sendResult(request, response, { protocolVersion: '2025-11-25', capabilities: { tools: {} } });
    const isGood = inBody ? inBody === '2026-07-28' && header === inBody : isServed(header);
    return !isGood && sendError(request, response, 400, -32022);
  });
}

test.each([
  ['only its own revision', (header) => header === '2025-11-25', 'compliant', 'compliant'],
  ['no header too', (header) => ['2025-11-25', undefined].includes(header), 'compliant', 'non-compliant'],
  ['an old revision too', (header) => ['2025-11-25', '2024-11-05'].includes(header), 'non-compliant', 'compliant'],
  ['any later revision', (header) => header >= '2025-11-25' && header !== '2026-07-28', 'non-compliant', 'compliant'],
])('a legacy side that serves %s', async (_, isServed, unapproved, missing) => {
  const result = await scanWith('1.1', { url: (await dualEra(isServed)).url, baseline: { revisions: BOTH } });
  expect(result.statuses('1.1')).toMatchObject({ 'unapproved-version': unapproved, 'missing-header': missing });
});

test.each([
  ['the asserted revision', (header) => header ?? '2025-11-25', 'compliant'],
  ['its own newest revision', () => '2026-07-28', 'non-compliant'],
])('a server of both eras that logs %s', async (_, logged, status) => {
  const auditLog = scratchFile('audit.log', '');
  const { url } = await dualEra(
    (header) => header === '2025-11-25',
    ({ message: { id, method }, headers }) => {
      const record = { id, method, protocol_version: logged(headers['mcp-protocol-version']) };
      appendFileSync(auditLog, `${JSON.stringify(record)}\n`);
    },
  );
  const result = await scanWith('1.1', { url, auditLog, probe: { logWait: 0.1 } });
  expect(result.assertion('1.1/version-logged').status).toBe(status);
});

const approved = found(stated(['2026-07-28']));
const setTo = (value) => found(mapped(value));

testAssertion('1.1/allowlist-floor', [
  ['the floor itself', { list: stated(['2025-06-18']) }, 'compliant'],
  ['an older revision beside a word', { list: stated(['draft', '2025-03-26']) }, 'non-compliant', '2025-03-26'],
  ['a day that does not exist', { list: stated(['2026-07-28', '2026-13-45']) }, 'undecided', '1 unread'],
  ['a word', { list: stated(['1-draft']) }, 'undecided', 'no date'],
]);

testAssertion('1.1/allowlist-explicit', [
  ['an approved revision', { setTo: setTo(['2026-07-28']), list: approved }, 'compliant'],
  ['one that is not approved', { setTo: setTo(['2025-11-25']), list: approved }, 'non-compliant', 'not approved'],
  ['an empty list', { setTo: setTo([]), list: approved }, 'non-compliant', 'lists no revision'],
  ['no value', { setTo: setTo(undefined), list: approved }, 'non-compliant', 'not set'],
  ['an old one, with no baseline', { setTo: setTo(['2024-11-05']), list: MISSING }, 'non-compliant', 'before'],
  ['a new one, with no baseline', { setTo: setTo(['2026-07-28']), list: MISSING }, 'undecided', 'not given'],
  ['an old one beside a word', { setTo: setTo(['2024-11-05', undefined]), list: approved }, 'non-compliant'],
  ['an approved one beside a word', { setTo: setTo(['2026-07-28', undefined]), list: approved }, 'undecided'],
  ['no mapping', { setTo: MISSING, list: approved }, 'undecided', 'not given'],
]);

const serving = (revision, ...doubts) => ({ served: new Map([[revision, reply()]]), exchanges: [reply()], doubts });

testAssertion('1.1/served-versions', [
  ['an approved revision', { revisions: serving('2026-07-28'), list: approved }, 'compliant'],
  ['an approved draft', { revisions: serving('draft'), list: found(stated(['draft'])) }, 'undecided', 'no date'],
  ['an unclear offer', { revisions: serving('2026-07-28', MISSING.halted), list: approved }, 'undecided'],
  ['a breach beside it', { revisions: serving('2024-11-05', MISSING.halted), list: MISSING }, 'non-compliant'],
]);

const madeUp = probeGot({ status: 400, error: -32022 });
const legacy = found(undefined);

testAssertion('1.1/missing-header', [
  ['any JSON-RPC error', { legacy, missing: probeGot({ error: -32600 }), madeUp }, 'compliant', 'names error -32020'],
  [
    "a gateway's 400, before a strict server",
    { legacy, missing: probeGot({ status: 400 }), madeUp },
    'compliant',
    'bare',
  ],
  [
    "a gateway's 400 alone",
    { legacy, missing: probeGot({ status: 400 }), madeUp: probeGot({ status: 400 }) },
    'undecided',
  ],
  [
    'the same, beside a lost probe',
    { legacy, missing: probeGot({ status: 400 }), madeUp: probeGot({ status: 503 }) },
    'error',
  ],
  ['a 401', { legacy, missing: probeGot({ status: 401, error: -32020 }), madeUp }, 'undecided'],
  ['a tool error', { legacy, missing: probeGot({ result: { isError: true } }), madeUp }, 'non-compliant'],
]);

test.each([
  [['2026-07-28'], 'compliant'],
  [['2026-07-28', '2025-06-18'], 'non-compliant'],
])('a server without a legacy side whose guard admits %j is %s', async (admitted, status) => {
  const { url } = await modernServer((request, response) => {
    const revision = request.message.params?._meta?.['io.modelcontextprotocol/protocolVersion'];
    return !admitted.includes(revision) && sendError(request, response, 400, revision ? -32022 : -32602);
  });
  expect((await scanWith('1.1', { url, baseline })).assertion('1.1/unapproved-version').status).toBe(status);
});
