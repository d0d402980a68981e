import * as z from 'zod';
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
  seconds,
  text,
  tool,
  wholeNumber,
  withoutVariables,
} from '../fields.ts';
import { splitVariable, VARIABLE_FORM, VARIABLE_NAME } from '../server-environment.ts';
import type { Area } from './area.ts';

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

export const shared = {
  top: {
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
    manifest: listOf(path).describe('Kubernetes or Compose files, Dockerfiles and systemd units.'),
    pid: positiveInteger.describe('The process id of the running server.'),
    baseline: path.describe('The approved baseline.'),
    waivers: path.describe('Accepted risks.'),
    attestations: path.describe('Signed-off answers.'),
    taskId: text.describe('The handle of a task that the first identity owns.'),
  },
  tools: {
    safe: tool().describe('A harmless tool, with valid arguments.'),
    slow: tool().describe('A harmless tool that takes two seconds or more, to hold a request in flight.'),
    streaming: tool().describe('A harmless tool that sends progress on a stream.'),
    task: tool().describe('A harmless tool that runs as a task for a second or more.'),
  },
  declare: {
    replicas: positiveInteger.describe('How many instances serve the endpoint.'),
    taskCleanup: wholeNumber.describe('Seconds after its expiry by which a task is deleted.'),
    gateway: flag.describe('Whether a proxy or gateway stands before the server.'),
    local: flag.describe("Whether the server runs on its user's own machine."),
    oauth: flag.describe('`false`: the deployment uses no OAuth.'),
    hostApplication: flag.describe('`false`: no host application is in scope.'),
    thirdPartyServers: flag.describe('`false`: no third-party server is used.'),
    selfHosted: flag.describe("`false`: the server runs on a third party's machines."),
    callsDownstream: flag.describe('`false`: the server calls no other API.'),
    callsModel: flag.describe('`false`: the server neither samples nor calls a model provider.'),
  },
  probe: {
    backendUrl: httpUrl.describe('The same server, reached past its gateway. It receives the tokens.'),
  },
  config: {
    endpoint: configFilter.describe('The URL of the endpoint.'),
    command: configFilter.describe('The stdio command and its arguments, as a list.'),
    auditLog: configFilter.describe('The path of the audit log, relative to the config.'),
    protocolVersion: configFilter.describe('The revision, or list of revisions, that the server is set to serve.'),
    capabilities: configFilter.describe('The declared capabilities.'),
    auth: configFilter.describe('The authentication settings.'),
    taskTtl: configFilter.describe('How long tasks are kept, in milliseconds.'),
  },
  reply: {
    denied: filter.describe('True for a JSON-RPC reply that means "not allowed". HTTP 403 always does.'),
  },
} satisfies Area;
