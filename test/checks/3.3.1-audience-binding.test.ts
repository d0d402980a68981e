import { expect, test } from 'vitest';
import { scan, scanWith } from '../support/cli.ts';
import { modernServer } from '../support/mock-server.ts';
import { bearerOf, jwt, now, refuse, tokenServer } from '../support/tokens.ts';

const CANONICAL = 'https://mcp.example.com/mcp';
const DOWNSTREAM = 'https://api.example.com';

test.each([
  [CANONICAL, {}, 'compliant', 'compliant'],
  ['HTTPS://MCP.Example.com:443/mcp/', {}, 'compliant', 'compliant'],
  ['https://mcp.example.com/MCP', {}, 'non-compliant', 'non-compliant'],
  ['https://mcp.example.com', {}, 'non-compliant', 'non-compliant'],
  [`${CANONICAL}-admin`, {}, 'non-compliant', 'non-compliant'],
  [undefined, {}, 'non-compliant', 'non-compliant'],
  ['api://orders', {}, 'undecided', 'undecided'],
  ['api://orders', { resourceAliases: ['api://orders'] }, 'compliant', 'compliant'],
  [CANONICAL, { resource: undefined }, 'undecided', 'undecided'],
  [[CANONICAL, DOWNSTREAM], {}, 'compliant', 'undecided'],
  [[CANONICAL, DOWNSTREAM], { downstreamAudiences: [DOWNSTREAM] }, 'compliant', 'non-compliant'],
])('the audience %j with the baseline %j', async (aud, baseline, bound, inbound) => {
  const server = await tokenServer();
  const tokens = { token: server.accept(jwt({ aud })) };
  const result = await scanWith('3.2.2,3.3.1', {
    url: server.url,
    tokens,
    baseline: { resource: CANONICAL, ...baseline },
  });
  expect([result.assertion('3.3.1/audience-claim').status, result.assertion('3.2.2/inbound-audience').status]).toEqual([
    bound,
    inbound,
  ]);
  expect(result.check('3.2.2').status).not.toBe('compliant');
});

test('the claims of a token that the server never looked at pass nothing', async () => {
  const { url } = await modernServer();
  const result = await scanWith('3.1.2,3.3.1,3.3.4', { url, tokens: { token: jwt({ aud: url, scope: 'read' }) } });
  expect(result.assertionsThatAre('compliant')).toEqual([]);
});

const edited = (good) => [...jwt({ aud: 'other' }).split('.').slice(0, 2), good.split('.')[2]].join('.');

test.each([
  ['shares only a side audience', () => jwt({ aud: ['other', 'userinfo'] }), 401, ['compliant', 'compliant']],
  ['gets 403', () => jwt({ aud: 'other' }), 403, ['non-compliant', 'compliant']],
  ['gets 400', () => jwt({ aud: 'other' }), 400, ['non-compliant', 'undecided']],
  ['gets 500', () => jwt({ aud: 'other' }), 500, ['undecided', 'undecided']],
  ['has expired', () => jwt({ aud: 'other', exp: now() - 1 }), 401, ['undecided', 'undecided']],
  ['is not yet valid', () => jwt({ aud: 'other', nbf: now() + 600 }), 401, ['undecided', 'undecided']],
  ['is from another issuer', () => jwt({ aud: 'other', iss: 'stranger' }), 401, ['undecided', 'undecided']],
  ['was edited by hand', edited, 401, ['undecided', 'undecided']],
  ['was made up', () => 'made-up-value', 401, ['undecided', 'undecided']],
  ['names this server too', () => jwt({ aud: ['other', CANONICAL] }), 401, ['undecided', 'undecided']],
  ['is the good token', (good) => good, undefined, ['undecided', 'undecided']],
])('a wrong-audience token that %s', async (_, make, status, expected) => {
  const token = jwt({ aud: [CANONICAL, 'userinfo'] });
  const tokens = { token, wrongAudienceToken: make(token) };
  const server = await tokenServer(
    (request, response) => status && bearerOf(request) === tokens.wrongAudienceToken && refuse(response, status),
  );
  server.accept(token);
  const result = await scanWith('3.3.1,7.2.1', { url: server.url, tokens, baseline: { resource: CANONICAL } });
  expect(['3.3.1', '7.2.1'].map((id) => result.assertion(`${id}/wrong-audience-refused`).status)).toEqual(expected);
});

