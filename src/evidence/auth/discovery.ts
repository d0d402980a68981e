/** OAuth discovery, as raw documents: the checks judge what the SDK's own discovery would throw on. */

import { attempt, type Scan, source } from '../../define/source.ts';
import { canonicalJson, isObject, isText, type JsonObject, parseJson } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { allOf, type Citable, errored, halt, INPUT, observed, undecided, type Verdict } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import { tokenChallenges, valuesOf } from '../../protocol/challenge.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { isUntrustedCertificate } from '../../protocol/failure.ts';
import { parseHttpUrl } from '../../readers/urls.ts';
import { approvedEntry } from '../../settings/approval.ts';
import { ruledOut } from '../operator/declarations.ts';
import { type HttpServer, httpServer } from '../server/server.ts';
import { anonymousRequest, isEndedByPeer } from './admission.ts';
import { issuerMetadataUrls, MAX_CHALLENGED, type ResourcePlaces, resourceMetadataUrls } from './metadata-urls.ts';
import { approvedIssuers, canonicalUri, isSameResource, resourceOf } from './names.ts';

const MAX_ISSUERS = 8;

/** One request for a metadata document. */
export interface Lookup {
  url: URL;
  exchange: Exchange;
  /** Read only when it is cited, so that secrets found until then are hidden in it. */
  readonly evidence: Evidence;
  document?: JsonObject;
  /** A 404, or a catch-all page: surely no document, as against a request that failed. */
  isAbsent: boolean;
  /** It went without the operator's client certificate, and the server ended the connection. */
  wantsCertificate: boolean;
}

export type Found = Lookup & { document: JsonObject };

export interface IssuerDiscovery {
  issuer: string;
  /** Empty if the issuer may not be contacted, or is past the limit. */
  lookups: Lookup[];
  isPastLimit: boolean;
  found?: Found;
  /** The places before that one which may hold another document. */
  passedOver: Verdict[];
}

function isFound(lookup: Lookup): lookup is Found {
  return lookup.document !== undefined;
}

async function lookUp({ http }: HttpServer, url: URL, knownKeys: string[], scan: Scan): Promise<Lookup> {
  const request = http.open({ verb: 'GET', url, as: 'anonymous', headers: { accept: 'application/json' } });
  // A server that takes every GET for a request to listen would keep us waiting.
  if (await request.until(({ isStream }) => isStream)) request.end();
  const exchange = await request.done;
  const body = exchange.status === 200 ? parseJson(exchange.text ?? '') : undefined;
  const document = isObject(body) && knownKeys.some((key) => key in body) ? body : undefined;
  const isAbsent = !document && !exchange.failure && [200, 404, 410].includes(exchange.status ?? 0);
  const wantsCertificate = scan.target.credentials.clientCertificate !== undefined && isEndedByPeer(exchange);
  return {
    url,
    exchange,
    document,
    isAbsent,
    wantsCertificate,
    get evidence() {
      return exchange.evidence;
    },
  };
}

/** A client uses the first document that it gets, so a place that is down may hide the one that counts. */
function downBefore(found: Lookup | undefined, lookups: Lookup[]): Lookup[] {
  const earlier = found ? lookups.slice(0, lookups.indexOf(found)) : [];
  return earlier.filter(({ exchange }) => exchange.is('unanswered') || (exchange.status ?? 0) >= 500);
}

function itemsUnder(key: string, found: Found[]): unknown[] {
  return [...new Set(found.flatMap(({ document }): unknown[] => (Array.isArray(document[key]) ? document[key] : [])))];
}

function textsUnder(key: string, found: Found[]): string[] {
  return itemsUnder(key, found).filter(isText);
}

/** What a judge of one of the metadata's lists has not seen: items that are no text, and documents that never came. */
export function unreadUnder(key: string, { found, unanswered }: { found: Found[]; unanswered: Verdict[] }): Verdict[] {
  const odd = itemsUnder(key, found).filter((item) => !isText(item));
  const doubt = (item: unknown): Verdict =>
    undecided(`${key} holds ${quote(item)}.`, 'a list of texts there', ...found);
  return [...odd.map(doubt), ...unanswered];
}

