/** What the operator allows, declares and approves, as far as several checks read it. */
import {
  choice,
  flag,
  httpUrl,
  keys,
  listOf,
  path,
  positiveInteger,
  seconds,
  text,
  textValues,
  tool,
} from '../fields.ts';

export const tools = {
  safe: tool().describe('A harmless tool, with valid arguments.'),
  slow: tool().describe('A harmless tool that takes two seconds or more, to hold a request in flight.'),
  streaming: tool().describe('A harmless tool that sends progress on a stream.'),
  restricted: tool().describe('A harmless tool that the first identity may call and the low-scope token may not.'),
  readFile: tool({
    pathArgument: text.describe('The argument that takes the path.'),
  }).describe('A tool that only reads. Its arguments name a file that lies directly in `probe.canary.root`.'),
  eliciting: tool().describe('A harmless tool that elicits. Its form is read, and left unanswered.'),
  sampling: tool().describe('A harmless tool that samples. Its request is read, and reaches no model.'),
};

export const declarations = {
  replicas: positiveInteger.describe('How many instances serve the endpoint.'),
  gateway: flag.describe('Whether a proxy or gateway stands before the server.'),
  local: flag.describe("Whether the server runs on its user's own machine."),
  oauth: flag.describe('`false`: the deployment uses no OAuth.'),
  hostApplication: flag.describe('`false`: no host application is in scope.'),
  thirdPartyServers: flag.describe('`false`: no third-party server is used.'),
  selfHosted: flag.describe("`false`: the server runs on a third party's machines."),
  callsDownstream: flag.describe('`false`: the server calls no other API.'),
  callsModel: flag.describe('`false`: the server neither samples nor calls a model provider.'),
  liveLog: flag.describe('`true`: the server writes to the given audit log, so a missing record is a breach.'),
  loggedAs: listOf(text).describe("The server's names in the audit log, where the scan cannot tell them."),
  idleFilters: listOf(text).describe('The log filters that may rightly fit no record, such as `map.log.cancellation`.'),
  apps: flag.describe('`false`: the host renders no MCP Apps views.'),
  credentials: listOf(text).describe("The names of the server's own credentials. `[]`: it needs none."),
  firstParty: listOf(text).describe('Your own servers, by name, package, image or origin.'),
  manifestsDeployed: flag.describe('`true`: the manifests are what runs. Without it, they can only show a breach.'),
  workloads: listOf(text).describe('Which workloads of the manifests are the server: `NAME` or `NAME/CONTAINER`.'),
  fileConfinement: choice('mounts', 'mac', 'acl', 'other').describe('What keeps the server inside its directories.'),
  egressFirewall: flag.describe('`true`: a firewall that the manifests do not show limits outbound traffic.'),
};

export const probes = {
  backendUrl: httpUrl.describe('The same server, reached past its gateway. It receives the tokens.'),
  logWait: seconds.describe("Seconds to wait for the scan's requests to show in the audit log. Default 3."),
  resource: text.describe('The URI of a resource that is harmless to read. Default: the smallest listed one.'),
  prompt: keys({
    name: text,
    arguments: textValues.optional().describe('Valid values.'),
    invalidArguments: textValues
      .optional()
      .describe('Values that the prompt must refuse, laid over those one at a time.'),
  }).describe('Values for one prompt. Default: placeholders, or what the server suggests.'),
  prompts: listOf(
    keys({ name: text, arguments: textValues.optional(), invalidArguments: textValues.optional() }),
  ).describe('As `prompt`, for several.'),
  sentinels: keys({
    inside: path.describe('A file that the server may read, as the server sees it.'),
    outside: path.describe('An existing file that only the confinement keeps from the server.'),
    account: text.optional().describe('Without `--pid`: the name or uid of the service account.'),
    marker: text
      .optional()
      .describe('Text that the outside file holds. With `--active`, `tools.readFile` is asked for that file.'),
  })
    .refine(({ outside, marker }) => marker === undefined || (marker.length >= 8 && !outside.includes(marker)), {
      path: ['marker'],
      error: 'must have 8 characters or more, and not stand in the path, which an error may echo.',
    })
    .describe('Two files that you made. They are opened as the service account, and never shown.'),
};

export const approvals = {
  resourceAliases: listOf(text).describe('Other names for this server in the `aud` of a token.'),
  account: text.describe('The unprivileged account that the server runs as, by name or uid.'),
  linuxCapabilities: listOf(text).describe('The Linux capabilities that it may keep. Default none.'),
  paths: listOf(text).describe('The paths of the host that it may reach.'),
  destinations: listOf(text).describe('What it may connect to: addresses, blocks, services or pod labels.'),
  resolvers: listOf(text).describe('The approved name servers.'),
};
