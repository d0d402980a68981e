import {
  allOf,
  core,
  defineCheck,
  defineKeys,
  type Evidence,
  expectSettings,
  fail,
  halt,
  INPUT,
  indexBy,
  isOn,
  judgeEach,
  type Lookup,
  listSome,
  notApplicable,
  oncePer,
  optional,
  pass,
  quote,
  signedOff,
  source,
  supply,
  supporting,
  target,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { coverage } from './dependencies.ts';

const keys = defineKeys({
  isAboutHost: true,
  declare: { hashGate: '`true`: something checks the hash of a package between its download and its start.' },
  config: { hashEnforced: 'True if the host refuses to start a server with a changed or unknown hash.' },
});

const A_RECORD = `a record in the file of ${INPUT.setting('approvedHashes')}`;

/** A URL alone does not say whose machine the server is on, but a client's entry for a remote server installs nothing. */
const isPackaged = source({
  needs: { inventory: supply.inventory, target },
  collect({ inventory: found, target: { isConfigOnly } }): void {
    if (isConfigOnly && found.installs.length === 0 && found.components.every(supply.isRemote)) {
      halt(notApplicable('The server is remote, so there is no artifact to hash.', ...found.components));
    }
  },
});

function judgeArtifact(
  { path, sha256, bundle }: supply.Artifact,
  approved: supply.HashRecord[],
  place: Evidence,
): Verdict {
  if (sha256 === undefined) return undecided(`${path} cannot be read.`, 'a scan where the artifacts are', place);
  if (!approved.some((record) => record.sha256 === sha256))
    return fail(`${path} hashes to ${sha256}, which is not approved for it.`, place);
  if (bundle?.changed.length)
    return fail(`Files differ from the bundle manifest ${path}: ${listSome(bundle.changed, 3)}.`, place);
  if (bundle?.unread.length)
    return undecided(
      `Not all of the bundle ${path} can be read: ${listSome(bundle.unread, 3)}.`,
      'a scan with the right to read it',
      place,
    );
  return pass('Each artifact has its approved hash.', place);
}

const recordsAt = oncePer((all: supply.Verified[]) =>
  indexBy(
    all.map(({ record }) => record),
    ({ path }) => [path],
  ),
);

function judgeRecord({ record, artifact }: supply.Verified, all: supply.Verified[]): Verdict {
  if (!artifact) return notApplicable('A container runtime checks the digest of an image itself.', record);
  // One identity may have several approved hashes, as during an update.
  const alternatives = recordsAt(all)(record.path).filter(({ identity }) => identity === record.identity);
  return judgeArtifact(artifact, alternatives, record.evidence);
}

function judgeInstall(
  { identity, folder, artifacts, evidence }: supply.HashedInstall,
  ofIdentity: Lookup<supply.HashRecord>,
): Verdict {
  if (!identity)
    return undecided(
      `Nothing in ${folder} gives its identity.`,
      'a name in its server.json, or mcpName in its package.json',
      evidence,
    );
  const approved = [...ofIdentity(identity)];
  if (approved.length === 0) return fail(`No hash is approved for the installed ${quote(identity)}.`, evidence);
  if (artifacts.length === 0) return undecided(`No artifact was found in ${folder}.`, A_RECORD, evidence);
  return judgeEach(artifacts, (artifact) => judgeArtifact(artifact, approved, evidence));
}

function judgeFetched(
  item: supply.Component & supply.Package,
  digests: string[] | undefined,
  hasGate: boolean,
): Verdict {
  const label = supply.labelOf(item);
  if (item.digest) {
    if (!digests)
      return undecided(`${label} is pinned by digest, but nothing says which digests are approved.`, A_RECORD, item);
    return digests.includes(item.digest)
      ? pass(`${label} is pinned to an approved digest.`, item)
      : fail(`${label} is pinned to a digest that is not approved.`, item);
  }
  const isOffline = item.options.some(
    ({ flag, value }) => /^--(?:offline|no|no-install)$/.test(flag) || (flag === '--pull' && value === 'never'),
  );
  if (hasGate || isOffline)
    return undecided(`${label} has no hash in its launch; a check elsewhere may cover it.`, INPUT.attestation, item);
  const by =
    item.version === undefined
      ? 'in whatever version is newest'
      : `by the ${supply.isExactVersion(item) ? 'version' : 'tag or range'} ${quote(item.version)}`;
  return fail(`${label} is fetched at start with no hash, ${by}.`, item);
}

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
  applies: [...supply.THIRD_PARTY, isPackaged],
  assertions: {
    'hashes-match': core({
      expects: 'Every approved artifact still has its recorded SHA-256.',
      needs: { approvedHashes: supply.approvedHashes, verified: supply.verified },
      judge: ({ approvedHashes: { malformed }, verified: all }) =>
        allOf([
          ...malformed.map((line) =>
            undecided('A line of the approved hashes cannot be read.', 'lines of the form SHA256 IDENTITY PATH', line),
          ),
          ...all.map((item) => judgeRecord(item, all)),
          ...(all.length === 0 ? [undecided('No approved hash covers this server.', A_RECORD)] : []),
        ]),
    }),
    'installs-approved': core({
      expects: 'Every installed copy has a hash that is approved for its own identity.',
      needs: {
        approvedHashes: supply.approvedHashes,
        named: optional(supply.installs),
        hashedInstalls: supply.hashedInstalls,
        inventory: supply.inventory,
      },
      judge({ approvedHashes: { ofIdentity }, named, hashedInstalls: all, inventory: { components } }) {
        if (all.length > 0) return judgeEach(all, (install) => judgeInstall(install, ofIdentity));
        if (components.every((item) => item.kind === 'package' && item.channel === 'oci'))
          return notApplicable('The server runs from an image, so nothing is installed.', ...components);
        return undecided(
          named ? 'No third-party install was found.' : 'No folder of installed servers was named.',
          INPUT.setting('serversDir'),
        );
      },
    }),
    'covers-dependencies': supporting({
      expects: 'Each hash covers the dependencies of its server.',
      needs: { coverage },
      judge: ({ coverage: verdicts }) =>
        verdicts.length > 0 ? allOf(verdicts) : undecided('No approved hash covers this server.', A_RECORD),
    }),
    'launch-pinned': supporting({
      expects: 'Each launch runs a verified local artifact, or an image by an approved digest.',
      needs: {
        inventory: supply.inventory,
        hashes: optional(supply.approvedHashes),
        all: optional(supply.verified),
        list: optional(supply.allowlist),
        target,
      },
      judge({ inventory: { components, gaps }, hashes, all = [], list, target: { settings } }) {
        const verdicts = components.flatMap((item): Verdict[] => {
          if (item.kind === 'remote') return [];
          if (item.kind === 'hidden') return [supply.hidden(item)];
          if (item.kind === 'local') {
            const covering = all.filter((record) => supply.covers(record, item));
            if (covering.length === 0)
              return [undecided(`No approved hash covers ${supply.labelOf(item)} as it lies on disk.`, A_RECORD, item)];
            return covering.map((record) => {
              const verdict = judgeRecord(record, all);
              return verdict.status === 'compliant'
                ? pass(`${supply.labelOf(item)} is a verified local artifact.`, item, record.record)
                : verdict;
            });
          }
          const digests = [
            ...(hashes?.ofImage(item.locator).map(({ sha256 }) => sha256) ?? []),
            ...(list?.forPackage(item).flatMap(({ digest }) => digest ?? []) ?? []),
          ];
          return [judgeFetched(item, (hashes ?? list) && digests, keys.givenIn(settings).declare.hashGate === true)];
        });
        const unseen = undecided(
          'No launch command or image of a third-party server was seen.',
          `${INPUT.clientConfig} or ${INPUT.manifest}`,
        );
        return allOf([...gaps, ...verdicts, ...(verdicts.length === 0 ? [unseen] : [])]);
      },
    }),
    'mismatch-blocks': supporting(
      expectSettings({
        expects: 'A server starts only if its hash is on record and matches.',
        keys: [keys.config.hashEnforced],
        isGood: (value) => isOn(value) || /^(?:enforce|block|deny|refuse)$/i.test(String(value)),
      }),
    ),
    're-vetting': supporting(signedOff('Each server was vetted for its current hash.')),
  },
});
