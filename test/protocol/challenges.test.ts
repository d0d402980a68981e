import { expect, test } from 'vitest';
import { challengesIn, missingScopes, tokenChallenges, valuesOf } from '../../src/protocol/challenge.ts';

const reply = (...challenges: string[]) => ({ headers: { 'www-authenticate': challenges.join(',') } });
const OURS = 'Bearer error="invalid_token", Resource_Metadata = "https://mcp.example/meta?a=1,2"';

test.each([
  'Bearer realm="gateway"',
  'Bearer',
  'Negotiate YIIB/w+a==',
  'NTLM TlRMTVNTUAAC',
  'Basic realm="a \\"b\\", Bearer resource_metadata=x", charset=UTF-8',
  'DPoP algs="ES256 PS256"',
])('%s hides no challenge before or after it', (other) => {
  for (const headers of [reply(other, OURS), reply(OURS, ` ${other}`)]) {
    expect(challengesIn(headers)).toHaveLength(2);
    expect(valuesOf('resource_metadata', tokenChallenges(headers))).toEqual(['https://mcp.example/meta?a=1,2']);
  }
});

test.each(['', 'Basic realm="Bearer"', 'Negotiate bearer', 'Bearer-Like realm=x'])('%j asks for no token', (header) => {
  expect(tokenChallenges(reply(header))).toEqual([]);
});

test('missing scopes come from the challenge that says they are missing', () => {
  const lacking = 'bearer error=insufficient_scope, scope="read export"';
  expect(missingScopes(reply('Bearer scope="a b c"', 'Bearer error="insufficient_scope"', lacking))).toEqual([
    'read',
    'export',
  ]);
  expect(missingScopes(reply('Basic error="insufficient_scope"', 'Bearer scope="read"'))).toBeUndefined();
});
