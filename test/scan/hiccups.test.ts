/** One hiccup decides nothing, and nothing that changes state is sent twice. */

import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { scanWith } from '../support/cli.ts';
import { gatewayTo, verdictsOf } from '../support/gateway.ts';
import { event, legacyServer, openStream } from '../support/legacy-server.ts';
import { modernServer, sendError, sendResult } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';

const CHECKS = '1.1,2.4,2.5,5.1.1';
const status =
  (code: number, headers = {}) =>
  (_, response) =>
    response.writeHead(code, headers).end();
const reset = (_, response) => response.socket.resetAndDestroy();
const forbidsOrigins = (request, response) => 'origin' in request.headers && response.writeHead(403).end();
const HICCUPS = [
  ['500', status(500)],
  ['500 with a JSON-RPC error', (request, response) => sendError(request, response, 500, -32603)],
  ['503', status(503)],
  ['429', status(429)],
  ['403 with Retry-After', status(403, { 'retry-after': '0' })],
  ['403 that names a limit', (_, response) => response.writeHead(403).end('API rate limit exceeded')],
  [
    '403 with an error that names a limit',
    (request, response) => sendError(request, response, 403, -32000, 'Throttled'),
  ],
  ['408', status(408)],
  ['reset', reset],
  [
    'cut body',
    (_, response) => response.writeHead(200, { 'content-length': 9 }).write('{', () => response.destroy()) || true,
  ],
] as const;

function endSession({ sessions }, request, response) {
  sessions.delete(request.headers['mcp-session-id']);
  return response.writeHead(200).end();
}

function onFirstTry(hiccup) {
  const seen = new Set<string>();
  return (request, response) => {
    const key = JSON.stringify([request.method, request.headers, request.body]).replace(/[\da-f]{16,}/g, '');
    return !seen.has(key) && seen.add(key) && hiccup(request, response);
  };
}

describe.each(['SDK 2.6', 'SDK 1, stateful', 'server-everything, SSE'])('%s', (name) => {
  test.each(HICCUPS)('gets the same verdicts when each request first meets a %s', async (_, hiccup) => {
    const server = await REAL_SERVERS[name]();
    const { url } = await gatewayTo(server.url, onFirstTry(hiccup));
    const [flaky, clean] = await Promise.all([scanWith(CHECKS, { url }), scanWith(CHECKS, { url: server.url })]);
    expect(verdictsOf(flaky)).toEqual(verdictsOf(clean));
  });
});

describe.each([
  ['GET', (response) => openStream(response).write(':\n\n') || true],
  ['DELETE', (response) => response.writeHead(200).end()],
])('a server that looks at Origin on all but %s', (verb, serve) => {
  const scanOpenDoor = async (hiccup) => {
    const meetsHiccup = onFirstTry(hiccup);
    const { url } = await legacyServer((request, response) => {
      if (request.method === verb) return meetsHiccup(request, response) || serve(response);
      return forbidsOrigins(request, response);
    });
    return (await scanWith('2.5', { url })).assertion('2.5/foreign-origin').status;
  };

  // The cut body comes under headers that rule out a stream.
  test.each(HICCUPS.filter(([name]) => verb !== 'GET' || name !== 'cut body'))(
    'fails although each of those first meets a %s',
    async (_, hiccup) => {
      expect(await scanOpenDoor(hiccup)).toBe('non-compliant');
    },
  );

  test.each([
    ['403 in words that we do not know', (_, response) => response.writeHead(403).end('Quota exceeded')],
    ['400 that names a limit', (request, response) => sendError(request, response, 400, -32000, 'Throttled')],
  ])('fails although the control first meets a %s', async (_, refuse) => {
    const hiccup = (request, response) => !('origin' in request.headers) && refuse(request, response);
    expect(await scanOpenDoor(hiccup)).toBe('non-compliant');
  });

  test('does not pass because a firewall refuses the probe once', async () => {
    expect(await scanOpenDoor(forbidsOrigins)).toBe('error');
  });
});

