import {
  asDeclared,
  asLack,
  attempt,
  type Citable,
  core,
  defineCheck,
  defineKeys,
  fail,
  halt,
  INPUT,
  judgeEach,
  judgeParts,
  judgeSetting,
  listSome,
  notApplicable,
  operator,
  optional,
  pass,
  quote,
  type Settings,
  setting,
  signedOff,
  source,
  supply,
  supporting,
  target,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { A_LOCAL_SCAN, judgeCoverage } from './coverage.ts';

const keys = defineKeys({
  isAboutHost: true,
  declare: { hashGate: '`true`: something checks the hash of a package between its download and its start.' },
  config: {
    hashEnforced: setting(
      supply.enforcement,
      'Whether the host refuses to start a server with a changed or unknown hash.',
    ),
  },
});

const A_RECORD = `a record in the file of ${INPUT.setting('approvedHashes')}`;
const UNCOVERED = undecided('No approved hash covers this server.', A_RECORD);

function malformedIn({ malformed }: supply.Hashes): Verdict[] {
  const message = 'A line of the approved hashes cannot be read.';
  return malformed.map((line) => undecided(message, 'lines of the form SHA256 IDENTITY PATH', line));
}

function judgeArtifact(artifact: supply.Artifact, approved: readonly supply.HashRecord[], place: Citable): Verdict {
  const { path, sha256, bundle } = artifact;
  if (sha256 === undefined) return undecided(`${path} cannot be read.`, A_LOCAL_SCAN, place);
  if (!approved.some((record) => record.sha256 === sha256))
    return fail(`${path} hashes to ${sha256}, which is not approved for it.`, place);
  if (bundle?.changed.length)
    return fail(`Files differ from the bundle manifest ${path}: ${listSome(bundle.changed, 3)}.`, place);
  if (!bundle?.unread.length) return pass('Each artifact has its approved hash.', place);
  const message = `Not all of the bundle ${path} can be read: ${listSome(bundle.unread, 3)}.`;
  return undecided(message, 'a scan with the right to read it', place);
}

function judgeRecord(record: supply.Verified, { ofPath }: supply.Hashes): Verdict {
  if (!record.artifact) return notApplicable('A container runtime checks the digest of an image itself.', record);
  // During an update, one identity may have several approved hashes.
  const approved = ofPath(record.path).filter(({ identity }) => identity === record.identity);
  return judgeArtifact(record.artifact, approved, record);
}

/** A first-party server does not hide that an approved artifact beside it has changed. */
const isInScope = source({
  needs: { allOwn: attempt(supply.unlessAllOwn), hashes: optional(supply.hashes) },
  collect({ allOwn: { halted }, hashes }): void {
    const isChanged = hashes?.verified.some((record) => judgeRecord(record, hashes).status === 'non-compliant');
    if (halted && !isChanged) halt(halted);
  },
});

function judgeInstall(install: supply.HashedInstall, { ofIdentity }: supply.Hashes): Verdict {
  const { identity, folder, artifacts = [] } = install;
  const aName = 'a name in its server.json, or mcpName in its package.json';
  if (!identity) return undecided(`Nothing in ${folder} gives its identity.`, aName, install);
  const approved = ofIdentity(identity);
  if (approved.length === 0) return fail(`No hash is approved for the installed ${quote(identity)}.`, install);
  if (artifacts.length === 0) return undecided(`No artifact was found in ${folder}.`, A_RECORD, install);
  const verdict = judgeParts(artifacts, (artifact) => judgeArtifact(artifact, approved, install));
  if (verdict.status !== 'compliant' || !install.isUnpacked) return verdict;
  return undecided(
    `The archive in ${folder} says nothing of the files that were unpacked.`,
    'a bundle manifest',
    install,
  );
}

function judgeLocal(item: supply.Local, hashes?: supply.Hashes): Verdict | Verdict[] {
  const label = supply.labelOf(item);
  const covering = hashes?.verified.filter((record) => supply.covers(record, item));
  if (!hashes || !covering?.length)
    return undecided(`No approved hash covers ${label} as it lies on disk.`, A_RECORD, item);
  return covering.map((record) => {
    const verdict = judgeRecord(record, hashes);
    return verdict.status === 'compliant' ? pass(`${label} is a verified local artifact.`, item, record) : verdict;
  });
}

function judgeDigest(item: supply.Fetched, hashes?: supply.Hashes, list?: supply.Allowlist): Verdict {
  const { channel, locator, digest } = item;
  const label = supply.labelOf(item);
  if (!hashes && !list)
    return undecided(`${label} is pinned by digest, but nothing says which digests are approved.`, A_RECORD, item);
  const isRecorded = supply.isImage(item) && hashes?.ofImage(locator).some(({ sha256 }) => sha256 === digest);
  return isRecorded || list?.forPackage(channel, locator).some((entry) => entry.digest === digest)
    ? pass(`${label} is pinned to an approved digest.`, item)
    : fail(`${label} is pinned to a digest that is not approved.`, item);
}

function judgeUnpinned(item: supply.Fetched, settings: Settings): Verdict {
  const label = supply.labelOf(item);
  const isOffline =
    supply.isGiven(item.options, '--offline', '--no') ||
    item.options.some(
      ({ flag, value }) => (flag === '--pull' && value === 'never') || (flag === '--yes' && value === 'false'),
    );
  const open = undecided(
    `${label} has no hash in its launch; a check elsewhere may cover it.`,
    INPUT.attestation,
    item,
  );
  if (isOffline || item.isHashChecked) return open;
  if (keys.givenIn(settings).declare.hashGate) return asDeclared(open);
  if (item.isScript) return fail(`${label} is downloaded and run with no hash.`, item);
  // Only the image's own digest can pin it, and an exact version at least gives each build the same code.
  if (item.isBuiltIn && (supply.isExactVersion(item) || supply.hasVariable(item.version ?? ''))) return open;
  const named = `by the ${supply.isExactVersion(item) ? 'version' : 'tag or range'} ${quote(item.version)}`;
  const how = item.version === undefined ? 'in whatever version is newest' : named;
  return fail(`${label} is fetched ${item.isBuiltIn ? 'at each build' : 'at start'} with no hash, ${how}.`, item);
}

/** Whether some record is about it, so that a neighbour's hash passes nothing. */
function hasRecord(
  item: supply.Component | supply.HashedInstall,
  hashes: supply.Hashes,
  list?: supply.Allowlist,
): boolean {
  if ('folder' in item) return Boolean(item.artifacts?.length);
  if (item.kind !== 'package') return hashes.verified.some((record) => supply.covers(record, item));
  if (supply.isImage(item)) return hashes.ofImage(item.locator).length > 0;
  const entries = list?.forPackage(item.channel, item.locator) ?? [];
  return hashes.verified.some(({ sha256 }) => entries.some(({ digest }) => digest === sha256));
}

/** Builds, hooks, init containers and mounted images. They need not bring any code, so none is a breach. */
function doubtsAbout(auxiliaries: supply.Component[], hashes?: supply.Hashes, list?: supply.Allowlist): Verdict[] {
  return auxiliaries.flatMap((item) => {
    if (item.kind === 'hidden') return supply.hidden(item);
    if (item.kind !== 'package' || (item.digest && judgeDigest(item, hashes, list).status === 'compliant')) return [];
    const why = `${supply.labelOf(item)} may bring the server code, and is not pinned to an approved digest.`;
    return undecided(why, `its digest, and ${A_RECORD}`, item);
  });
}

const coverage = source({
  needs: { hashes: supply.hashes, found: supply.serversFound, list: optional(supply.allowlist) },
  async collect({ hashes, found: { components, auxiliaries, gaps }, list }) {
    const launched = components.filter(({ kind }) => kind === 'package' || kind === 'local');
    const unhashed = [...launched, ...hashes.installs].filter((item) => !hasRecord(item, hashes, list));
    const unread = unhashed.map((item) => undecided('No approved hash covers a server in use.', A_RECORD, item));
    const hidden = components.flatMap((item) => (item.kind === 'hidden' ? supply.hidden(item) : []));
    return {
      verdicts: await Promise.all(hashes.verified.map(judgeCoverage)),
      unread: [...unread, ...hidden, ...doubtsAbout(auxiliaries, hashes, list), ...gaps, ...malformedIn(hashes)],
    };
  },
});

export default defineCheck({
  id: '8.2',
  title: 'Pin third-party servers by hash, and vet them again on change',
  level: 1,
  severity: 'medium',
  tags: ['supply-chain'],
  description:
    'A name, a tag and even a version can lead to other code tomorrow. Each approved server has a SHA-256 on record that covers its dependencies, and the host starts nothing that differs from it.',
  remediation: [
    'Install each server once, record the hash of the whole install, and launch that copy, or an image by its digest.',
    '  find . -type f ! -name SHA256SUMS -print0 | sort -z |\n    xargs -0 sha256sum > SHA256SUMS\n  sha256sum SHA256SUMS',
  ].join('\n\n'),
  steps: [
    "Compare each artifact's hash with the one on record for its server.json name.",
    '  sha256sum "$ARTIFACT"',
    'In a scratch copy, change one byte of a server and start the host. It must refuse that server, and also one with no record.',
    'Find the vetting record for each current hash.',
  ],
  keys,
  applies: [isInScope, supply.isPackaged],
  unlessDeclared: [supply.noThirdParty],
  assertions: {
    'hashes-match': core({
      expects: 'Every approved artifact still has its recorded SHA-256.',
      needs: { hashes: supply.hashes, inUse: supply.inUse },
      judge: ({ hashes }) =>
        judgeEach(hashes.verified, (record) => judgeRecord(record, hashes), {
          noun: 'record',
          unread: malformedIn(hashes),
          ifNone: hashes.verified.length === 0 ? UNCOVERED : undefined,
        }),
    }),
    'installs-approved': core({
      expects: 'Every installed copy has a hash that is approved for its own identity.',
      needs: {
        inventory: supply.inventory,
        hashes: supply.hashes,
        named: optional(supply.installs),
        inUse: supply.inUse,
      },
      judge({ hashes, named, inventory: { components, gaps } }) {
        const why = named ? 'No third-party install was found.' : 'No folder of installed servers was named.';
        const ifNone =
          components.length > 0 && components.every(supply.isImage)
            ? notApplicable('The server runs from an image, so nothing is installed.', ...components)
            : undecided(why, INPUT.setting('serversDir'));
        const unread = [...gaps, ...hashes.strays, ...malformedIn(hashes)];
        return judgeEach(hashes.installs, (install) => judgeInstall(install, hashes), {
          noun: 'install',
          unread,
          ifNone,
        });
      },
    }),
    'covers-dependencies': core({
      expects: 'Each hash covers the dependencies of its server.',
      needs: { coverage, inUse: supply.inUse },
      judge: ({ coverage: { verdicts, unread } }) =>
        judgeEach(verdicts, (verdict) => verdict, { noun: 'record', unread, ifNone: UNCOVERED }),
    }),
    'launch-pinned': supporting({
      expects: 'Each launch runs a verified local artifact, or an image by an approved digest.',
      needs: {
        inventory: supply.inventory,
        hashes: optional(supply.hashes),
        list: optional(supply.allowlist),
        target,
        inUse: supply.inUse,
      },
      judge({ inventory: { components, auxiliaries, gaps }, hashes, list, target: { settings } }) {
        const judge = (item: supply.Component): Verdict | Verdict[] => {
          if (item.kind === 'remote') return notApplicable('A URL has no artifact.', item);
          if (item.kind === 'hidden') {
            return supply.isBreachEitherWay(item, judge)
              ? fail('However its unknown option is read, the launch runs something with no approved hash.', item)
              : supply.hidden(item);
          }
          if (item.kind === 'local') return judgeLocal(item, hashes);
          return item.digest ? judgeDigest(item, hashes, list) : judgeUnpinned(item, settings);
        };
        const message = 'No launch command or image of a third-party server was seen.';
        const ifNone = undecided(message, `${INPUT.clientConfig} or ${INPUT.manifest}`);
        const isScript = (item: supply.Component): boolean => item.kind === 'package' && item.isScript === true;
        const loose = doubtsAbout(
          auxiliaries.filter((item) => !isScript(item)),
          hashes,
          list,
        );
        return judgeEach([...components, ...auxiliaries.filter(isScript)], judge, {
          noun: ['launch', 'launches'],
          unread: [...gaps, ...loose],
          ifNone,
        });
      },
    }),
    'mismatch-blocks': core({
      expects: 'A server starts only if its hash is on record and matches.',
      needs: { mode: attempt(operator.mapped(keys.config.hashEnforced)) },
      // A host without third-party servers has nothing to refuse.
      judge: ({ mode }) => asLack(judgeSetting(mode, { isGood: (isOn) => isOn })),
    }),
    're-vetting': core(signedOff('Each server was vetted for its current hash.', supply.inUse)),
  },
});
