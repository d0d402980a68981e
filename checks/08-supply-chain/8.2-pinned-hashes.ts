import { existsSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import {
  asDeclared,
  asLack,
  attempt,
  type Citable,
  core,
  count,
  defineCheck,
  defineKeys,
  dig,
  fail,
  foldersAround,
  halt,
  INPUT,
  isInside,
  isText,
  judgeEach,
  judgeParts,
  judgeSetting,
  listSome,
  membersOf,
  notApplicable,
  operator,
  optional,
  pass,
  quote,
  readIfThere,
  readJsonIfThere,
  readToml,
  type Settings,
  setting,
  signedOff,
  source,
  supply,
  supporting,
  target,
  undecided,
  type Verdict,
} from '../../src/check.ts';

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
const A_LOCAL_SCAN = 'a scan where the artifacts are';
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
  const isOffline = item.options.some(
    ({ flag, value }) => /^--(?:offline|no|no-install)$/.test(flag) || (flag === '--pull' && value === 'never'),
  );
  const open = undecided(
    `${label} has no hash in its launch; a check elsewhere may cover it.`,
    INPUT.attestation,
    item,
  );
  if (isOffline) return open;
  if (keys.givenIn(settings).declare.hashGate) return asDeclared(open);
  const named = `by the ${supply.isExactVersion(item) ? 'version' : 'tag or range'} ${quote(item.version)}`;
  const how = item.version === undefined ? 'in whatever version is newest' : named;
  return fail(`${label} is fetched at start with no hash, ${how}.`, item);
}

const CODE =
  /\.(?:[cm]?[jt]s|json|pyc?|pth|node|wasm|so|dll|dylib|sh|jar|rb|php|pl|lua|exe|bat|cmd|ps1|class|bin)$|(?:^|\/)[^./]+$/;
const NOT_CODE = /(?:^|[/\\])(?:LICEN[CS]E|NOTICE|README)$|__pycache__/;
const DATA = /\.(?:md|txt|log|lock|map|png|jpe?g|svg|gif|ico|csv|db|sqlite3?|sig|asc|pem|cfg)$|SUMS/i;
const SCRIPT = /\.(?:[cm]?[jt]s|py)$/;
const INSTALLED_PACKAGE = /node_modules\/(?:@[^/]+\/)?[^/]+\/package\.json$/;
const PYTHON_PACKAGES = /(?:site-packages|\.dist-info)[/\\]/;
const IMPORT = /(?:\bfrom|\bimport|\brequire)\s*\(?\s*["']([^"'\s]{1,200})["']/g;
const PYTHON_IMPORT = /^\s*(?:from|import)\s+\.?(\w+)/gm;

/** Only what is found on disk counts: a bundler leaves the names of inlined modules in strings and comments. */
async function loadedBy(path: string): Promise<string[]> {
  const text = SCRIPT.test(path) ? ((await readIfThere(path))?.text ?? '') : '';
  const folder = dirname(resolve(path));
  const modules = foldersAround(folder).map((above) => join(above, 'node_modules'));
  const isInstalled = (name: string): boolean => modules.some((at) => existsSync(join(at, name)));
  const isPython = path.endsWith('.py');
  const names = [...text.matchAll(isPython ? PYTHON_IMPORT : IMPORT)].map(([, name = '']) => name);
  return [...new Set(names)].filter((name) =>
    isPython || name.startsWith('.')
      ? ['', '.js', '.py'].some((ending) => existsSync(join(folder, name + ending)))
      : !isBuiltin(name) && isInstalled(/^(?:@[^/]+\/)?[^/]+/.exec(name)?.[0] ?? name),
  );
}

/** Of the bundle's own package, and of each that is installed in it. */
async function dependenciesOutside(listed: string[], folder: string): Promise<string[]> {
  const outside = new Set<string>();
  for (const path of ['package.json', ...listed.filter((name) => INSTALLED_PACKAGE.test(name))]) {
    const declared = await readJsonIfThere(join(folder, path));
    const places = foldersAround(dirname(resolve(folder, path))).filter((above) => isInside(folder, above));
    for (const [name] of ['dependencies', 'peerDependencies'].flatMap((key) => membersOf(dig(declared, key)))) {
      const isInstalled = places.some((above) => existsSync(join(above, 'node_modules', name)));
      const isOptional =
        dig(declared, 'optionalDependencies', name) ?? dig(declared, 'peerDependenciesMeta', name, 'optional');
      if (!isInstalled && !isOptional) outside.add(name);
    }
  }
  return [...outside];
}

/** One with a marker may be for another platform. */
async function requiredButNotIn(listed: string[], folder: string): Promise<string[]> {
  const plain = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, '_');
  const installed = new Set(listed.map((path) => plain(/([\w.]+)-[^/\\]+\.(?:dist|egg)-info/.exec(path)?.[1] ?? '')));
  const [requirements, project] = await Promise.all(
    ['requirements.txt', 'pyproject.toml'].map((name) => readIfThere(join(folder, name))),
  );
  const parsed = project && (await readToml(project).catch(() => undefined));
  const lines = [requirements?.text, dig(parsed?.value, 'project', 'dependencies')].flat().filter(isText).join('\n');
  return (lines.match(/^[a-z\d][\w.-]*(?![\w.+-]*:|.*;)/gim) ?? []).filter((name) => !installed.has(plain(name)));
}

