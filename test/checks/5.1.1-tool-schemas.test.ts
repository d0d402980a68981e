import { describe, expect, test } from 'vitest';
import { inspect, scratchFile, spawnTmaegis } from '../support/cli.ts';
import { found, MISSING, probeGot, setTo, testAssertion } from '../support/evidence.ts';
import { paged, refuse, scanConfig, scanScripted, scriptedServer, toolError } from '../support/scripted-server.ts';

const TEXT = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };
const echo = (more = {}) => ({ name: 'echo', inputSchema: TEXT, ...more });
const INVALID = toolError('Input validation error: text is required');
const safe = (values: object = { text: 'hi' }) => ({ tools: { safe: { name: 'echo', arguments: values } } });

/** A server whose echo tool gives `onBad` for anything but a text. */
function scanEcho(onBad, tool = echo(), settings = safe(), onGood: object = { content: [] }) {
  const call = (params) => (typeof params.arguments.text === 'string' ? onGood : onBad);
  return scanScripted('5.1.1', { 'tools/list': { tools: [tool] }, 'tools/call': call }, settings);
}

describe('schemas-compile', () => {
  test('an invalid outputSchema on the second page is found', async () => {
    const bad = echo({ name: 'late', outputSchema: { type: 'strng' } });
    const { of } = await scanScripted('5.1.1', { 'tools/list': paged('tools', [echo()], [bad]) });
    expect(of('schemas-compile').status).toBe('non-compliant');
    expect(of('schemas-compile').message).toContain('The outputSchema of "late"');
  });

  test.each([
    ['a valid tool', echo(), 'error'],
    ['an invalid one', { name: 'bare' }, 'non-compliant'],
  ])('a cursor that never advances is no pass, after %s', async (_, tool, status) => {
    const { of } = await scanScripted('5.1.1', { 'tools/list': { tools: [tool], nextCursor: 'again' } });
    expect(of('schemas-compile').status).toBe(status);
  });

  test('a dialect that we lack is undecided, and does not hide an invalid schema', async () => {
    const old = echo({ inputSchema: { ...TEXT, $schema: 'http://json-schema.org/draft-04/schema#' } });
    const statusOf = async (...tools) =>
      (await scanScripted('5.1.1', { 'tools/list': { tools } })).of('schemas-compile').status;
    expect([await statusOf(old), await statusOf(old, { name: 'bare' })]).toEqual(['undecided', 'non-compliant']);
  });

  test.each([{}, { type: 'string' }, { type: ['object', 'null'] }, { anyOf: [TEXT] }])(
    'the inputSchema %j is not for objects',
    async (inputSchema) => {
      const { of } = await scanScripted('5.1.1', { 'tools/list': { tools: [echo(), { name: 'odd', inputSchema }] } });
      expect(of('schemas-compile')).toMatchObject({
        status: 'non-compliant',
        message: expect.stringContaining('"odd"'),
      });
    },
  );

  test('a server with no tools is not blamed', async () => {
    expect((await scanScripted('5.1.1', { 'tools/list': { tools: [] } })).check('5.1.1').status).toBe('not-applicable');
  });
});

describe('bad arguments', () => {
  test.each([
    ['a tool error', INVALID, 'compliant', 'compliant'],
    ['a failed lookup', toolError('No such text'), 'undecided', 'compliant'],
    ['that, as -32602', refuse(-32602, 200, 'Text not found'), 'undecided', 'non-compliant'],
    ['-32602', refuse(-32602), 'compliant', 'non-compliant'],
    ['-32603', refuse(-32603), 'undecided', 'undecided'],
    ['a crash in the tool', toolError("Cannot read properties of undefined (reading 'x')"), 'undecided', 'compliant'],
    ['a header mismatch', refuse(-32020, 400), 'undecided', 'undecided'],
    ['HTTP 403', refuse(-32602, 403), 'undecided', 'undecided'],
    ['a request for input', { resultType: 'input_required' }, 'undecided', 'undecided'],
    ['a rate limit', refuse(-32602, 429), 'error', 'error'],
    ['a rate limit inside the server', toolError('Rate limit exceeded'), 'error', 'error'],
    ['HTTP 503', refuse(-32602, 503), 'error', 'error'],
  ])('answered with %s', async (_, answer, notRun, form) => {
    const { of, stdout } = await scanEcho(answer);
    expect([of('bad-args-not-run').status, of('bad-args-form').status]).toEqual([notRun, form]);
    expect(stdout).not.toContain('Cannot read');
  });

  test('a tool that refuses everything passes nothing', async () => {
    const { of } = await scanEcho(toolError(), echo(), safe(), toolError());
    expect(of('bad-args-not-run').status).toBe('error');
  });

  test.each([
    ['the schema forbids nothing', echo({ inputSchema: { type: 'object' } }), safe(), 'forbids nothing'],
    [
      'the named arguments already break it',
      echo({ inputSchema: { ...TEXT, required: ['b'] } }),
      safe(),
      'already break',
    ],
    ['the tool is not listed', echo({ name: 'other' }), safe(), 'does not show'],
  ])('none is sent where %s', async (_, tool, settings, why) => {
    const { of, sent } = await scanEcho(toolError(), tool, settings);
    expect(of('bad-args-not-run')).toMatchObject({ status: 'undecided', message: expect.stringContaining(why) });
    expect(sent('tools/call').map(({ message }) => message.params.arguments)).toEqual([
      { text: 'hi' },
      'tmaegis',
      { text: 'hi' },
    ]);
  });

  test('each required argument is left out in turn', async () => {
    const properties = { ...TEXT.properties, limit: { type: 'number' } };
    const tool = echo({ inputSchema: { type: 'object', properties, required: ['text', 'limit'] } });
    const { sent } = await scanEcho(INVALID, tool, safe({ text: 'hi', limit: 1 }));
    expect(sent('tools/call').map(({ message }) => message.params.arguments)).toEqual(
      expect.arrayContaining([{ text: 'hi' }, { limit: 1 }]),
    );
  });

  test('a parameter that is mirrored in a header is left alone', async () => {
    const properties = { region: { type: 'string', 'x-mcp-header': 'Region' }, ...TEXT.properties };
    const tool = echo({ inputSchema: { type: 'object', properties, required: ['region', 'text'] } });
    const { of, sent } = await scanEcho(INVALID, tool, safe({ region: 'eu', text: 'hi' }));
    const calls = sent('tools/call').filter(({ message }) => typeof message.params.arguments === 'object');
    expect(calls.map(({ headers }) => headers['mcp-param-region'])).toEqual(Array(5).fill('eu'));
    expect(of('bad-args-not-run').status).toBe('compliant');
  });
});

