import {
  type Assertion,
  allOf,
  asDeclared,
  attempt,
  core,
  defineCheck,
  defineKeys,
  type Evidence,
  fail,
  failOnly,
  type Gathered,
  hasVariableHost,
  INPUT,
  isInside,
  judgeEach,
  notApplicable,
  operator,
  optional,
  pass,
  signedOff,
  supply,
  type Target,
  target,
  types,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { doubtsAboutLockfile, judgeLockfile, lockfiles } from './lockfiles.ts';
import { installSettings, overridesOf, type SourceSetting, settingsInForce, toolConfigs } from './package-sources.ts';
import { channels, egressRules, mirrors as namedMirrors, routes } from './subjects.ts';

const keys = defineKeys({
  isAboutHost: true,
  declare: { registryRedirect: '`true`: the runtime sends images with no registry host to the mirror alone.' },
});

const FACTS = { inventory: supply.inventory, configs: toolConfigs, inInstalls: installSettings, target, channels };

const CHANNELS: Record<supply.Tool, string> = { npm: 'npm', pip: 'pypi', uv: 'pypi', nuget: 'nuget' };
const PACKAGE_CONFIG = INPUT.setting('packageConfig');

/** The tools' own defaults. Listing one as a mirror does not make it internal. */
const PUBLIC_HOST =
  /^(?:registry\.(?:npmjs\.(?:org|com)|yarnpkg\.com)|pypi\.(?:python\.)?org|files\.pythonhosted\.org|(?:api|www)\.nuget\.org|(?:index\.|registry-1\.)?docker\.io)$/;
/** Anyone can publish there, so the host does not show whose artifact it is. */
const SHARED_HOST =
  /^(?:(?:ghcr|quay|gcr)\.io|public\.ecr\.aws|(?:npm\.pkg\.)?github\.com|(?:registry\.)?gitlab\.com)$/;
const LOCAL_PATH = /^(?:file:|\.{1,2}(?:[/\\]|$)|(?:~|[\w-]+)[/\\]|\/(?!\/)|[A-Za-z]:[/\\])/;

/** Whatever is not on the operator's list is elsewhere. */
function judgeHost(what: string, host: string, { settings: { mirrors } }: Target, place: Evidence): Verdict {
  if (PUBLIC_HOST.test(host)) return fail(`${what} ${host}, which is a public source.`, place);
  if (!mirrors)
    return undecided(`${what} ${host}, and no mirror was named to compare it with.`, INPUT.setting('mirrors'), place);
  if (!mirrors.includes(host)) return fail(`${what} ${host}, which is no approved mirror.`, place);
  return SHARED_HOST.test(host)
    ? undecided(`${what} ${host}, which is listed as a mirror but serves the public too.`, INPUT.attestation, place)
    : pass(`${what} the mirror ${host}.`, place);
}

function judgeSource(tool: supply.Tool, { places, evidence }: SourceSetting, server: Target): Verdict[] {
  if (places.length === 0) return [pass(`${tool} uses no index.`, evidence)];
  return places.map((place) => {
    if (hasVariableHost(place))
      return undecided(`A variable stands for a source of ${tool}.`, 'the source written out', evidence);
    const host = place.includes('://') ? supply.hostOf(place) : undefined;
    if (host) return judgeHost(`${tool} downloads from`, host, server, evidence);
    // npm takes no folder as its registry.
    return LOCAL_PATH.test(place) && tool !== 'npm' && types.readAs(types.text, place)
      ? pass(`${tool} reads a local folder.`, evidence)
      : undecided(`A source of ${tool} is neither a URL nor a path.`, 'the source written out', evidence);
  });
}

/** An install's own `.npmrc` outranks the account's, if npm was run in that folder. */
function doubtsAbout(settings: SourceSetting[], server: Target): Verdict[] {
  return settings
    .flatMap((setting) => judgeSource('npm', setting, server))
    .filter(({ status }) => status !== 'compliant')
    .map(({ message, evidence }) =>
      undecided(`By an install's own .npmrc: ${message}`, INPUT.attestation, ...evidence),
    );
}

/** Whether nothing shows which tool, if any, installs it. */
function isInstallerUnknown(item: supply.Component, { isConfigOnly }: Target): boolean {
  if (item.kind === 'remote') return !isConfigOnly;
  return !item.fetcher;
}

function judgeTool(
  tool: supply.Tool,
  { inventory, configs, inInstalls, target: server }: Gathered<typeof FACTS>,
): Verdict {
  const { installs, gaps } = inventory;
  const components = [...inventory.components, ...inventory.auxiliaries];
  const files = configs.filter((config) => config.tool === tool);
  const users = components.filter((item) => item.fetcher === tool);
  const channel = CHANNELS[tool];
  // An install does not say whether pip or uv made it, so the one whose config was given counts.
  const isPythonTool = files.length > 0 || (tool === 'pip' && !configs.some((config) => config.tool === 'uv'));
  const installed = installs.filter((install) => install.channel === channel && (channel !== 'pypi' || isPythonTool));
  const byOthers = components.flatMap((item) => {
    const isOfChannel = item.kind === 'package' ? item.channel === channel : item.fetcher === 'yarn' && tool === 'npm';
    if (!isOfChannel || (item.fetcher ?? '') in CHANNELS) return [];
    // Its own files are not read, but a registry that the launch names holds all the same.
    const named = overridesOf(tool, item).flatMap((setting) => judgeSource(tool, setting, server));
    return allOf([judgeLocator(item, server), ...named]);
  });
  if (users.length + installed.length === 0) {
    if (byOthers.length > 0) return allOf(byOthers);
    const unclear = [
      ...components.filter((item) => isInstallerUnknown(item, server)),
      ...installs.filter((install) => !install.channel),
    ];
    if (unclear.length + gaps.length === 0)
      return notApplicable(`No server comes through ${tool}.`, ...components, ...installs);
    if (files.length === 0)
      return undecided(`It is not known whether ${tool} installs this server.`, PACKAGE_CONFIG, ...unclear);
  }
  // An install that no launch stands for was made with the files alone.
  const idle = installed.filter(({ folder }) => !users.some(({ place }) => place && isInside(folder, place)));
  const launches = [...users, ...idle.map(() => undefined)];
  // A script may pass a source of its own.
  const hidden = components.flatMap((item) => (item.kind === 'hidden' && !item.fetcher ? supply.hidden(item) : []));
  const unread = [...gaps, ...hidden, ...byOthers, ...(tool === 'npm' ? doubtsAbout(inInstalls, server) : [])];
  const judge = (user?: supply.Component): Verdict[] => {
    const isLeftToImage = user?.isInContainer && !overridesOf(tool, user).some(({ key }) => key === 'default');
    const { read, inForce, redirect } = settingsInForce(tool, isLeftToImage ? [] : files, user);
    const verdicts = inForce.flatMap((setting) => judgeSource(tool, setting, server));
    if (user?.kind === 'hidden') verdicts.push(supply.hidden(user));
    if (isLeftToImage) {
      const message = `${tool} runs in a container, whose own config is not seen.`;
      verdicts.push(undecided(message, 'the mirror in its options or variables', user));
    } else if (user?.hasUnreadEnv) {
      verdicts.push(
        undecided(`An env file that cannot be read may name a source of ${tool}.`, INPUT.attestation, user),
      );
    } else if (user && redirect) {
      const message = `With ${redirect}, the launch takes settings of ${tool} from elsewhere.`;
      verdicts.push(undecided(message, INPUT.attestation, user));
    } else if (read.length === 0) {
      const message = `The ${tool} config of the account that installs was not given.`;
      verdicts.push(undecided(message, PACKAGE_CONFIG, ...users, ...installed));
    } else if (!inForce.some(({ key }) => key === 'default')) {
      verdicts.push(fail(`Nothing replaces the public source that ${tool} uses by default.`, ...read));
    }
    return verdicts;
  };
  return judgeEach(launches.length > 0 ? launches : [undefined], judge, { noun: 'component', unread });
}

/** Nothing shows that the named image is built from a Dockerfile beside it, so that can only hold back a pass. */
function withPossibleBuilds<Facts extends Gathered<typeof FACTS>>(
  facts: Facts,
  judge: (facts: Facts) => Verdict,
): Verdict {
  const { inventory } = facts;
  const verdict = judge(facts);
  if (verdict.status === 'non-compliant' || inventory.inPossibleBuilds.length === 0) return verdict;
  const auxiliaries = [...inventory.auxiliaries, ...inventory.inPossibleBuilds];
  const ifBuilt = judge({ ...facts, inventory: { ...inventory, auxiliaries } });
  if (ifBuilt.status !== 'non-compliant') return ifBuilt;
  const message = `If the image is built from the given Dockerfile: ${ifBuilt.message}`;
  return undecided(message, `that Dockerfile alone as ${INPUT.manifest}`, ...ifBuilt.evidence);
}

function expectMirror(tool: supply.Tool, expects: string): Assertion<typeof FACTS> {
  return { expects, needs: FACTS, judge: (given) => withPossibleBuilds(given, (facts) => judgeTool(tool, facts)) };
}

const NO_OTHER_CHANNEL = notApplicable('No server comes through another channel.');
const BY_ITS_TOOL = notApplicable('It names no source of its own.');

/** Images, archives and repositories name their source themselves. */
function judgeLocator(item: supply.Component | supply.Install, server: Target): Verdict {
  if ('folder' in item) {
    if (!item.channel || Object.values(CHANNELS).includes(item.channel)) return BY_ITS_TOOL;
    return undecided(`Nothing shows where ${item.folder} was downloaded from.`, INPUT.attestation, item);
  }
  if (item.kind === 'hidden') {
    if (supply.isBreachEitherWay(item, (candidate) => judgeLocator(candidate, server)))
      return fail('However its unknown option is read, the launch takes its code from past the mirror.', item);
    // `judgeTool` names it, under the same assertion.
    return item.fetcher === 'uv' || item.fetcher === 'nuget' ? BY_ITS_TOOL : supply.hidden(item);
  }
  if (item.kind !== 'package') return BY_ITS_TOOL;
  if (item.isBuildSource) {
    // The build may run far from production, and what it adds may be data.
    const verdict = judgeLocator({ ...item, isBuildSource: false }, server);
    return verdict.status === 'non-compliant'
      ? undecided(`In the build: ${verdict.message}`, INPUT.attestation, item)
      : verdict;
  }
  if (item.channel !== 'oci' && item.channel !== 'url') {
    if (item.fetcher in CHANNELS) return BY_ITS_TOOL;
    return undecided(`The settings of ${item.fetcher} are not read.`, INPUT.attestation, item);
  }
  const label = supply.labelOf(item);
  if (item.channel === 'url' && supply.hasVariable(item.locator.split('/', 3).join('/')))
    return undecided('A variable stands for the host of a download.', 'the source written out', item);
  // To npm, `owner/name` is on GitHub, even if the owner looks like a host.
  const host = item.channel === 'oci' || item.locator.includes(':') ? supply.hostOf(item.locator) : undefined;
  if (host) return judgeHost(`${label} comes from`, host, server, item.evidence);
  if (item.channel === 'url') return fail(`${label} comes straight from a public code host.`, item);
  if (!keys.givenIn(server.settings).declare.registryRedirect)
    return fail(`${label} names no registry, so a pull goes to the runtime's public default.`, item);
  const declaration = operator.citeDeclared(server, keys.declare.registryRedirect);
  return asDeclared(pass(`${label} names no registry, and a redirect to the mirror is declared.`, item, declaration));
}

function judgeOtherSources(facts: Gathered<typeof FACTS> & { files: supply.Lockfile[] }): Verdict {
  const { components, auxiliaries, installs, gaps } = facts.inventory;
  const judge = (item: supply.Component | supply.Install): Verdict => judgeLocator(item, facts.target);
  const named = judgeEach([...components, ...auxiliaries, ...installs], judge, { noun: 'component', unread: gaps });
  const inLockfiles = facts.files.flatMap((file) => doubtsAboutLockfile(file, facts.target));
  const verdicts = [named, judgeTool('uv', facts), judgeTool('nuget', facts), ...inLockfiles];
  const applying = verdicts.filter(({ status }) => status !== 'not-applicable');
  return applying.length > 0 ? allOf(applying) : NO_OTHER_CHANNEL;
}

const RUNS_HERE = notApplicable('It runs on the host.');

function judgeRoute(item: supply.Component, { settings }: Target, list?: supply.Allowlist): Verdict {
  if (item.kind === 'hidden') return supply.hidden(item);
  if (item.kind !== 'remote') return RUNS_HERE;
  const { origin } = item;
  const isGateway = settings.gateways?.includes(new URL(origin).hostname);
  if (!supply.isRemote(item) && !isGateway) return RUNS_HERE;
  if (!list) return undecided(`Nothing says whether ${origin} is approved.`, INPUT.setting('allowlist'), item);
  const [entry] = list.withOrigin(origin);
  if (!entry) return fail(`${origin} is not an approved origin.`, item, list);
  return isGateway
    ? pass(`${origin} is approved, and is a gateway of yours.`, item, entry)
    : undecided(`${origin} is approved, but its route is not known.`, INPUT.attestation, item, entry);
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
  applies: [supply.unlessAllOwn],
  unlessDeclared: [supply.noThirdParty],
  assertions: {
    'npm-sources': core(expectMirror('npm', "npm's registry, and that of every scope, is an approved mirror.")),
    'pip-sources': core(expectMirror('pip', "pip's index, extra indexes and links are on an approved mirror.")),
    'other-sources': core({
      expects: 'Images, uv indexes, NuGet feeds and archive URLs are on an approved mirror.',
      needs: { ...FACTS, files: lockfiles },
      judge: (facts) => withPossibleBuilds(facts, judgeOtherSources),
    }),
    'lockfile-sources': failOnly({
      expects: 'No lockfile takes a dependency from a repository or archive past the mirror.',
      needs: { files: lockfiles, target },
      judge: ({ files, target: server }) =>
        judgeEach(files, (file) => judgeLockfile(file, server), { noun: 'lockfile', unread: [] }),
    }),
    'public-blocked': core({
      expects: 'Production hosts cannot reach the public source of any channel.',
      needs: { isPackaged: supply.isPackaged, channels: attempt(channels), servers: egressRules, target },
      attestable: true,
      judge({ servers, target: { settings } }) {
        // A manifest that is silent may lie behind a firewall. A rule that allows any address was meant to.
        const open = servers.filter(({ egress }) => egress.value === 'open' && !egress.isDefault);
        return open.length > 0 && open.length === servers.length && !settings.declare?.egressFirewall
          ? fail('The manifests let the server reach any address.', ...open.map(({ egress }) => egress))
          : undecided('No scan can see this; a person must confirm it.', INPUT.attestation);
      },
    }),
    'remotes-routed': core({
      expects: 'Each remote server has an approved origin, and is reached through an approved gateway.',
      needs: { inventory: supply.inventory, list: optional(supply.allowlist), target, routes },
      judge: ({ inventory, list, target: server }) =>
        judgeEach(inventory.components, (item) => judgeRoute(item, server, list), {
          noun: 'component',
          unread: inventory.gaps,
          ifNone: notApplicable('No remote third-party server is used.'),
        }),
    }),
    'mirror-curated': core({
      ...signedOff('The mirror admits only vetted, hash-checked artifacts.'),
      needs: { isPackaged: supply.isPackaged, mirrors: namedMirrors },
    }),
  },
});