async function judgeBundle(record: supply.Verified, { folder, listed, unlisted }: supply.Bundle): Promise<Verdict> {
  const { identity } = record;
  const holds = (...path: string[]): boolean => existsSync(join(folder, ...path));
  const code = unlisted.filter((path) => CODE.test(path.replaceAll('\\', '/')) && !NOT_CODE.test(path));
  const omitted = `${count(code.length, 'file')}: ${listSome(code, 3)}`;
  if (code.length > 0) return fail(`The bundle manifest of ${identity} leaves out ${omitted}.`, record);
  const unknown = unlisted.filter((path) => !DATA.test(path) && !NOT_CODE.test(path));
  if (unknown.length > 0)
    return undecided(
      `The bundle manifest of ${identity} leaves out ${listSome(unknown, 3)}, which may be code.`,
      INPUT.attestation,
      record,
    );
  const outside = [...(await dependenciesOutside(listed, folder)), ...(await requiredButNotIn(listed, folder))];
  if (outside.length > 0)
    return undecided(`${identity} depends on ${listSome(outside, 3)}, outside its bundle.`, INPUT.attestation, record);
  const lists = (pattern: RegExp): boolean => listed.some((path) => pattern.test(path));
  if ((holds('requirements.txt') || holds('pyproject.toml')) && !lists(PYTHON_PACKAGES))
    return undecided(`The Python dependencies of ${identity} are not in its bundle.`, INPUT.attestation, record);
  // As in a `dist` folder, whose packages lie beside it.
  const isBare = lists(SCRIPT) && !holds('package.json') && !holds('node_modules') && !lists(PYTHON_PACKAGES);
  return isBare
    ? undecided(`The bundle of ${identity} has scripts, but shows none of their packages.`, INPUT.attestation, record)
    : pass('Each bundle manifest lists all the code in its folder.', record);
}

/** Whether the hashed artifact holds the code that it loads. */
async function judgeCoverage(record: supply.Verified): Promise<Verdict> {
  if (!record.artifact) return pass("An image's digest covers all its layers.", record);
  const { path, sha256, bundle } = record.artifact;
  if (sha256 === undefined) return undecided(`${path} cannot be read.`, A_LOCAL_SCAN, record);
  if (bundle) return judgeBundle(record, bundle);
  if (/\.(?:mcpb|dxt)$/i.test(path)) return pass('An mcpb file holds its dependencies.', record);
  const loaded = (await loadedBy(path)).map(quote);
  return loaded.length > 0
    ? fail(`Only the entry file of ${record.identity} is hashed, and it loads ${listSome(loaded, 3)}.`, record)
    : undecided(`Nothing shows whether ${path} holds its dependencies.`, INPUT.attestation, record);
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

const coverage = source({
  needs: { hashes: supply.hashes, found: supply.serversFound, list: optional(supply.allowlist) },
  async collect({ hashes, found: { components, gaps }, list }) {
    const launched = components.filter(({ kind }) => kind === 'package' || kind === 'local');
    const unhashed = [...launched, ...hashes.installs].filter((item) => !hasRecord(item, hashes, list));
    const unread = unhashed.map((item) => undecided('No approved hash covers a server in use.', A_RECORD, item));
    const hidden = components.flatMap((item) => (item.kind === 'hidden' ? supply.hidden(item) : []));
    return {
      verdicts: await Promise.all(hashes.verified.map(judgeCoverage)),
      unread: [...unread, ...hidden, ...gaps, ...malformedIn(hashes)],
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
          if (item.kind === 'hidden') return supply.hidden(item);
          if (item.kind === 'local') return judgeLocal(item, hashes);
          return item.digest ? judgeDigest(item, hashes, list) : judgeUnpinned(item, settings);
        };
        const message = 'No launch command or image of a third-party server was seen.';
        const ifNone = undecided(message, `${INPUT.clientConfig} or ${INPUT.manifest}`);
        const loose = auxiliaries.flatMap((item) => {
          if (item.kind === 'hidden') return supply.hidden(item);
          if (item.kind !== 'package' || item.digest) return [];
          return undecided(`${supply.labelOf(item)} may bring the server code, and is not pinned.`, 'its digest', item);
        });
        return judgeEach(components, judge, { noun: ['launch', 'launches'], unread: [...gaps, ...loose], ifNone });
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
