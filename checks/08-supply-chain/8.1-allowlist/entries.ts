/** Whether the allowlist's entries are whole, and what runs matches one. */
import {
  type Citable,
  fail,
  INPUT,
  judgeEach,
  oncePer,
  pass,
  quote,
  supply,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

export const ENTRY: [string, string] = ['entry', 'entries'];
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

export const judgeEntries = oncePer((list: supply.Allowlist) => {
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
  if (entries.length === 0 && item.mayBeLibrary)
    return undecided(
      `${label} is installed and not on the allowlist; it may be no server.`,
      INPUT.attestation,
      item,
      list,
    );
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
  if (supply.hasVariable(version ?? ''))
    return undecided(`${label} has a variable for its version.`, 'the version written out', item);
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

export function judgeComponent(item: supply.Component, records: supply.Verified[], list: supply.Allowlist): Verdict {
  if (item.kind === 'hidden') {
    return supply.isBreachEitherWay(item, (candidate) => judgeComponent(candidate, records, list))
      ? fail(
          'However its unknown option is read, the launch runs something that the allowlist does not allow.',
          item,
          list,
        )
      : supply.hidden(item);
  }
  if (item.kind === 'package') return judgePackage(item, list);
  if (item.kind === 'local') return judgeLocal(item, records, list);
  const [entry] = list.withOrigin(item.origin);
  return entry
    ? pass(`${item.origin} is an allowed origin.`, item, entry)
    : fail(`${item.origin} is not on the allowlist.`, item, list);
}

export function judgeInstall(install: supply.HashedInstall, list: supply.Allowlist): Verdict {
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
