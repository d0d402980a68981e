import {
  allOf,
  asLack,
  attempt,
  type Citable,
  catalog,
  clients,
  core,
  defineCheck,
  defineKeys,
  dig,
  fail,
  hasVariableHost,
  INPUT,
  isInside,
  isObject,
  isText,
  judgeEach,
  judgeSet,
  judgeSetting,
  oncePer,
  operator,
  optional,
  pass,
  quote,
  setting,
  signedOff,
  source,
  supply,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  config: {
    allowlistEnforced: setting(
      supply.enforcement,
      'Whether the host refuses every server that is not on the allowlist.',
    ),
  },
});

const ENTRY: [string, string] = ['entry', 'entries'];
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

function unfilled(entry: supply.Allowed): Verdict {
  const message = `The entry ${quote(entry.name)} holds the variable ${entry.variable}.`;
  return undecided(message, 'the allowlist with its values written out', entry);
}

const judgeEntries = oncePer((list: supply.Allowlist) => {
  const judge = (entry: supply.Allowed): Verdict => {
    if (entry.variable && !entry.hasWildcard) return unfilled(entry);
    const flaw = flawOf(entry);
    return flaw ? fail(`The entry ${quote(entry.name)} ${flaw}.`, entry) : pass('Every entry has its whole key.', list);
  };
  return judgeEach(list.entries, judge, { noun: ENTRY, unread: [] });
});

function judgePackage(item: supply.Fetched, list: supply.Allowlist): Verdict {
  const { channel, locator, version, digest } = item;
  const label = supply.labelOf(item);
  const entries = list.forPackage(channel, locator);
  if (entries.length === 0) return fail(`${label} is not on the allowlist.`, item, list);
  const entry = entries.find((other) =>
    digest ? other.digest === digest : supply.isSameVersion(other.version, version),
  );
  if (entry && digest) return pass(`${label} is allowed with this digest.`, item, entry);
  // A registry never gives a version new content, and checking that is left to 8.2. Any tag can be moved.
  if (entry && channel !== 'oci' && supply.isExactVersion(item))
    return pass(`${label} is allowed in this version.`, item, entry);
  if (entry) {
    const message = `${label} runs by ${quote(version)}, which can move: nothing shows that it has the allowed digest.`;
    return undecided(message, `a launch by ${channel === 'oci' ? 'digest' : 'exact version'}`, item, entry);
  }
  const open = entries.find(({ variable }) => variable);
  if (open) return unfilled(open);
  const used = version ? `the version ${quote(version)}` : 'whatever version is newest';
  return fail(`${label} runs with ${digest ? 'another digest' : used}, not the allowed one.`, item, ...entries);
}

function judgeDigests(
  label: string,
  artifacts: supply.Artifact[],
  entries: readonly supply.Allowed[],
  place: Citable,
  ...allowing: Citable[]
): Verdict {
  for (const { path, sha256, bundle } of artifacts) {
    const entry = entries.find(({ digest }) => digest !== undefined && digest === sha256);
    if (!entry) continue;
    // A bundle manifest keeps its own hash when a file that it lists is changed.
    return bundle?.changed.length || bundle?.unread.length
      ? undecided(
          `${path} has the allowed digest, but not all of its files match it.`,
          'a bundle that passes 8.2',
          place,
        )
      : pass(`${label} has an allowed digest.`, place, entry);
  }
  const lost = artifacts.find(({ sha256 }) => sha256 === undefined);
  if (lost) return undecided(`${lost.path} cannot be read.`, 'a scan where the artifacts are', place);
  const open = entries.find(({ variable }) => variable);
  return open ? unfilled(open) : fail(`${label} does not have an allowed digest.`, place, ...allowing);
}

function judgeLocal(item: supply.Local, records: supply.Verified[], list: supply.Allowlist): Verdict {
  const label = supply.labelOf(item);
  const artifacts = records.filter((record) => supply.covers(record, item)).flatMap(({ artifact }) => artifact ?? []);
  if (artifacts.length === 0)
    return undecided(`Nothing says which server ${label} is.`, `${APPROVED_HASHES}, or declare.firstParty`, item);
  return judgeDigests(label, artifacts, list.withDigest(...artifacts.map(({ sha256 }) => sha256)), item, list);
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
  const byLocator = locator ? list.forPackage(channel, locator) : list.entries;
  const entries = byLocator.filter(({ name }) => identity === undefined || name === identity);
  if (entries.length === 0) return fail(`${label} is not on the allowlist under that name and package.`, install, list);
  if (!version)
    return undecided(`Nothing in ${folder} says which version it is.`, 'a version in its server.json', install);
  const fitting = entries.filter((entry) => supply.isSameVersion(entry.version, version));
  const open = entries.find(({ variable }) => variable);
  if (fitting.length === 0 && open) return unfilled(open);
  if (fitting.length === 0)
    return fail(`${label} has the version ${quote(version)}, not the allowed one.`, install, ...entries);
  if (artifacts.length === 0)
    return undecided(`No artifact in ${folder} can be compared with the allowed digest.`, APPROVED_HASHES, install);
  return judgeDigests(label, artifacts, fitting, install, ...fitting);
}

/** With this file, Claude Code loads no other server, whatever its settings allow. */
function isExclusive({ scope, document }: clients.ClientConfig): boolean {
  return scope === 'managed' && document.path.endsWith('managed-mcp.json');
}

