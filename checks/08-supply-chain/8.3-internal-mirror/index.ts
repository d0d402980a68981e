import {
  allOf,
  core,
  defineCheck,
  defineKeys,
  type Evidence,
  fail,
  failOnly,
  INPUT,
  isLoopback,
  judgeEach,
  listSome,
  notApplicable,
  optional,
  pass,
  secrets,
  signedOff,
  source,
  supply,
  supporting,
  type Target,
  target,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { directDownloads } from './lockfiles.ts';
import {
  filesReadBy,
  otherConfigOf,
  type SourceSetting,
  settingsInForce,
  type ToolConfig,
  toolConfigs,
} from './package-sources.ts';

const keys = defineKeys({
  isAboutHost: true,
  declare: { registryRedirect: '`true`: the runtime sends images with no registry host to the mirror alone.' },
});

interface Facts {
  inventory: supply.Inventory;
  configs: ToolConfig[];
  target: Target;
}

const facts = source({
  needs: { inventory: supply.inventory, configs: toolConfigs, target },
  collect: (gathered): Facts => gathered,
});

/** Which hosts are public is not ours to know: whatever is not on the operator's list is elsewhere. */
function judgeHost(what: string, host: string, { settings: { mirrors } }: Target, place: Evidence): Verdict {
  if (!mirrors)
    return undecided(`${what} ${host}, and no mirror was named to compare it with.`, INPUT.setting('mirrors'), place);
  return mirrors.includes(host)
    ? pass(`${what} the mirror ${host}.`, place)
    : fail(`${what} ${host}, which is no approved mirror.`, place);
}

function judgeSetting(tool: supply.Tool, { places, evidence }: SourceSetting, server: Target): Verdict[] {
  if (places.length === 0) return [pass(`${tool} uses no index.`, evidence)];
  return places.map((place) => {
    if (
      secrets.variablesIn(
        place
          .replace(/\/\/[^/]*@/, '//')
          .split('/', 3)
          .join('/'),
      ).length > 0
    ) {
      return undecided(`A variable stands for a source of ${tool}.`, 'the source written out', evidence);
    }
    const host = place.includes('://') ? supply.hostOf(place) : undefined;
    return host
      ? judgeHost(`${tool} downloads from`, host, server, evidence)
      : pass(`${tool} reads a local folder.`, evidence);
  });
}

function judgeTool(
  tool: supply.Tool,
  { inventory: { components, installs, gaps }, configs, target: server }: Facts,
): Verdict {
  const files = configs.filter((config) => config.tool === tool);
  const users = components.filter((item) => 'fetcher' in item && item.fetcher === tool);
  const channel = { npm: 'npm', pip: 'pypi', uv: 'pypi', nuget: 'nuget' }[tool];
  // An install does not say whether pip or uv made it, so the one whose config was given counts.
  const isPythonTool = files.length > 0 || (tool === 'pip' && !configs.some((config) => config.tool === 'uv'));
  const installed = installs.filter((install) => install.channel === channel && (channel !== 'pypi' || isPythonTool));
  if (users.length + installed.length === 0) {
    const unclear = [
      ...components.filter(
        (item) =>
          item.kind === 'hidden' ||
          (item.kind === 'local' && !item.fetcher) ||
          (item.kind === 'remote' && !server.isConfigOnly),
      ),
      ...installs.filter((install) => !install.channel),
    ];
    if (unclear.length + gaps.length === 0)
      return notApplicable(`No server comes through ${tool}.`, ...components, ...installs);
    if (files.length === 0)
      return undecided(
        `It is not known whether ${tool} installs this server.`,
        INPUT.setting('packageConfig'),
        ...unclear,
      );
  }
  return judgeEach(users.length > 0 ? users : [undefined], (user) => {
    const read = filesReadBy(user, files);
    const inForce = settingsInForce(tool, read, user);
    const verdicts = inForce.flatMap((setting) => judgeSetting(tool, setting, server));
    const redirect = user && otherConfigOf(user);
    if (redirect) {
      const message = `With ${redirect}, the launch takes settings of ${tool} from elsewhere.`;
      return allOf([...verdicts, undecided(message, INPUT.attestation, user)]);
    }
    if (read.length === 0) {
      const message = `The ${tool} config of the account that installs was not given.`;
      return allOf([...verdicts, undecided(message, INPUT.setting('packageConfig'), ...users, ...installed)]);
    }
    const isReplaced = inForce.some(({ key }) => key === 'default');
    const unset = fail(`Nothing replaces the public source that ${tool} uses by default.`, ...read);
    return allOf(isReplaced ? verdicts : [...verdicts, unset]);
  });
}

/** Images, archives and repositories name their source themselves. */
function judgeLocator(item: supply.Component & supply.Package, server: Target): Verdict[] {
  const label = supply.labelOf(item);
  const host = supply.hostOf(item.locator);
  if (item.channel === 'oci' && !host) {
    return keys.givenIn(server.settings).declare.registryRedirect
      ? [
          pass(
            `${label} names no registry, and a redirect to the mirror is declared.`,
            item,
            server.citeSetting(['declare', 'registryRedirect'], 'declare.registryRedirect is true'),
          ),
        ]
      : [fail(`${label} names no registry, so a pull goes to the runtime's public default.`, item)];
  }
  if (item.channel === 'url' && !host) return [fail(`${label} comes straight from a public code host.`, item)];
  if (host && (item.channel === 'oci' || item.channel === 'url'))
    return [judgeHost(`${label} comes from`, host, server, item.evidence)];
  const isKnown = ['npm', 'pip', 'uv', 'nuget'].includes(item.fetcher);
  return isKnown ? [] : [undecided(`The settings of ${item.fetcher} are not read.`, INPUT.attestation, item)];
}

export default defineCheck({
  id: '8.3',
  title: 'Take third-party artifacts from an internal mirror alone',
  level: 2,
  severity: 'medium',
  tags: ['supply-chain'],
  description:
    'A host that installs from a public source runs whatever is published there next. Production hosts install from a mirror that holds only vetted artifacts, and reach remote servers through an approved gateway.',
  remediation: [
    'Point every package manager and image at the mirror, remove extra sources, and block the public ones at the network edge.',
    '  registry=https://mirror.example.com/npm/',
  ].join('\n\n'),
  steps: [
    'As the account that installs servers, in its working folder, print the sources in force.',
    '  npm config list\n  pip config list',
    'Read the egress rules of a production host: the public source of each channel must be blocked.',
    'Review what the mirror admits. It must hold only vetted, hash-checked artifacts, and pass nothing through.',
  ],
  keys,
  applies: supply.THIRD_PARTY,
  assertions: {
    'npm-sources': core({
      expects: "npm's registry, and that of every scope, is an approved mirror.",
      needs: { facts },
      judge: ({ facts: all }) => judgeTool('npm', all),
    }),
    'pip-sources': core({
      expects: "pip's index, extra indexes and links are on an approved mirror.",
      needs: { facts },
      judge: ({ facts: all }) => judgeTool('pip', all),
    }),
    'other-sources': supporting({
      expects: 'Images, uv indexes, NuGet feeds and archive URLs are on an approved mirror.',
      needs: { facts },
      judge: ({ facts: all }) =>
        allOf([
          ...all.inventory.gaps,
          ...all.inventory.components.flatMap((item) =>
            item.kind === 'hidden'
              ? [supply.hidden(item)]
              : item.kind === 'package'
                ? judgeLocator(item, all.target)
                : [],
          ),
          ...[judgeTool('uv', all), judgeTool('nuget', all)].filter(({ status }) => status !== 'not-applicable'),
          notApplicable('No server comes through another channel.'),
        ]),
    }),
    'lockfile-sources': failOnly({
      expects: 'No lockfile takes a dependency from a repository or archive past the mirror.',
      needs: { directDownloads, target },
      judge({
        directDownloads: all,
        target: {
          settings: { mirrors },
        },
      }) {
        const past = all.filter(({ host }) => mirrors?.includes(host) === false);
        return past.length > 0
          ? fail(
              `Lockfiles download from ${listSome([...new Set(past.map(({ host }) => host))])}, past the mirror.`,
              ...past,
            )
          : notApplicable('No lockfile bypasses the mirror.');
      },
    }),
    'public-blocked': supporting(signedOff('Production hosts cannot reach the public source of any channel.')),
    'remotes-routed': supporting({
      expects: 'Each remote server has an approved origin, and is reached through an approved gateway.',
      needs: { inventory: supply.inventory, list: optional(supply.allowlist), target },
      judge: ({ inventory: { components }, list, target: server }) =>
        allOf([
          ...components.flatMap((item): Verdict[] => {
            if (item.kind === 'hidden') return [supply.hidden(item)];
            if (item.kind !== 'remote') return [];
            const url = new URL(item.origin);
            const isGateway = server.settings.gateways?.includes(url.hostname) === true;
            if (isLoopback(url) && !isGateway) return [];
            const entry = list?.withOrigin(item.origin)[0];
            if (!list)
              return [undecided(`Nothing says whether ${item.origin} is approved.`, INPUT.setting('allowlist'), item)];
            if (!entry) return [fail(`${item.origin} is not an approved origin.`, item, list)];
            return isGateway
              ? [pass(`${item.origin} is approved, and is a gateway of yours.`, item, entry)]
              : [undecided(`${item.origin} is approved, but its route is not known.`, INPUT.attestation, item, entry)];
          }),
          notApplicable('No remote third-party server is used.'),
        ]),
    }),
    'mirror-curated': supporting(signedOff('The mirror admits only vetted, hash-checked artifacts.')),
  },
});
