import type { Stats } from 'node:fs';
import { readlink, realpath, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import {
  allOf,
  asDeclared,
  auth,
  cannotRead,
  canonicalJson,
  core,
  defineCheck,
  defineKeys,
  fail,
  foldersAround,
  halt,
  httpServer,
  INPUT,
  inFile,
  isLoopback,
  isText,
  judgeEach,
  judgeParts,
  judgeSet,
  lacks,
  listSome,
  operator,
  overHttp,
  parseHttpUrl,
  pass,
  quote,
  showUrl,
  source,
  supporting,
  target,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  probe: {
    metadataFile: ({ keys, path, wholeNumber }) =>
      keys({ path, owner: wholeNumber.describe('The user id of the deploy identity.') }).describe(
        'The file from which the protected-resource metadata is served or built.',
      ),
  },
});

const FIRST_WITH_METADATA = '2025-06-18';
const PUBLIC_URL = 'a scan of the client-facing URL';
const [OTHERS_WRITE, GROUP_WRITE, STICKY] = [0o002, 0o020, 0o1000];

/** Whoever can write to one of these can repoint a link on the way, such as `current` of a release. */
async function foldersWithLinks(path: string, seen = new Set<string>()): Promise<string[]> {
  const found: string[] = [];
  for (const step of foldersAround(resolve(path))) {
    const target = await readlink(step).catch(() => undefined);
    if (target === undefined || seen.has(step)) continue;
    seen.add(step);
    const folder = await realpath(dirname(step));
    found.push(dirname(step), ...(await foldersWithLinks(resolve(folder, target), seen)));
  }
  return found;
}

/** The file, its folder, and each folder that holds a link to them. */
const metadataPaths = source({
  needs: { file: operator.probeInput(keys.probe.metadataFile) },
  async collect({ file: { path, owner } }) {
    if (process.platform === 'win32') halt(undecided('Windows permissions are not read.', INPUT.attestation));
    try {
      const real = await realpath(path);
      const paths = [...new Set([real, dirname(real), ...(await foldersWithLinks(path))])];
      return await Promise.all(paths.map(async (one) => ({ path: one, stats: await stat(one), owner })));
    } catch (error) {
      throw cannotRead(path, 'file of probe.metadataFile', error);
    }
  },
});

