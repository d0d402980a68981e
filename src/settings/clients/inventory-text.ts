/** The inventory that `discover` writes. It names files and entries, and no endpoint: those stand in comments. */
import { resolve } from 'node:path';
import { indexBy } from '../../model/lookup.ts';
import { printable, withCiCommandsEscaped } from '../../model/words.ts';
import { projectOf } from '../../readers/clients/catalog.ts';
import type { ClientConfig, ClientEntry } from '../../readers/clients/config.ts';
import { UniqueNames } from '../../readers/unique-names.ts';
import { showUrl, urlOf } from '../../readers/urls.ts';
import type { Secrets } from '../../secrets/secrets.ts';

const HEADER = `# The MCP servers that tmaegis discover found. Review them, then run:
#   tmaegis scan --inventory THIS_FILE --include-manual
# As written, each is judged from its client's files: nothing is contacted or started.
# To probe one as well, give it a url (and token: { env: VARIABLE }), or a command and scan with --launch.`;

/** JSON is YAML, once the characters that YAML takes for line ends, or that a reader would not see, are escaped too. */
function scalar(value: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const written = JSON.stringify(value).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (found) =>
    found.replace(/./gs, escape),
  );
  return withCiCommandsEscaped(written);
}

export function inventoryText(configs: ClientConfig[], problems: string[], secrets: Secrets): string {
  const taken = new UniqueNames();
  const comment = (text: string): string => `# ${printable(secrets.redact(text))}`;
  const item = (name: string, files: ClientConfig[], entry: string): string[] => [
    `  - name: ${scalar(name)}`,
    '    clientConfig:',
    ...files.map(({ document }) => `      - ${scalar(resolve(document.path))}`),
    `    clientEntry: ${entry}`,
  ];
  const byReach = indexBy(configs, (config) => [
    reachOf(config, config.scope === 'project' || config.scope === 'local'),
  ]);
  const blocks = configs.map((config) => {
    const { client, document, entries, straySecrets } = config;
    // The same client's settings bear on a server, unless they are another project's.
    const files = [...new Set([config, ...byReach(reachOf(config, false), reachOf(config, true))])];
    const servers = entries.flatMap((entry) => {
      const shown = secrets.redact(entry.name);
      const name = taken.take(shown.trim(), client?.name);
      return [...item(name, files, scalar(shown)), `    ${comment(hintFor(entry))}`];
    });
    // A secret outside the entries belongs to no server, and would otherwise go unreported.
    const hasOwnItem = straySecrets.length > 0 || entries.length === 0;
    const own = hasOwnItem
      ? item(taken.take(`${client?.name ?? 'client'} settings`, config.scope), [config], '[]')
      : [];
    return [`  ${comment(describeFile(config) + resolve(document.path))}`, ...servers, ...own].join('\n');
  });
  const unread = problems.map((problem) => comment(`Not read: ${problem}`));
  return `${[HEADER, ...unread, 'servers:'].join('\n')}\n${blocks.join('\n\n')}\n`;
}

export function describeFile({ client, scope }: ClientConfig): string {
  return `${client?.name ?? 'Unknown client'}${scope ? ` (${scope})` : ''}: `;
}

function reachOf({ client, document }: ClientConfig, isInProject: boolean): string {
  return JSON.stringify([client?.name, isInProject && projectOf(document.path)]);
}

/** Arguments and queries are where secrets hide, so a hint holds neither. */
function hintFor(entry: ClientEntry): string {
  const url = urlOf(entry);
  const place = `line ${entry.evidence.line}${entry.isDisabled ? ', disabled' : ''}`;
  if (url) return `url: ${showUrl(new URL(url.pathname, url.origin))}`;
  return entry.words ? `A stdio command (${place}).` : `Its endpoint cannot be read off (${place}).`;
}
