import { dirname, isAbsolute, relative } from 'node:path';
import { stringify } from 'yaml';
import { UsageError } from '../model/errors.ts';
import { showUrl } from '../readers/urls.ts';
import { looksLikeKey } from '../secrets/literals.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Endpoint } from '../settings/target.ts';
import { namedEndpoint } from '../settings/target-loader.ts';
import type { DefineCommand } from './context.ts';
import { commandAfterDashes, nonEmpty } from './option-values.ts';
import { writeNewFile } from './output/atomic-write.ts';
import { isStdout } from './output/destinations.ts';

interface InitOptions {
  url?: string;
  name?: string;
  config?: string;
  auditLog?: string;
  output: string;
}

export const define: DefineCommand = (command, { args, say, secrets, stdout }) => {
  command
    .usage('[options] [-- command args…]')
    .argument('[command...]', 'after --, a stdio server')
    .option('--url <url>', 'the HTTP endpoint', nonEmpty)
    .option('--name <name>', "the server's name in reports", nonEmpty)
    .option('--config <file>', "the server's config", nonEmpty)
    .option('--audit-log <file>', "the server's audit log", nonEmpty)
    .option('-o, --output <file>', 'the file to create, or - for stdout', nonEmpty, 'tmaegis.yaml')
    .action(async (words: string[], options: InitOptions) => {
      const endpoint = namedEndpoint({ url: options.url, command: commandAfterDashes(words, args) }, false);
      if (!endpoint && !options.config) {
        throw new UsageError('Name the server with --url or --config, or put its command after --.');
      }
      if (/\.jsonc?$/i.test(options.output)) throw new UsageError('init writes YAML. Name a file that ends in .yaml.');
      const isStdio = endpoint?.kind === 'stdio';
      const isWithheld = endpoint !== undefined && mayHoldCredential(endpoint, secrets);
      const text = settingsText(isWithheld ? undefined : endpoint, isStdio, options);
      if (isStdout(options.output)) stdout.write(text);
      else await writeNewFile(options.output, text);

      const [what, argument] = isStdio ? ['command', ' -- COMMAND'] : ['URL', ' --url URL'];
      if (isWithheld) say(`The ${what} may hold a credential, so it was left out. Give it with each scan.`);
      if (isStdout(options.output)) return;
      const launch = isStdio ? ' --launch' : '';
      say(`Wrote ${options.output}. Next: tmaegis scan --settings ${options.output}${isWithheld ? argument : launch}`);
    });
};

/** Errs on the safe side: any query value or fragment counts, as does all that a report would redact. */
function mayHoldCredential(endpoint: Endpoint, secrets: Secrets): boolean {
  if (endpoint.kind === 'http') return secrets.redact(showUrl(endpoint.url)) !== endpoint.url.href;
  const line = [endpoint.command, ...endpoint.args].join(' ');
  return secrets.redact(line) !== line || endpoint.args.some((word) => !word.includes('/') && looksLikeKey(word));
}

function settingsText(endpoint: Endpoint | undefined, isStdio: boolean, options: InitOptions): string {
  const line = (key: string, value: unknown, example: string): string =>
    value === undefined
      ? `# ${key}: ${example}`
      : `${key}: ${stringify(value, { collectionStyle: 'flow', lineWidth: 0, blockQuote: false }).trimEnd()}`;
  const folder = isStdout(options.output) ? '.' : dirname(options.output);
  const near = (path: string | undefined): string | undefined =>
    path === undefined || isAbsolute(path) ? path : relative(folder, path);
  const server = isStdio
    ? `# It starts only with --launch, from the folder in which the scan runs.
${line('command', endpoint?.kind === 'stdio' ? [endpoint.command, ...endpoint.args] : undefined, '[node, server.js]')}`
    : `${line('url', endpoint?.kind === 'http' ? endpoint.url.href : undefined, 'https://mcp.example.com/mcp')}

# A credential never goes in this file: name its variable or its file.
# Without these lines, TMAEGIS_TOKEN and TMAEGIS_OTHER_TOKEN are read.
# token: { env: MCP_TOKEN }
# otherToken: { file: second-identity.token }`;

  return `# Settings for "tmaegis scan --settings". Every key is in docs/settings.md.
# Paths are relative to this file.

# Waivers, attestations and baselines refer to the server by this name.
${line('name', options.name, 'orders')}
${server}

# More evidence decides more. Each report says which to add next.
${line('config', near(options.config), 'server.json')}
${line('auditLog', near(options.auditLog), 'audit.jsonl')}
# manifest: deployment.yaml
# baseline: baseline.yaml

# Accepted risks, and answers that a person signed off.
# waivers: waivers.yaml
# attestations: attestations.yaml

# The only tools that --active may call. Name harmless ones.
# tools:
#   safe: { name: echo, arguments: { text: hello } }

# What is out of scope. The checks that it covers become not applicable.
# declare:
#   hostApplication: false
#   thirdPartyServers: false
`;
}