test.each([
  ['no outputSchema', undefined, undefined, 'not-applicable'],
  ['no structuredContent', TEXT, undefined, 'non-compliant'],
  ['null, where the schema allows it', { type: 'null' }, null, 'compliant'],
  ['a wrong value', { additionalProperties: false }, { 'private-key-name': 'private-value' }, 'non-compliant'],
  ['an external $ref', { $ref: 'other.json' }, {}, 'undecided'],
])('output-conforms with %s', async (_, outputSchema, structuredContent, status) => {
  const { of, stdout } = await scanEcho(toolError(), echo({ outputSchema }), safe(), {
    content: [],
    structuredContent,
  });
  expect(of('output-conforms').status).toBe(status);
  expect(stdout).not.toContain('private-');
});

test('a remote $ref setting that is not there is left to a person', async () => {
  const { assertion } = await scanConfig('5.1.1', { remoteRefs: undefined });
  expect(assertion('5.1.1/no-external-ref')).toMatchObject({ status: 'undecided', attestable: true });
});

describe('under a 256 MB heap', () => {
  const range = (length, create) => Array.from({ length }, (_, index) => create(index));
  const doubling = (refTo, own = (_n) => ({})) => ({
    $ref: refTo(0),
    $defs: Object.fromEntries(
      range(61, (n) => [
        `d${n}`,
        { ...own(n), ...(n < 60 ? { anyOf: range(2, () => ({ $ref: refTo(n + 1) })) } : { type: 'null' }) },
      ]),
    ),
  });
  const nested = (depth) => range(depth, () => 0).reduce((inner) => ({ not: inner }), {});
  const wide = {
    type: 'object',
    unknown: 1,
    properties: { ['k'.repeat(200_000)]: { allOf: range(5000, () => ({ type: 'string' })) } },
  };
  const one = (more) => ({ tools: [echo(more)] });

  test.each([
    [
      'references that double',
      one({ inputSchema: { type: 'object', ...doubling((n) => `#/$defs/d${n}`) } }),
      'schemas-compile',
      'expand past',
    ],
    [
      'anchors that double',
      one({
        outputSchema: doubling(
          (n) => `#a${n}`,
          (n) => ({ $anchor: `a${n}` }),
        ),
      }),
      'output-conforms',
      'to evaluate',
    ],
    ['a schema that compiles to gigabytes', one({ inputSchema: wide }), 'schemas-compile', 'to evaluate'],
    ['a catastrophic pattern', one({ outputSchema: { pattern: '^(a+)+$' } }), 'output-conforms', 'more than 2 s'],
    ['deep nesting', one({ inputSchema: nested(1000) }), 'schemas-compile', 'nested more than'],
    [
      '100,000 tools',
      paged('tools', ...range(100, (page) => range(1000, (n) => echo({ name: `t${page}-${n}` })))),
      'schemas-compile',
      'more than 10000 items',
    ],
  ])('%s ends with a named cause and no pass', async (_, listing, assertion, cause) => {
    const result = { content: [], structuredContent: `${'a'.repeat(60)}!` };
    const { url } = await scriptedServer({ 'tools/list': listing, 'tools/call': result });
    const settings = scratchFile('settings.json', { url, ...safe() });
    const args = ['scan', '--settings', settings, '--check', '5.1.1', '--active', '-f', 'json'];
    const { stdout } = await spawnTmaegis(args, { NODE_OPTIONS: '--max-old-space-size=256' }).finished;
    const report = inspect(JSON.parse(stdout));
    const { status, message } = report.assertion(`5.1.1/${assertion}`);
    expect(['undecided', 'error']).toContain(status);
    expect(`${message} ${report.server.problem}`).toContain(cause);
  });
});

