/** What a sign-off in section 8 is for: the code and the origins that this server uses, and no neighbour's. */
import { basename, dirname, join } from 'node:path';
import { optional, type Scan, type Subject, source } from '../../define/source.ts';
import { canonicalJson, dig, digestOf, isText } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { quote } from '../../model/words.ts';
import { foldersAround, readJsonIfThere, sha256Of } from '../../readers/folders.ts';
import { covers, type HashedInstall, type Hashes, hashes, type Verified } from './artifacts.ts';
import { type Component, labelOf } from './components.ts';
import { isRemote, serversFound } from './inventory.ts';
import { type Allowlist, allowlist, isSameVersion } from './lists.ts';

/** One thing that a person reviews. Its key holds no path or port of this machine. */
export interface Reviewed {
  key: unknown[];
  evidence: Evidence;
}

/** The order in which things are found or listed does not count. */
export function subjectOfAll(reviewed: Reviewed[]): Subject | undefined {
  if (reviewed.length === 0) return undefined;
  const keys = new Set(reviewed.map(({ key }) => canonicalJson(key.map((part) => part ?? null))));
  return { digest: digestOf([...keys].sort()), evidence: reviewed.map(({ evidence }) => evidence) };
}

interface Release {
  channel?: string;
  locator?: string;
  version?: string;
}

function withDigests(label: string, release: Release, found: (string | undefined)[], place: Evidence): Reviewed {
  const { channel, locator, version } = release;
  const digests = [...new Set(found)].filter((digest) => digest !== undefined).sort();
  const shown = [label, version && `version ${quote(version)}`, ...digests.map((hex) => `sha256:${hex.slice(0, 12)}…`)];
  return {
    key: [channel, locator, version, ...digests],
    evidence: { ...place, summary: shown.filter(Boolean).join(', ') },
  };
}

/** The entries of this release alone. A launch without a version may get any that is listed. */
function allowedDigests({ channel = '', locator = '', version }: Release, list?: Allowlist): (string | undefined)[] {
  const entries = list?.forPackage(channel, locator) ?? [];
  const fitting = entries.filter((entry) => isSameVersion(entry.version, version));
  return (fitting.length > 0 ? fitting : entries).map(({ digest }) => digest);
}

export function reviewOrigin(item: Component & { kind: 'remote' }): Reviewed {
  const origin = isRemote(item) ? item.origin : 'this machine';
  return { key: [origin], evidence: { ...item.evidence, summary: `the server at ${origin}` } };
}

function reviewRemote(item: Component & { kind: 'remote' }): Reviewed {
  const { key, evidence } = reviewOrigin(item);
  const route = item.route || '/';
  return { key: [...key, route], evidence: { ...evidence, summary: `${evidence.summary}, path ${quote(route)}` } };
}

async function reviewComponent(item: Component, scan: Scan, list?: Allowlist, hashed?: Hashes): Promise<Reviewed> {
  if (item.kind === 'remote') return reviewRemote(item);
  if (item.kind === 'hidden') {
    const content = item.script && (await sha256Of(item.script, scan.interrupt));
    return { key: [item.why, item.command, content], evidence: item.evidence };
  }
  if (item.kind === 'package') {
    const records = item.channel === 'oci' ? (hashed?.ofImage(item.locator) ?? []) : [];
    const approved = [...allowedDigests(item, list), ...records.map(({ sha256 }) => sha256)];
    return withDigests(labelOf(item), item, item.digest ? [item.digest] : approved, item.evidence);
  }
  const digests = hashed?.verified.filter((record) => covers(record, item)).map(digestOfRecord) ?? [];
  if (digests.length === 0 && item.place) digests.push(await sha256Of(item.place, scan.interrupt));
  // With no content to go by, the path is all that tells two releases apart.
  const locator = digests.some(Boolean) ? basename(item.path) : item.path;
  const version = item.place && item.fetcher === 'npm' ? await versionAround(item.place) : undefined;
  return withDigests(labelOf(item), { locator, version }, digests, item.evidence);
}

/** An entry file often stays the same from one release to the next. */
async function versionAround(file: string): Promise<string | undefined> {
  for (const folder of foldersAround(dirname(file))) {
    const version = dig(await readJsonIfThere(join(folder, 'package.json')), 'version');
    if (isText(version)) return version;
  }
  return undefined;
}

function reviewInstall(install: HashedInstall, list?: Allowlist): Reviewed {
  const { identity, locator = identity ?? basename(install.folder), artifacts = [] } = install;
  const digests = artifacts.length > 0 ? artifacts.map(({ sha256 }) => sha256) : allowedDigests(install, list);
  return withDigests(`The installed ${quote(locator)}`, { ...install, locator }, digests, install.evidence);
}

function digestOfRecord({ artifact, sha256 }: Verified): string | undefined {
  return artifact?.sha256 ?? sha256;
}

/** An assertion that needs it reopens when a package, a version, a digest or a URL in use changes. */
export const inUse = source({
  needs: { found: serversFound, list: optional(allowlist), hashed: optional(hashes) },
  async collect({ found: { components, auxiliaries, unplaced, installs }, list, hashed }, scan): Promise<Reviewed[]> {
    const started = [...components, ...auxiliaries, ...unplaced].map((item) =>
      reviewComponent(item, scan, list, hashed),
    );
    const installed = (hashed?.installs ?? installs).map((install) => reviewInstall(install, list));
    const reviewed = [...(await Promise.all(started)), ...installed];
    if (reviewed.length > 0) return reviewed;
    // With no server in view, the records are all that says what is used.
    return (hashed?.verified ?? []).map((record) =>
      withDigests(quote(record.identity), { locator: record.identity }, [digestOfRecord(record)], record.evidence),
    );
  },
  subject: subjectOfAll,
});
