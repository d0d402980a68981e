/** What the headers of a reply allow a shared cache to do. */
import {
  allOf,
  type Exchange,
  fail,
  halt,
  INPUT,
  pass,
  probes,
  quote,
  requireAnswer,
  unclear,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

/** A cache that reads one of these ignores Cache-Control (RFC 9213, and what vendors had before it). */
const TARGETED = /^(?:(?:.+-)?cdn-cache-control|(?:akamai|x-litespeed)-cache-control|surrogate-control|edge-control)$/;
/** Named like a targeted header, but it may as well be a copy for debugging. */
const MAY_BE_TARGETED = /.-cache-control$/;
const SHARES = /^(?:public$|!no-store$|(?:max-age|s-maxage|cache-maxage)="?0*[1-9])/;
const SIGNED_OUT = /auth|log(?:ged)?.?(?:in|out)|sign(?:ed)?.?(?:in|out)|anonymous|guest|error|null/i;
const SAYS_NOTHING_OF_STORING = /^(?:content=|no-transform$|downstream-ttl=)/;

/** A quoted argument may hold commas, and words that look like directives. */
function directivesIn(header: string | undefined): string[] {
  return (header?.match(/(?:[^,"]|"[^"]*")+/g) ?? []).map((directive) => directive.trim().toLowerCase());
}

/** `private="field"` covers that field alone, and `no-cache` still lets a shared cache store the reply. */
function bansSharing(directives: string[]): boolean {
  return directives.includes('no-store') || directives.includes('private');
}

/** It halts on a redirect or an error page, which has headers of its own. */
function cacheControlOf(exchange: Exchange, key: string): { seen: string; directives: string[] } {
  requireAnswer(exchange);
  const { status = 0, label, headers } = exchange;
  if (status >= 300 && status !== 304)
    halt(undecided(`${label} got HTTP ${status}, which is not the content itself.`, INPUT.setting(key), exchange));
  const header = headers['cache-control'];
  return {
    seen: `${label} has ${header === undefined ? 'no Cache-Control' : `Cache-Control ${quote(header)}`}`,
    directives: directivesIn(header),
  };
}

export function judgeStatic(exchange: Exchange): Verdict {
  const { seen, directives } = cacheControlOf(exchange, 'probe.staticPath');
  const doubt = probes.doubtAboutPage(exchange, INPUT.setting('probe.staticPath'));
  if (doubt) return doubt;
  const validator = ['ETag', 'Last-Modified'].find((name) => exchange.headers[name.toLowerCase()]);
  const gaps = [
    !validator && 'neither ETag nor Last-Modified',
    !directives.some((directive) => /^max-age=\d+$/.test(directive)) && 'no max-age',
    bansSharing(directives) && 'a ban on shared caching',
  ].filter((gap) => gap !== false);
  return gaps.length > 0
    ? fail(`${seen}, with ${gaps.join(' and ')}.`, exchange)
    : pass(`${seen}, and ${validator}.`, exchange);
}

export function judgePerUser(exchange: Exchange): Verdict {
  const { seen, directives } = cacheControlOf(exchange, 'probe.perUserPath');
  if (!bansSharing(directives)) return fail(`${seen}; per-user content needs no-store or private.`, exchange);
  const against = Object.keys(exchange.headers).flatMap((name) => judgeOverride(exchange, name, seen) ?? []);
  return allOf([pass(`${seen}.`, exchange), ...against]);
}

/** Undefined unless the same request without the token leaves open whose page this is. */
export function doubtAbout(page: Exchange, withoutToken: Exchange): Verdict | undefined {
  if (withoutToken.is('unanswered', 'throttled')) return unclear(withoutToken);
  const { status, headers, text = '' } = withoutToken;
  const isSame = status === page.status && headers['content-length'] === page.headers['content-length'];
  const mayBeLogin = probes.isWebPage(page) ? probes.isWebPage(withoutToken) : isSame && SIGNED_OUT.test(text);
  if (!mayBeLogin) return undefined;
  const why = `${page.label} is answered alike with or without the token, so it may be a login page.`;
  return undecided(why, `a ${INPUT.setting('probe.perUserPath')} that needs the token`, page, withoutToken);
}

/** Whether the reply itself asks shared caches to keep it, which a missing ban does not. */
export function invitesSharing({ headers }: Exchange): boolean {
  return Object.entries(headers).some(
    ([name, value]) =>
      (name === 'cache-control' || TARGETED.test(name)) && directivesIn(value).some((item) => SHARES.test(item)),
  );
}

/** Undefined for a header that leaves the ban of Cache-Control standing. */
function judgeOverride(exchange: Exchange, name: string, seen: string): Verdict | undefined {
  const value = exchange.headers[name];
  const yet = (): string => `${seen}, but also ${name} ${quote(value)}`;
  if (name === 'age' && Number(value) > 0) {
    return undecided(`${yet()}, so a cache has stored it.`, INPUT.attestation, exchange);
  }
  if (name === 'x-accel-expires' && /^@?0*[1-9]/.test(value ?? '')) {
    return undecided(`${yet()}, which an nginx cache follows instead.`, `0 in ${name}`, exchange);
  }
  if (!TARGETED.test(name) && !MAY_BE_TARGETED.test(name)) return undefined;
  const directives = directivesIn(value).filter((directive) => !SAYS_NOTHING_OF_STORING.test(directive));
  if (directives.length === 0 || bansSharing(directives)) return undefined;
  return TARGETED.test(name) && directives.some((directive) => SHARES.test(directive))
    ? fail(`${yet()}, which a CDN follows instead, and which lets it share the reply.`, exchange)
    : undecided(`${yet()}, which a cache may follow instead.`, `no-store or private in ${name}`, exchange);
}