export default defineCheck({
  id: '3.3.2',
  title: 'Publish OAuth discovery over TLS, with approved issuers only',
  level: 2,
  severity: 'medium',
  tags: ['auth'],
  description:
    "Clients learn from the server's protected-resource metadata where to sign in. Whoever can alter that document, on the wire or on disk, can send users to an issuer of their own.",
  remediation:
    'Serve one protected-resource document (RFC 9728) over HTTPS on every discovery path, with the canonical URI and only approved issuers, each spelled as its own metadata spells it. Let nobody but the deployment pipeline write to its source.\n\n  { "resource": "https://mcp.example.com/mcp",\n    "authorization_servers": ["https://auth.example.com"] }',
  keys,
  applies: [overHttp],
  unlessDeclared: [auth.noOAuth],
  assertions: {
    'prm-found': core({
      expects: 'The challenge or a well-known path leads to protected-resource metadata.',
      needs: { discovery: auth.resourceDiscovery, httpServer, target },
      judge({ discovery, httpServer: { session }, target: { settings } }) {
        const { found, lookups, challenges, anonymous, notFetched, passedOver, unanswered } = discovery;
        const [first] = found;
        if (first) return allOf([pass(`${showUrl(first.url)} serves the metadata.`, first), ...passedOver]);
        if (unanswered.length > 0) return allOf(unanswered);
        const cited = anonymous ? [anonymous, ...lookups] : lookups;
        if (challenges.length === 0 && settings.declare?.oauth !== true) {
          const message = 'The server shows no sign of OAuth: neither metadata nor a Bearer challenge.';
          return undecided(message, INPUT.setting('declare.oauth'), ...cited);
        }
        const unread = notFetched === undefined ? auth.unreadAmong(lookups) : elsewhere(notFetched);
        if (unread.length > 0) return allOf(unread);
        const reason =
          session.revision < FIRST_WITH_METADATA ? ` Revision ${session.revision} has none: upgrade the server.` : '';
        const missing = lacks(`No discovery path serves protected-resource metadata.${reason}`, ...cited);
        return challenges.length > 0 ? missing : asDeclared(missing);
      },
    }),
    'discovery-tls': core({
      expects: 'Every metadata, redirect and issuer URL is https.',
      needs: { discovery: auth.resourceDiscovery, issuers: auth.issuerDiscovery, httpServer },
      judge({ discovery, issuers, httpServer: { url: scanned } }) {
        const { found, challenges, anonymous } = discovery;
        const lookups = [...discovery.lookups, ...issuers.flatMap((issuer) => issuer.lookups)];
        const redirects = lookups.filter(({ exchange: { status = 0 } }) => status >= 300 && status < 400);
        const named = [...discovery.named, ...discovery.issuers];
        const urls = [
          ...found.map(({ url }) => url),
          ...named.map((uri) => parseHttpUrl(uri)),
          ...redirects.map(({ url, exchange }) => parseHttpUrl(exchange.headers.location ?? '', url)),
        ].filter((url) => url !== undefined);
        const cited = [...(anonymous && challenges.length > 0 ? [anonymous] : []), ...found, ...redirects];

        // TLS usually ends at a proxy that a scan of the backend does not see.
        const isBackend = (url: URL): boolean => scanned.protocol === 'http:' && isLoopback(scanned) && isLoopback(url);
        const plain = urls.filter(({ protocol }) => protocol === 'http:');
        const exposed = [...new Set(plain.filter((url) => !isBackend(url)).map(showUrl))];
        if (exposed.length > 0) return fail(`Discovery uses plain HTTP: ${listSome(exposed.map(quote))}.`, ...cited);
        if (plain.length > 0)
          return allOf([
            undecided('Discovery is plain HTTP on loopback.', PUBLIC_URL, ...cited),
            ...discovery.unanswered,
          ]);
        if (found.length === 0) return auth.noMetadata(cited, discovery.unanswered);
        const unanswered = auth.unreadAmong(lookups.filter(({ exchange }) => exchange.is('unanswered')));
        const uncontacted = issuers.filter((issuer) => issuer.lookups.length === 0).map(auth.unreadIssuer);
        const message = 'Every discovery URL is https, and each that was fetched has a certificate that verifies.';
        const odd = named
          .filter((uri) => !parseHttpUrl(uri))
          .map((uri) => undecided(`${quote(uri)} is not a URL.`, 'an https URL in its place', ...cited));
        const listed = auth.unreadUnder('authorization_servers', discovery);
        const unread = distinct([...unanswered, ...uncontacted, ...odd, ...listed]);
        const judged = new Set(urls.map(({ href }) => href)).size;
        return judgeSet({ noun: 'URL', judged, verdicts: [], ifClean: pass(message, ...cited), unread });
      },
    }),
    'resource-matches': core({
      expects: "The metadata's resource is the server's canonical URI.",
      needs: { metadata: auth.publishedMetadata, httpServer, target },
      judge: ({ metadata, httpServer: live, target: scanned }) =>
        judgeDocuments(metadata, (found) => judgeResource(found, auth.canonicalUri(scanned), live.url)),
    }),
    'issuers-listed': core({
      expects: 'The metadata lists at least one authorization server.',
      needs: { metadata: auth.publishedMetadata },
      judge: ({ metadata }) =>
        judgeDocuments(metadata, ({ document: { authorization_servers: listed }, exchange }) =>
          Array.isArray(listed) && listed.length > 0 && listed.every(isText)
            ? pass(`The metadata lists ${listSome(listed.map(quote))}.`, exchange)
            : fail(`authorization_servers is ${quote(listed)}, not a list of issuers.`, exchange),
        ),
    }),
    'issuers-approved': core({
      expects: 'Each listed issuer is in the baseline, to the letter.',
      needs: { metadata: auth.publishedMetadata, allowed: operator.approved('issuers') },
      judge({ metadata, allowed }) {
        const { issuers, found } = metadata;
        const unapproved = issuers.filter((issuer) => !allowed.value.includes(issuer)).map(quote);
        const breach = fail(`The baseline does not approve ${listSome(unapproved)}.`, ...found, allowed);
        const ifClean = pass('The baseline approves every listed issuer.', ...found, allowed);
        const verdicts = unapproved.length > 0 ? [breach] : [];
        return judgeSet({ ...issuerSet(metadata), judged: issuers.length, verdicts, ifClean });
      },
    }),
    'issuer-matches': core({
      expects: "Each issuer's own metadata names it exactly as the server does.",
      needs: { metadata: auth.publishedMetadata, issuers: auth.issuerDiscovery },
      judge: ({ metadata, issuers }) =>
        judgeEach(issuers, (issuer) => [judgeIssuer(issuer), ...issuer.passedOver], issuerSet(metadata)),
    }),
    'prm-consistent': core({
      expects: 'Every discovery path gives the same document for this server.',
      needs: { metadata: auth.publishedMetadata },
      judge({ metadata: { first, found, lookups, deadLinks, notFetched, unanswered } }) {
        const other = found.find(({ document }) => canonicalJson(document) !== canonicalJson(first.document));
        const agreement = found.length > 1 ? `The ${found.length} documents are equal.` : 'There is only one document.';
        const verdict = other ? judgeDifference(first, other) : pass(agreement, ...lookups);
        const dead = deadLinks.map((link) =>
          undecided(
            `The challenge points to ${showUrl(link.url)}, which has no metadata.`,
            'metadata at that URL',
            link,
          ),
        );
        const unread = distinct([...unanswered, ...auth.unreadAmong(lookups), ...dead, ...elsewhere(notFetched)]);
        return judgeSet({ noun: 'document', judged: found.length, verdicts: [verdict], unread });
      },
    }),
    'metadata-write-access': supporting({
      expects: "Only the deploy identity and root can write to the metadata's source.",
      needs: { metadataPaths },
      attestable: true,
      judge: (seen) => judgeParts(seen.metadataPaths, ({ path, stats, owner }) => judgeWriteAccess(path, stats, owner)),
    }),
  },
});

