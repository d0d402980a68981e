import { type Command, Option } from 'commander';
import { DEFAULTS, type FleetOptions } from '../engine/scan-fleet.ts';
import { DEFAULT_LEVEL, type SelectionOptions } from '../engine/selection.ts';
import { SEVERITIES } from '../model/report.ts';
import type { Settings } from '../settings/schema.ts';
import type { Inputs } from '../settings/targets.ts';
import { commaList, nonEmpty, oneOf, positiveInteger, repeated, shard } from './option-values.ts';
import { addOutputOptions, type OutputOptions } from './output/outputs.ts';
import { addServerOptions, type ServerOptions } from './server-options.ts';

type EvidenceOptions = Pick<
  Settings,
  'auditLog' | 'hostLog' | 'clientConfig' | 'manifest' | 'pid' | 'baseline' | 'waivers' | 'attestations' | 'taskId'
>;

export interface ScanOptions
  extends ServerOptions,
    EvidenceOptions,
    OutputOptions,
    SelectionOptions,
    Pick<FleetOptions, 'failOn' | 'requireDecided' | 'strict' | 'concurrency' | 'hostConcurrency'> {
  interactive?: boolean;
  verbose?: boolean;
  inventory?: string;
  shard?: Inputs['shard'];
}

export function addScanOptions(command: Command): Command {
  addServerOptions(command)
    .option('-t, --target <target>', 'mcp-server, the only one; all means the same', oneOf('mcp-server', 'all'))
    .optionsGroup('More evidence:')
    .option('--audit-log <file>', "the server's audit log, in JSON or logfmt; may repeat", repeated)
    .option('--host-log <file>', "the host application's audit log; may repeat", repeated)
    .option('--client-config <file>', 'an MCP client config; may repeat', repeated)
    .option('--manifest <path>', 'Kubernetes, Compose, Dockerfile or systemd: a file or folder; may repeat', repeated)
    .option('--pid <n>', 'the running server process', positiveInteger)
    .option('--baseline <file>', 'the approved baseline', nonEmpty)
    .option('--attestations <file>', 'signed-off answers', nonEmpty)
    .option('--task-id <handle>', 'a task that the first identity owns', nonEmpty)
    .optionsGroup('Checks:')
    .option('--check <ids>', 'only these ids or sections, such as 7.1.2,2', commaList)
    .option('--skip <ids>', 'all but these', commaList)
    .option('-l, --level <1|2>', 'level 2 includes level 1', (value) => Number(oneOf('1', '2')(value)), DEFAULT_LEVEL)
    .option('--include-manual', 'also run and show the Manual recommendations')
    .option('--interactive', 'ask at the terminal for what is still open')
    .option('--active', 'allow probes with side effects, on the tools that the settings name')
    .optionsGroup('The gate:')
    .option('--fail-on <severity>', 'low, medium or high', oneOf(...SEVERITIES), DEFAULTS.failOn)
    .option('--require-decided', 'also fail on a check that is left undecided')
    .option('--strict', 'also fail on any assertion that was not examined')
    .option('--waivers <file>', 'accepted risks', nonEmpty)
    .optionsGroup('Fleets:')
    .addOption(
      new Option('--inventory <file>', 'the servers to scan')
        .argParser(nonEmpty)
        .conflicts(['url', 'config', 'pid', 'taskId', 'auditLog', 'clientConfig', 'manifest', 'login']),
    )
    .option('--concurrency <n>', 'servers at once', positiveInteger, DEFAULTS.concurrency)
    .option('--host-concurrency <n>', 'servers at once on one host', positiveInteger, DEFAULTS.hostConcurrency)
    .option('--shard <i/n>', 'scan one part of the inventory', shard);
  return addOutputOptions(command).option('-v, --verbose', 'trace every exchange on stderr, redacted');
}

export function inputsOf(options: ScanOptions): Partial<Inputs> {
  const { auditLog, hostLog, clientConfig, manifest, pid, baseline, waivers, attestations, taskId } = options;
  return {
    flags: { auditLog, hostLog, clientConfig, manifest, pid, baseline, waivers, attestations, taskId },
    inventoryFile: options.inventory,
    shard: options.shard,
  };
}
