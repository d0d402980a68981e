/** The operator's two lists of what may run: the allowlist and the approved hashes. */
import { dirname, resolve } from 'node:path';
import { source } from '../../define/source.ts';
import { indexBy, oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, inFile, undecided } from '../../model/verdict.ts';
import { indexByFolder } from '../../readers/folders.ts';
import { variableIn } from '../../readers/placeholders.ts';
import { parseHttpUrl } from '../../readers/urls.ts';
import { type ListFile, type ListLine, readList } from '../operator/list-files.ts';

/** `NAME CHANNEL:LOCATOR VERSION sha256:DIGEST`, or `NAME ORIGIN` for a remote server. */
export interface Allowed {
  name: string;
  channel?: string;
  locator?: string;
  version?: string;
  digest?: string;
  origin?: string;
  hasWildcard: boolean;
  /** The name of a variable that stands for a part of it. */
  variable?: string;
  evidence: Evidence;
}

function asSha256(field = ''): string | undefined {
  return /^(?:sha256[:-])?([\da-f]{64})$/i.exec(field)?.[1]?.toLowerCase();
}

/** A column past the key, such as an owner or a date. */
const REMARK = /^(?:[A-Za-z]{2}|\d{4}-\d\d-\d\d)/;

/** A column of its own, the word after the key, or the last word, that takes the entry back. */
const WITHDRAWN =
  /(?<=[,;|\t] ?"?|\s(?=\w+$)|[\da-f]{64} {1,40}|\d {1,40}|\/\S{0,200} {1,40})(?:revoked|denied|rejected|blocked|banned|pending|expired|withdrawn|(?:not |un)approved|under review)"?(?: ?[,;|\t]| |$)/i;

export function isSameVersion(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && a.replace(/^v/, '') === b?.replace(/^v/, '');
}

function readAllowed({ text, cite }: ListLine): Allowed {
  const fields = text.split(/[\s,;|]+/).flatMap((field) => field.replace(/^"(.*)"$/, '$1') || []);
  const digest = fields.map(asSha256).find(Boolean);
  const [name = '', place = '', ...rest] = fields.filter((field) => !asSha256(field));
  const common = {
    name,
    hasWildcard: text.includes('*'),
    variable: variableIn(text),
    evidence: cite(`allows ${name}`),
  };
  const url = parseHttpUrl(place);
  if (url && !digest && rest.every((field) => REMARK.test(field))) return { ...common, origin: url.origin };
  const [, channel, locator, suffix] = /^(?:([a-z]+):(?!\/\/|\d+\/))?(.+?)(?:(?:@|==)([^@/]+))?$/i.exec(place) ?? [];
  const joined = asSha256(suffix) ? undefined : suffix;
  const end = rest.findIndex((field, at) => (at > 0 || joined !== undefined) && REMARK.test(field));
  const version = rest.slice(0, end < 0 ? undefined : end).join(' ') || joined;
  return { ...common, channel: channel?.toLowerCase(), locator, version, digest: digest ?? asSha256(suffix) };
}

/** Docker Hub's host and its `library` may be left out. */
function plainImage(image: string): string {
  return image.replace(/^(?:(?:index\.)?docker\.io\/)?(?:library\/)?/, '');
}

/** PyPI and NuGet names match whatever their case, and PyPI's whatever their separators. */
function plainLocator(channel: string, locator: string): string {
  if (channel === 'pypi') return locator.toLowerCase().replace(/[-_.]+/g, '-');
  if (channel === 'oci') return plainImage(locator);
  return channel === 'nuget' ? locator.toLowerCase() : locator;
}

export type Allowlist = ReturnType<typeof allowlistIn>;

const allowlistIn = oncePer(({ path, lines }: ListFile) => {
  const odd = lines.find(({ text }) => /^(?:[[{<-]|[\w-]+:(?:\s|$))/.test(text));
  if (odd) {
    const form = 'one server a line: NAME CHANNEL:LOCATOR VERSION sha256:DIGEST, or NAME ORIGIN';
    halt(undecided('The allowlist is in a format that is not read.', form, odd.cite('not an entry')));
  }
  const isHeading = (text: string): boolean => /^"?name"?[\s,;|]+"?(?:locator|origin)/i.test(text);
  const entries = lines.filter(({ text }) => !isHeading(text) && !WITHDRAWN.test(text)).map(readAllowed);
  const evidence = inFile(path, undefined, 'the allowlist');
  if (entries.length === 0) halt(undecided('The allowlist is empty.', INPUT.attestation, evidence));
  // PyPI's rule is the loosest, so this finds every spelling that any channel takes.
  const loosely = (locator: string): string => plainLocator('pypi', plainImage(locator));
  const alike = indexBy(entries, ({ locator }) => (locator ? [loosely(locator)] : []));
  return {
    entries,
    evidence,
    /** The entries that name this package on this channel, or on none. */
    forPackage: (channel: string, wanted: string): Allowed[] =>
      alike(loosely(wanted)).filter(
        ({ channel: listed = channel, locator = '' }) =>
          listed === channel && plainLocator(channel, locator) === plainLocator(channel, wanted),
      ),
    withOrigin: indexBy(entries, ({ origin }) => (origin ? [origin] : [])),
    withDigest: indexBy(entries, ({ digest }) => (digest ? [digest] : [])),
  };
});

/** Undecided when none is given, or it is empty or of another format. */
export const allowlist = source({
  collect: async (_, scan) =>
    allowlistIn(await readList(scan.target.settings.allowlist, 'allowlist', 'allowlist', scan)),
});

/** `SHA256 IDENTITY PATH`, or `SHA256 IDENTITY oci:IMAGE`. */
export interface HashRecord {
  sha256: string;
  identity: string;
  /** Absolute. */
  path?: string;
  image?: string;
  evidence: Evidence;
}

const hashesIn = oncePer(({ path: file, lines }: ListFile) => {
  const [records, malformed]: [HashRecord[], Evidence[]] = [[], []];
  for (const { text, cite } of lines) {
    const [, written, identity = '', place] =
      /^"?([^\s,;"]+)"?[\s,;]+"?([^\s,;"]+)"?[\s,;]+"?\*?(.+?)"?$/.exec(text) ?? [];
    const sha256 = asSha256(written);
    if (sha256 && place) {
      const artifact = place.startsWith('oci:') ? { image: place.slice(4) } : { path: resolve(dirname(file), place) };
      records.push({ sha256, identity, ...artifact, evidence: cite(`approves ${identity}`) });
    } else if (!/^"?(?:sha-?256|hash)"?[\s,;]+"?(?:identity|name)\b/i.test(text)) {
      malformed.push(cite('not a SHA-256, an identity and a path'));
    }
  }
  const onDisk = records.filter(({ path }) => path);
  const byImage = indexBy(records, ({ image }) => (image ? [plainImage(image)] : []));
  return {
    records,
    malformed,
    ofImage: (...images: string[]): readonly HashRecord[] => byImage(...images.map(plainImage)),
    ofPath: indexBy(records, ({ path }) => [path]),
    ofIdentity: indexBy(records, ({ identity }) => [identity]),
    around: indexByFolder(onDisk, ({ path = '' }) => dirname(path)),
  };
});

export type HashList = ReturnType<typeof hashesIn>;

export const hashList = source({
  collect: async (_, scan) =>
    hashesIn(await readList(scan.target.settings.approvedHashes, 'list of approved hashes', 'approvedHashes', scan)),
});