interface Metadata {
  found: auth.Found[];
  unanswered: Verdict[];
}

function judgeDocuments({ found, unanswered }: Metadata, judge: (one: auth.Found) => Verdict): Verdict {
  return judgeEach(found, judge, { noun: 'document', unread: unanswered });
}

function issuerSet(metadata: Metadata): { noun: string; unread: Verdict[]; ifNone: Verdict } {
  const ifNone = undecided('The metadata lists no issuer.', 'an issuer in the metadata', ...metadata.found);
  return { noun: 'issuer', unread: auth.unreadUnder('authorization_servers', metadata), ifNone };
}

function distinct(verdicts: Verdict[]): Verdict[] {
  return [...new Map(verdicts.map((verdict) => [verdict.message, verdict])).values()];
}

function elsewhere(notFetched: string | undefined): Verdict[] {
  const message = `The challenge points to ${quote(notFetched)}, which is on no approved origin and was not fetched.`;
  return notFetched === undefined ? [] : [undecided(message, PUBLIC_URL)];
}

function judgeResource({ document, exchange }: auth.Found, canonical: string | undefined, scanned: URL): Verdict {
  const { resource } = document;
  const stated = `The metadata's resource is ${quote(resource)}`;
  if (!isText(resource) || !URL.canParse(resource)) return fail(`${stated}, which is not a URI.`, exchange);
  const expected = canonical ?? auth.resourceOf(scanned);
  // A URL whose query tells servers apart is its own canonical form.
  const ownNames = canonical ? [canonical] : [expected, scanned.href, auth.identifierOf(scanned).href];
  if (ownNames.some((name) => auth.isSameResource(resource, name))) return pass(`${stated}.`, exchange);
  const input = INPUT.inBaseline('resource');
  if (auth.isParentResource(resource, expected))
    return undecided(`${stated}, only a parent of ${quote(expected)}.`, input, exchange);
  return canonical || new URL(resource).origin === scanned.origin
    ? fail(`${stated}, not ${quote(expected)}.`, exchange)
    : undecided(`${stated}; the scanned URL may be a backend of it.`, input, exchange);
}

function judgeIssuer(discovery: auth.IssuerDiscovery): Verdict {
  const { issuer, lookups, found } = discovery;
  if (!parseHttpUrl(issuer)) return fail(`The issuer ${quote(issuer)} is not a URL.`);
  const stated = found?.document.issuer;
  if (found && stated === issuer) return pass(`The metadata of ${quote(issuer)} names the same issuer.`, found);
  if (found) return fail(`The metadata of ${quote(issuer)} names the issuer ${quote(stated)}.`, found);
  return lookups.length > 0 && lookups.every(({ isAbsent }) => isAbsent)
    ? fail(`${quote(issuer)} publishes no metadata.`, ...lookups)
    : auth.unreadIssuer(discovery);
}

function judgeDifference(one: auth.Found, other: auth.Found): Verdict {
  const names = Object.keys({ ...one.document, ...other.document });
  const differing = names.filter((key) => canonicalJson(one.document[key]) !== canonicalJson(other.document[key]));
  return fail(`${showUrl(one.url)} and ${showUrl(other.url)} differ in ${listSome(differing.map(quote))}.`, one, other);
}

function judgeWriteAccess(path: string, stats: Stats, owner: number): Verdict {
  const { uid, gid, mode } = stats;
  const evidence = inFile(path, undefined, `user ${uid}, group ${gid}, mode ${(mode & 0o7777).toString(8)}`);
  // In a sticky folder, others can add files but cannot replace this one.
  const writers = stats.isDirectory() && mode & STICKY ? 0 : mode;
  if (uid !== owner && uid !== 0) return fail(`${path} belongs to user ${uid}, not to the deploy identity.`, evidence);
  if (writers & OTHERS_WRITE) return fail(`Anyone can write to ${path}.`, evidence);
  // Group 0 is no exception: container platforms put the running user in it.
  return writers & GROUP_WRITE
    ? undecided(`Group ${gid} can write to ${path}; its members are not known.`, INPUT.attestation, evidence)
    : pass('Only the deploy identity and root can write to the file and its folder.', evidence);
}
