import { createHash } from 'node:crypto';
import { copyFileSync, readFileSync, renameSync, truncateSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Timeline } from '../checks/07-observability/7.1.3-timestamps.ts';
import { judgeRecords } from '../src/judges/every-record.ts';
import { undecided } from '../src/model/verdict.ts';
import { LineSplitter, MAX_LINE_MIB } from '../src/readers/logs/lines.ts';
import { validateLogFiles } from '../src/settings/log-files.ts';
import { jsonLines, scanWith, scratchFile, scratchFolder, tmaegis } from './support/cli.ts';
import { auditAssertion, loggingServer, readLog, tallyOf } from './support/logs.ts';
import { modernServer } from './support/mock-server.ts';

const IDS = '7.1.2/id-on-every-record';
const LOGGED = '7.1.2/id-logged';
const TIME = '2026-07-28T09:30:00.000Z';
const request = (id) => ({ timestamp: TIME, method: 'tools/list', rpc_id: id });
const lines = (assertion) => assertion.evidence.map(({ line }) => line);
const refusal = (settings) => tmaegis(['scan', '--check', '7.1.2', '--settings', scratchFile('s.json', settings)]);

describe('formats', () => {
  const pairs = (object) => Object.entries(object).map(([key, value]) => ({ key, value: { stringValue: value } }));
  const writers = {
    pino: (id) => ({
      level: 30,
      time: TIME,
      pid: 7,
      hostname: 'a',
      req: { id: 'req-1', method: 'POST' },
      rpc: { id, method: 'tools/list' },
      msg: 'request completed',
    }),
    structlog: (id) => ({ event: 'tools/list', level: 'info', jsonrpc_id: id, timestamp: TIME }),
    'OpenTelemetry, flat': (id) => ({
      timestamp: TIME,
      body: 'call',
      attributes: { 'mcp.method.name': 'tools/list', 'jsonrpc.request.id': id },
    }),
    OTLP: (id) => ({
      resourceLogs: [
        {
          scopeLogs: [
            {
              logRecords: [
                {
                  timeUnixNano: '1785231000000000000',
                  attributes: pairs({ 'mcp.method.name': 'tools/list', 'jsonrpc.request.id': id }),
                },
              ],
            },
          ],
        },
      ],
    }),
    Docker: (id) => ({ log: jsonLines([request(id)]), stream: 'stderr', time: TIME }),
    journald: (id) => ({ __REALTIME_TIMESTAMP: '1785231000000000', _PID: '7', MESSAGE: JSON.stringify(request(id)) }),
    'journald, as bytes': (id) => ({
      __REALTIME_TIMESTAMP: '1785231000000000',
      MESSAGE: [...Buffer.from(JSON.stringify(request(id)))],
    }),
    'journald, own fields': (id) => ({
      __REALTIME_TIMESTAMP: '1785231000000000',
      MESSAGE: 'call',
      RPC_METHOD: 'tools/list',
      RPC_ID: id,
    }),
    'raw JSON-RPC': (id) => ({ message: { jsonrpc: '2.0', id, method: 'tools/list' } }),
  };
  test.each(Object.entries(writers))('%s needs no mapping', async (_, write) => {
    expect((await auditAssertion(IDS, [write('a'), write('b')])).status).toBe('compliant');
    const broken = await auditAssertion(IDS, [write('a'), write(null)]);
    expect([broken.status, lines(broken)]).toEqual(['non-compliant', [2]]);
  });

  test('a long line that Docker cut into pieces is one record', async () => {
    const line = jsonLines([{ ...request(null), padding: 'x'.repeat(20_000) }]);
    const piece = (log, stream = 'stdout') => ({ log, stream, time: TIME });
    const assertion = await auditAssertion(IDS, [
      piece(line.slice(0, 16_384)),
      piece(jsonLines([request(1)]), 'stderr'),
      piece(line.slice(16_384)),
    ]);
    expect(assertion.message).toBe('Of 2 request records, 1 has no id.');
  });

  const clean = jsonLines([request(1), request(null)]);
  test.each(
    Object.entries({
      'a byte order mark': `\uFEFF${clean}`,
      CRLF: clean.replaceAll('\n', '\r\n'),
      'empty lines': `\n${clean.replace('\n', '\n  \n')}\n`,
      'no last line break': clean.trimEnd(),
      'a half-written last line': `${clean}{"method":"tools/li`,
      gzip: gzipSync(clean),
    }),
  )('%s changes nothing', async (_, content) => {
    const result = await scanWith('7.1.2', { auditLog: scratchFile('audit.log', content) });
    expect(result.assertion(IDS).message).toBe('Of 2 request records, 1 has no id.');
    expect(result.server.notes).toEqual([]);
    expect(result.server.inputs.at(-1)).toMatchObject({
      role: 'audit log',
      sha256: createHash('sha256').update(content).digest('hex'),
    });
  });

  test('lines are the same wherever the chunks end', () => {
    fc.assert(
      fc.property(
        fc.array(fc.string({ unit: fc.constantFrom('a', 'é', '😀') })),
        fc.integer({ min: 1, max: 9 }),
        (written, size) => {
          const bytes = Buffer.from(jsonLines(written));
          const splitter = new LineSplitter();
          const read = [];
          for (let at = 0; at < bytes.length; at += size)
            splitter.push(bytes.subarray(at, at + size), (line) => read.push(line));
          expect(read).toEqual(written);
        },
      ),
      { seed: 1 },
    );
  });
});

