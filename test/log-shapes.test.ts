/** Logs as shippers, loggers and gateways write them are decided with no mapping. */
import { appendFileSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { FieldReader } from '../src/evidence/logs/field-reader.ts';
import { FIELD } from '../src/evidence/logs/fields.ts';
import { MAX_LINE_MIB } from '../src/readers/logs/lines.ts';
import { jsonLines, scanWith, scratchFile, tmaegis } from './support/cli.ts';
import { asJson, asLogfmt, auditRecord, DOCUMENTS, TIME, WRAPPERS } from './support/log-shapes.ts';
import { auditAssertion, hostAssertion, loggingServer } from './support/logs.ts';
import { modernServer } from './support/mock-server.ts';

const FIELDS = '7.1.1/core-fields';
const IDS = '7.1.2/id-on-every-record';
const [PASS, FAIL, OPEN] = ['compliant', 'non-compliant', 'undecided'];

const scanOf = (content: string | Buffer) => scanWith('7.1', { auditLog: scratchFile('audit.log', content) });
const lines = ({ evidence }) => evidence.map(({ line }) => line);
const utf16 = (text: string) => Buffer.from(text, 'utf16le');

async function statusesOf(content: string | Buffer) {
  const result = await scanOf(content);
  return [result.assertion(FIELDS).status, result.assertion(IDS).status, result.check('7.1.3').status];
}

const good = () => [auditRecord(1, 2), auditRecord(2, 1), auditRecord(3)];
const flawed = () => [auditRecord(1, 1), { ...auditRecord(undefined, 2), server: undefined }, auditRecord(3)];

describe('envelopes', () => {
  test.each(Object.entries(WRAPPERS))('%s', async (_, wrap) => {
    for (const format of [asJson, asLogfmt]) {
      const write = (records) => jsonLines(records.map((record) => wrap(format(record))));
      expect(await statusesOf(write(good()))).toEqual([PASS, PASS, PASS]);
      expect(await statusesOf(write(flawed()))).toEqual([FAIL, FAIL, FAIL]);
    }
  });

  test.each(Object.entries(DOCUMENTS))('%s', async (_, write) => {
    expect(await statusesOf(write(good()))).toEqual([PASS, PASS, PASS]);
    expect(await statusesOf(write(flawed()))).toEqual([FAIL, FAIL, FAIL]);
  });

  test.each(Object.entries(WRAPPERS).filter(([, wrap]) => wrap('', 'a-1') !== wrap('', 'b-2')))(
    '%s tells replicas apart',
    async (_, wrap) => {
      const records = [4, 2, 3, 1].map((age, at) => wrap(asJson(auditRecord(at, age)), at < 2 ? 'a-1' : 'b-2'));
      expect((await auditAssertion('7.1.3/ordered', records)).status).toBe(PASS);
    },
  );

  test('a finding in an indented array cites the line on which its record starts', async () => {
    expect(lines((await scanOf(DOCUMENTS['an indented array'](flawed()))).assertion(IDS))).toEqual([10]);
  });

  test('an array on one line may be longer than any line', async () => {
    const padded = { ...auditRecord(1), padding: 'x'.repeat(2 ** 20) };
    const result = await scanOf(asJson([...Array(MAX_LINE_MIB + 1).fill(padded), auditRecord(null)]));
    expect(result.assertion(IDS).message).toBe('Of 6 request records, 1 has no id.');
  });

  test('a record with a list of its own events is no export', async () => {
    const record = { ...auditRecord(null), events: [{ name: 'retry' }] };
    expect((await scanOf(JSON.stringify(record, null, 2))).assertion(IDS).items).toMatchObject({ judged: 1 });
  });

  const partial = (text) => `${TIME} stdout P ${text}`;
  test.each([
    ['containerd', partial, WRAPPERS.containerd],
    [
      'Fluent Bit',
      (log) => asJson({ stream: 'stdout', _p: 'P', log }),
      (log) => asJson({ stream: 'stdout', _p: 'F', log }),
    ],
  ])('the pieces of a line from %s are joined', async (_, piece, last) => {
    const [start, middle, end] = asJson({ ...auditRecord(null), tool: 'a b c' }).split(/(?<= )/);
    const other = `${TIME} stderr F ${asJson(auditRecord(1))}`;
    const result = await scanOf(jsonLines([piece(start), other, piece(middle), last(end)]));
    expect(result.assertion(IDS).message).toBe('Of 2 request records, 1 has no id.');
  });

  test('a piece whose rest never comes is unread, unless it is the last line', async () => {
    const whole = `${TIME} stderr F ${asJson(auditRecord(1))}`;
    expect((await auditAssertion(IDS, [partial('{"a":'), whole])).status).toBe(OPEN);
    expect((await auditAssertion(IDS, [whole, partial('{"a":')])).status).toBe(PASS);
  });

  test("a logger's own fields join the record in its message, and a mapping sees them", async () => {
    const message = asJson({ ...auditRecord(1), server: undefined });
    expect((await auditAssertion(FIELDS, [{ service: 'orders', message }])).status).toBe(PASS);
    const map = { log: { server: '.kubernetes.labels.app' } };
    const shipped = { log: message, kubernetes: { labels: { app: 'orders' } } };
    expect((await auditAssertion(FIELDS, [shipped], { map })).status).toBe(PASS);
  });

  const renamed = (id) => ({ ...auditRecord(undefined), serial: id, message: 'MCP request' });
  const inCloudLogging = (line) => asJson({ insertId: 'a', jsonPayload: JSON.parse(line) });
  test.each([
    ['.serial', WRAPPERS.CloudWatch],
    ['.message | fromjson | .serial', WRAPPERS.CloudWatch],
    ['.message | fromjson? | .serial', (line) => WRAPPERS["Docker's json-file"](WRAPPERS["a logger's message"](line))],
    ['.MESSAGE | fromjson | .serial', (line) => WRAPPERS.journald(line)],
    ['.jsonPayload.serial', inCloudLogging],
    ['.jsonPayload | .serial // .number', inCloudLogging],
  ])('the mapping %s finds its field', async (id, wrap) => {
    const statusOf = async (...ids) =>
      (
        await auditAssertion(
          IDS,
          ids.map((serial) => wrap(asJson(renamed(serial)))),
          { map: { log: { id } } },
        )
      ).status;
    expect([await statusOf(1, 2), await statusOf(1, undefined)]).toEqual([PASS, FAIL]);
  });

  test("the envelope's message is not the one that a record lacks", async () => {
    const records = [renamed(1), auditRecord(2)].map((record) => WRAPPERS.CloudWatch(asJson(record)));
    expect((await auditAssertion(IDS, records, { map: { log: { id: '.message' } } })).status).toBe(FAIL);
  });

  test("the id of a CloudWatch event is not the request's", async () => {
    const message = asJson({ ...auditRecord(undefined), jsonrpc: '2.0' });
    const batch = { messageType: 'DATA_MESSAGE', logEvents: [{ id: '3', timestamp: Date.now(), message }] };
    expect((await auditAssertion(IDS, [auditRecord(1), batch])).status).toBe(FAIL);
  });

  test.each(['port=80 tls=off', '{"port": 80}'])('the message %s is no record without an event', async (msg) => {
    const result = await scanOf(jsonLines([auditRecord(1), { time: TIME, server: 'orders', msg }]));
    expect([result.assertion(FIELDS).status, result.assertion(IDS).status]).toEqual([OPEN, PASS]);
  });

  test('JSON in the message of a record does not speak for it', async () => {
    const record = { ...auditRecord(null), message: asJson({ jsonrpc_id: 1, status: 403 }) };
    expect((await auditAssertion(IDS, [auditRecord(1), record])).status).toBe(FAIL);
  });

  test("an envelope's time stands in for the record's own", async () => {
    const line = asJson({ ...auditRecord(1), time: undefined });
    expect((await auditAssertion('7.1.3/iso-format', [WRAPPERS.containerd(line)])).status).toBe(PASS);
    expect((await auditAssertion('7.1.3/iso-format', [WRAPPERS.CloudWatch(line)])).status).toBe(FAIL);
    expect((await auditAssertion('7.1.3/iso-format', [WRAPPERS.CloudWatch(asJson({ when: TIME }))])).status).toBe(OPEN);
  });

  test('a record that a shipper has merged into its own is read, whatever its message says', async () => {
    const merged = { ...auditRecord(1), event: undefined, method: undefined, message: 'set a=1', kubernetes: {} };
    expect((await auditAssertion(FIELDS, [merged])).status).toBe(OPEN);
    expect((await auditAssertion('7.1.3/present', [merged])).status).toBe(PASS);
  });

  test.each([
    WRAPPERS.CloudWatch('START RequestId: 6f1c2a Version: $LATEST'),
    'Jul 28 09:30:00 box systemd[1]: Started orders.service.',
    asJson({ __REALTIME_TIMESTAMP: '1785231000000000', _PID: '1', MESSAGE: 'Started orders.service.' }),
    '-- Boot 6f1c2a --',
    'Attaching to orders-1',
  ])('%s is no part of the audit log', async (line) => {
    expect(await auditAssertion(FIELDS, [line, auditRecord(1)])).toMatchObject({
      status: PASS,
      message: expect.stringContaining("1 exempt: the runtime's own lines"),
    });
  });

  test.each([
    'said tools/call {"a":1}',
    asJson(auditRecord(2)) + asJson(auditRecord(null)),
    `method=tools/call a=1\r${asLogfmt(auditRecord(2))}`,
    `${asLogfmt(auditRecord(undefined))} ${asLogfmt(auditRecord(2))}`,
    asJson({ resourceLogs: [{ otherLogs: [{ body: 'a' }] }] }),
    asJson({ __REALTIME_TIMESTAMP: '1785231000000000', MESSAGE: null }),
    asJson({ results: [[{ field: '@message', value: asJson(auditRecord(null)) }]], type: 'query' }),
  ])('a last line of %s holds back a pass', async (line) => {
    expect((await scanOf(jsonLines([auditRecord(1)]) + line)).assertion(IDS).status).toBe(OPEN);
  });
});

describe('loggers and gateways', () => {
  const pairs = (object) => Object.entries(object).map(([key, value]) => ({ key, value: { stringValue: value } }));
  const trace = '4bf92f3577b34da6a3ce929d0e0e4736';
  const method = 'tools/call';
  /** What a shape does not hold is undecided. Each sample is written for a time and an id. */
  const SHAPES: [string, (time: string, id?: string) => unknown, string[]][] = [
    [
      'pino-http',
      (time, id) => ({
        level: 30,
        time,
        pid: 7,
        hostname: 'box',
        name: 'orders',
        req: { id: 1, method: 'POST', url: '/mcp', body: { jsonrpc: '2.0', id, method } },
        res: { statusCode: 200 },
        responseTime: 3,
        msg: 'request completed',
      }),
      [PASS, PASS, PASS],
    ],
    [
      'pino-http as it comes',
      (time) => ({
        time: Date.parse(time),
        pid: 7,
        req: { id: 1, method: 'POST', url: '/mcp' },
        res: { statusCode: 200 },
        msg: 'request completed',
      }),
      [OPEN, OPEN, FAIL],
    ],
    [
      'winston',
      (timestamp, rpcId) => ({
        level: 'info',
        message: 'MCP request',
        timestamp,
        metadata: { service: 'orders', method, rpcId, traceId: trace },
      }),
      [PASS, PASS, PASS],
    ],
    [
      "winston's simple format",
      (timestamp, rpcId) =>
        `info: MCP request ${asJson({ service: 'orders', method, rpcId, trace_id: trace, timestamp })}`,
      [PASS, PASS, PASS],
    ],
    [
      "Serilog's compact format",
      (time, id) => ({
        '@t': time.replace('Z', '0000Z'),
        '@mt': 'Handled {Method}',
        '@tr': trace,
        Method: method,
        JsonRpcId: id,
        Application: 'orders',
        MachineName: 'box',
      }),
      [PASS, PASS, PASS],
    ],
    [
      "Serilog's JsonFormatter",
      (time, id) => ({
        Timestamp: time.replace('Z', '0000+00:00'),
        MessageTemplate: 'Handled {Method}',
        TraceId: trace,
        Properties: { Method: method, JsonRpcId: id, SourceContext: 'Orders.Audit', Application: 'orders' },
      }),
      [PASS, PASS, PASS],
    ],
    [
      'Envoy AI Gateway',
      (time, id) => ({
        start_time: time,
        method: 'POST',
        response_code: 200,
        duration: 4,
        'x-request-id': 'a4cadca4',
        'mcp.method.name': method,
        'mcp.provider.name': 'orders',
        'jsonrpc.request.id': id ?? null,
      }),
      [PASS, PASS, PASS],
    ],
    [
      "Envoy AI Gateway's earlier names",
      (time, id) => ({
        start_time: time,
        method: 'POST',
        response_code: 200,
        request_id: 'a4cadca4',
        mcp_method: method,
        mcp_backend: 'orders',
        mcp_request_id: id ?? null,
      }),
      [PASS, PASS, PASS],
    ],
    [
      "Fluent Bit's Merge_Log_Key",
      (time, id) => ({ stream: 'stdout', log_processed: { ...auditRecord(id), time } }),
      [PASS, PASS, PASS],
    ],
    [
      "OpenTelemetry's console spans",
      (time, id) =>
        JSON.stringify(
          {
            name: 'tools/call find',
            context: { trace_id: `0x${trace}` },
            start_time: TIME,
            end_time: time,
            attributes: { 'mcp.method.name': method, 'jsonrpc.request.id': id },
            events: [],
            resource: { attributes: { 'service.name': 'orders' } },
          },
          null,
          4,
        ),
      [PASS, PASS, PASS],
    ],
    [
      'OTLP spans',
      (time, id) => {
        const attributes = pairs({ 'mcp.method.name': method, 'jsonrpc.request.id': id });
        const spans = [{ traceId: trace, endTimeUnixNano: `${Date.parse(time)}000000`, attributes }];
        const resource = { attributes: pairs({ 'service.name': 'orders' }) };
        return { resourceSpans: [{ resource, scopeSpans: [{ spans }] }] };
      },
      [PASS, PASS, FAIL],
    ],
    [
      'ToolHive',
      (time) => ({
        msg: 'audit_event',
        audit_id: 'a-1',
        type: 'mcp_tool_call',
        logged_at: time,
        outcome: 'success',
        component: 'orders',
        source: { type: 'network', value: '10.0.0.1', extra: { request_id: 'r-1' } },
        subjects: { user_id: 'u-1' },
        target: { endpoint: '/mcp', method, name: 'find', type: 'tool' },
      }),
      [PASS, OPEN, PASS],
    ],
    [
      'agentgateway',
      (time) =>
        `${time}\tinfo\trequest gateway=default/default listener=l0 http.method=POST http.path=/mcp http.status=200 trace.id=${trace} protocol=mcp mcp.method.name=${method} mcp.target=orders gen_ai.tool.name=find duration=3ms`,
      [PASS, OPEN, PASS],
    ],
    [
      'agentgateway, as JSON',
      (time) => ({
        level: 'info',
        time,
        scope: 'request',
        'http.method': 'POST',
        'trace.id': trace,
        'mcp.method.name': method,
        'mcp.target': 'orders',
      }),
      [PASS, OPEN, PASS],
    ],
    [
      'ContextForge',
      (time) => ({
        asctime: time.slice(0, 19),
        name: 'mcpgateway.services.structured_logger',
        message: '[tool_service] MCP tool call started: find',
        component: 'tool_service',
        correlation_id: 'c-1',
        metadata: { event: 'mcp_call_started', tool_name: 'find' },
        '@timestamp': time,
        hostname: 'box',
        process_id: 7,
      }),
      [OPEN, OPEN, PASS],
    ],
    [
      'FastMCP',
      (timestamp) => ({
        timestamp,
        level: 'INFO',
        message: asJson({ event: 'request_start', method, source: 'client' }),
      }),
      [OPEN, OPEN, PASS],
    ],
    [
      "FastMCP's text",
      (time) => `${time} INFO fastmcp.middleware.logging: event=request_start method=${method} source=client`,
      [OPEN, OPEN, PASS],
    ],
    [
      "structlog's pairs",
      (time, id) =>
        `timestamp='${time}' event='mcp request' server='orders' method='${method}' rpc_id=${id ?? 'None'} trace_id='${trace}'`,
      [PASS, PASS, PASS],
    ],
    [
      'pairs with commas',
      (time, id) =>
        `time=${time}, rpc_id=${id ?? 'null'}, server="orders", note='tis, method=${method}, trace_id=${trace}`,
      [PASS, PASS, PASS],
    ],
    [
      "zap's console format",
      (time, id) => `${time}\tINFO\taudit/log.go:42\trequest\t${asJson({ ...auditRecord(id), time: undefined })}`,
      [PASS, PASS, PASS],
    ],
  ];
  const ago = (age: number) => auditRecord(0, age).time;

  test.each(SHAPES)('%s', async (_, write, statuses) => {
    expect(await statusesOf(jsonLines([write(ago(2), '1'), write(ago(1), '2')]))).toEqual(statuses);
    const withoutId = await auditAssertion(IDS, [write(ago(2), '1'), write(ago(1))]);
    expect(withoutId.status).toBe(statuses[1] === PASS ? FAIL : OPEN);
  });

  test.each(SHAPES.filter(([name]) => /^(?:ToolHive|agentgateway|ContextForge)$/.test(name)))(
    '%s names the tool',
    async (_, write) => {
      expect((await auditAssertion('7.1.1/tool-call-logged', [write(TIME)])).status).toBe(PASS);
    },
  );

  test.each([
    [{ caller: 'audit/log.go:42' }, undefined],
    [{ caller: 'audit/log.go:42', user: 'carol' }, 'carol'],
    [{ caller: 'spiffe://example.org:443' }, 'spiffe://example.org:443'],
  ])('the caller of %j is %s', (data, caller) => {
    expect(new FieldReader([FIELD.caller]).read(data)[FIELD.caller.slot]).toBe(caller);
  });

  test('a slow request, which Envoy stamps with its start, is no clock fault', async () => {
    const records = [3, 1, 9].map((age) => ({ start_time: ago(age), response_code: 200 }));
    expect((await auditAssertion('7.1.3/ordered', records)).status).toBe(OPEN);
  });

  test.each([
    [{ start_time: TIME }, '7.1.3/present'],
    [{ t: TIME }, '7.1.3/present'],
    [{ ...auditRecord(1), server: undefined, component: 'orders' }, FIELDS],
    [{ ...auditRecord(1), server: undefined, target: 'orders' }, FIELDS],
  ])("outside its product's records, %j decides nothing", async (record, name) => {
    expect((await auditAssertion(name, [record])).status).toBe(OPEN);
  });
});

describe('an export that runs newest first', () => {
  test.each([
    ['with neighbours swapped', [1, 2.1, 2, 3, 4], OPEN],
    ['of two days, joined', [11, 12, 13, 14, 1, 2, 3, 4], OPEN],
    ['is not a clock that was set back', [9, 8, 20, 19], FAIL],
  ])('%s', async (_, ages, status) => {
    const records = ages.map((age) => auditRecord(1, age));
    expect((await auditAssertion('7.1.3/ordered', records)).status).toBe(status);
  });
});

describe('access lines', () => {
  const access = {
    time: TIME,
    req: { method: 'POST', url: '/mcp' },
    res: { statusCode: 200 },
    msg: 'request completed',
  };

  test.each([
    access,
    { ...access, req: undefined },
    'INFO:     127.0.0.1:50000 - "POST /mcp HTTP/1.1" 200 OK',
    `[${TIME}] "POST /mcp HTTP/2" 200 - 0`,
    { time: TIME, request: 'POST /mcp HTTP/1.1', status: 200 },
    'POST /mcp 200 3.104 ms - 12',
    'POST /mcp 200 12 - 3.104 ms',
    '[GIN] 2026/07/28 - 09:30:00 | 200 |      1.2ms |       127.0.0.1 | POST     "/mcp"',
  ])('%j beside an audit record is exempt', async (line) => {
    expect(await auditAssertion(FIELDS, [line, auditRecord(1)])).toMatchObject({
      status: PASS,
      message: expect.stringContaining('1 exempt: HTTP access lines'),
    });
  });

  test('with no audit record beside them, they are judged', async () => {
    const complete = { ...access, service: 'orders', trace_id: 't-1' };
    expect((await auditAssertion(FIELDS, [complete, { ...complete, service: undefined }])).status).toBe(FAIL);
  });

  test('one that names the method may be a request of its own', async () => {
    const named = { ...access, mcp_method: 'tools/list' };
    expect((await auditAssertion(IDS, [auditRecord(1), named])).status).toBe(OPEN);
    expect((await auditAssertion(IDS, [{ ...named, rpc_id: 1 }, named])).status).toBe(FAIL);
  });

  test.each([{ op: 'tools/call' }, { msg: 'tools/call refund' }, { sent: asJson({ id: null, method: 'tools/call' }) }])(
    'one with %j holds back a pass',
    async (more) => {
      expect((await auditAssertion(IDS, [auditRecord(1), { ...access, ...more }])).status).toBe(OPEN);
    },
  );

  test('the method in its headers makes no second request', async () => {
    const server = await loggingServer(({ id, method }, { headers }) => [
      { ...access, req: { ...access.req, headers } },
      { ...auditRecord(id ?? 0), method },
    ]);
    expect((await scanWith('7.1.2', server.settings)).assertion(IDS).status).toBe(PASS);
  });
});

describe('a field under an unknown name', () => {
  test.each([
    ['7.1.3/present', { time: undefined, meta: { 'written-at': TIME } }, '.meta."written-at"', 'time'],
    [IDS, { method: undefined, jsonrpc_id: undefined, call: { verb: 'tools/call' } }, '.call.verb', 'method'],
    [IDS, { jsonrpc_id: undefined, callId: 4 }, '.callId', 'id'],
    [FIELDS, { server: undefined, app: 'orders' }, '.app', 'server'],
  ])('%s offers the mapping for %j', async (name, changes, path, key) => {
    const records = [{ ...auditRecord(1), ...changes }];
    expect(await auditAssertion(name, records)).toMatchObject({
      status: OPEN,
      message: expect.stringContaining(`If it is at ${path}, set map.log.${key} to that.`),
      decidedBy: `map.log.${key} in the settings`,
    });
    expect((await auditAssertion(name, records, { map: { log: { [key]: path } } })).message).not.toContain(path);
  });

  test.each([
    { carol: TIME },
    { arguments: { carol: TIME } },
    { data: { carol: { callId: 1, op: 'tools/call', app: 'a' } } },
  ])("no offer shows a caller's key in %j", async (record) => {
    const result = await scanOf(jsonLines([{ event: 'request', ...record }]));
    expect(asJson([FIELDS, IDS, '7.1.3/present'].map((name) => result.assertion(name)))).not.toContain('carol');
  });
});

describe('a record in an unknown envelope', () => {
  const hidden = { payload: asJson(auditRecord(2)) };

  test('holds back a pass over all requests', async () => {
    const server = await loggingServer(({ id }) => ({ ...auditRecord(id), protocol_version: '2026-07-28' }));
    const status = async () => (await scanWith('1.1', server.settings)).assertion('1.1/version-logged').status;
    expect(await status()).toBe(PASS);
    server.write(hidden);
    expect(await status()).toBe(OPEN);
  });

  test("holds back a pass over the host's log", async () => {
    const message = { event: 'app_message', server: 'a', method: 'ui/message', consent: true, delivered: true };
    expect((await hostAssertion('4.3.2/risky-channels', [message])).status).toBe(PASS);
    expect(await hostAssertion('4.3.2/risky-channels', [message, hidden])).toMatchObject({
      status: OPEN,
      decidedBy: 'map.hostLog.event in the settings',
    });
  });
});

describe('encodings', () => {
  const text = () => `\uFEFF${jsonLines(good())}`.replaceAll('\n', '\r\n');

  test.each(
    Object.entries({
      'UTF-16': () => utf16(text()),
      'big-endian UTF-16': () => utf16(text()).swap16(),
      'UTF-16 in gzip': () => gzipSync(utf16(text())),
      'an array in UTF-16': () => utf16(`\uFEFF${JSON.stringify(good(), null, 4)}`),
      'zeros before the first line': () => '\0'.repeat(600) + jsonLines(good()),
    }),
  )('%s is read', async (_, content) => {
    expect(await statusesOf(content())).toEqual([PASS, PASS, PASS]);
  });

  test('a live log in UTF-16 is followed', async () => {
    const auditLog = scratchFile('audit.log', '');
    writeFileSync(auditLog, utf16(text()));
    const { url } = await modernServer(({ message: { id, method } }) => {
      appendFileSync(auditLog, utf16(jsonLines([{ method, serial: id }])));
    });
    expect((await scanWith('7.1.2', { url, auditLog })).assertion('7.1.2/id-logged').status).toBe(PASS);
  });

  test.each([
    ['compressed with zstd', Buffer.from('28b52ffd0458', 'hex')],
    ['a zip archive', Buffer.from('504b03041400', 'hex')],
    ['compressed with gzip', gzipSync(gzipSync('{}'))],
    ['journalctl -o json', Buffer.from('LPKSHHRH\0\0')],
    ['UTF-16 without a byte order mark', utf16('{"a":1}\n')],
  ])('a log that cannot be decoded says: %s', async (reason, content) => {
    const { code, stderr } = await tmaegis(['scan', '--check', '7.1', '--audit-log', scratchFile('a.log', content)]);
    expect([code, stderr.replace(/\s+/g, ' ')]).toEqual([2, expect.stringContaining(reason)]);
  });
});
