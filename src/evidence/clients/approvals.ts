/** The settings with which a client lets tools run without a question. */

import { source } from '../../define/source.ts';
import { dig, isText, type JsonPath, membersOf } from '../../model/json.ts';
import { indexBy, oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { fitsPattern } from '../../model/words.ts';
import type { ClientConfig, ClientEntry } from '../../readers/clients/config.ts';
import type { Clients } from '../../settings/target.ts';
import { givenConfigs } from './configs.ts';

export interface AutoApproval {
  /** A switch or a wildcard, which also covers tools not yet seen. */
  isBlanket: boolean;
  /** Never a tool that another rule holds back. */
  covers(this: void, tool: string): boolean;
  evidence: Evidence;
}

/** A tool's name or a pattern, at its place in a file. */
interface Rule {
  pattern: string;
  config: ClientConfig;
  path: JsonPath;
}

const LISTS = ['autoApprove', 'alwaysAllow'];
const DEFAULT_MODE = 'default_tools_approval_mode';
const APPROVE_ALL: [JsonPath, unknown][] = [
  [['permissions', 'defaultMode'], 'bypassPermissions'],
  [['chat.tools.autoApprove'], true],
  [['chat.tools.global.autoApprove'], true],
];

/** What the client approves in advance, for all servers or for this one. */
export const autoApprovals = source({
  needs: { clients: givenConfigs },
  collect({ clients }): AutoApproval[] {
    const { configs, entry } = clients;
    const switches = configs.flatMap((config) =>
      APPROVE_ALL.filter(([path, on]) => config.at(...path) === on).map(([path]) => ({ pattern: '*', config, path })),
    );
    const rules = [...(entry ? approvedInEntry(entry) : []), ...switches, ...permissions('allow', clients)];
    const heldBack = rules.length > 0 ? heldBackBy(clients) : [];
    return rules.map(({ pattern, config, path }) => {
      const key = path.findLast((step) => typeof step === 'string');
      return {
        isBlanket: pattern.includes('*'),
        covers: (tool) => fitsPattern(tool, pattern, '*') && !heldBack.some((held) => fitsPattern(tool, held, '*')),
        evidence: config.cite(path, `${key} approves ${pattern === '*' ? 'every tool' : `"${pattern}"`}`),
      };
    });
  },
});

/** Whether the files hold this server's allowlist at all. Many clients keep it in another file, or in none. */
export function showsAllowlist({ configs, entry }: Clients): boolean {
  const isInEntry = ['trust', DEFAULT_MODE, ...LISTS].some((key) => entry?.raw[key] !== undefined);
  return isInEntry || configs.some(({ at }) => Array.isArray(at('permissions', 'allow')));
}

function toolsInMode({ raw }: ClientEntry, mode: string): string[] {
  return membersOf(raw.tools)
    .filter(([, settings]) => dig(settings, 'approval_mode') === mode)
    .map(([tool]) => tool);
}

function approvedInEntry(entry: ClientEntry): Rule[] {
  const { raw, path, config } = entry;
  const rule = (pattern: string, ...steps: string[]): Rule => ({ pattern, config, path: [...path, ...steps] });
  return [
    ...['trust', ...LISTS].filter((key) => [raw[key]].flat().includes(true)).map((key) => rule('*', key)),
    ...LISTS.flatMap((key) => [raw[key]].flat().flatMap((tool) => (isText(tool) ? rule(tool, key) : []))),
    ...toolsInMode(entry, 'approve').map((tool) => rule(tool, 'tools', tool, 'approval_mode')),
    ...(raw[DEFAULT_MODE] === 'approve' ? [rule('*', DEFAULT_MODE)] : []),
  ];
}

/** The tools that are switched off or always asked about, which outranks any approval. */
function heldBackBy(clients: Clients): string[] {
  const { entry } = clients;
  const inSettings = [...permissions('deny', clients), ...permissions('ask', clients)].map(({ pattern }) => pattern);
  if (!entry) return inSettings;
  const switchedOff = ['disabledTools', 'disabled_tools', 'excludeTools'].flatMap((key) => entry.raw[key]);
  return [...inSettings, ...switchedOff.filter(isText), ...toolsInMode(entry, 'prompt')];
}

const rulesIn = oncePer((config: ClientConfig) => {
  const rules = ['allow', 'ask', 'deny'].flatMap((list) =>
    [config.at('permissions', list)].flat().flatMap((rule, index) => {
      const [, server, pattern = '*'] = /^mcp__(.+?)(?:__(.+))?$/.exec(isText(rule) ? rule : '') ?? [];
      return server === undefined ? [] : [{ list, server, pattern, config, path: ['permissions', list, index] }];
    }),
  );
  return indexBy(rules, ({ server }) => [server]);
});

function permissions(list: 'allow' | 'ask' | 'deny', { configs, entry }: Clients): Rule[] {
  const server = entry?.key.replace(/[^\w-]/g, '_');
  return configs.flatMap((config) => rulesIn(config)('*', server)).filter((rule) => rule.list === list);
}
