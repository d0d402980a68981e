import {
  allOf,
  auth,
  canonicalJson,
  core,
  defineCheck,
  fail,
  type HttpServer,
  httpServer,
  INPUT,
  isLoopback,
  isText,
  judgeEach,
  listSome,
  operator,
  overHttp,
  parseHttpUrl,
  pass,
  quote,
  showUrl,
  supporting,
  type Target,
  target,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { judgeWriteAccess, keys, metadataPlaces } from './metadata-file.ts';

const FIRST_WITH_METADATA = '2025-06-18';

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
  applies: [overHttp, auth.unlessWithoutOAuth],
  assertions: {
    'prm-found': core({
      expects: 'The challenge or a well-known path leads to protected-resource metadata.',
      needs: { discovery: auth.resourceDiscovery, httpServer, target },
      judge: ({ discovery, httpServer: live, target: scanned }) => judgeFound(discovery, live, scanned),
    }),
    'discovery-tls': core({
      expects: 'Every metadata, redirect and issuer URL is https.',
      needs: { discovery: auth.resourceDiscovery, issuers: auth.issuerDiscovery, httpServer },
      judge: ({ discovery, issuers, httpServer: live }) => judgeTls(discovery, issuers, live.url),
    }),
    'resource-matches': core({
      expects: "The metadata's resource is the server's canonical URI.",
      needs: { metadata: auth.publishedMetadata, httpServer, target },
      judge: ({ metadata, httpServer: live, target: scanned }) =>
        judgeEach(metadata.found, (found) => judgeResource(found, auth.canonicalUri(scanned), live.url)),
    }),
    'issuers-listed': core({
      expects: 'The metadata lists at least one authorization server.',
      needs: { metadata: auth.publishedMetadata },
      judge: ({ metadata }) =>
        judgeEach(metadata.found, ({ document: { authorization_servers: listed }, exchange }) =>
          Array.isArray(listed) && listed.length > 0 && listed.every(isText)
            ? pass(`The metadata lists ${listSome(listed.map(quote))}.`, exchange)
            : fail(`authorization_servers is ${quote(listed)}, not a list of issuers.`, exchange),
        ),
    }),
    'issuers-approved': core({
      expects: 'Each listed issuer is in the baseline, to the letter.',
      needs: { metadata: auth.publishedMetadata, allowed: operator.approved('issuers') },
      judge({ metadata: { issuers, found }, allowed }) {
        const cited = [...found.map(({ exchange }) => exchange), allowed];
        if (issuers.length === 0) return noIssuer(found);
        const strangers = issuers.filter((issuer) => !allowed.value.includes(issuer));
        return strangers.length > 0
          ? fail(`The baseline does not approve ${listSome(strangers.map(quote))}.`, ...cited)
          : pass('The baseline approves every listed issuer.', ...cited);
      },
    }),
    'issuer-matches': core({
      expects: "Each issuer's own metadata names it exactly as the server does.",
      needs: { metadata: auth.publishedMetadata, issuers: auth.issuerDiscovery },
      judge: ({ metadata, issuers }) =>
        issuers.length > 0 ? judgeEach(issuers, judgeIssuer) : noIssuer(metadata.found),
    }),
    'prm-consistent': core({
      expects: 'Every discovery path gives the same document for this server.',
      needs: { metadata: auth.publishedMetadata },
      judge({ metadata: { first, found, lookups, notFetched } }) {
        const other = found.find(({ document }) => canonicalJson(document) !== canonicalJson(first.document));
        if (other) return judgeDifference(first, other);
        const agreement = found.length > 1 ? `The ${found.length} documents are equal.` : 'There is only one document.';
        return allOf([
          pass(agreement, ...lookups.map(({ exchange }) => exchange)),
          ...auth.failedLookups(lookups).map(auth.judgeFailedLookup),
          ...(notFetched === undefined ? [] : [elsewhere(notFetched)]),
        ]);
      },
    }),
    'metadata-write-access': supporting({
      expects: "Only the deploy identity and root can write to the metadata's source.",
      needs: { metadataPlaces },
      attestable: true,
      judge: ({ metadataPlaces: { places, owner } }) => judgeWriteAccess(places, owner),
    }),
  },
});

function noIssuer(found: auth.Found[]): Verdict {
  return undecided(
    'The metadata lists no issuer.',
    'an issuer in the metadata',
    ...found.map(({ exchange }) => exchange),
  );
}

function elsewhere(named: string): Verdict {
  const message = `The challenge points to ${quote(named)}, which is on no approved origin and was not fetched.`;
  return undecided(message, 'a scan of the client-facing URL');
}

