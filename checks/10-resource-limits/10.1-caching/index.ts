import {
  allOf,
  attempt,
  catalog,
  codeSignedOff,
  core,
  defineCheck,
  dig,
  type Exchange,
  fail,
  failOnly,
  isText,
  judgeEach,
  judgeParts,
  type mcp,
  modernEra,
  notApplicable,
  ofThisCode,
  overHttp,
  pass,
  quote,
  requireAnswer,
  server,
  supporting,
  unclear,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { doubtAbout, invitesSharing, judgePerUser, judgeStatic } from './headers.ts';
import {
  keys,
  noPerUserContent,
  noStaticContent,
  PER_USER_RESOURCE,
  pageWithoutToken,
  personalLists,
  perUserPage,
  perUserRead,
  readByOther,
  someRead,
  staticPage,
} from './probes.ts';

const INTERNAL_ERROR = -32603;

export default defineCheck({
  id: '10.1',
  title: 'Cache static content with limits, and never share per-user content',
  level: 1,
  severity: 'high',
  description:
    "A shared cache hands what it stored to the next caller without asking the server. Unless per-user replies are marked private, one user's data reaches another; unless static ones have a limit, stale content lives on.",
  remediation: `Send Cache-Control: no-store or private with everything that depends on the caller, and let no header for CDNs say otherwise. Give static content an ETag and a max-age. On 2026-07-28, put ttlMs and cacheScope in every cacheable result, with cacheScope "private" for per-user data.

Purge cached copies when the content changes or a change notification goes out, and check access on every request whatever the cache scope.`,
  steps: [
    `Fetch a static file. Look for ETag or Last-Modified, and for max-age with neither no-store nor private.
  printf 'Authorization: Bearer %s' "$TMAEGIS_TOKEN" |
  curl -sS -o /dev/null -D - -H @- "$STATIC_URL"`,
    `Fetch something that depends on the caller. Look for no-store or private, also in any CDN-Cache-Control or Surrogate-Control.
  printf 'Authorization: Bearer %s' "$TMAEGIS_TOKEN" |
  curl -sS -o /dev/null -D - -H @- "$PER_USER_URL"`,
    'To have the scan do both, name them as probe.staticPath and probe.perUserPath. Name a per-user resource as probe.perUserResource, and set TMAEGIS_OTHER_TOKEN to compare two callers.',
    'Change a cached resource, and confirm that every cache on the path serves the new content at once.',
    "Confirm that no cache stores an authorization decision where another caller's request could find it.",
  ],
  keys,
  assertions: {
    'static-cached': core({
      expects: 'Static content has ETag or Last-Modified, and a max-age, and may be cached.',
      unlessDeclared: [noStaticContent],
      needs: { overHttp, reply: staticPage, ofThisCode },
      judge: ({ reply }) => judgeStatic(reply),
    }),
    'dynamic-not-shared': core({
      expects: 'Per-user content is marked no-store or private, and no header for CDNs lets it be shared.',
      unlessDeclared: [noPerUserContent],
      needs: {
        ofThisCode,
        overHttp,
        page: attempt(perUserPage),
        withoutToken: attempt(pageWithoutToken),
        read: attempt(perUserRead),
        lists: attempt(personalLists),
      },
      judge({ page, withoutToken, read, lists }) {
        const replies = [...(read.value ? [read.value] : []), ...(lists.value?.pages ?? [])];
        if (page.value) {
          const doubt = withoutToken.value ? doubtAbout(page.value, withoutToken.value) : withoutToken.halted;
          const verdict = judgeParts([page.value, ...replies.filter(invitesSharing)], judgePerUser);
          return doubt ? allOf([verdict, doubt]) : verdict;
        }
        if (page.halted.status !== 'undecided') return page.halted;
        const unread = errorsAmong(read.halted, lists.halted, ...(lists.value?.unread ?? []));
        return judgeEach(replies, judgePerUser, {
          noun: ['per-user reply', 'per-user replies'],
          unread,
          ifNone: page.halted,
        });
      },
    }),
    'cache-fields': supporting({
      expects:
        'Each cacheable result has resultType, a whole ttlMs of 0 or more, and a cacheScope that holds for all its pages.',
      needs: { modernEra, server, lists: catalog.allLists, read: attempt(someRead) },
      judge({ server: { discover }, lists, read }) {
        const listings = lists.map(({ listed }) => listed);
        const served = listings.flatMap(({ pages }) => pages).filter(({ isServed }) => isServed);
        const results = [discover, ...served, ...(read.value ? [read.value] : [])];
        const mixed = new Map(listings.flatMap(mixedScope));
        return judgeEach(results, (result) => allOf([judgeFields(result), mixed.get(result) ?? []].flat()), {
          noun: 'result',
          unread: [...listings.map(catalog.incompleteList), read.halted].filter((gap) => gap !== undefined),
        });
      },
    }),
    'per-user-private': supporting({
      expects: 'A result that depends on the caller has cacheScope "private".',
      unlessDeclared: [noPerUserContent],
      needs: { modernEra, read: attempt(perUserRead), lists: attempt(personalLists) },
      judge: ({ read, lists }) =>
        judgeEach(
          [...(read.value ? [read.value] : []), ...(lists.value?.pages ?? [])],
          (reply) => judgeScope(reply, reply === read.value ? 'is per-user' : 'differs between the two identities'),
          {
            noun: 'per-user result',
            unread: [...errorsAmong(read.halted, lists.halted), ...(lists.value?.unread ?? [])],
            ifNone: undecided('No result is known to depend on the caller.', PER_USER_RESOURCE),
          },
        ),
    }),
    'no-cross-user-hit': failOnly({
      expects: "A second identity never gets the first one's private resource.",
      needs: { readByOther },
      judge: ({ readByOther: { mine, theirs, again } }) => judgeSecondRead(mine, theirs, again),
    }),
    invalidation: supporting(
      codeSignedOff(
        'Updates and change notifications purge cached copies, and no cache shares authorization decisions.',
      ),
    ),
  },
});

/** A missing input only narrows what is known to be per-user, while a lost reply may have been a breach. */
function errorsAmong(...verdicts: (Verdict | undefined)[]): Verdict[] {
  return verdicts.filter((verdict): verdict is Verdict => verdict?.status === 'error');
}

/** Without the fields around them, which a cache or a gateway may set anew for each caller. */
function bodiesIn({ result }: Exchange): string[] {
  return [result?.contents]
    .flat()
    .map((content) => dig(content, 'text') ?? dig(content, 'blob'))
    .filter(isText);
}

function judgeSecondRead(mine: Exchange, theirs: Exchange, again: Exchange): Verdict {
  const [own, others] = [bodiesIn(mine), bodiesIn(theirs)];
  const shared = own.filter((body) => others.includes(body));
  if (own.length > 0 && shared.length === own.length) {
    return fail('The second identity got the same content as the first from the per-user resource.', mine, theirs);
  }
  const isDenied = theirs.status === 403 || (theirs.isRefusal && theirs.error?.code !== INTERNAL_ERROR);
  if (theirs.is('unanswered') || !(isDenied || theirs.is('completed'))) return unclear(theirs, mine);
  if (own.length === 0) return undecided(`${mine.label} has no content to compare.`, PER_USER_RESOURCE, mine);
  if (shared.length > 0)
    return undecided('Both identities got a part of the content.', PER_USER_RESOURCE, mine, theirs);
  if (!again.is('completed')) return unclear(again, mine);
  if (bodiesIn(again).join() !== own.join()) {
    const why = "The content changes from read to read, so the second identity may have got the first one's.";
    return undecided(why, `a ${PER_USER_RESOURCE} whose content stays the same`, mine, theirs, again);
  }
  return notApplicable('The second identity got something else.', mine, theirs);
}

function judgeFields(exchange: Exchange): Verdict {
  const { label, result, failure, outcome } = exchange;
  if (failure?.kind !== 'limit') requireAnswer(exchange);
  if (!result || result.resultType === 'input_required') {
    const why = `${label} got ${result ? 'a request for input' : outcome}, which is not cached.`;
    return undecided(why, PER_USER_RESOURCE, exchange);
  }
  const { resultType, ttlMs, cacheScope } = result;
  const wrong = [
    resultType !== 'complete' && 'resultType',
    !(Number.isInteger(ttlMs) && Number(ttlMs) >= 0) && 'ttlMs',
    cacheScope !== 'public' && cacheScope !== 'private' && 'cacheScope',
  ].filter((field) => field !== false);
  if (wrong.length === 0) return pass('Every cacheable result that was read has valid cache fields.', exchange);
  const seen = wrong.map((field) => (result[field] === undefined ? `no ${field}` : `${field} ${quote(result[field])}`));
  return fail(`${label} has ${seen.join(' and ')}.`, exchange);
}

function mixedScope({ pages }: mcp.Listing): [page: Exchange, breach: Verdict][] {
  const [first, ...rest] = pages.filter((exchange) => exchange.isServed);
  const other = rest.find(({ result }) => result?.cacheScope !== first?.result?.cacheScope);
  return first && other
    ? [[other, fail(`${other.label} has another cacheScope than the first page.`, first, other)]]
    : [];
}

function judgeScope(exchange: Exchange, why: string): Verdict {
  const scope = exchange.result?.cacheScope;
  const seen = `${exchange.label} ${why}, and has`;
  if (scope === 'private') return pass(`${seen} cacheScope "private".`, exchange);
  if (scope === 'public') return fail(`${seen} cacheScope "public".`, exchange);
  return undecided(`${seen} no valid cacheScope.`, 'a pass of cache-fields', exchange);
}