/** Another spelling of the path need not be served. Its refusal counts only if no document was found. */
function withoutOtherSpellings(challenged: Lookup[], wellKnown: Lookup[], { usual, root }: ResourcePlaces): Lookup[] {
  const isMissing = ![...challenged, ...wellKnown].some(isFound);
  const counts = ({ url, document, exchange }: Lookup): boolean =>
    isMissing || document !== undefined || exchange.is('unanswered') || [usual, root].includes(url.href);
  return [...new Set([...challenged, ...wellKnown.filter(counts)])];
}

/** Leaves out repeats, and the documents of other resources on the same host. */
function aboutThisServer(all: Found[], canonical: string, { all: places, root }: ResourcePlaces): Found[] {
  const [first, ...others] = all;
  if (!first) return [];
  const named = String(first.document.resource);
  const isTenant = named.includes('?');
  const isOurs = ({ document: { resource } }: Found): boolean =>
    isText(resource) && (isSameResource(resource, named) || (!isTenant && isSameResource(resource, canonical)));
  // Where a host has several resources, the one at its root, or the one without our query, may not be ours.
  const mayBeAnothers = ({ url }: Found): boolean =>
    url.href === root || (isTenant && url.search === '' && places.some(({ href }) => href === url.href));
  // A server that builds `resource` from the request gives one document under both spellings of a trailing slash.
  const isSameDocument = (one: Found, { url, document }: Found): boolean =>
    isSameResource(url.origin + url.pathname, one.url.origin + one.url.pathname) &&
    canonicalJson({ ...one.document, resource: document.resource }) === canonicalJson(document);
  const isRepeat = (one: Found, index: number): boolean =>
    all.slice(0, index + 1).some((earlier) => isSameDocument(one, earlier));
  return [first, ...others.filter((one, index) => (isOurs(one) ? !isRepeat(one, index) : !mayBeAnothers(one)))];
}

/** The protected-resource metadata on every discovery path. It halts only if there is no HTTP server. */
export const resourceDiscovery = source({
  needs: { httpServer },
  async collect({ httpServer: live }, scan) {
    const started = new Map<string, Promise<Lookup>>();
    const lookUpOnce = (url: URL): Promise<Lookup> => {
      const lookup = started.get(url.href) ?? lookUp(live, url, ['resource', 'authorization_servers'], scan);
      started.set(url.href, lookup);
      return lookup;
    };
    const places = resourceMetadataUrls(live.url);
    const pending = Promise.all(places.all.map(lookUpOnce));

    const { value: admission, halted } = await scan.get(attempt(anonymousRequest));
    const anonymous = admission?.probe;
    const challenges = anonymous ? tokenChallenges(anonymous) : [];
    const named = valuesOf('resource_metadata', challenges);
    const origins = [live.url.href, ...approvedIssuers(scan.target)].flatMap((uri) => parseHttpUrl(uri)?.origin ?? []);
    const allowed = named.filter((uri) => origins.includes(parseHttpUrl(uri)?.origin ?? '')).slice(0, MAX_CHALLENGED);
    const challenged = await Promise.all(allowed.map((uri) => lookUpOnce(new URL(uri))));
    const lookups = withoutOtherSpellings(challenged, await pending, places);
    const ours = canonicalUri(scan.target) ?? resourceOf(live.url);
    const found = aboutThisServer(lookups.filter(isFound), ours, places);
    const down = downBefore(found[0], lookups);
    const passedOver = [...(halted?.status === 'error' ? [halted] : []), ...unreadAmong(down)];
    const otherFailures = unreadAmong(lookups.filter((lookup) => !down.includes(lookup)));
    return {
      /** The answer to a request with no credential, if one came. */
      anonymous,
      /** Its challenges for a token, and the `resource_metadata` that they name. */
      challenges,
      named,
      /** One of those that is on an origin that we may not contact, or past the limit. */
      notFetched: named.find((uri) => !allowed.includes(uri)),
      lookups,
      /** Those that a challenge names, and that hold no document. */
      deadLinks: challenged.filter(({ isAbsent }) => isAbsent),
      /** What went wrong where a client looks before it comes to the first document: the challenge, or a place. */
      passedOver,
      /** That, and the errors of the other requests that got no answer. Each might have led to another document. */
      unanswered: [...passedOver, ...otherFailures.filter(({ status }) => status === 'error')],
      /** The documents about this server; clients use the first. */
      found,
      issuers: textsUnder('authorization_servers', found),
      scopes: textsUnder('scopes_supported', found),
    };
  },
});

