import { type Exchange, fail, INPUT, pass, quote, requireAnswer, undecided, type Verdict } from '../../../src/check.ts';

/** Whole directives in lower case. A quoted argument may hold commas, and words that look like directives. */
function directivesOf({ headers }: Exchange): string[] {
  const directives = headers['cache-control']?.match(/(?:[^,"]|"[^"]*")+/g) ?? [];
  return directives.map((directive) => directive.trim().toLowerCase());
}

/** `private="field"` covers that field alone, and `no-cache` still lets a shared cache store the reply. */
function isKeptFromSharedCaches(exchange: Exchange): boolean {
  return directivesOf(exchange).some((directive) => directive === 'no-store' || directive === 'private');
}

function describe({ label, headers }: Exchange): string {
  const header = headers['cache-control'];
  return `${label} has ${header === undefined ? 'no Cache-Control' : `Cache-Control ${quote(header)}`}`;
}

/** A login redirect or an error page has cache headers of its own. */
function ungradable(exchange: Exchange, key: string): Verdict | undefined {
  requireAnswer(exchange);
  const { status = 0, label } = exchange;
  if (status < 300 || status === 304) return undefined;
  return undecided(`${label} got HTTP ${status}, which is not the content itself.`, INPUT.setting(key), exchange);
}

export function judgeStatic(exchange: Exchange): Verdict {
  const validator = ['ETag', 'Last-Modified'].find((name) => exchange.headers[name.toLowerCase()]);
  const gaps = [
    !validator && 'neither ETag nor Last-Modified',
    !directivesOf(exchange).some((directive) => /^max-age=\d+$/.test(directive)) && 'no max-age',
    isKeptFromSharedCaches(exchange) && 'a ban on shared caching',
  ].filter((gap) => gap !== false);
  return (
    ungradable(exchange, 'probe.staticPath') ??
    (gaps.length > 0
      ? fail(`${describe(exchange)}, with ${gaps.join(' and ')}.`, exchange)
      : pass(`${describe(exchange)}, and ${validator}.`, exchange))
  );
}

export function judgePerUser(exchange: Exchange): Verdict {
  return (
    ungradable(exchange, 'probe.perUserPath') ??
    (isKeptFromSharedCaches(exchange)
      ? pass(`${describe(exchange)}.`, exchange)
      : fail(`${describe(exchange)}; per-user content needs no-store or private.`, exchange))
  );
}