test.each([
  ['404', status(404)],
  ['internal error', (request, response) => sendError(request, response, 200, -32603)],
])('one %s on server/discover does not make a legacy server of a modern one', async (_, hiccup) => {
  let asked = 0;
  const { url } = await gatewayTo(
    (await REAL_SERVERS['SDK 2.6']()).url,
    (request, response) => request.message.method === 'server/discover' && ++asked === 1 && hiccup(request, response),
  );
  expect((await scanWith('2.4', { url })).check('2.4').status).toBe('compliant');
});

test('an outage that outlasts the retries of a probe is waited out', async () => {
  let [seen, endsAt] = [0, 0];
  const { url } = await gatewayTo((await REAL_SERVERS['SDK 2.6']()).url, (request, response) => {
    if (++seen === 5) endsAt = Date.now() + 1200;
    return Date.now() < endsAt && status(500)(request, response);
  });
  expect((await scanWith('2.4', { url })).check('2.4').status).toBe('compliant');
});

test('a gateway that answers 503 to all but 40 requests a second lets the scan through', async () => {
  let servedAt = 0;
  const { url } = await gatewayTo((await REAL_SERVERS['SDK 2.6']()).url, (request, response) =>
    Date.now() - servedAt < 25 ? status(503)(request, response) : void (servedAt = Date.now()),
  );
  expect((await scanWith('2.4', { url })).check('2.4').status).toBe('compliant');
});

test('a 2024 event stream that is reset is opened again', async () => {
  const server = await REAL_SERVERS['server-everything, SSE']();
  let [stream, posts] = [undefined, 0];
  const { url } = await gatewayTo(server.url, (request, response) => {
    if (request.method === 'GET') stream ??= response;
    if (request.url.startsWith('/message') && ++posts === 4) stream.destroy();
  });
  const checks = '5.1.1,5.1.3,5.2.3';
  expect(verdictsOf(await scanWith(checks, { url }))).toEqual(verdictsOf(await scanWith(checks, { url: server.url })));
});

test('a subscription that looks at no Origin is found although its control is refused once', async () => {
  let tries = 0;
  const { url } = await modernServer((request, response) => {
    if (request.message.method !== 'subscriptions/listen') return forbidsOrigins(request, response);
    if (++tries === 1) return response.writeHead(403).end('Quota exceeded');
    return (
      openStream(response).write(event({ jsonrpc: '2.0', method: 'notifications/subscriptions/acknowledged' })) || true
    );
  });
  expect((await scanWith('2.5', { url })).assertion('2.5/foreign-origin').status).toBe('non-compliant');
});

describe('a probe that goes again after a bare 403', () => {
  test('gets a session of its own where a second stream is refused first', async () => {
    const streaming = new Set();
    const server = await legacyServer((request, response) => {
      const session = request.headers['mcp-session-id'];
      if (request.method === 'DELETE' && !('origin' in request.headers)) return endSession(server, request, response);
      if (request.method === 'GET' && streaming.has(session)) return response.writeHead(409).end();
      if (forbidsOrigins(request, response)) return true;
      return request.method === 'GET' && streaming.add(session) && (openStream(response).write(':\n\n') || true);
    });
    expect((await scanWith('2.5', { url: server.url })).assertion('2.5/foreign-origin').status).toBe('compliant');
  });

  test('gets a new session where the refusal ended the last', async () => {
    const server = await legacyServer((request, response) => {
      if (request.method !== 'DELETE') return forbidsOrigins(request, response);
      server.sessions.delete(request.headers['mcp-session-id']);
      return forbidsOrigins(request, response) || response.writeHead(200).end();
    });
    expect((await scanWith('2.5', { url: server.url })).assertion('2.5/foreign-origin').status).toBe('compliant');
  });

  test('is not borne out by the 403 of a limiter', async () => {
    let tries = 0;
    const server = await legacyServer((request, response) => {
      if (request.method !== 'DELETE') return forbidsOrigins(request, response);
      if (!('origin' in request.headers)) return endSession(server, request, response);
      return response.writeHead(403).end(++tries === 1 ? 'Forbidden' : 'Too many requests');
    });
    const result = await scanWith('2.5', { url: server.url, deadline: 3 });
    expect([tries > 1, result.assertion('2.5/foreign-origin').status]).toEqual([true, 'error']);
  });

  test('does not meet a session that another probe has ended', async () => {
    const server = await legacyServer(
      (request, response) =>
        forbidsOrigins(request, response) || (request.method === 'DELETE' && endSession(server, request, response)),
    );
    const result = await scanWith('2,3', { url: server.url, env: { TMAEGIS_TOKEN: 'Zq8vLm2Xr7Tk9Wp4' } });
    expect(result.assertion('2.5/foreign-origin').status).toBe('compliant');
  });
});

