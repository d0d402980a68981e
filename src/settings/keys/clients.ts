import { configFilter, date, flag, keys, listOf, optionalKeys, path, text } from '../fields.ts';
import type { Area } from './area.ts';

/** A host name, also when it is written with a port or as a whole URL. */
const host = text
  .transform((written) => (written.includes('://') ? written : `https://${written}`))
  .refine((url) => URL.canParse(url) && !url.includes('*'), 'must be one whole host name, such as mirror.example.com.')
  .transform((url) => new URL(url).hostname)
  .meta({ title: 'host' });

export const clients = {
  top: {
    clientEntry: listOf(text).describe('Judge only these servers of the client configs. `[]`: only the client itself.'),
    installDir: listOf(path).describe('The folder in which the server is installed.'),
    serversDir: listOf(path).describe('A folder with one installed third-party server in each subfolder.'),
    envAllowlist: path.describe("A stdio server's allowed variables, one name a line; or a folder of `<server>.txt`."),
    allowlist: path.describe('The approved third-party servers, one a line.'),
    approvedHashes: path.describe('The approved artifacts: on each line a SHA-256, an identity and a path.'),
    mirrors: listOf(host).describe('Your internal package mirrors and image registries.'),
    gateways: listOf(host).describe('Your egress gateways and private connectors for remote servers.'),
    packageConfig: listOf(path).describe('The npm, pip, uv and NuGet configs of the account that installs servers.'),
  },
  declare: {
    credentials: listOf(text).describe("The names of the server's own credentials. `[]`: it needs none."),
    downstreamOAuth: flag.describe("`true`: a stdio server's OAuth settings are for a downstream service."),
    envAllowlist: flag.describe('`false`: the host keeps no list of the variables that a stdio server may get.'),
    manifests: flag.describe('`false`: the deployment has no manifest, Dockerfile or unit.'),
    opensUris: flag.describe('`false`: the host has no way to open a URI outside MCP.'),
    firstParty: listOf(text).describe('Your own servers, by name, package, image or origin.'),
    hashGate: flag.describe('`true`: something checks the hash of a package between its download and its start.'),
    registryRedirect: flag.describe('`true`: the runtime sends images with no registry host to the mirror alone.'),
  },
  config: {
    uriSchemes: configFilter.describe('The URI schemes that the host may open.'),
    uriDestinations: configFilter.describe('The destinations that the host may open.'),
    secretRotation: configFilter.describe('The job or schedule that rotates credentials.'),
    secretExpiryAlert: configFilter.describe('The alert before a credential expires.'),
    allowlistEnforced: configFilter.describe('True if the host refuses every server that is not on the allowlist.'),
    hashEnforced: configFilter.describe('True if the host refuses to start a server with a changed or unknown hash.'),
  },
  baseline: {
    downstream: listOf(
      keys({
        tools: listOf(text).describe('The tools that use this identity.'),
        system: text.describe('The system that they reach.'),
        identity: text.describe('The service identity.'),
        permissions: listOf(text).describe('What it may do there.'),
      }),
    ).describe('The downstream identity of each tool.'),
    noDownstream: listOf(text).describe('The tools that reach no other system.'),
    sharedIdentities: listOf(
      optionalKeys({
        identity: text.describe('The identity, or the variable or account that holds it.'),
        reason: text.describe('Why it is shared.'),
        owner: text.describe('Who answers for that.'),
        controls: listOf(text).describe('What makes up for it.'),
        expires: date.describe('The last day on which the exception holds.'),
        reviewed: date.describe('When it was last reviewed.'),
      }),
    ).describe('The approved exceptions to one identity for each server and tool.'),
  },
} satisfies Area;
