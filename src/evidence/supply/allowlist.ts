import { source } from '../../define/source.ts';
import { indexBy, type Lookup, oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, inFile, undecided, type Verdict } from '../../model/verdict.ts';
import { isSameLocator, loosestLocator, type Package } from '../../readers/commands/packages.ts';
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
  evidence: Evidence;
}

export const SHA256 = /^(?:sha256[:-])?([\da-f]{64})$/i;

function readAllowed({ text, cite }: ListLine): Allowed {
  const fields = text
    .split(/[\s,;|]+/)
    .map((field) => field.replace(/^"(.*)"$/, '$1'))
    .filter(Boolean);
  const digest = fields.map((field) => SHA256.exec(field)?.[1]).find(Boolean);
  const [name = '', place, ...rest] = fields.filter((field) => !SHA256.test(field));
  const common = {
    name,
    digest: digest?.toLowerCase(),
    hasWildcard: text.includes('*'),
    evidence: cite(`allows ${name}`),
  };
  const url = place === undefined ? undefined : parseHttpUrl(place);
  if (url && !digest && rest.length === 0) return { ...common, origin: url.origin };
  const [, channel, locator, joined] =
    /^(?:([a-z]+):(?!\/\/|\d+\/))?(.+?)(?:(?:@|==)([^@/]+))?$/i.exec(place ?? '') ?? [];
  const pinned = SHA256.exec(joined ?? '')?.[1]?.toLowerCase();
  const version = rest.join(' ') || (pinned ? undefined : joined);
  return { ...common, channel: channel?.toLowerCase(), locator, version, digest: common.digest ?? pinned };
}

export interface Allowlist {
  entries: Allowed[];
  evidence: Evidence;
  /** Those that name this package, on whatever channel. */
  forPackage(wanted: Pick<Package, 'channel' | 'locator'>): Allowed[];
  withOrigin: Lookup<Allowed>;
  withDigest: Lookup<Allowed>;
}

const allowlistIn = oncePer(({ path, lines }: ListFile): Allowlist | Verdict => {
  const odd = lines.find(({ text }) => /^(?:[[{<-]|[\w-]+:(?:\s|$))/.test(text));
  if (odd) {
    const form = 'one server a line: NAME CHANNEL:LOCATOR VERSION sha256:DIGEST, or NAME ORIGIN';
    return undecided('The allowlist is in a format that is not read.', form, odd.cite('not an entry'));
  }
  const entries = lines.filter(({ text }) => !/^"?name"?[\s,;|]+"?(?:locator|origin)/i.test(text)).map(readAllowed);
  const evidence = inFile(path, undefined, 'the allowlist');
  if (entries.length === 0) return undecided('The allowlist is empty.', INPUT.attestation, evidence);
  const withLocator = indexBy(entries, ({ locator }) => (locator ? [loosestLocator(locator)] : []));
  return {
    entries,
    evidence,
    forPackage: (wanted) =>
      withLocator(loosestLocator(wanted.locator)).filter(({ locator = '' }) => isSameLocator(wanted, locator)),
    withOrigin: indexBy(entries, ({ origin }) => (origin ? [origin] : [])),
    withDigest: indexBy(entries, ({ digest }) => (digest ? [digest] : [])),
  };
});

/** Undecided when none is given, or it is empty or of another format. */
export const allowlist = source({
  async collect(_, scan): Promise<Allowlist> {
    const list = allowlistIn(await readList(scan.target.settings.allowlist, 'allowlist', 'allowlist', scan));
    return 'status' in list ? halt(list) : list;
  },
});
