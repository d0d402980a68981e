import { credential, httpUrl, keys, listOf, positiveInteger, text } from '../fields.ts';
import type { Area } from './area.ts';

const signIn = keys({
  issuer: httpUrl.describe('The authorization server, exactly as its metadata spells it.'),
  clientId: text.optional().describe('Without one, `--login` registers a client.'),
  clientSecret: credential.optional().describe('Without `--login`, it signs in by client credentials.'),
  scopes: listOf(text).optional().describe('The scopes to ask for.'),
  resource: text.optional().describe("What the token is for. Default: the baseline's `resource`, else the URL."),
  origins: listOf(httpUrl).optional().describe('Other origins on which the issuer has its endpoints.'),
  callbackPort: positiveInteger.optional().describe('The loopback port for `--login`. Default: any free one.'),
});

export const authentication = {
  top: {
    signIn: signIn.describe('How to get the token of the first identity from an OAuth issuer.'),
  },
} satisfies Area;
