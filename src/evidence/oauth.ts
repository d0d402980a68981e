/** OAuth discovery, as raw documents: the checks judge what the SDK's own discovery would throw on. */
import {
  attempt,
  halt,
  isObject,
  isText,
  type JsonObject,
  notApplicable,
  parseJson,
  type Scan,
  source,
} from '../check.ts';
import { approvedEntry } from '../engine/approval.ts';
import { bearerChallenge } from '../protocol/challenge.ts';
import type { Exchange } from '../protocol/exchange.ts';
import { parseHttpUrl } from '../settings/addresses.ts';
import { anonymousRequest, isEndedByPeer } from './admission.ts';
import { approvedIssuers, canonicalUri, isSameResource, resourceOf } from './oauth-names.ts';
import { type HttpServer, httpServer } from './server.ts';

const RESOURCE_ROOT = '/.well-known/oauth-protected-resource';
const MAX_ISSUERS = 8;

/** One look for a metadata document. */
export interface Lookup {
  url: URL;
  exchange: Exchange;
  document?: JsonObject;
  /** A 404, or a catch-all page: surely no document, as against a request that failed. */
  isAbsent: boolean;
  /** It went without the operator's client certificate, and the server ended the connection. */
  wantsCertificate: boolean;
}

export type Found = Lookup & { document: JsonObject };

export interface ResourceDiscovery {
  /** The answer to a request with no credential, if one came. */
  anonymous?: Exchange;
  /** The parameters of its Bearer challenge. */
  challenge?: Map<string, string>;
  /** The challenge's `resource_metadata`, if it is on an origin that we may not contact. */
  notFetched?: string;
  lookups: Lookup[];
  /** The protected-resource documents about this server; clients use the first. */
  found: Found[];
  /** Their `authorization_servers` and `scopes_supported`. */
  issuers: string[];
  scopes: string[];
}

export interface IssuerDiscovery {
  issuer: string;
  /** Empty if the issuer may not be contacted. Only the last can hold a document. */
  lookups: Lookup[];
}

export function isFound(lookup: Lookup): lookup is Found {
  return lookup.document !== undefined;
}

async function lookUp({ http }: HttpServer, url: URL, tellingKeys: string[], scan: Scan): Promise<Lookup> {
  const flight = http.open({ verb: 'GET', url, as: 'anonymous', headers: { accept: 'application/json' } });
  // A server that takes every GET for a request to listen would keep us waiting.
  if (await flight.until(({ isStream }) => isStream)) flight.end();
  const exchange = await flight.done;
  const body = exchange.status === 200 ? parseJson(exchange.text ?? '') : undefined;
  const document = isObject(body) && tellingKeys.some((key) => key in body) ? body : undefined;
  const isAbsent = !document && !exchange.failure && [200, 404, 410].includes(exchange.status ?? 0);
  const wantsCertificate = scan.target.credentials.clientCertificate !== undefined && isEndedByPeer(exchange);
  return { url, exchange, document, isAbsent, wantsCertificate };
}

function mayContact(url: URL, live: HttpServer, { target }: Scan): boolean {
  const origins = approvedIssuers(target).map((issuer) => parseHttpUrl(issuer)?.origin);
  return [live.url.origin, ...origins].includes(url.origin);
}

function textsUnder(key: string, found: Found[]): string[] {
  const items = found.flatMap(({ document }): unknown[] => (Array.isArray(document[key]) ? document[key] : []));
  return [...new Set(items.filter(isText))];
}

const anonymousAttempt = attempt(anonymousRequest);

/** The protected-resource metadata on all three discovery paths. It halts only if there is no HTTP server. */
export const resourceDiscovery = source({
  needs: { httpServer },
  async collect({ httpServer: live }, scan): Promise<ResourceDiscovery> {
    const started = new Map<string, Promise<Lookup>>();
    const look = (url: URL): Promise<Lookup> => {
      const lookup = started.get(url.href) ?? lookUp(live, url, ['resource', 'authorization_servers'], scan);
      started.set(url.href, lookup);
      return lookup;
    };
    const root = new URL(RESOURCE_ROOT, live.url);
    const wellKnown = [look(new URL(RESOURCE_ROOT + live.url.pathname.replace(/\/$/, ''), live.url)), look(root)];

    const anonymous = (await scan.get(anonymousAttempt)).value?.probe;
    const challenge = anonymous && bearerChallenge(anonymous);
    const named = challenge?.get('resource_metadata');
    const namedUrl = named === undefined ? undefined : parseHttpUrl(named);
    const challenged = namedUrl && mayContact(namedUrl, live, scan) ? [look(namedUrl)] : [];
    const lookups = [...new Set(await Promise.all([...challenged, ...wellKnown]))];

    // Where a host has several resources, the one at its root may not be ours.
    const all = lookups.filter(isFound);
    const ours = [all[0]?.document.resource, canonicalUri(scan.target) ?? resourceOf(live.url)].filter(isText);
    const found = all.filter(
      ({ url, document: { resource } }, index) =>
        index === 0 || url.href !== root.href || ours.some((uri) => isText(resource) && isSameResource(uri, resource)),
    );
    return {
      anonymous,
      challenge,
      notFetched: challenged.length === 0 ? named : undefined,
      lookups,
      found,
      issuers: textsUnder('authorization_servers', found),
      scopes: textsUnder('scopes_supported', found),
    };
  },
});

function metadataUrlsOf({ origin, pathname }: URL): URL[] {
  const path = pathname.replace(/\/$/, '');
  const paths = [
    `/.well-known/oauth-authorization-server${path}`,
    `/.well-known/openid-configuration${path}`,
    `${path}/.well-known/openid-configuration`,
  ];
  return [...new Set(paths)].map((candidate) => new URL(origin + candidate));
}

async function discoverIssuer(issuer: string, live: HttpServer, scan: Scan): Promise<IssuerDiscovery> {
  const url = parseHttpUrl(issuer);
  const hasList = approvedEntry(scan.target)?.issuers !== undefined;
  const isAllowed = approvedIssuers(scan.target).includes(issuer) || (!hasList && url?.origin === live.url.origin);
  const lookups: Lookup[] = [];
  for (const candidate of url && isAllowed ? metadataUrlsOf(url) : []) {
    const lookup = await lookUp(live, candidate, ['issuer', 'token_endpoint', 'authorization_endpoint'], scan);
    lookups.push(lookup);
    if (lookup.document || lookup.exchange.failure) break;
  }
  return { issuer, lookups };
}

/** The metadata of each listed issuer that is approved or, with no approved list, on the target's origin. */
export const issuerDiscovery = source({
  needs: { httpServer, resourceDiscovery },
  collect: ({ httpServer: live, resourceDiscovery: { issuers } }, scan): Promise<IssuerDiscovery[]> =>
    Promise.all(
      issuers.map(async (issuer, index) =>
        index < MAX_ISSUERS ? discoverIssuer(issuer, live, scan) : { issuer, lookups: [] },
      ),
    ),
});

/** For `applies`: the operator declares that no OAuth is used, and the server shows no sign of it. */
export const unlessWithoutOAuth = source({
  async collect(_, scan) {
    const { settings, citeSetting, endpoint, onPaper } = scan.target;
    if (settings.declare?.oauth !== false) return;
    const seen = endpoint && !onPaper ? await scan.get(resourceDiscovery) : undefined;
    if (seen?.challenge || seen?.found.length) return;
    const declaration = citeSetting(['declare', 'oauth'], 'declare.oauth is false');
    halt(notApplicable('Declared: the deployment uses no OAuth.', declaration));
  },
});