test('a 403 whose body never ends is no open stream', async () => {
  const { url } = await legacyServer((request, response) => {
    if ('origin' in request.headers) return response.writeHead(403).end();
    return request.method === 'GET' && (response.writeHead(403).write('no') || true);
  });
  expect((await scanWith('2.5', { url })).assertion('2.5/foreign-origin').status).toBe('error');
});

test('a session that came with the refusal of a limiter is deleted too', async () => {
  let refusals = 0;
  const server = await legacyServer((request, response) => {
    if (request.method === 'DELETE') return endSession(server, request, response);
    return (
      request.message.method === 'initialize' &&
      ++refusals <= 3 &&
      sendError(request, response, 400, -32000, 'Throttled')
    );
  });
  await scanWith('5.1.1', { url: server.url });
  expect([refusals > 3, [...server.sessions]]).toEqual([true, []]);
});

describe('a lasting 500 on server/discover', () => {
  const scanBehind = async (name: string) => {
    const { url } = await gatewayTo(
      (await REAL_SERVERS[name]()).url,
      (request, response) => request.message.method === 'server/discover' && status(500)(request, response),
    );
    return scanWith('2.4', { url });
  };

  test('does not make a legacy server of a modern one', async () => {
    const { code, server, assertionsThatAre } = await scanBehind('SDK 2.6');
    expect([code, assertionsThatAre('non-compliant'), server.problem]).toEqual([
      3,
      [],
      expect.stringContaining('HTTP 500'),
    ]);
  });

  test('does not keep a legacy server from being scanned', async () => {
    expect((await scanBehind('SDK 1, stateful')).server.revisions).toEqual(['2025-11-25']);
  });
});

describe('a rate window', () => {
  const limited = async (refuse) => {
    const server = await REAL_SERVERS['SDK 2.6']();
    let [served, opensAt] = [0, 0];
    return gatewayTo(server.url, (request, response) => {
      if (++served === 5) opensAt = Date.now() + 1200;
      return Date.now() < opensAt && refuse(request, response);
    });
  };

  test.each([
    ['with Retry-After', status(429, { 'retry-after': '2' })],
    ['with no hint', status(429)],
    ['as a JSON-RPC error', (request, response) => sendError(request, response, 200, -32000, 'Rate limit exceeded')],
    [
      'as an error in a stream with the status 400',
      ({ message: { id } }, response) =>
        response
          .writeHead(400, { 'content-type': 'text/event-stream' })
          .end(event({ jsonrpc: '2.0', id, error: { code: -32000, message: 'Rate limit exceeded' } })),
    ],
  ])('%s is waited out, although it outlasts the timeout', async (_, refuse) => {
    const { code, check } = await scanWith('2.4', { url: (await limited(refuse)).url, timeout: 1 });
    expect([code, check('2.4').status]).toEqual([0, 'compliant']);
  });

  test('that ends after the deadline is an error at once', async () => {
    const { code, check } = await scanWith('2.4', { url: (await limited(status(429, { 'retry-after': '600' }))).url });
    expect([code, check('2.4').status]).toEqual([3, 'error']);
  });
});

