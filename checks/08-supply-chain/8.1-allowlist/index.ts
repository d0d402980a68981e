import { resolve } from 'node:path';
import {
  allOf,
  attempt,
  catalog,
  clients,
  core,
  count,
  defineCheck,
  defineKeys,
  dig,
  fail,
  INPUT,
  indexBy,
  isInside,
  isOn,
  isText,
  judgeEach,
  judgeSetting,
  oncePer,
  operator,
  optional,
  pass,
  quote,
  signedOff,
  source,
  supply,
  supporting,
  undecided,
  type Verdict,
  verdictOf,
} from '../../../src/check.ts';
import { judgeInstall, judgeLocal, judgePackage } from './matching.ts';

const keys = defineKeys({
  config: { allowlistEnforced: 'True if the host refuses every server that is not on the allowlist.' },
});

function flawOf({
  channel = 'npm',
  locator,
  version,
  digest,
  origin,
  hasWildcard,
}: supply.Allowed): string | undefined {
  if (hasWildcard) return 'has a wildcard';
  if (origin) return undefined;
  const missing = Object.entries({ locator, version, digest }).filter(([, value]) => value === undefined);
  if (missing.length > 0) return `has no ${missing.map(([field]) => field).join(', ')}`;
  // An image's tag or a commit can be any word; its digest is what binds it.
  const isExact = /^(?:npm|pypi|nuget)$/.test(channel)
    ? supply.isExactVersion({ channel, version })
    : !/^latest$|[\s^~<>]/.test(version ?? '');
  return isExact ? undefined : 'names a range or a moving tag, not a version';
}

const judgeEntries = oncePer((list: supply.Allowlist) =>
  judgeEach(list.entries, (entry) => {
    const flaw = flawOf(entry);
    return flaw ? fail(`The entry ${quote(entry.name)} ${flaw}.`, entry) : pass('Every entry has its whole key.', list);
  }),
);

