import {
  configFilter,
  credential,
  filter,
  flag,
  httpUrl,
  keys,
  listOf,
  path,
  positiveInteger,
  text,
  tool,
  wholeNumber,
  withoutVariables,
} from '../fields.ts';
import type { Area } from './area.ts';

const signIn = keys({
  issuer: httpUrl.describe('The authorization server, exactly as its metadata spells it.'),
  clientId: withoutVariables(text).optional().describe('Without one, `--login` registers a client.'),
  clientSecret: credential.optional().describe('Without `--login`, it signs in by client credentials.'),
  scopes: listOf(withoutVariables(text)).optional().describe('The scopes to ask for.'),
  resource: withoutVariables(text)
    .optional()
    .describe("What the token is for. Default: the baseline's `resource`, else the URL."),
  origins: listOf(httpUrl).optional().describe('Other origins on which the issuer has its endpoints.'),
  callbackPort: positiveInteger.optional().describe('The loopback port for `--login`. Default: any free one.'),
});

const issuerFailure = filter.describe('True for the record of an answer or token refused for its issuer.');

export const authentication = {
  top: {
    signIn: signIn.describe('How to get the token of the first identity from an OAuth issuer.'),
    introspection: path.describe("The issuer's introspection result for an opaque token of the first identity."),
  },
  tools: {
    restricted: tool().describe('A harmless tool that the first identity may call and the low-scope token may not.'),
    downstream: tool().describe('A harmless tool that calls another API.'),
    decoy: tool().describe('A harmless tool that claims `readOnlyHint` and that your gate treats as destructive.'),
  },
  declare: {
    public: flag.describe('`true`: the server is meant to be open to anyone.'),
    oauthProxy: flag.describe("`false`: the server does not front a third party's issuer with one static client id."),
  },
  probe: {
    metadataFile: keys({ path, owner: wholeNumber.describe('The user id of the deploy identity.') }).describe(
      'The file from which the protected-resource metadata is served or built.',
    ),
  },
  config: {
    credentialKinds: configFilter.describe('The kinds of credential accepted, such as `oauth` or `api-key`.'),
    policyDefault: configFilter.describe('`allow` or `deny`, for a tool call that no rule matches.'),
    policyTools: configFilter.describe('The tool names that the policy has rules for; `*` stands for any text.'),
    approvalRules: configFilter.describe('The rules that decide which tool calls need approval.'),
    downstreamAuth: configFilter.describe('How each downstream API gets its credential, such as `token-exchange`.'),
    resourceParameter: configFilter.describe('The `resource` that clients send to the issuer.'),
    tokenAlert: configFilter.describe('The alert on audience and issuer failures, as `{enabled, events, route}`.'),
  },
  log: {
    rule: filter.describe('The rule that decided a tool call.'),
    downstreamCall: filter.describe('True for the record of a call to another API.'),
    tokenDigest: filter.describe('In that record: the SHA-256 of the token sent.'),
    tokenId: filter.describe('In that record: the `jti` of the token sent.'),
    tokenAudience: filter.describe('In that record: the `aud` of the token sent.'),
    audienceFailure: filter.describe('True for the record of a token refused for its audience.'),
    issuerFailure,
  },
  hostLog: {
    issuerFailure,
    errorCode: filter.describe('The code of an error or a security event.'),
  },
  reply: {
    gated: filter.describe('True for a JSON-RPC reply that means "this call needs approval".'),
  },
  baseline: {
    resourceAliases: listOf(text).describe('Other names for this server in the `aud` of a token.'),
    downstreamAudiences: listOf(text).describe('The audiences of the APIs that this server calls.'),
    basicScopes: listOf(text).describe('The scopes that basic use needs, and so all that may be advertised.'),
    maxTokenLifetime: positiveInteger.describe('The longest approved token lifetime, in seconds. Default 3600.'),
  },
} satisfies Area;
