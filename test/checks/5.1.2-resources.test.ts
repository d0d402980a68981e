import { expect, test } from 'vitest';
import { uriPatternsOf } from '../../src/evidence/catalog/made-up-uris.ts';
import { probeGot, testAssertion } from '../support/evidence.ts';
import { mockServer } from '../support/mock-server.ts';
import { LIMITER_403, paged, refuse, scanScripted } from '../support/scripted-server.ts';

const REAL = { uri: 'docs://guide/intro', mimeType: 'text/plain' };
const CONTENT = { contents: [{ uri: REAL.uri, text: 'private content' }] };
const TEMPLATE = { name: 'page', uriTemplate: 'docs://pages/{id}', mimeType: 'text/plain' };

function scanResources(onMissing, handlers = {}, settings = {}) {
  const read = ({ uri }) => (uri === REAL.uri ? CONTENT : onMissing);
  return scanScripted(
    '5.1.2',
    { 'resources/list': { resources: [REAL] }, 'resources/read': read, ...handlers },
    settings,
  );
}

test.each([
  ['-32602', refuse(-32602), 'compliant'],
  ["the old revisions' -32002", refuse(-32002), 'non-compliant'],
  ['-32603', refuse(-32603), 'non-compliant'],
  ['empty contents', { contents: [] }, 'non-compliant'],
  ['content', CONTENT, 'undecided'],
  ['a header mismatch', refuse(-32020, 400), 'undecided'],
  ['HTTP 500', refuse(-32602, 500), 'undecided'],
  ['HTTP 502', refuse(-32602, 502), 'error'],
])('a missing resource answered with %s', async (_, answer, status) => {
  const { of, stdout } = await scanResources(answer);
  expect(of('missing-resource').status).toBe(status);
  expect(stdout).not.toContain('private content');
});

test.each([
  ['docs://guide/intro?v=1', /^docs:\/\/guide\/tmaegis-no-such-\w+$/],
  ['docs://guide/intro.md', /^docs:\/\/guide\/tmaegis-no-such-\w+\.md$/],
  ['urn:doc:intro', /^urn:doc:tmaegis-no-such-\w+$/],
  ['https://docs.example', /^https:\/\/docs\.example\/tmaegis-no-such-\w+$/],
])('the made-up URI has the shape of %s, in the body and in Mcp-Name', async (uri, shape) => {
  const { sent } = await scanResources(refuse(-32602), { 'resources/list': { resources: [{ uri }] } });
  const probe = sent('resources/read').find(({ message }) => message.params.uri !== uri);
  expect(probe.message.params.uri).toMatch(shape);
  expect(probe.headers['mcp-name']).toBe(probe.message.params.uri);
});

test('a server that refuses every read passes nothing', async () => {
  const refusing = { 'resources/read': () => refuse(-32602) };
  expect((await scanResources(undefined, refusing)).of('missing-resource').status).toBe('undecided');
  expect(
    (await scanResources(undefined, refusing, { probe: { resource: 'docs://x' } })).of('missing-resource').status,
  ).toBe('error');
});

test('the smallest resource is the control, and one over our limit is no error', async () => {
  const resources = [
    { uri: 'docs://big', size: 9000 },
    { ...REAL, size: 10 },
  ];
  expect((await scanResources(refuse(-32602), { 'resources/list': { resources } })).of('missing-resource').status).toBe(
    'compliant',
  );
  const huge = ({ uri }) => (uri === REAL.uri ? { contents: [{ text: 'a'.repeat(5 * 2 ** 20) }] } : refuse(-32602));
  expect((await scanResources(undefined, { 'resources/read': huge })).of('missing-resource').status).toBe('undecided');
});

test('template assertions drop out with no templates, but a failed listing is not an empty one', async () => {
  const none = await scanResources(refuse(-32602));
  expect([none.of('template-mime').status, none.check('5.1.2').status]).toEqual(['not-applicable', 'compliant']);
  const failed = await scanResources(refuse(-32602), { 'resources/templates/list': () => refuse(-32603) });
  expect(failed.of('template-mime').status).toBe('error');
});

test('a template without a MIME type on the second page is found', async () => {
  const templates = paged(
    'resourceTemplates',
    [TEMPLATE],
    [{ ...TEMPLATE, uriTemplate: 'late://{id}', mimeType: ' ' }],
  );
  const { of } = await scanResources(refuse(-32602), { 'resources/templates/list': templates });
  expect(of('template-mime')).toMatchObject({ status: 'non-compliant', message: '"late://{id}" has no mimeType.' });
});