async function discoverIssuer(issuer: string, rank: number, live: HttpServer, scan: Scan): Promise<IssuerDiscovery> {
  const url = parseHttpUrl(issuer);
  const hasList = approvedEntry(scan.target)?.issuers !== undefined;
  const isAllowed = approvedIssuers(scan.target).includes(issuer) || (!hasList && url?.origin === live.url.origin);
  const lookups: Lookup[] = [];
  for (const candidate of url && isAllowed && rank < MAX_ISSUERS ? issuerMetadataUrls(url) : []) {
    const lookup = await lookUp(live, candidate, ['issuer', 'token_endpoint', 'authorization_endpoint'], scan);
    lookups.push(lookup);
    if (lookup.document || lookup.exchange.failure) break;
  }
  const found = lookups.find(isFound);
  const passedOver = unreadAmong(downBefore(found, lookups));
  return { issuer, lookups, isPastLimit: isAllowed && rank >= MAX_ISSUERS, found, passedOver };
}

/** The metadata of each listed issuer that is approved or, with no approved list, on the target's origin. */
export const issuerDiscovery = source({
  needs: { httpServer, resourceDiscovery },
  collect: ({ httpServer: live, resourceDiscovery: { issuers } }, scan): Promise<IssuerDiscovery[]> =>
    Promise.all(issuers.map((issuer, index) => discoverIssuer(issuer, index, live, scan))),
});

export function noMetadata(cited: Citable[], unanswered: Verdict[]): Verdict {
  const input = 'protected-resource metadata that anyone can read';
  return allOf([undecided('No protected-resource metadata was read.', input, ...cited), ...unanswered]);
}

/** The discovery of a server that has protected-resource metadata; undecided otherwise. */
export const publishedMetadata = source({
  needs: { resourceDiscovery },
  collect({ resourceDiscovery: discovery }) {
    const [first] = discovery.found;
    return first ? { ...discovery, first } : halt(noMetadata(discovery.lookups, discovery.unanswered));
  },
});

/** For `unlessDeclared`: the operator declares that no OAuth is used, and nothing shows a sign of it. */
export const noOAuth = ruledOut('oauth', 'the deployment uses no OAuth', [
  source({
    needs: { resourceDiscovery },
    collect: ({ resourceDiscovery: { found, challenges, anonymous } }) =>
      found[0] ?? (anonymous && challenges.length > 0 ? observed('the server asks for a bearer token') : undefined),
  }),
  source({
    collect: (_, { target }) => target.settings.signIn && target.citeSetting(['signIn'], 'a sign-in is set up'),
  }),
]);

/** What each request that found neither a document nor its absence leaves open. */
export function unreadAmong(lookups: Lookup[]): Verdict[] {
  const failed = lookups.filter(({ document, isAbsent }) => !document && !isAbsent);
  return failed.map(({ exchange, wantsCertificate }) => {
    const seen = `${exchange.description}.`;
    if (isUntrustedCertificate(exchange.failure) && !wantsCertificate) return undecided(seen, '--ca', exchange);
    if (exchange.is('unanswered') && !wantsCertificate) return errored(seen, exchange);
    return undecided(seen, 'metadata that anyone can read at that URL', exchange);
  });
}

/** Why an issuer's metadata was not read. */
export function unreadIssuer({ issuer, lookups, isPastLimit }: IssuerDiscovery): Verdict {
  const name = quote(issuer);
  if (isPastLimit)
    return undecided(`${name} was not contacted: the limit is ${MAX_ISSUERS} issuers.`, 'a shorter list of issuers');
  if (lookups.length === 0)
    return undecided(`${name} is not an approved issuer, so it was not contacted.`, INPUT.inBaseline('issuers'));
  const failures = unreadAmong(lookups);
  const failed = failures.find(({ status }) => status === 'error') ?? failures.at(-1);
  return failed ?? undecided(`${name} publishes no metadata.`, "the issuer's metadata", ...lookups);
}