test.each([
  ['read write crm', 401, 'Bearer', 'compliant'],
  ['read crm', 401, 'Bearer', 'undecided'],
  [undefined, 403, 'Bearer', 'undecided'],
  ['crm', 401, 'Bearer error_description="The aud claim is not valid"', 'compliant'],
  ['crm', 401, 'Bearer error_description="Wrong audience or scope"', 'undecided'],
  ['read write', 403, 'Bearer error="insufficient_scope"', 'undecided'],
  ['crm', undefined, undefined, 'non-compliant'],
])('a wrong-audience token with the scopes %j that gets %s and %s', async (scope, status, challenge, expected) => {
  const tokens = { token: jwt({ aud: 'ours', scope: 'read write' }), wrongAudienceToken: jwt({ aud: 'other', scope }) };
  const server = await tokenServer(
    (request, response) =>
      status && bearerOf(request) === tokens.wrongAudienceToken && refuse(response, status, challenge),
  );
  for (const token of Object.values(tokens)) server.accept(token);
  const result = await scanWith('3.3.1,7.2.1', { url: server.url, tokens });
  for (const id of ['3.3.1', '7.2.1']) expect(result.assertion(`${id}/wrong-audience-refused`).status).toBe(expected);
});

test('a JWT that a server of opaque tokens refuses shows no check of the audience', async () => {
  const server = await tokenServer();
  const tokens = { token: server.accept('opaque-token'), wrongAudienceToken: jwt({ aud: 'other' }) };
  const result = await scanWith('3.3.1', { url: server.url, tokens });
  expect(result.assertion('3.3.1/wrong-audience-refused').status).toBe('undecided');
});

test('a server that is declared public is exempt here, and still fails 3.1.2', async () => {
  const { url } = await modernServer();
  const result = await scanWith('3.1.2,3.3.1', { url, declare: { public: true } });
  expect([result.check('3.3.1').status, result.check('3.1.2').status]).toEqual(['not-applicable', 'non-compliant']);
});

test.each([
  [[CANONICAL, `${CANONICAL}/`], 'compliant'],
  [[CANONICAL, DOWNSTREAM], 'non-compliant'],
  [[CANONICAL, null], 'non-compliant'],
  [[CANONICAL, '${RESOURCE}'], 'undecided'],
  ['TODO', 'undecided'],
])('clients that send the resource %j are %s', async (resource, status) => {
  const map = { config: { resourceParameter: '.resource' } };
  const result = await scanWith('3.3.1', { config: { resource }, map, baseline: { resource: CANONICAL } });
  expect(result.assertion('3.3.1/resource-parameter').status).toBe(status);
});

test('on stdio only the tool checks apply, and no token is asked for', async () => {
  const checks = ['3.1.2', '3.2.1', '3.2.2', '3.2.3', '3.3.1', '3.3.2', '3.3.4', '3.3.5', '7.2.1'];
  const result = await scan(['--check', checks.join(), '--', process.execPath, 'fixtures/stdio-server.mjs']);
  expect(checks.filter((id) => result.check(id).status !== 'not-applicable')).toEqual(['3.2.1', '3.2.3']);
  expect(result.assertion('3.2.1/low-privilege-denied')).toMatchObject({
    status: 'undecided',
    decidedBy: '--attestations',
  });
});

test.each([
  ['ours', 'compliant'],
  ['billing-ui', 'undecided'],
])('a wrong-audience token of the client %s', async (azp, expected) => {
  const tokens = { token: jwt({ aud: 'ours', azp: 'ours' }), wrongAudienceToken: jwt({ aud: 'other', azp }) };
  const server = await tokenServer();
  server.accept(tokens.token);
  const result = await scanWith('3.3.1', { url: server.url, tokens });
  expect(result.assertion('3.3.1/wrong-audience-refused').status).toBe(expected);
});