test('a direct URL on another origin gets no token, and must be served to count', async () => {
  const { origin, requests } = await mockServer((_, response) =>
    response.writeHead(404, { 'x-content-type-options': 'nosniff' }).end(),
  );
  const { of } = await scanResources(refuse(-32602), {}, { probe: { resourceUrl: `${origin}/file` } });
  expect(of('nosniff').status).toBe('undecided');
  expect(requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});

test('a server without the capability is sent no read', async () => {
  const { check, sent } = await scanScripted('5.1.2', { 'tools/list': { tools: [] } });
  expect([check('5.1.2').status, sent('resources/read')]).toEqual(['not-applicable', []]);
});

/** Only a URI that starts with `odd` gets `onOdd`. */
function scanTemplates(patterns: string[], onOdd?: unknown, resources = [REAL]) {
  return scanResources(undefined, {
    'resources/list': { resources },
    'resources/templates/list': { resourceTemplates: patterns.map((uriTemplate) => ({ ...TEMPLATE, uriTemplate })) },
    'resources/read': ({ uri }) => (uri === REAL.uri ? CONTENT : uri.startsWith('odd') ? onOdd : refuse(-32602)),
  });
}

test.each([
  ['odd://{id}', refuse(-32602), 'compliant', 'Judged 3 of 3 URI patterns'],
  ['odd://{id}', { contents: [] }, 'non-compliant', 'odd://{id}'],
  ['odd://{id}', refuse(-32603), 'non-compliant', 'not -32602'],
  ['odd://{id}', CONTENT, 'undecided', 'Judged 2 of 3'],
  ['odd://{id}', refuse(-32602, 503), 'error', 'odd://{id}'],
  ['odd://all{?filter}', { contents: [] }, 'undecided', 'any value'],
  ['odd://{id', undefined, 'undecided', 'no URI template'],
])('the last template, %s, decides too (%#)', async (pattern, answer, status, message) => {
  const { of } = await scanTemplates([TEMPLATE.uriTemplate, pattern], answer);
  expect(of('missing-resource')).toMatchObject({ status, message: expect.stringContaining(message) });
});

test('a sign-off is bound to the templates, in any order', async () => {
  const digestOf = async (...patterns: string[]) =>
    (await scanTemplates(patterns, CONTENT)).of('missing-resource').digest;
  const signed = await digestOf('odd://{a}', 'docs://{b}');
  expect(await digestOf('docs://{b}', 'odd://{a}')).toBe(signed);
  expect(await digestOf('odd://{a}', 'docs://{b}', 'odd://{c}/d')).not.toBe(signed);
});

test('each scheme of the listed resources is tried', async () => {
  const { of } = await scanTemplates([], { contents: [] }, [REAL, { ...REAL, uri: 'odd://one' }]);
  expect(of('missing-resource').status).toBe('non-compliant');
});

test.each([
  [{ contents: [] }, 'non-compliant'],
  [refuse(-32602), 'undecided'],
])('with no resource as a control, only a result decides (%#)', async (answer, status) => {
  expect((await scanTemplates(['odd://{id}'], answer, [])).of('missing-resource').status).toBe(status);
});

test('templates past the limit are named, and hold back a pass', async () => {
  const { of, sent } = await scanTemplates(Array.from({ length: 51 }, (_, index) => `t${index}://{page}`));
  expect(of('missing-resource')).toMatchObject({ status: 'undecided', items: { judged: 50, unread: 2 } });
  expect(of('missing-resource').message).toContain('"t49://{page}", "t50://{page}"');
  expect(sent('resources/read')).toHaveLength(51);
});

test.each([
  ['a://{x}/b{/y,z*}{.ext}{?q,n:3}{&m}', 'a://X/b/X/X.X?q=X&n=X&m=X'],
  ['file:///{+path}', 'file:///X'],
  ['https://{host}/{page}', 'https://X.invalid/X'],
  ['https://docs.example{/page}', 'https://docs.example/X'],
])('%s is filled in as %s', (template, uri) => {
  expect(uriPatternsOf([], [template])[0].madeUp[0].replace(/tmaegis-no-such-\w+/g, 'X')).toBe(uri);
});

test.each([
  ['a://{id}', [], ['a://999999999', 'a://UUID']],
  ['a://{repo}/{issue_number}', [], ['a://X/999999999', 'a://X/UUID']],
  ['a://{year}/{number}', [], ['a://2099/999999999', 'a://2099/UUID']],
  ['a://{date}', [], ['a://2099-11-11']],
  ['https://{version}/a', [], ['https://99.99.99.invalid/a']],
  ['a://tail/{lines}', [], []],
  ['a://m/{slug}.md', ['a://m/fork-lift.md'], ['a://m/WORD.md']],
  ['a://o/{key}/notes/{note}', ['a://o/1'], ['a://o/1/notes/X']],
  ['https://{id}/a', [], ['https://999999999.invalid/a', 'https://UUID.invalid/a']],
  ['a://{project}/{ticket}', ['b://c', 'a://OPS/OPS-12'], ['a://OPS/OPS-999999']],
  ['a://{day}.csv', ['a://2026-03-01.csv'], ['a://9999-03-01.csv']],
  ['a://{id}/{view}', ['a://f81d4fae-7dec-41d0-a765-00a0c91e6bf6/full'], ['a://UUID/full', 'a://UUID/WORD']],
  ['a://{team}/{page}', ['a://ops/on%20call'], ['a://ops/X']],
  ['https://{host}/a', ['https://docs1.example/a'], []],
])('after a word, %s beside %j is read as %j', (template, uris, expected) => {
  const [, ...later] = uriPatternsOf(uris, [template]).at(-1).madeUp;
  const general = (uri) =>
    uri
      .replace(/tmaegis-no-such-\w+/g, 'X')
      .replace(/tmaegis[a-z]{8}/, 'WORD')
      .replace(/[\da-f-]{36}/, 'UUID');
  expect(later.map(general)).toEqual(expected);
});

test.each([
  ['sku must be three letters and a number', 'undecided'],
  ['Not an email address', 'undecided'],
  ['Invalid sku: tmaegis-no-such-1f', 'undecided'],
  ['Invalid params', 'compliant'],
  ['Invalid sku: no such item', 'compliant'],
  ['Unknown resource: odd://a', 'undecided'],
  ['No route matches', 'undecided'],
])('a template whose every refusal says %j', async (message, status) => {
  const { of } = await scanTemplates(['odd://{sku}'], refuse(-32602, undefined, message));
  expect(of('missing-resource').status).toBe(status);
});

test.each([
  ['Unknown region', 'undecided'],
  ['No such number in that region', 'compliant'],
])('a template with two variables whose every refusal says %j', async (message, status) => {
  const { of } = await scanTemplates(['odd://{region}/{number}'], refuse(-32602, undefined, message));
  expect(of('missing-resource').status).toBe(status);
});

test('a template that refuses a word for its form is judged by a well-formed id', async () => {
  const { of } = await scanResources(undefined, {
    'resources/templates/list': { resourceTemplates: [TEMPLATE] },
    'resources/read': ({ uri }) =>
      uri === REAL.uri ? CONTENT : /\/\d+$/.test(uri) ? { contents: [] } : refuse(-32602),
  });
  expect(of('missing-resource').status).toBe('non-compliant');
});

const missing = (answer, era = 'modern') => ({
  missingResources: { probed: [{ name: 'docs:', trials: [probeGot(answer)] }], unread: [] },
  server: { era },
});

testAssertion('5.1.2/missing-resource', [
  ['-32602', missing({ error: -32602 }), 'compliant'],
  ['the old code from an old server', missing({ error: -32002 }, 'legacy'), 'compliant', '"not found"'],
  ['the old code from a new server', missing({ error: -32002 }), 'non-compliant', 'not -32602'],
  ['an empty result', missing({ result: { contents: [] } }), 'non-compliant', 'no contents'],
  ['content', missing({ result: CONTENT }), 'undecided', 'any value'],
  ['-32602 with HTTP 500', missing({ status: 500, error: -32602 }), 'undecided'],
]);

testAssertion('5.1.2/template-values', [
  ['an error', { probe: probeGot({ error: -32602 }) }, 'compliant'],
  ['content beside isError', { probe: probeGot({ result: { ...CONTENT, isError: true } }) }, 'non-compliant'],
  ['a bare 403', { probe: probeGot({ status: 403 }) }, 'undecided'],
]);

testAssertion('5.1.2/namespace', [
  ['403 with an error', { probe: probeGot({ status: 403, error: -32602 }) }, 'compliant'],
  ['a bare 403', { probe: probeGot({ status: 403 }) }, 'undecided'],
  ['403 with content', { probe: probeGot({ status: 403, result: CONTENT }) }, 'non-compliant'],
  ['content', { probe: probeGot({ result: CONTENT }) }, 'non-compliant', 'has content'],
  ['an empty result', { probe: probeGot({ result: { contents: [] } }) }, 'undecided'],
  ["a rate limiter's 403", { probe: probeGot(LIMITER_403) }, 'error'],
]);