describe('what cannot be read', () => {
  test.each([
    ['an empty log', []],
    ['plain text', ['GET /mcp 200']],
    ['a log without requests', [{ event: 'start' }, { method: 'notifications/progress' }, { method: 'POST' }]],
  ])('%s passes nothing', async (_, records) => {
    const result = await scanWith('7', { auditLog: scratchFile('audit.log', jsonLines(records)) });
    expect(result.assertion(IDS).status).toBe('undecided');
    expect(result.assertionsThatAre('compliant')).toEqual([]);
  });

  test('lines of plain text are counted, and the rest is read', async () => {
    const auditLog = scratchFile('audit.log', jsonLines([request(1), 'Listening', '[1]', request(2), request(3)]));
    const result = await scanWith('7.1.2', { auditLog });
    expect(result.assertion(IDS)).toMatchObject({
      status: 'compliant',
      message: 'Each request record has a non-null id. Judged 3 of 5 request records; 2 exempt: plain text.',
    });
    expect(result.server.notes).toEqual([expect.stringMatching(/2 lines .*audit\.log:2/)]);
  });

  test.each([
    ['over the line limit', { ...request(null), padding: 'x'.repeat(MAX_LINE_MIB * 2 ** 20) }],
    ['damaged', '{"method":"tools/list","rpc_id":null,"took":NaN}'],
    ['in logfmt', 'level=info op=call id=null'],
    ['in words', 'served tools/call without an id'],
    ['a dated sentence', `${TIME} alice deleted an order`],
    ['quoted in a sentence', `could not handle ${JSON.stringify(request(null))}`],
  ])('a record that is %s may be the breach', async (_, line) => {
    const assertion = await auditAssertion(IDS, [request(1), line, request(2), request(3)]);
    expect([assertion.status, lines(assertion)]).toEqual(['undecided', [2]]);
  });

  test('a filter for audit records excuses dated text, and no damaged record', async () => {
    const map = { log: { audit: '.method != null' } };
    expect((await auditAssertion(IDS, [request(1), `${TIME} ready`], { map })).status).toBe('compliant');
    expect((await auditAssertion(IDS, [request(1), '{"method":"tools/li', request(2)], { map })).items.unread).toBe(1);
  });

  test('lines that end in a bare carriage return are reported, not taken for a half-written one', async () => {
    const auditLog = scratchFile('audit.log', jsonLines([request(1), request(2)]).replaceAll('\n', '\r'));
    expect((await scanWith('7.1.2', { auditLog })).assertion(IDS).decidedBy).toBe('a log in JSON or logfmt');
  });

  test('a log that is mostly unreadable passes nothing', async () => {
    const assertion = await auditAssertion(IDS, ['one', 'two', request(1)]);
    expect(assertion.status).toBe('undecided');
  });

  test('odd records break nothing', async () => {
    const deep = `{"method":"tools/list","rpc_id":1,"caller":${'['.repeat(9000)}${']'.repeat(9000)}}`;
    const odd = [
      '{"__proto__":{"id":1},"type":"odd","event":{"toString":1},"status":{"valueOf":1,"toString":1}}',
      '{"method":"tools/list","rpc_id":"\\ud800"}',
      deep,
    ];
    for (const map of [undefined, { log: { status: '.status // .code', caller: '.caller', errorCode: '.status' } }]) {
      const result = await scanWith('6,7', {
        auditLog: scratchFile('audit.log', jsonLines(odd)),
        map,
        args: ['--include-manual'],
      });
      expect(result.assertionsThatAre('error')).toEqual([]);
      expect(result.assertion(IDS).status).toBe('compliant');
    }
  });

  test('a fold that throws spoils only its own assertions', async () => {
    const add = vi.spyOn(Timeline.prototype, 'add').mockImplementation(() => {
      throw new Error('odd record');
    });
    onTestFinished(() => add.mockRestore());
    const result = await scanWith('7.1.2,7.1.3', { auditLog: scratchFile('audit.log', jsonLines([request(1)])) });
    expect([result.check('7.1.3').status, result.assertion(IDS).status]).toEqual(['error', 'compliant']);
  });

  test('a damaged gzip file is refused', async () => {
    const auditLog = scratchFile('audit.log.gz', gzipSync(jsonLines([request(1)])).subarray(0, 30));
    expect(await refusal({ auditLog })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('damaged gzip file'),
    });
  });

  test('a missing log and a folder are refused', async () => {
    await expect(validateLogFiles({ auditLog: ['no-such.log'] })).rejects.toThrow(
      'missing no-such.log (the audit log)',
    );
    await expect(validateLogFiles({ hostLog: [scratchFolder()] })).rejects.toThrow('the host log is a folder');
  });
});

