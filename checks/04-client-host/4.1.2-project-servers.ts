import {
  allOf,
  clients,
  core,
  defineCheck,
  fail,
  failOnly,
  halt,
  INPUT,
  isObject,
  type JsonPath,
  notApplicable,
  oncePer,
  operator,
  pass,
  signedOff,
  source,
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
];

const WEAKEST_FIRST: (clients.Scope | undefined)[] = [undefined, 'user', 'project', 'local', 'managed'];

/** Whether a stronger file of the same client sets the key too. A project's file has no say outside that project. */
function isOverridden(config: clients.ClientConfig, path: JsonPath, all: clients.ClientConfig[]): boolean {
  return all.some(
    (other) =>
      other.client === config.client &&
      other.at(...path) !== undefined &&
      WEAKEST_FIRST.indexOf(other.scope) > WEAKEST_FIRST.indexOf(config.scope) &&
      (other.scope === 'managed' ||
        (config.scope === 'project' &&
          clients.projectOf(other.document.path) === clients.projectOf(config.document.path))),
  );
}

/** Claude Code keeps a block of settings for each project in the user's file. */
function blocksOf({ at }: clients.ClientConfig): JsonPath[] {
  const projects = at('projects');
  return [[], ...Object.keys(isObject(projects) ? projects : {}).map((path) => ['projects', path])];
}

const hasProjectServers = source({
  needs: { clients: clients.givenConfigs },
  collect({ clients: { configs } }): void {
    if (!configs.every(({ client }) => client?.hasProjectServers === false)) return;
    const names = [...new Set(configs.map(({ client }) => client?.name))].join(' and ');
    halt(
      notApplicable(
        `Projects cannot define servers for ${names}.`,
        ...configs.map(({ cite }) => cite([], 'a client config')),
      ),
    );
  },
});

// These hold for every entry of the files alike.
const judgeTrust = oncePer((configs: clients.ClientConfig[]): Verdict => {
  const relevant = configs.filter(({ client }) => client?.hasProjectServers !== false);
  const breaches = relevant.flatMap((config) =>
    blocksOf(config).flatMap((block) =>
      TRUST_SWITCHES.filter(
        ([path, trusts]) => config.at(...block, ...path) === trusts && !isOverridden(config, path, configs),
      ).map(([path, trusts]) =>
        fail(`${path.join('.')} is ${trusts}.`, config.cite([...block, ...path], `${path.join('.')} is ${trusts}`)),
      ),
    ),
  );
  // A list of servers says nothing of the settings that stand in another file.
  const settings = relevant.filter(({ client, document }) => client && !document.path.endsWith('mcp.json'));
  const unseen = relevant
    .filter(({ client }) => !settings.some((file) => file.client === client))
    .map(({ client, cite }) =>
      client
        ? undecided(
            `No settings file of ${client.name} was given.`,
            `${INPUT.clientConfig} for the client's settings`,
            cite([], 'lists servers only'),
          )
        : undecided(
            'The client is not one whose settings are known.',
            INPUT.attestation,
            cite([], 'a config of an unknown client'),
          ),
    );
  return allOf([
    ...breaches,
    ...unseen,
    pass('No automatic trust is set.', ...settings.map(({ cite }) => cite([], 'sets no automatic trust'))),
  ]);
});

const judgeSelfApproval = oncePer((configs: clients.ClientConfig[]): Verdict => {
  const committed = configs.filter(({ client, scope }) => client?.name === 'Claude Code' && scope === 'project');
  const managed = configs.filter(({ scope }) => scope === 'managed');
  const approvals = committed.flatMap((config) =>
    ['enableAllProjectMcpServers', 'enabledMcpjsonServers']
      .filter((key) => [config.at(key)].flat().some(Boolean) && !managed.some(({ at }) => at(key) === false))
      .map((key) =>
        fail(
          `The project approves its own servers with ${key}.`,
          config.cite([key], `${key} in the project's settings`),
        ),
      ),
  );
  return allOf([...approvals, notApplicable('No committed file approves a server.')]);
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
  applies: [operator.hostInScope, hasProjectServers],
  assertions: {
    'auto-trust-off': core({
      expects: "No setting in force trusts a project's servers automatically.",
      needs: { clients: clients.givenConfigs },
      judge: ({ clients: { configs } }) => judgeTrust(configs),
    }),
    'no-self-approval': failOnly({
      expects: "A project's committed settings do not approve its own servers.",
      needs: { clients: clients.givenConfigs },
      judge: ({ clients: { configs } }) => judgeSelfApproval(configs),
    }),
    'approval-before-launch': core(signedOff("The client asks before it starts a project's server.")),
    'decline-blocks': core(signedOff('A server that the user declined does not start.')),
  },
});
