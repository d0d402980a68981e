import { choice, configFilter, flag, keys, listOf, path, positiveInteger, text } from '../fields.ts';
import type { Area } from './area.ts';

export const deployment = {
  top: {
    kernelAudit: listOf(path).describe("The kernel's audit log or audit rules, to show that denials are logged."),
    egressLog: listOf(path).describe('The log of the egress proxy or firewall, in any line format.'),
  },
  declare: {
    manifestsDeployed: flag.describe('`true`: the manifests are what runs. Without it, they can only show a breach.'),
    workloads: listOf(text).describe('Which workloads of the manifests are the server: `NAME` or `NAME/CONTAINER`.'),
    singleUser: flag.describe('Whether the server has only one user.'),
    otherListeners: listOf(positiveInteger).describe(
      'The ports on which a stdio server listens for something other than MCP.',
    ),
    fileConfinement: choice('mounts', 'mac', 'acl', 'other').describe('What keeps the server inside its directories.'),
    egressFirewall: flag.describe('`true`: a firewall that the manifests do not show limits outbound traffic.'),
  },
  probe: {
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
    egressHosts: keys({ allowed: text, blocked: text }).describe(
      'The two hosts that you tried in the steps of 6.3, to find in `egressLog`. The scanner contacts neither.',
    ),
  },
  config: {
    bindAddress: configFilter.describe('The address that the server listens on.'),
    gatewayAuthorization: configFilter.describe("The gateway's authorization settings."),
    gatewayRateLimit: configFilter.describe("The gateway's rate limit."),
    gatewayAnomalyDetection: configFilter.describe("The gateway's anomaly detection."),
    gatewayKillSwitch: configFilter.describe("The gateway's means of cutting the server off."),
  },
  baseline: {
    account: text.describe('The unprivileged account that the server runs as, by name or uid.'),
    linuxCapabilities: listOf(text).describe('The Linux capabilities that it may keep. Default none.'),
    paths: listOf(text).describe('The paths of the host that it may reach.'),
    destinations: listOf(text).describe('What it may connect to: addresses, blocks, services or pod labels.'),
    resolvers: listOf(text).describe('The approved name servers.'),
    helpers: listOf(text).describe('The programs that it may start.'),
  },
} satisfies Area;