/** The policy that a managed file of Claude Code sets, if it sets one. */
const policyIn = oncePer((config: clients.ClientConfig): Verdict | undefined => {
  const { at, cite } = config;
  if (isExclusive(config))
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
  if (rules.some((rule) => !isObject(rule)) || urls.some(hasVariableHost))
    return undecided('A rule of the policy cannot be read.', INPUT.attestation, place);
  if (at('allowManagedMcpServersOnly') === true)
    return pass('A managed policy admits only listed commands and origins.', place);
  const message = 'Users may be able to add to the managed list: allowManagedMcpServersOnly is not true.';
  return undecided(message, INPUT.attestation, place);
});

function judgePolicies(configs: clients.ClientConfig[]): Verdict {
  const exclusive = configs.filter(isExclusive);
  const policies = (exclusive.length > 0 ? exclusive : configs).flatMap(
    (config) => (config.scope === 'managed' && policyIn(config)) || [],
  );
  const message = "Nothing shows that the host refuses unlisted servers: a client's own list of servers is no policy.";
  const unseen = undecided(message, INPUT.attestation);
  // Such a policy binds no other client.
  const isPartial = policies.length === 0 || configs.some(({ client }) => client?.name !== 'Claude Code');
  // The lists of several managed files add up, so each of them counts.
  return allOf(isPartial ? [...policies, unseen] : policies);
}

/** A sign-off on `enforced` is for the policy's switches. Its list may grow. */
const policySwitches = source({
  needs: { view: optional(clients.givenConfigs) },
  collect: ({ view }): supply.Reviewed[] =>
    (view?.configs ?? [])
      .filter((config) => config.scope === 'managed' && policyIn(config))
      .map((config) => ({
        key: [isExclusive(config), config.at('allowManagedMcpServersOnly') === true],
        evidence: config.cite([], 'a managed policy'),
      })),
  subject: supply.subjectOfAll,
});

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
  applies: [supply.unlessAllOwn],
  unlessDeclared: [supply.noThirdParty],
  assertions: {
    'allowlist-present': core({
      expects: 'An allowlist of third-party servers exists and has entries.',
      needs: { list: supply.allowlist },
      judge: ({ list }) =>
        judgeSet({
          noun: ENTRY,
          judged: list.entries.length,
          verdicts: [pass('The allowlist has entries.', list)],
          unread: [],
        }),
    }),
    'entries-complete': supporting({
      expects: 'Each entry has a name, a locator, a version and a digest; or a name and an exact origin.',
      needs: { list: supply.allowlist },
      judge: ({ list }) => judgeEntries(list),
    }),
    'inventory-listed': core({
      expects: 'Every third-party server in use matches an entry of the allowlist.',
      needs: {
        inventory: supply.inventory,
        list: supply.allowlist,
        hashes: optional(supply.hashes),
        inUse: supply.inUse,
      },
      judge({ inventory: { components, installs, gaps }, list, hashes }) {
        const others = components.filter(
          ({ place }) => !place || !installs.some(({ folder }) => isInside(folder, place)),
        );
        const judge = (item: supply.HashedInstall | supply.Component): Verdict =>
          'folder' in item ? judgeInstall(item, list) : judgeComponent(item, hashes?.verified ?? [], list);
        const unread = [...gaps, ...(hashes?.strays ?? [])];
        return judgeEach([...(hashes?.installs ?? installs), ...others], judge, { noun: 'server', unread });
      },
    }),
    vetted: core(
      signedOff(
        'Each third-party server passed a code review and a security assessment in this version.',
        supply.inUse,
      ),
    ),
    'surface-approved': supporting({
      expects: "The server's tools, resources and prompts are within the approved record.",
      needs: {
        isThirdParty: supply.targetIsThirdParty,
        inUse: supply.inUse,
        tools: attempt(catalog.listDrift('tools')),
        prompts: attempt(catalog.listDrift('prompts')),
        resources: attempt(catalog.listDrift('resources')),
        templates: attempt(catalog.listDrift('resourceTemplates')),
      },
      judge: ({ tools, prompts, resources, templates }) =>
        judgeEach(
          [tools, prompts, resources, templates],
          ({ value, halted }) => {
            if (!value) return halted;
            const { differences, cited } = value;
            return differences.length > 0
              ? fail(`The server offers more than is on record: ${catalog.describeDrift(differences)}.`, ...cited)
              : pass('Its tools, prompts and resources are within the record.', ...cited);
          },
          { noun: 'list', unread: [] },
        ),
    }),
    enforced: core({
      expects: 'The host refuses every unlisted server, on all channels and for remote URLs.',
      needs: {
        mode: attempt(operator.mapped(keys.config.allowlistEnforced)),
        view: optional(clients.givenConfigs),
        policySwitches,
      },
      judge({ mode, view }) {
        const policy = judgePolicies(view?.configs ?? []);
        // A mapping that cannot be read cites its place. Without one, the policy is all there is.
        const isMapped = !mode.halted || mode.halted.evidence.length > 0;
        const isLoose = policy.status === 'non-compliant';
        const verdicts = isMapped
          ? [judgeSetting(mode, { isGood: (isOn) => isOn }), ...(isLoose ? [policy] : [])]
          : [policy];
        // A host without third-party servers has nothing to refuse.
        return asLack(allOf(verdicts));
      },
    }),
  },
});