test.each([
  { status: 400 },
  { res: { statusCode: '401' } },
  { error: { code: -32600 } },
  { outcome: 'Denied' },
  { msg: 'request 7 rejected' },
])('a request with %j counts as refused', async (sign) => {
  const assertion = await auditAssertion(IDS, [request(1), { ...request(null), ...sign }]);
  expect(assertion).toMatchObject({
    status: 'compliant',
    message: expect.stringContaining('1 exempt: refused requests'),
  });
});

test.each([
  { status: 500 },
  { error: { code: -32603 } },
  { outcome: 'error' },
  { event: 'tool_failed' },
  { event: 'order_rejected' },
  { msg: 'listed the blocked users' },
])('a request with %j may have run, so its gap is not passed over', async (sign) => {
  const assertion = await auditAssertion(IDS, [request(1), { ...request(null), ...sign }]);
  expect(assertion).toMatchObject({ status: 'undecided', decidedBy: 'map.log.refused in the settings' });
});

describe('mappings', () => {
  const records = [
    { op: 'tools/list', n: { 'rpc.no': 1 } },
    { op: 'tools/list', n: {} },
  ];
  test.each(['.n["rpc.no"]', '.n."rpc.no"', '.n | to_entries[].value # a comment'])('%s', async (id) => {
    const assertion = await auditAssertion(IDS, records, { map: { log: { method: '.op', id } } });
    expect([assertion.status, lines(assertion)]).toEqual(['non-compliant', [2]]);
  });

  test('a field that no record has asks for its mapping', async () => {
    const assertion = await auditAssertion(IDS, records, { map: { log: { method: '.op' } } });
    expect(assertion).toMatchObject({ status: 'undecided', decidedBy: 'map.log.id in the settings' });
  });

  test('filters choose the audit records, the requests and the refusals', async () => {
    const map = { log: { audit: '.audit', request: '.kind == "call"', refused: '.ok | not' } };
    const assertion = await auditAssertion(
      IDS,
      [
        { audit: true, kind: 'call', ok: true, rpc_id: 0 },
        { audit: true, kind: 'call' },
        { kind: 'call', ok: true },
      ],
      { map },
    );
    expect(assertion.message).toBe(
      'Each request record has a non-null id. Judged 1 of 3 request records; 2 exempt: refused requests, records outside map.log.audit.',
    );
  });

  test.each([
    ['.id |', /map\.log\.id failed: syntax error/],
    ['.secret.inner | tostring', /map\.log\.id failed on .*audit\.log:2: Cannot index string/],
    ['error(.secret)', /map\.log\.id failed on .*audit\.log:1/],
    ['if .secret then error(.secret) else 1 end', /map\.log\.id failed on .*audit\.log:2: it raised an error/],
    ['input', /map\.log\.id failed/],
    ['last(repeat(1))', /did not end within 5 s/],
  ])('the filter %s is a clear error', { timeout: 30_000 }, async (id, message) => {
    const auditLog = scratchFile('audit.log', jsonLines([request(1), { secret: 'canary-value' }]));
    const { code, stderr } = await refusal({ auditLog, map: { log: { id } } });
    expect(code).toBe(2);
    expect(stderr.replace(/\s+/g, ' ')).toMatch(message);
    expect(stderr).not.toContain('canary');
  });
});