/** The policy that a managed file of Claude Code sets, if it sets one. */
const policyIn = oncePer(({ document, at, cite }: clients.ClientConfig): Verdict[] => {
  if (document.path.endsWith('managed-mcp.json'))
    return [pass('A managed file fixes the set of servers.', cite([], 'the only servers that the client loads'))];
  const rules = at('allowedMcpServers');
  if (!Array.isArray(rules)) return [];
  const place = cite(['allowedMcpServers'], 'allowedMcpServers');
  if (rules.some((rule) => dig(rule, 'serverName') !== undefined)) {
    const isBound = (key: string): boolean => rules.some((rule) => dig(rule, key) !== undefined);
    // A name counts only for a transport that no command or URL rule covers.
    if (!isBound('serverCommand') || !isBound('serverUrl'))
      return [fail('The policy admits a server by its label, which anyone can choose.', place)];
  }
  const urls = rules.map((rule) => dig(rule, 'serverUrl')).filter(isText);
  if (urls.some((url) => !/^https?:\/\/[^/*]+(?:\/|$)/.test(url)))
    return [fail('The policy admits remote servers by a wildcard, not by exact origin.', place)];
  return at('allowManagedMcpServersOnly') === true
    ? [pass('A managed policy admits only listed commands and origins.', place)]
    : [
        undecided(
          'Users may be able to add to the managed list: allowManagedMcpServersOnly is not true.',
          INPUT.attestation,
          place,
        ),
      ];
});

const surface = source({
  needs: {
    tools: attempt(catalog.listDrift('tools')),
    prompts: attempt(catalog.listDrift('prompts')),
    resources: attempt(catalog.listDrift('resources')),
    resourceTemplates: attempt(catalog.listDrift('resourceTemplates')),
  },
  collect: (drifts): Verdict =>
    judgeEach(Object.values(drifts), ({ value, halted }) => {
      if (!value) return halted;
      return value.differences.length > 0
        ? fail(`The server offers more than is on record: ${catalog.describeDrift(value.differences)}.`, ...value.cited)
        : pass('Its tools, prompts and resources are within the record.', ...value.cited);
    }),
});

const ENFORCEMENT = { isGood: isOn, ifGood: 'Enforcement is on.', ifBad: 'Enforcement is off or not set.' };

export default defineCheck({
  id: '8.1',
  title: 'Let only vetted, allowlisted third-party servers connect',
  level: 1,
  severity: 'high',
  tags: ['supply-chain'],
  description:
    "A third-party server runs with its user's data and rights. Each is reviewed first, and the host refuses any that is not on a list that binds its name to a package, a version and a digest, or to an exact origin.",
  remediation: [
    'Vet each third-party server, list it with its full key, and have the host refuse everything else.',
    '  com.example/notes   npm:@example/notes  1.4.2  sha256:DIGEST\n  com.example/orders  https://mcp.example.com',
  ].join('\n\n'),
  steps: [
    'Find the servers in use, and mark your own with declare.firstParty.',
    '  tmaegis discover --output -',
    'For each other server and version, find the record of its code review and security assessment.',
    'Add a harmless server that is not on the list to a client, once as a command and once as a URL. The host must refuse both.',
  ],
  keys,
  applies: supply.THIRD_PARTY,
  assertions: {
    'allowlist-present': core({
      expects: 'An allowlist of third-party servers exists and has entries.',
      needs: { allowlist: supply.allowlist },
      judge: ({ allowlist: list }) =>
        pass(`The allowlist has ${count(list.entries.length, 'entry', 'entries')}.`, list),
    }),
    'entries-complete': supporting({
      expects: 'Each entry has a name, a locator, a version and a digest; or a name and an exact origin.',
      needs: { allowlist: supply.allowlist },
      judge: ({ allowlist: list }) => judgeEntries(list),
    }),
    'inventory-listed': core({
      expects: 'Every third-party server in use matches an entry of the allowlist.',
      needs: {
        inventory: supply.inventory,
        allowlist: supply.allowlist,
        hashed: optional(supply.hashedInstalls),
        records: optional(supply.verified),
      },
      judge({ inventory: { components, installs, gaps }, allowlist: list, hashed = [], records = [] }) {
        const hashedIn = indexBy(hashed, ({ folder }) => [folder]);
        return allOf([
          ...gaps,
          ...installs.map((install) => judgeInstall(install, hashedIn(install.folder)[0], list)),
          ...components
            .filter(({ place }) => !place || !installs.some(({ folder }) => isInside(resolve(folder), place)))
            .map((item) => {
              if (item.kind === 'hidden') return supply.hidden(item);
              if (item.kind === 'package') return judgePackage(item, list);
              if (item.kind === 'local') return judgeLocal(item, records, list);
              const [entry] = list.withOrigin(item.origin);
              return entry
                ? pass(`${item.origin} is an allowed origin.`, item, entry)
                : fail(`${item.origin} is not on the allowlist.`, item, list);
            }),
        ]);
      },
    }),
    vetted: core(signedOff('Each third-party server passed a code review and a security assessment in this version.')),
    'surface-approved': supporting({
      expects: "The server's tools, resources and prompts are within the approved record.",
      ...verdictOf(surface, { targetIsThirdParty: supply.targetIsThirdParty }),
    }),
    enforced: core({
      expects: 'The host refuses every unlisted server, on all channels and for remote URLs.',
      needs: { setting: attempt(operator.mapped(keys.config.allowlistEnforced)), view: optional(clients.givenConfigs) },
      judge({ setting, view }) {
        if (setting.value) return judgeSetting(keys.config.allowlistEnforced, setting, ENFORCEMENT);
        const configs = view?.configs ?? [];
        const policies = configs.filter(({ scope }) => scope === 'managed').flatMap(policyIn);
        const isOnlyClient = configs.every(({ client }) => client?.name === 'Claude Code');
        const unseen = undecided(
          "Nothing shows that the host refuses unlisted servers: a client's own list of servers is no policy.",
          INPUT.attestation,
        );
        return (
          policies.find(({ status }) => status === 'compliant' && isOnlyClient) ??
          allOf([...policies, ...(policies.length > 0 && isOnlyClient ? [] : [unseen])])
        );
      },
    }),
  },
});