function judgeFound(discovery: auth.ResourceDiscovery, { session }: HttpServer, { settings }: Target): Verdict {
  const { found, lookups, challenges, anonymous, notFetched } = discovery;
  const [first] = found;
  if (first) return pass(`${showUrl(first.url)} serves the metadata.`, first.exchange);
  const exchanges = [...(anonymous ? [anonymous] : []), ...lookups.map(({ exchange }) => exchange)];
  if (challenges.length === 0 && settings.declare?.oauth !== true) {
    const message = 'The server shows no sign of OAuth: neither metadata nor a Bearer challenge.';
    return undecided(message, INPUT.setting('declare.oauth'), ...exchanges);
  }
  if (notFetched !== undefined) return elsewhere(notFetched);
  const failed = auth.failedLookups(lookups);
  if (failed.length > 0) return judgeEach(failed, auth.judgeFailedLookup);
  const reason =
    session.revision < FIRST_WITH_METADATA ? ` Revision ${session.revision} has none: upgrade the server.` : '';
  return fail(`No discovery path serves protected-resource metadata.${reason}`, ...exchanges);
}

function judgeTls(discovery: auth.ResourceDiscovery, issuers: auth.IssuerDiscovery[], scanned: URL): Verdict {
  const { found, challenges, anonymous } = discovery;
  const lookups = [...discovery.lookups, ...issuers.flatMap((issuer) => issuer.lookups)];
  const redirects = lookups.filter(({ exchange: { status = 0 } }) => status >= 300 && status < 400);
  const named = [...discovery.named, ...discovery.issuers];
  const urls = [
    ...found.map(({ url }) => url),
    ...named.map((uri) => parseHttpUrl(uri)),
    ...redirects.map(({ url, exchange }) => parseHttpUrl(exchange.headers.location ?? '', url)),
  ].filter((url) => url !== undefined);
  const cited = [
    ...(anonymous && challenges.length > 0 ? [anonymous] : []),
    ...[...found, ...redirects].map(({ exchange }) => exchange),
  ];

  // TLS usually ends at a proxy that a scan of the backend does not see.
  const isBackend = (url: URL): boolean => scanned.protocol === 'http:' && isLoopback(scanned) && isLoopback(url);
  const plain = urls.filter(({ protocol }) => protocol === 'http:');
  const exposed = [...new Set(plain.filter((url) => !isBackend(url)).map(showUrl))];
  if (exposed.length > 0) return fail(`Discovery uses plain HTTP: ${listSome(exposed.map(quote))}.`, ...cited);
  if (plain.length > 0)
    return undecided('Discovery is plain HTTP on loopback.', 'a scan of the client-facing URL', ...cited);
  if (found.length === 0)
    return undecided('No protected-resource metadata was read.', auth.PUBLISHED_METADATA, ...cited);
  return allOf([
    pass('Every discovery URL is https, and each that was fetched has a certificate that verifies.', ...cited),
    ...lookups.filter(({ exchange }) => exchange.failure).map(auth.judgeFailedLookup),
    ...issuers.filter((issuer) => issuer.lookups.length === 0).map(auth.notRead),
  ]);
}

function judgeResource(
  { document: { resource }, exchange }: auth.Found,
  canonical: string | undefined,
  scanned: URL,
): Verdict {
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
  const { issuer, lookups } = discovery;
  const found = lookups.find(auth.isFound);
  if (!parseHttpUrl(issuer)) return fail(`The issuer ${quote(issuer)} is not a URL.`);
  if (found) {
    return found.document.issuer === issuer
      ? pass(`The metadata of ${quote(issuer)} names the same issuer.`, found.exchange)
      : fail(`The metadata of ${quote(issuer)} names the issuer ${quote(found.document.issuer)}.`, found.exchange);
  }
  return lookups.length > 0 && lookups.every(({ isAbsent }) => isAbsent)
    ? fail(`${quote(issuer)} publishes no metadata.`, ...lookups.map(({ exchange }) => exchange))
    : auth.notRead(discovery);
}

function judgeDifference(one: auth.Found, other: auth.Found): Verdict {
  const keys = Object.keys({ ...one.document, ...other.document });
  const differing = keys.filter((key) => canonicalJson(one.document[key]) !== canonicalJson(other.document[key]));
  const message = `${showUrl(one.url)} and ${showUrl(other.url)} differ in ${listSome(differing.map(quote))}.`;
  return fail(message, one.exchange, other.exchange);
}
