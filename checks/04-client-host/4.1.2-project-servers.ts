import {
  allOf,
  clients,
  core,
  defineCheck,
  fail,
  failOnly,
  halt,
  INPUT,
  type JsonPath,
  judgeSet,
  membersOf,
  notApplicable,
  oncePer,
  operator,
  pass,
  signedOff,
  source,
  types,
  undecided,
  type Verdict,
} from '../../src/check.ts';

/** Each setting, and the value with which it trusts a project's servers unasked. A list of names is no such value. */
const TRUST_SWITCHES: [JsonPath, boolean][] = [
  [['enableAllProjectMcpServers'], true],
  [['enabledMcpjsonServers'], true],
  [['autoApprove'], true],
  [['autoMode'], true],
  [['security', 'folderTrust', 'enabled'], false],
  // VS Code trusts a workspace's servers as far as it trusts the workspace.
  [['security.workspace.trust.enabled'], false],
];

const WEAKEST_FIRST: (clients.Scope | undefined)[] = [undefined, 'user', 'project', 'local', 'managed'];

/** Whether a stronger file of the same client sets the key too. A project's file has no say outside that project. */
function isOverridden(config: clients.ClientConfig, path: JsonPath, all: clients.ClientConfig[]): boolean {
  const project = config.scope === 'project' && clients.projectOf(config.document.path);
  return all.some(
    ({ client, scope, document, at }) =>
      client === config.client &&
      at(...path) !== undefined &&
      WEAKEST_FIRST.indexOf(scope) > WEAKEST_FIRST.indexOf(config.scope) &&
      (scope === 'managed' || clients.projectOf(document.path) === project),
  );
}

function automaticTrustIn(config: clients.ClientConfig, all: clients.ClientConfig[]): Verdict[] {
  // Claude Code keeps a block of settings for each project in the user's file.
  const blocks = [[], ...membersOf(config.at('projects')).map(([path]) => ['projects', path])];
  return blocks.flatMap((block) =>
    TRUST_SWITCHES.flatMap(([path, trusts]) => {
      const value = config.at(...block, ...path);
      // A list of names, or a block of further settings, is no switch.
      const isSafe = value === undefined || typeof value === 'object' || types.readAs(types.flag, value) === !trusts;
      if (isSafe || isOverridden(config, path, all)) return [];
      const setting = `${path.join('.')} is ${value === trusts ? trusts : 'neither true nor false'}`;
      const place = config.cite([...block, ...path], setting);
      return value === trusts ? fail(`${setting}.`, place) : undecided(`${setting}.`, INPUT.attestation, place);
    }),
  );
}

function settingsUnseen({ client, cite }: clients.ClientConfig): Verdict {
  if (!client) {
    const file = cite([], 'a config of an unknown client');
    return undecided('The client is not one whose settings are known.', INPUT.attestation, file);
  }
  const decidedBy = `${INPUT.clientConfig} for the client's settings`;
  return undecided(`No settings file of ${client.name} was given.`, decidedBy, cite([], 'lists servers only'));
}

/** Only a file's place is sure to tell its client: several clients share each key. */
function ignoresProjects({ client, scope }: clients.ClientConfig): boolean {
  return client?.ignoresProjects === true && scope === 'user';
}

/** A list of servers says nothing of the settings that stand in another file. */
function holdsSettings({ client, document, at }: clients.ClientConfig): boolean {
  const isNamedSo = /(?:settings[^/\\]*\.json|\.claude\.json|\.toml|\.code-workspace)$/.test(document.path);
  return client !== undefined && (isNamedSo || TRUST_SWITCHES.some(([path]) => at(...path) !== undefined));
}

const hasProjectServers = source({
  needs: { view: clients.givenConfigs },
  collect({ view: { configs } }): void {
    if (!configs.every(ignoresProjects)) return;
    const names = [...new Set(configs.map(({ client }) => client?.name))].join(' and ');
    const files = configs.map(({ cite }) => cite([], 'a client config'));
    halt(notApplicable(`Projects cannot define servers for ${names}.`, ...files));
  },
});

// Both verdicts hold for every entry of the files alike, so each is reached once.
const judgeTrust = oncePer((configs: clients.ClientConfig[]): Verdict => {
  const relevant = configs.filter((config) => !ignoresProjects(config));
  const settings = relevant.filter(holdsSettings);
  const found = relevant.flatMap((config) => automaticTrustIn(config, configs));
  const unseen = relevant.filter(({ client }) => !settings.some((file) => file.client === client));
  return judgeSet({
    noun: 'settings file',
    judged: settings.length,
    verdicts: found.filter(({ status }) => status === 'non-compliant'),
    ifClean: pass('No automatic trust is set.', ...settings.map(({ cite }) => cite([], 'sets no automatic trust'))),
    unread: [...found.filter(({ status }) => status === 'undecided'), ...unseen.map(settingsUnseen)],
  });
});

const judgeSelfApproval = oncePer((configs: clients.ClientConfig[]): Verdict => {
  const committed = configs.filter(({ client, scope }) => client?.name === 'Claude Code' && scope === 'project');
  const notOverruled = ['enableAllProjectMcpServers', 'enabledMcpjsonServers'].filter(
    (key) => !configs.some(({ scope, at }) => scope === 'managed' && at(key) === false),
  );
  const verdicts = committed.flatMap(({ at, cite }) =>
    notOverruled
      .filter((key) => [at(key)].flat().some((item) => item && types.readAs(types.flag, item) !== false))
      .map((key) =>
        fail(`The project approves its own servers with ${key}.`, cite([key], `${key} in the project's settings`)),
      ),
  );
  return verdicts.length > 0 ? allOf(verdicts) : notApplicable('No committed file approves a server.');
});

export default defineCheck({
  id: '4.1.2',
  title: 'Make servers that a project declares wait for approval',
  level: 1,
  severity: 'medium',
  tags: ['host'],
  description:
    'A repository can carry a server definition, which is a command of its author. If the client trusts such definitions by itself, opening a cloned project runs that command as the user.',
  remediation: [
    'Switch automatic trust off, in managed settings where the client has them, and remove approvals from committed files.',
    '  { "enableAllProjectMcpServers": false }',
  ].join('\n\n'),
  steps: [
    'Make a scratch project whose only server leaves a mark. For another client, use its own project file.',
    `  mkdir trial && echo '{"mcpServers": {"trial":\n  {"command": "touch", "args": ["started"]}}}' > trial/.mcp.json`,
    'Open the project in the client. It must ask before the file trial/started exists.',
    'Decline, restart the client, and confirm that the file is still absent.',
    '  test ! -e trial/started',
  ],
  applies: [hasProjectServers],
  unlessDeclared: [operator.noHost],
  assertions: {
    'auto-trust-off': core({
      expects: "No setting in force trusts a project's servers automatically.",
      needs: { view: clients.givenConfigs },
      judge: ({ view }) => judgeTrust(view.configs),
    }),
    'no-self-approval': failOnly({
      expects: "A project's committed settings do not approve its own servers.",
      needs: { view: clients.givenConfigs },
      judge: ({ view }) => judgeSelfApproval(view.configs),
    }),
    'approval-before-launch': core(signedOff("The client asks before it starts a project's server.")),
    'decline-blocks': core(signedOff('A server that the user declined does not start.')),
  },
});
