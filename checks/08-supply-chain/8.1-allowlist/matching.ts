import { fail, INPUT, pass, quote, supply, undecided, type Verdict } from '../../../src/check.ts';

function entriesFor(wanted: Pick<supply.Package, 'channel' | 'locator'>, list: supply.Allowlist): supply.Allowed[] {
  return list.forPackage(wanted).filter(({ channel }) => !channel || channel === wanted.channel);
}

function isSameVersion(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && a.replace(/^v/, '') === b?.replace(/^v/, '');
}

export function judgePackage(item: supply.Component & supply.Package, list: supply.Allowlist): Verdict {
  const label = supply.labelOf(item);
  const entries = entriesFor(item, list);
  if (entries.length === 0) return fail(`${label} is not on the allowlist.`, item, list);
  const entry = entries.find(({ digest, version }) =>
    item.digest ? digest === item.digest : isSameVersion(version, item.version),
  );
  if (!entry) {
    const used = item.digest
      ? 'another digest'
      : item.version
        ? `the version ${quote(item.version)}`
        : 'whatever version is newest';
    return fail(`${label} runs with ${used}, not the allowed one.`, item, ...entries);
  }
  // Nothing is fetched, so the content behind a version is 8.2's question.
  return pass(`${label} is allowed in this version.`, item, entry);
}

export function judgeInstall(
  install: supply.Install,
  hashed: supply.HashedInstall | undefined,
  list: supply.Allowlist,
): Verdict {
  const { identity, channel = '', locator, version, folder } = install;
  if (!identity && !locator)
    return undecided(`Nothing in ${folder} says which server it is.`, 'a server.json in that folder', install);
  const byLocator = locator ? entriesFor({ channel, locator }, list) : list.entries;
  const entries = byLocator.filter(({ name }) => identity === undefined || name === identity);
  if (entries.length === 0)
    return fail(
      `The installed ${quote(identity ?? locator)} is not on the allowlist under that name and package.`,
      install,
      list,
    );
  if (!version)
    return undecided(`Nothing in ${folder} says which version it is.`, 'a version in its server.json', install);
  const fitting = entries.filter((entry) => isSameVersion(entry.version, version));
  if (fitting.length === 0)
    return fail(
      `The installed ${quote(identity ?? locator)} has the version ${quote(version)}, not the allowed one.`,
      install,
      ...entries,
    );
  const digests = hashed?.artifacts.map(({ sha256 }) => sha256) ?? [];
  if (digests.length === 0)
    return undecided(
      `No artifact in ${folder} can be compared with the allowed digest.`,
      INPUT.setting('approvedHashes'),
      install,
    );
  const entry = fitting.find(({ digest }) => digests.includes(digest));
  return entry
    ? pass('Each installed server has an allowed name, package, version and digest.', install, entry)
    : fail(`The installed ${quote(identity ?? locator)} does not have the allowed digest.`, install, ...fitting);
}

export function judgeLocal(item: supply.Component, records: supply.Verified[], list: supply.Allowlist): Verdict {
  const digests = records.filter((record) => supply.covers(record, item)).map(({ artifact }) => artifact?.sha256);
  if (digests.length === 0) {
    return undecided(
      `Nothing says which server ${supply.labelOf(item)} is.`,
      `${INPUT.setting('approvedHashes')}, or declare.firstParty`,
      item,
    );
  }
  const [entry] = list.withDigest(...digests);
  return entry
    ? pass(`${supply.labelOf(item)} has an allowed digest.`, item, entry)
    : fail(`The digest of ${supply.labelOf(item)} is not on the allowlist.`, item, list);
}
