import { source } from '../../define/source.ts';
import { dig, isText, type JsonPath, membersOf } from '../../model/json.ts';
import { indexBy, oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, undecided } from '../../model/verdict.ts';
import type { ClientConfig, ClientEntry } from '../../readers/clients/config.ts';
import type { Clients } from '../../settings/target.ts';

/** The client configs that bear on this server; undecided if none was given. */
export const givenConfigs = source({
  collect: (_, { target }): Clients =>
    target.clients ?? halt(undecided('No client config was given.', INPUT.clientConfig)),
});

/** This server's entry in a client config; undecided if it has none. */
export const serverEntry = source({
  needs: { clients: givenConfigs },
  collect: ({ clients: { entry } }): ClientEntry =>
    entry ?? halt(undecided('No client config has an entry for this server.', INPUT.clientConfig)),
});

/** A setting that lets tools run without a question. */
export interface AutoApproval {
  /** Undefined when it covers every tool, also those not yet seen. */
  tool?: string;
  evidence: Evidence;
}

/** What the client approves in advance, for all servers or for this one. */
export const autoApprovals = source({
  needs: { clients: givenConfigs },
  collect: ({ clients: { configs, entry } }): AutoApproval[] => [
    ...(entry ? approvalsInEntry(entry) : []),
    ...configs.flatMap((config) => approvalsInSettings(config, entry)),
  ],
});

function approval({ cite }: ClientConfig, path: JsonPath, tool?: string): AutoApproval {
  const key = path.findLast((step) => typeof step === 'string');
  const named = tool?.includes('*') ? undefined : tool;
  return { tool: named, evidence: cite(path, `${key} approves ${named === undefined ? 'every tool' : `"${named}"`}`) };
}

function approvalsInEntry({ raw, path, config }: ClientEntry): AutoApproval[] {
  const listed = ['trust', 'autoApprove', 'alwaysAllow'].flatMap((key) =>
    [raw[key]]
      .flat()
      .filter((item) => item === true || (key !== 'trust' && isText(item)))
      .map((item) => approval(config, [...path, key], isText(item) ? item : undefined)),
  );
  const byMode = membersOf(raw.tools)
    .filter(([, settings]) => dig(settings, 'approval_mode') === 'approve')
    .map(([tool]) => approval(config, [...path, 'tools', tool, 'approval_mode'], tool));
  const key = 'default_tools_approval_mode';
  return [...listed, ...byMode, ...(raw[key] === 'approve' ? [approval(config, [...path, key])] : [])];
}

const APPROVE_ALL: [JsonPath, unknown][] = [
  [['permissions', 'defaultMode'], 'bypassPermissions'],
  [['chat.tools.autoApprove'], true],
  [['chat.tools.global.autoApprove'], true],
];

const rulesIn = oncePer((config: ClientConfig) => {
  const rules = [config.at('permissions', 'allow')].flat().flatMap((rule, index) => {
    const [, server, tool] = /^mcp__(.+?)(?:__(.+))?$/.exec(isText(rule) ? rule : '') ?? [];
    return server === undefined ? [] : [{ index, server, tool }];
  });
  return indexBy(rules, ({ server }) => [server]);
});

function approvalsInSettings(config: ClientConfig, entry: ClientEntry | undefined): AutoApproval[] {
  const switches = APPROVE_ALL.filter(([path, on]) => config.at(...path) === on);
  const rules = rulesIn(config)('*', entry?.key.replace(/[^\w-]/g, '_'));
  return [
    ...switches.map(([path]) => approval(config, path)),
    ...rules.map(({ index, tool }) => approval(config, ['permissions', 'allow', index], tool)),
  ];
}
