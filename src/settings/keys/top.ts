/** The top level of the settings: the server, its credentials and the files of evidence. */
import * as z from 'zod';
import {
  credential,
  httpUrl,
  keys,
  listOf,
  path,
  positiveInteger,
  seconds,
  text,
  withoutVariables,
} from '../fields.ts';
import { splitVariable, VARIABLE_FORM, VARIABLE_NAME } from '../server-environment.ts';

const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'is not a valid header name.');
const headerValue = withoutVariables(
  z.union([text, credential], { error: 'must be text, { env: VARIABLE } or { file: PATH }.' }),
  (name) => {
    const named = `{ env: ${/^[A-Za-z_]\w*$/.test(name) ? name : 'VARIABLE'} }`;
    return `Write ${named} for the whole value, or replace a Bearer header by the setting token: ${named}.`;
  },
);

const variableValue = z.preprocess(
  (value) => (typeof value === 'number' || typeof value === 'boolean' ? String(value) : value),
  withoutVariables(
    z.union([z.string(), z.null(), credential], {
      error: 'must be text, nothing, { env: VARIABLE } or { file: PATH }.',
    }),
    () => 'To pass a variable on, write its name alone, or NAME: { env: VARIABLE }.',
  ),
);
const variables = z
  .preprocess(
    (value) => {
      const items: unknown[] = [value].flat();
      return items.every((item) => typeof item === 'string') ? Object.fromEntries(items.map(splitVariable)) : value;
    },
    z.record(z.string().regex(VARIABLE_NAME, `must be ${VARIABLE_FORM}.`), variableValue, {
      error: ({ code }) => (code === 'invalid_type' ? `must be a map, or a list of ${VARIABLE_FORM}.` : undefined),
    }),
  )
  .meta({ title: 'variables' });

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

/** A host name, also when it is written with a port or as a whole URL. */
const host = text
  .transform((written) => (written.includes('://') ? written : `https://${written}`))
  .refine((url) => URL.canParse(url) && !url.includes('*'), 'must be one whole host name, such as mirror.example.com.')
  .transform((url) => new URL(url).hostname)
  .meta({ title: 'host' });

export const top = {
  name: text.describe("The server's name in reports, waivers, attestations and baselines."),
  url: httpUrl.describe('The HTTP endpoint.'),
  command: z.array(text).min(1).describe('A stdio server and its arguments. It starts only with `--launch`.'),
  env: variables.describe('What a started server gets beyond the path, home, locale and temporary folder.'),
  config: path.describe("The server's own config."),
  token: credential.describe('The bearer token of the first identity.'),
  otherToken: credential.describe('The bearer token of a second, unrelated identity.'),
  expiredToken: credential.describe('A token of the first identity that has expired.'),
  revokedToken: credential.describe('A token of the first identity that was revoked.'),
  wrongAudienceToken: credential.describe('A token that is valid, but was issued for another service.'),
  lowScopeToken: credential.describe('A valid token without the scope that the restricted and task tools need.'),
  headers: z.record(headerName, headerValue).describe('Extra request headers: text, or a credential.'),
  ca: path.describe('A private CA, in PEM or DER, trusted beside the built-in ones.'),
  clientCertificate: keys({ cert: path, key: path }).describe(
    'The certificate and its unencrypted key for mutual TLS, in PEM or DER.',
  ),
  timeout: seconds.describe('Seconds per request. Default 10.'),
  deadline: seconds.describe('Seconds for all requests to one server. Default 120.'),
  auditLog: listOf(path).describe("The server's audit log."),
  hostLog: listOf(path).describe("The host application's audit log."),
  clientConfig: listOf(path).describe('MCP client configs.'),
  manifest: listOf(path).describe('Kubernetes or Compose files, Dockerfiles and systemd units, or folders of them.'),
  pid: positiveInteger.describe('The process id of the running server.'),
  baseline: path.describe('The approved baseline.'),
  waivers: path.describe('Accepted risks.'),
  attestations: path.describe('Signed-off answers.'),
  taskId: text.describe('The handle of a task that the first identity owns.'),
  signIn: signIn.describe('How to get the token of the first identity from an OAuth issuer.'),
  introspection: path.describe("The issuer's introspection result for an opaque token of the first identity."),
  clientEntry: listOf(text).describe('Judge only these servers of the client configs. `[]`: only the client itself.'),
  installDir: listOf(path).describe('The folder in which the server is installed.'),
  serversDir: listOf(path).describe('A folder with one installed third-party server in each subfolder.'),
  envAllowlist: path.describe("A stdio server's allowed variables, one name a line; or a folder of `<server>.txt`."),
  allowlist: path.describe('The approved third-party servers, one a line.'),
  approvedHashes: path.describe('The approved artifacts: on each line a SHA-256, an identity and a path.'),
  mirrors: listOf(host).describe('Your internal package mirrors and image registries.'),
  gateways: listOf(host).describe('Your egress gateways and private connectors for remote servers.'),
  packageConfig: listOf(path).describe('The npm, pip, uv and NuGet configs of the account that installs servers.'),
  kernelAudit: listOf(path).describe("The kernel's audit log or audit rules, to show that denials are logged."),
  egressLog: listOf(path).describe('The log of the egress proxy or firewall, in any line format.'),
};
