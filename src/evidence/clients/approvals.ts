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
  /** A switch or a wildcard, which also covers tools not yet seen, and which no other rule holds back whole. */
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
  [['chat.tools.autoApprove'], true],
  [['chat.tools.global.autoApprove'], true],
  [['settings', 'chat.tools.autoApprove'], true],
];
const BYPASS: [JsonPath, unknown] = [['permissions', 'defaultMode'], 'bypassPermissions'];

/** Codex takes a key from the selected profile, where that has it. */
function pathInForce({ at }: ClientConfig, key: string): JsonPath {
  const inProfile = ['profiles', String(at('profile')), key];
  return at(...inProfile) === undefined ? [key] : inProfile;
}

/** Codex approves a call unasked only if it has no sandbox either. In one, it refuses the call. */
function hasNoSandbox(config: ClientConfig): boolean {
  return config.at(...pathInForce(config, 'sandbox_mode')) === 'danger-full-access';
}

function forbidsBypass({ scope, at }: ClientConfig): boolean {
  return scope === 'managed' && at('permissions', 'disableBypassPermissionsMode') === 'disable';
}

/** What the client approves in advance, for all servers or for this one. */
export const autoApprovals = source({
  needs: { clients: givenConfigs },
  collect({ clients }): AutoApproval[] {
    const { configs, entry } = clients;
    const [isBypassForbidden, isUnsandboxed] = [configs.some(forbidsBypass), configs.some(hasNoSandbox)];
    const inForce = (config: ClientConfig): [JsonPath, unknown][] => [
      ...(isBypassForbidden ? [] : [BYPASS]),
      ...(isUnsandboxed ? [[pathInForce(config, 'approval_policy'), 'never'] as [JsonPath, unknown]] : []),
      ...APPROVE_ALL,
    ];
    const switches = configs.flatMap((config) =>
      inForce(config)
        .filter(([path, on]) => config.at(...path) === on)
        .map(([path]) => ({ pattern: '*', config, path })),
    );
    const rules = [...(entry ? approvedInEntry(entry) : []), ...switches, ...permissions('allow', clients)];
    const heldBackIn = oncePer((config: ClientConfig) => heldBackBy(clients, config));
    const others = entry ? [] : configs.flatMap((config) => withoutEntryIn(config, configs));
    return [...rules, ...others].map((rule) => {
      const { pattern, config, path } = rule;
      const key = path.findLast((step) => typeof step === 'string');
      const heldBack = heldBackIn(config);
      return {
        isBlanket:
          pattern.includes('*') && (others.includes(rule) || !heldBack.some((held) => fitsPattern(pattern, held, '*'))),
        covers: (tool) =>
          !others.includes(rule) &&
          fitsPattern(tool, pattern, '*') &&
          !heldBack.some((held) => fitsPattern(tool, held, '*')),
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
  // Where the client loads only some tools, a switch for all approves just those.
  const included = raw.includeTools ?? raw.enabled_tools;
  const all = (key: string): Rule[] =>
    (Array.isArray(included) ? included.filter(isText) : ['*']).map((tool) => rule(tool, key));
  return [
    ...['trust', ...LISTS].filter((key) => [raw[key]].flat().includes(true)).flatMap(all),
    ...LISTS.flatMap((key) => [raw[key]].flat().flatMap((tool) => (isText(tool) ? rule(tool, key) : []))),
    ...toolsInMode(entry, 'approve').map((tool) => rule(tool, 'tools', tool, 'approval_mode')),
    ...(raw[DEFAULT_MODE] === 'approve' ? all(DEFAULT_MODE) : []),
  ];
}

/** The tools that are switched off or always asked about, which outranks an approval in the same client. */
function heldBackBy(clients: Clients, { client }: ClientConfig): string[] {
  const { entry } = clients;
  const inSettings = [...permissions('deny', clients), ...permissions('ask', clients)]
    .filter(({ config }) => config.client === client)
    .map(({ pattern }) => pattern);
  if (!entry) return inSettings;
  const switchedOff = ['disabledTools', 'disabled_tools', 'excludeTools'].flatMap((key) => entry.raw[key]);
  return [...inSettings, ...switchedOff.filter(isText), ...toolsInMode(entry, 'prompt')];
}

interface Permission extends Rule {
  list: string;
  server: string;
}

const CLAUDE_RULES = [/^mcp__(.+?)(?:__(.+))?$/];
/** `mcp_orders_pay`, or in earlier releases `orders__pay`. */
const GEMINI_RULES = [/^mcp_([^_]+)(?:_(.+))?$/, /^([\w-]+?)__(.+)$/];

const permissionsIn = oncePer((config: ClientConfig): Permission[] => {
  const lists: [string, JsonPath][] = [
    ...['allow', 'ask', 'deny'].map((list): [string, JsonPath] => [list, ['permissions', list]]),
    ...membersOf(config.at('projects')).map(([project]): [string, JsonPath] => [
      'allow',
      ['projects', project, 'allowedTools'],
    ]),
    ['allow', ['tools', 'allowed']],
    ['deny', ['tools', 'exclude']],
  ];
  return lists.flatMap(([list, path]) =>
    [config.at(...path)].flat().flatMap((rule, index) => {
      const forms = path[0] === 'tools' ? GEMINI_RULES : CLAUDE_RULES;
      const [, server, pattern = '*'] = forms.map((form) => form.exec(isText(rule) ? rule : '')).find(Boolean) ?? [];
      return server === undefined ? [] : [{ list, server, pattern, config, path: [...path, index] }];
    }),
  );
});

const rulesIn = oncePer((config: ClientConfig) => indexBy(permissionsIn(config), ({ server }) => [server]));

function ruleNameOf({ key }: ClientEntry): string {
  return key.replace(/[^\w-]/g, '_');
}

/** Approvals for servers that no given file lists, which no entry would report. */
function withoutEntryIn(config: ClientConfig, all: ClientConfig[]): Rule[] {
  const listed = new Set(['*', ...all.flatMap(({ entries }) => entries.map(ruleNameOf))]);
  return permissionsIn(config).filter(({ list, server }) => list === 'allow' && !listed.has(server));
}

function permissions(list: 'allow' | 'ask' | 'deny', { configs, entry }: Clients): Rule[] {
  const isOfAnotherProject = ({ path }: Rule): boolean =>
    path[0] === 'projects' && entry?.path[0] === 'projects' && path[1] !== entry.path[1];
  return configs
    .flatMap((config) => rulesIn(config)('*', entry && ruleNameOf(entry)))
    .filter((rule) => rule.list === list && !isOfAnotherProject(rule));
}
