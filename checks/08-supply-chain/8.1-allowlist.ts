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
  isInside,
  isOn,
  isText,
  oldJudgeEach,
  oldJudgeSet,
  oldJudgeSetting,
  oncePer,
  operator,
  optional,
  pass,
  quote,
  signedOff,
  supply,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  config: { allowlistEnforced: 'True if the host refuses every server that is not on the allowlist.' },
});

const APPROVED_HASHES = INPUT.setting('approvedHashes');

function flawOf(entry: supply.Allowed): string | undefined {
  const { channel = 'npm', locator, version, digest } = entry;
  if (entry.hasWildcard) return 'has a wildcard';
  if (entry.origin) return undefined;
  const missing = Object.entries({ locator, version, digest }).filter(([, value]) => value === undefined);
  if (missing.length > 0) return `has no ${missing.map(([field]) => field).join(', ')}`;
  // An image's tag or a commit can be any word; its digest is what binds it.
  const isExact = /^(?:npm|pypi|nuget)$/.test(channel)
    ? supply.isExactVersion({ channel, version })
    : !/^latest$|[\s^~<>]/.test(version ?? '');
  return isExact ? undefined : 'names a range or a moving tag, not a version';
}

const judgeEntries = oncePer((list: supply.Allowlist) =>
  oldJudgeEach(list.entries, (entry) => {
    const flaw = flawOf(entry);
    return flaw ? fail(`The entry ${quote(entry.name)} ${flaw}.`, entry) : pass('Every entry has its whole key.', list);
  }),
);

function entriesFor(channel: string, locator: string, list: supply.Allowlist): supply.Allowed[] {
  return list.forPackage(channel, locator).filter((entry) => !entry.channel || entry.channel === channel);
}

function isSameVersion(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && a.replace(/^v/, '') === b?.replace(/^v/, '');
}

function judgePackage(item: supply.Fetched, list: supply.Allowlist): Verdict {
  const { channel, locator, version, digest } = item;
  const label = supply.labelOf(item);
  const entries = entriesFor(channel, locator, list);
  if (entries.length === 0) return fail(`${label} is not on the allowlist.`, item, list);
  const entry = entries.find((other) => (digest ? other.digest === digest : isSameVersion(other.version, version)));
  // Nothing is fetched, so the content behind a version is 8.2's question.
  if (entry) return pass(`${label} is allowed in this version.`, item, entry);
  const used = version ? `the version ${quote(version)}` : 'whatever version is newest';
  return fail(`${label} runs with ${digest ? 'another digest' : used}, not the allowed one.`, item, ...entries);
}

function judgeLocal(item: supply.Local, records: supply.Verified[], list: supply.Allowlist): Verdict {
  const label = supply.labelOf(item);
  const digests = records.filter((record) => supply.covers(record, item)).map(({ artifact }) => artifact?.sha256);
  if (digests.length === 0)
    return undecided(`Nothing says which server ${label} is.`, `${APPROVED_HASHES}, or declare.firstParty`, item);
  const [entry] = list.withDigest(...digests);
  return entry
    ? pass(`${label} has an allowed digest.`, item, entry)
    : fail(`The digest of ${label} is not on the allowlist.`, item, list);
}

function judgeComponent(item: supply.Component, records: supply.Verified[], list: supply.Allowlist): Verdict {
  if (item.kind === 'hidden') return supply.hidden(item);
  if (item.kind === 'package') return judgePackage(item, list);
  if (item.kind === 'local') return judgeLocal(item, records, list);
  const [entry] = list.withOrigin(item.origin);
  return entry
    ? pass(`${item.origin} is an allowed origin.`, item, entry)
    : fail(`${item.origin} is not on the allowlist.`, item, list);
}

function judgeInstall(install: supply.HashedInstall, list: supply.Allowlist): Verdict {
  const { identity, channel = '', locator, version, folder, artifacts = [] } = install;
  if (!identity && !locator)
    return undecided(`Nothing in ${folder} says which server it is.`, 'a server.json in that folder', install);
  const label = `The installed ${quote(identity ?? locator)}`;
  const byLocator = locator ? entriesFor(channel, locator, list) : list.entries;
  const entries = byLocator.filter(({ name }) => identity === undefined || name === identity);
  if (entries.length === 0) return fail(`${label} is not on the allowlist under that name and package.`, install, list);
  if (!version)
    return undecided(`Nothing in ${folder} says which version it is.`, 'a version in its server.json', install);
  const fitting = entries.filter((entry) => isSameVersion(entry.version, version));
  if (fitting.length === 0)
    return fail(`${label} has the version ${quote(version)}, not the allowed one.`, install, ...entries);
  if (artifacts.length === 0)
    return undecided(`No artifact in ${folder} can be compared with the allowed digest.`, APPROVED_HASHES, install);
  const entry = fitting.find(({ digest }) => artifacts.some(({ sha256 }) => sha256 === digest));
  return entry
    ? pass('Each installed server has an allowed name, package, version and digest.', install, entry)
    : fail(`${label} does not have the allowed digest.`, install, ...fitting);
}