describe('a live log', () => {
  const plain = ({ id, method }) => ({ method, rpc_id: id });

  test('the id is found where a marked request put it, whatever else is called an id', async () => {
    const server = await loggingServer(({ id, method }) => ({
      request_id: 'http-1',
      envelope: { verb: method, serial: id },
    }));
    server.write({ request_id: 'http-0', envelope: { verb: 'tools/list' }, status: 200 });
    const result = await scanWith('7.1.2', server.settings);
    expect(result.assertion(LOGGED).status).toBe('compliant');
    expect([result.assertion(IDS).status, lines(result.assertion(IDS))]).toEqual(['non-compliant', [1]]);
  });

  test('a trace id is not the JSON-RPC id', async () => {
    const server = await loggingServer(({ method }, { headers }) => ({
      method,
      request_id: headers.traceparent ?? 'none',
    }));
    const result = await scanWith('7.1.2', server.settings);
    expect([result.assertion(LOGGED).status, result.assertion(IDS).status]).toEqual(['non-compliant', 'undecided']);
  });

  test('our own null ids, logged on arrival, fail neither this scan nor the next', async () => {
    const server = await loggingServer((message) => ({ timestamp: new Date().toISOString(), ...plain(message) }));
    for (const settings of [server.settings, { auditLog: server.auditLog }]) {
      expect((await scanWith('7.1.2', settings)).assertion(IDS)).toMatchObject({
        status: 'compliant',
        message: expect.stringContaining('own probes'),
      });
    }
  });

  test("another caller's tool call is not taken for our probe", async () => {
    const server = await loggingServer((message) => [plain(message), message.id === null && { method: 'tools/call' }]);
    expect((await scanWith('7.1.2', server.settings)).assertion(IDS).status).toBe('non-compliant');
  });

  test('a record that is written late is waited for', async () => {
    const server = await loggingServer(
      (message) => message.method === 'server/discover' && void setTimeout(() => server.write(plain(message)), 400),
    );
    expect((await scanWith('7.1.2', { ...server.settings, probe: { logWait: 20 } })).assertion(LOGGED).status).toBe(
      'compliant',
    );
  });

  test.each([
    ['a stale copy', {}, 'undecided'],
    ['a log declared live', { liveLog: true }, 'non-compliant'],
    ['one of several replicas', { liveLog: true, replicas: 2 }, 'undecided'],
  ])('a record missing from %s', async (_, declare, status) => {
    const { url } = await modernServer();
    expect((await auditAssertion(LOGGED, [request(1)], { url, declare, probe: { logWait: 0.05 } })).status).toBe(
      status,
    );
  });

  test('a record missing from a log that grew is a breach', async () => {
    const server = await loggingServer(() => request(1));
    expect((await scanWith('7.1.2', server.settings)).assertion(LOGGED).status).toBe('non-compliant');
  });

  test('a record that cannot be read may be the missing one', async () => {
    const server = await loggingServer((message) => [request(1), `now serving ${JSON.stringify(plain(message))}`]);
    expect((await scanWith('7.1.2', server.settings)).assertion(LOGGED).status).toBe('undecided');
  });

  test('its growth outweighs the declaration that it is a copy', async () => {
    const server = await loggingServer(() => request(1));
    const result = await scanWith('7.1.2', { ...server.settings, declare: { liveLog: false } });
    expect(result.assertion(LOGGED).status).toBe('non-compliant');
    expect(result.server.notes).toEqual([expect.stringContaining('declare.liveLog is false')]);
  });

  const rotations = {
    renaming: (path) => renameSync(path, `${path}.1`),
    emptying: (path) => [copyFileSync(path, `${path}.1`), truncateSync(path)],
  };
  test.each(Object.entries(rotations))('rotation by %s is followed', async (_, rotate) => {
    const server = await loggingServer((message) => {
      if (server.requests.length === 1) rotate(server.auditLog);
      return plain(message);
    });
    server.write(request(1));
    const result = await scanWith('7.1.2', server.settings);
    expect(result.assertion(LOGGED).status).toBe('compliant');
    expect(result.server.notes).toEqual([expect.stringContaining('rotated')]);
  });

  test('records that a rotation took away are no breach', async () => {
    const server = await loggingServer((message) => {
      truncateSync(server.auditLog);
      return message.id === null ? plain(message) : request(1);
    });
    server.write(request(1), request(2));
    expect((await scanWith('7.1.2', server.settings)).assertion(LOGGED).status).toBe('undecided');
    expect(readFileSync(server.auditLog, 'utf8')).not.toContain('tmaegis');
  });
});

