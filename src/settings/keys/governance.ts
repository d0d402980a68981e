import {
  choice,
  configFilter,
  filter,
  flag,
  httpUrl,
  keys,
  listOf,
  positiveInteger,
  seconds,
  text,
  tool,
} from '../fields.ts';
import type { Area } from './area.ts';

const capabilityChanges = {
  capabilityChange: filter.describe('True for the record of a change in tools, prompts or resources.'),
  addedNames: filter.describe('The names that such a change added, as a list.'),
  changeState: filter.describe('The state of such a change: pending, approved or denied.'),
  changeApprover: filter.describe('Who decided on such a change.'),
};

export const governance = {
  tools: {
    staged: tool().describe('A harmless tool that is not approved yet, and that the capability gate should hold.'),
    metered: tool().describe('A harmless, cheap tool that `probe.quota` counts. Default: a list request.'),
  },
  declare: {
    capabilityGate: choice('server', 'gateway', 'host').describe('Where new tools are held until they are approved.'),
    staticContent: flag.describe('`false`: the server has no static HTTP content.'),
    perUserContent: flag.describe('`false`: nothing that the server returns depends on the caller.'),
    tenants: flag.describe('Whether callers belong to tenants.'),
  },
  probe: {
    plaintextUrls: listOf(httpUrl).describe('More places where plain HTTP must not serve MCP. They get no credential.'),
    staticPath: text.describe("A path with static content, on the endpoint's origin."),
    perUserPath: text.describe("A path whose content depends on the caller, on the endpoint's origin."),
    perUserResource: text.describe('The URI of a resource whose content is private to the first identity.'),
    maxRequestBytes: positiveInteger.describe('The limit on request bodies. `--active` tests one of up to 10 MiB.'),
    quota: keys({ requests: positiveInteger, seconds }).describe(
      "The first identity's quota. `--active` uses it up, if it is 100 requests or fewer.",
    ),
  },
  config: {
    watchedLists: configFilter.describe(
      "The capability gate's subscriptions, such as `toolsListChanged`: a list, or flags.",
    ),
    comparesOnRefresh: configFilter.describe('Whether the gate compares each fresh list, also after it reconnects.'),
    allowedOrigins: configFilter.describe('The list of origins that the server itself allows.'),
    proxyBodyLimit: configFilter.describe("The proxy's limit on request bodies."),
    bodyLimit: configFilter.describe("The application's limit on request bodies."),
    responseLimit: configFilter.describe('The limit on a whole response, in bytes or with a unit.'),
    streamMessageLimit: configFilter.describe('The limit on one streamed message, in bytes or with a unit.'),
    requestTokenBudget: configFilter.describe('The model tokens that one request may spend.'),
    workloadTokenBudget: configFilter.describe('The model tokens that one workload may spend.'),
    principalQuota: configFilter.describe('The quota of each principal; not a global or per-address limit.'),
    tenantQuota: configFilter.describe('The quota of each tenant.'),
  },
  log: {
    ...capabilityChanges,
    identityStatus: filter.describe(
      "What the server made of the client's identity: approved, unapproved or malformed.",
    ),
  },
  hostLog: capabilityChanges,
  baseline: {
    origins: listOf(text).describe('The origins that may call the server from a browser. Empty: none may.'),
  },
} satisfies Area;