/** The policy that a managed file of Claude Code sets, if it sets one. */
const policyIn = oncePer(({ document, at, cite }: clients.ClientConfig): Verdict | undefined => {
  if (document.path.endsWith('managed-mcp.json'))
    return pass('A managed file fixes the set of servers.', cite([], 'the only servers that the client loads'));
  const rules = at('allowedMcpServers');
  if (!Array.isArray(rules)) return undefined;
  const place = cite(['allowedMcpServers'], 'allowedMcpServers');
  const hasRule = (key: string): boolean => rules.some((rule) => dig(rule, key) !== undefined);
  // A name counts only for a transport that no command or URL rule covers.
  if (hasRule('serverName') && !(hasRule('serverCommand') && hasRule('serverUrl')))
    return fail('The policy admits a server by its label, which anyone can choose.', place);
  const urls = rules.map((rule) => dig(rule, 'serverUrl')).filter(isText);
  if (urls.some((url) => !/^https?:\/\/[^/*]+(?:\/|$)/.test(url)))
    return fail('The policy admits remote servers by a wildcard, not by exact origin.', place);
  if (at('allowManagedMcpServersOnly') === true)
    return pass('A managed policy admits only listed commands and origins.', place);
  const message = 'Users may be able to add to the managed list: allowManagedMcpServersOnly is not true.';
  return undecided(message, INPUT.attestation, place);
});

function judgePolicies(configs: clients.ClientConfig[]): Verdict {
  const policies = configs.flatMap((config) => (config.scope === 'managed' && policyIn(config)) || []);
  const message = "Nothing shows that the host refuses unlisted servers: a client's own list of servers is no policy.";
  const unseen = undecided(message, INPUT.attestation);
  // Such a policy binds no other client.
  if (configs.some(({ client }) => client?.name !== 'Claude Code')) return allOf([...policies, unseen]);
  return policies.find(({ status }) => status === 'compliant') ?? oldJudgeSet({ verdicts: policies, ifNone: unseen });
}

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
      needs: { list: supply.allowlist },
      judge: ({ list }) => pass(`The allowlist has ${count(list.entries.length, 'entry', 'entries')}.`, list),
    }),
    'entries-complete': supporting({
      expects: 'Each entry has a name, a locator, a version and a digest; or a name and an exact origin.',
      needs: { list: supply.allowlist },
      judge: ({ list }) => judgeEntries(list),
    }),
    'inventory-listed': core({
      expects: 'Every third-party server in use matches an entry of the allowlist.',
      needs: { inventory: supply.inventory, list: supply.allowlist, hashes: optional(supply.hashes) },
      judge({ inventory: { components, installs, gaps }, list, hashes }) {
        const others = components.filter(
          ({ place }) => !place || !installs.some(({ folder }) => isInside(folder, place)),
        );
        const judge = (item: supply.HashedInstall | supply.Component): Verdict =>
          'folder' in item ? judgeInstall(item, list) : judgeComponent(item, hashes?.verified ?? [], list);
        return oldJudgeEach([...(hashes?.installs ?? installs), ...others], judge, { unread: gaps });
      },
    }),
    vetted: core(signedOff('Each third-party server passed a code review and a security assessment in this version.')),
    'surface-approved': supporting({
      expects: "The server's tools, resources and prompts are within the approved record.",
      needs: {
        isThirdParty: supply.targetIsThirdParty,
        tools: attempt(catalog.listDrift('tools')),
        prompts: attempt(catalog.listDrift('prompts')),
        resources: attempt(catalog.listDrift('resources')),
        templates: attempt(catalog.listDrift('resourceTemplates')),
      },
      judge: ({ tools, prompts, resources, templates }) =>
        oldJudgeEach([tools, prompts, resources, templates], ({ value, halted }) => {
          if (!value) return halted;
          const { differences, cited } = value;
          return differences.length > 0
            ? fail(`The server offers more than is on record: ${catalog.describeDrift(differences)}.`, ...cited)
            : pass('Its tools, prompts and resources are within the record.', ...cited);
        }),
    }),
    enforced: core({
      expects: 'The host refuses every unlisted server, on all channels and for remote URLs.',
      needs: {
        setting: attempt(operator.oldMapped(keys.config.allowlistEnforced)),
        view: optional(clients.givenConfigs),
      },
      judge: ({ setting, view }) =>
        oldJudgeSetting(keys.config.allowlistEnforced, setting, {
          isGood: isOn,
          ifGood: 'Enforcement is on.',
          ifBad: 'Enforcement is off or not set.',
          ifUnmapped: () => judgePolicies(view?.configs ?? []),
        }),
    }),
  },
});