test("no output holds another caller's values", async () => {
  const events = [
    'tool_consent',
    'tool_call',
    'elicitation',
    'sampling',
    'sampling_forwarded',
    'app_render',
    'app_permission',
    'app_message',
    'progress',
    'cancellation',
    'sampling_payload',
    'canary',
  ];
  const names =
    'timestamp server request_id caller tool decision decision_source mode csp permission filter_result progress_token include_context payload_bytes task_id';
  const fields = Object.fromEntries(names.split(' ').map((name) => [name, 'canary']));
  const log = scratchFile(
    'any.log',
    jsonLines([
      ...events.flatMap((event) => [
        { event, ...fields },
        { event, method: 'canary/call' },
      ]),
      'canary',
    ]),
  );
  const result = await scanWith('4,6,7', { auditLog: log, hostLog: log, args: ['--include-manual', '-v'] });
  expect(result.assertionsThatAre('non-compliant').length).toBeGreaterThan(8);
  expect(result.stdout + result.stderr).not.toContain('canary');
});

describe('a set of records', () => {
  const unread = readLog({ overlong: tallyOf('over the line limit') });
  const breaches = [tallyOf(), tallyOf('no id')];
  const finding = undecided('No field is known.', 'a mapping');
  const unclear = { records: tallyOf('an odd id', 'an odd id'), decidedBy: 'a person' };
  test.each([
    ['no flaw', readLog(), {}, 'compliant', 'All is well. Judged 3 of 3 calls.'],
    ['an unread line', unread, {}, 'undecided', /could not be read.* Judged 3 of 4 calls; 1 unread/],
    ['no record', readLog(), { judged: 0 }, 'undecided', 'The audit log has no call.'],
    ['no record and an unread line', unread, { judged: 0 }, 'undecided', 'The audit log has no call.'],
    ['an unclear record', unread, { unclear }, 'undecided', 'Of 3 calls, 2 have an odd id. Judged 1 of 4'],
    ['a finding and an unclear record', unread, { finding, unclear }, 'undecided', /^No field is known. Judged/],
    [
      'a breach and all else',
      unread,
      { breaches, finding, unclear },
      'non-compliant',
      /^Of 3 calls, 1 has no id. Judged/,
    ],
  ])('with %s', (_, log, found, status, message) => {
    const set = { noun: 'call', judged: 3, ifClean: 'All is well.', ...found };
    expect(judgeRecords(log, set)).toMatchObject({ status, message: expect.stringMatching(message) });
  });
});