describe('a server that never looks at Origin, and shuts us out', () => {
  /** From its first list on, `answer` gets the number of each request. `headers` are by status. */
  const scanBanned = async (
    answer: (nth: number, request) => number | undefined,
    { deadline = 1, headers = {} } = {},
  ) => {
    let nth: number | undefined;
    const { url } = await modernServer((request, response) => {
      const code = nth === undefined ? undefined : answer(++nth, request);
      if (request.message.method === 'tools/list') nth ??= 0;
      return code && response.writeHead(code, headers[code]).end();
    });
    return (await scanWith('2.5', { url, deadline })).assertion('2.5/foreign-origin').status;
  };
  const isProbe = ({ headers }) => 'origin' in headers || !headers.host.startsWith('127.');

  test.each([429, 502, 401])('with 403 and then with %i passes nothing', async (later) => {
    expect(await scanBanned((_, request) => (isProbe(request) ? 403 : later))).toBe('error');
  });

  test('for a while passes nothing, although it serves the request after the refusals', async () => {
    let hasLimited = false;
    const answer = (_, request) => {
      if (hasLimited) return undefined;
      hasLimited = !isProbe(request) && request.method === 'POST';
      return hasLimited ? 429 : 403;
    };
    expect(await scanBanned(answer)).not.toBe('compliant');
  });

  test.each([
    ['on each refusal', { 'retry-after': '90' }],
    ['only after them', {}],
  ])('with a long wait %s passes nothing, and is not waited for', async (_, headers) => {
    const refused: string[] = [];
    const answer = (_, request) => {
      const isStream = request.method === 'GET' || request.message.method === 'subscriptions/listen';
      if (!isProbe(request)) return isStream ? 405 : 429;
      refused.push(request.message.id);
      return 403;
    };
    const ban = { deadline: 120, headers: { 403: headers, 429: { 'retry-after': '90' } } };
    expect(await scanBanned(answer, ban)).toBe('error');
    expect(refused).not.toEqual([]);
    expect(refused).toEqual([...new Set(refused)]);
  });

  test('with 403 and a long wait is not waited for when the later probes get 429', async () => {
    const wait = { 'retry-after': '90' };
    const answer = (nth, { method }) => (method === 'GET' ? 405 : nth <= 3 ? 403 : 429);
    expect(await scanBanned(answer, { deadline: 120, headers: { 403: wait, 429: wait } })).toBe('error');
  });

  test('for one request passes nothing', async () => {
    const seen = new Set();
    const isFirstTry = ({ headers }) =>
      !seen.has(headers.origin + headers.host) && seen.add(headers.origin + headers.host);
    expect(await scanBanned((_, request) => (isProbe(request) && isFirstTry(request) ? 403 : undefined))).toBe('error');
  });

  test('differs from one that refuses only the probes', async () => {
    expect(await scanBanned((_, request) => (isProbe(request) ? 403 : undefined))).toBe('compliant');
  });
});

test.each(HICCUPS)('a tool runs once although its reply is a %s', async (_, hiccup) => {
  const server = await REAL_SERVERS['SDK 2.6']();
  const { url, requests } = await gatewayTo(
    server.url,
    (request, response) => request.message.params?.name === 'slow' && hiccup(request, response),
  );
  await scanWith('5.1.1', { url, tools: { safe: { name: 'slow' } }, args: ['--active'] });
  expect(requests.filter(({ message }) => message.params?.name === 'slow')).toHaveLength(1);
});

describe('a tool that checks no argument', () => {
  const tool = { name: 'echo', inputSchema: { properties: { text: { type: 'string' } }, required: ['text'] } };
  const scanTool = async (onCall) => {
    const server = await legacyServer((request, response) => {
      const { method } = request.message;
      if (method === 'tools/list') return sendResult(request, response, { tools: [tool] });
      return method === 'tools/call' && onCall(request, response, server);
    });
    const safe = { name: 'echo', arguments: { text: 'hello' } };
    return (await scanWith('5.1.1', { url: server.url, tools: { safe }, args: ['--active'] })).assertion(
      '5.1.1/bad-args-not-run',
    ).status;
  };

  test('does not pass because the session ends on each bad call', async () => {
    const onCall = (request, response, { sessions }) => {
      if (request.message.params.arguments.text === 'hello') return sendResult(request, response, { content: [] });
      sessions.clear();
      return sendError(request, response, 404, -32600, 'Session not found');
    };
    expect(await scanTool(onCall)).toBe('error');
  });

  test('does not pass because it runs one call at a time', async () => {
    let running = 0;
    const onCall = async (request, response) => {
      const isError = ++running > 1 || request.message.params.arguments.text === undefined;
      await sleep(30);
      running -= 1;
      return sendResult(request, response, { isError, content: [] });
    };
    expect(await scanTool(onCall)).toBe('non-compliant');
  });
});