const badCall = (answer) => ({ badCalls: [{ ...probeGot(answer), spoiled: 'id' }] });
const withRevision = (answer, revision = '2026-07-28') => ({ ...badCall(answer), server: { session: { revision } } });

testAssertion('5.1.1/bad-args-not-run', [
  ['a result', badCall({ result: {} }), 'non-compliant', 'the tool ran'],
  ['a crash in the tool', badCall({ result: toolError('KeyError: text') }), 'undecided', 'crash'],
  ['a request for input', badCall({ result: { resultType: 'input_required' } }), 'undecided'],
  ['a limiter inside the tool', badCall({ result: toolError('Too many requests') }), 'error'],
]);

const saying = (status: string, texts: string[]) =>
  testAssertion(
    '5.1.1/bad-args-not-run',
    texts.map((text) => [text, badCall({ result: toolError(text) }), status]),
  );

saying('compliant', [
  'MCP error -32602: Input validation error: Invalid arguments for tool find',
  'Error executing tool find: 1 validation error for findArguments',
  "data must have required property 'id'",
  'data/id must be string',
  'required argument "id" not found',
  'Missing required parameter: id',
  '`id` is required.',
  'invalid type: map, expected a string',
]);

saying('undecided', [
  'Order not found',
  'Invalid id',
  'Request failed with status code 400: Invalid parameters',
  'Search API error: text is required',
  'CRM API error (422): id is required',
  'Order undefined is missing',
  'Login is required',
  "An error occurred invoking 'find'.",
  'Output validation error: status must be string',
  '1 validation error for Order',
  'The "id" argument must be of type string. Received undefined',
  "find() missing 1 required positional argument: 'id'",
  'EINVAL: invalid argument, open',
]);

testAssertion('5.1.1/bad-args-form', [
  ['a tool error', withRevision({ result: toolError() }), 'compliant'],
  ['a protocol error', withRevision({ error: -32602 }), 'non-compliant', /a protocol error\.$/],
  ['that on an old revision', withRevision({ error: -32602 }, '2025-06-18'), 'non-compliant', 'allows that'],
  ['an internal error', withRevision({ error: -32603 }), 'undecided'],
  ['no refusal', withRevision({ result: {} }), 'undecided', 'not refused'],
]);

testAssertion('5.1.1/malformed-call', [
  ['an error', { probe: probeGot({ error: -32602 }) }, 'compliant'],
  ['a tool error', { probe: probeGot({ result: toolError() }) }, 'non-compliant'],
  ['a bare status', { probe: probeGot({ status: 400 }) }, 'undecided'],
  ['a tool error with HTTP 429', { probe: probeGot({ status: 429, result: toolError() }) }, 'error'],
]);

const limit = (value) => found(setTo(value));

testAssertion('5.1.1/validator-limits', [
  ['both are set', { schemaDepth: limit(32), schemaTimeout: limit(2000) }, 'compliant'],
  ['one is set and the other is not mapped', { schemaDepth: limit(32), schemaTimeout: MISSING }, 'undecided'],
  ['an unmapped depth hides no breach', { schemaDepth: MISSING, schemaTimeout: limit(0) }, 'non-compliant'],
  ['an unmapped timeout hides no breach', { schemaDepth: limit(0), schemaTimeout: MISSING }, 'non-compliant'],
]);

test.each(['schemaDepth', 'schemaTimeout'])(
  'a scan finds a breach in %s while the other is not mapped',
  async (key) => {
    const { assertion } = await scanConfig('5.1.1', { [key]: 0 });
    expect(assertion('5.1.1/validator-limits').status).toBe('non-compliant');
  },
);

test.each([
  [{ remoteRefs: 'deny', schemaDepth: '32', schemaTimeout: 'PT2S' }, 'compliant'],
  [{ remoteRefs: 'allow', schemaDepth: 'unlimited', schemaTimeout: '2s' }, 'non-compliant'],
  [{ remoteRefs: 'TODO', schemaDepth: '$DEPTH', schemaTimeout: '2s' }, 'undecided'],
  [{ remoteRefs: { enabled: false }, schemaDepth: 32, schemaTimeout: true }, 'undecided'],
])('the validator settings %j are %s', async (config, status) => {
  const { statuses } = await scanConfig('5.1.1', config);
  expect(statuses('5.1.1')).toMatchObject({ 'no-external-ref': status, 'validator-limits': status });
});
