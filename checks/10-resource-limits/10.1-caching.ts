import {
  attempt,
  auth,
  canonicalJson,
  catalog,
  core,
  defineCheck,
  defineKeys,
  type Exchange,
  fail,
  failOnly,
  halt,
  httpServer,
  INPUT,
  isText,
  mcp,
  modernEra,
  notApplicable,
  type OwnKey,
  oldJudgeEach,
  oldJudgeSet,
  operator,
  optional,
  overHttp,
  parseHttpUrl,
  pass,
  probes,
  quote,
  requireAnswer,
  requireServed,
  type Source,
  server,
  signedOff,
  source,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  declare: {
    staticContent: '`false`: the server has no static HTTP content.',
    perUserContent: '`false`: nothing that the server returns depends on the caller.',
  },
  probe: {
    staticPath: "A path with static content, on the endpoint's origin.",
    perUserPath: "A path whose content depends on the caller, on the endpoint's origin.",
    perUserResource: 'The URI of a resource whose content is private to the first identity.',
  },
});

const PER_USER_RESOURCE = INPUT.setting('probe.perUserResource');
const perUserResource = operator.probeInput(keys.probe.perUserResource);
const hasStaticContent = operator.unlessRuledOut(keys.declare.staticContent, 'the server has no static content');
const hasPerUserContent = operator.unlessRuledOut(keys.declare.perUserContent, 'the server has no per-user content');

function headersAt(key: OwnKey<'probe', string>): Source<Exchange> {
  return source({
    needs: { overHttp, path: operator.probeInput(key) },
    async collect({ path }, scan) {
      const { url: endpoint, http } = await scan.get(httpServer);
      const url = parseHttpUrl(path, endpoint);
      if (url?.origin === endpoint.origin) return http.send({ verb: 'GET', url, as: 'token', headersOnly: true });
      const why = `probe.${key} is not on ${endpoint.origin}, so it was not fetched.`;
      return halt(undecided(why, INPUT.setting(`probe.${key}`)));
    },
  });
}

const perUserRead = source({
  needs: { uri: perUserResource },
  async collect({ uri }, scan): Promise<Exchange> {
    const { session } = await scan.get(server);
    const read = await session.send(probes.readCall(uri, 'of the per-user resource'));
    requireServed(read);
    return read;
  },
});

/** The operator's resource if there is one, else the smallest that is listed. */
const someRead = source({
  needs: { modernEra, server, named: optional(perUserRead), resources: catalog.listSoFar('resources') },
  async collect({ server: { session }, named, resources }): Promise<Exchange | undefined> {
    const sizeOf = ({ size }: { size?: unknown }): number => (typeof size === 'number' ? size : 2 ** 16);
    const [smallest] = resources.items.filter(({ uri }) => isText(uri)).sort((a, b) => sizeOf(a) - sizeOf(b));
    return named ?? (smallest && session.send(probes.readCall(String(smallest.uri))));
  },
});

/** The pages of the lists that stay the same for one caller and differ for another, not those that keep changing. */
const personalPages = source({
  needs: { overHttp, modernEra, twoIdentities: auth.twoIdentities, server, lists: catalog.allLists },
  async collect({ server: { session }, lists }): Promise<Exchange[]> {
    const contentOf = ({ items }: mcp.Listing): string => items.map(canonicalJson).sort().join();
    const compared = lists
      .filter(({ listed }) => listed.pages.length > 0 && !listed.problem)
      .map(async ({ kind, listed: mine }): Promise<Exchange[]> => {
        const method = mcp.LIST_METHODS[kind];
        const theirs = await mcp.listAll(session, kind, { method, as: 'otherToken', note: 'as the second identity' });
        requireAnswer(...theirs.pages);
        if (theirs.problem || contentOf(theirs) === contentOf(mine)) return [];
        const again = await mcp.listAll(session, kind, { method, note: 'as the first identity again' });
        return !again.problem && contentOf(again) === contentOf(mine) ? [...mine.pages, ...theirs.pages] : [];
      });
    return (await Promise.all(compared)).flat();
  },
});

const readByOther = source({
  needs: { overHttp, twoIdentities: auth.twoIdentities, uri: perUserResource, mine: perUserRead },
  async collect({ uri, mine }, scan) {
    const { session } = await (await scan.get(server)).openSession({ as: 'otherToken' });
    return { mine, theirs: await session.send(probes.readCall(uri, 'of it as the second identity')) };
  },
});

export default defineCheck({
  id: '10.1',
  title: 'Cache static content with limits, and never share per-user content',
  level: 1,
  severity: 'high',
  description:
    "A shared cache hands what it stored to the next caller without asking the server. Unless per-user replies are marked private, one user's data reaches another; unless static ones have a limit, stale content lives on.",
  remediation: `Send Cache-Control: no-store or private with everything that depends on the caller, and give static content an ETag and a max-age. On 2026-07-28, put ttlMs and cacheScope in every cacheable result, with cacheScope "private" for per-user data.

Purge cached copies when the content changes or a change notification goes out, and check access on every request whatever the cache scope.`,
  steps: [
    `Fetch a static file. Look for ETag or Last-Modified, and for max-age with neither no-store nor private.
  printf 'Authorization: Bearer %s' "$TMAEGIS_TOKEN" |
  curl -sS -o /dev/null -D - -H @- "$STATIC_URL"`,
    `Fetch something that depends on the caller. Look for no-store or private.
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
      needs: { overHttp, hasStaticContent, reply: headersAt(keys.probe.staticPath) },
      judge({ reply }) {
        const { seen, hasMaxAge, isUnshared } = cachingOf(reply, 'probe.staticPath');
        const validator = ['ETag', 'Last-Modified'].find((name) => reply.headers[name.toLowerCase()]);
        const gaps = [
          !validator && 'neither ETag nor Last-Modified',
          !hasMaxAge && 'no max-age',
          isUnshared && 'a ban on shared caching',
        ].filter((gap) => gap !== false);
        return gaps.length > 0
          ? fail(`${seen}, with ${gaps.join(' and ')}.`, reply)
          : pass(`${seen}, and ${validator}.`, reply);
      },
    }),
    'dynamic-not-shared': core({
      expects: 'Per-user content is marked no-store or private.',
      needs: {
        overHttp,
        hasPerUserContent,
        page: attempt(headersAt(keys.probe.perUserPath)),
        read: optional(perUserRead),
      },
      judge({ page, read }) {
        if (page.value) return judgePerUser(page.value);
        return read && page.halted.status === 'undecided' ? judgePerUser(read) : page.halted;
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
        return oldJudgeSet({
          verdicts: [oldJudgeEach(results, judgeFields), ...listings.flatMap(mixedScopes)],
          unread: [...listings.map(catalog.incompleteList), read.halted].filter((gap) => gap !== undefined),
        });
      },
    }),
    'per-user-private': supporting({
      expects: 'A result that depends on the caller has cacheScope "private".',
      needs: {
        modernEra,
        ruledOut: attempt(hasPerUserContent),
        read: attempt(perUserRead),
        pages: attempt(personalPages),
      },
      judge: ({ ruledOut, read, pages }) =>
        oldJudgeSet({
          verdicts: [
            ...(read.value ? [judgeScope(read.value, 'is per-user')] : []),
            ...(pages.value ?? []).map((page) => judgeScope(page, 'differs between the two identities')),
          ],
          unread: [read.halted, pages.halted].filter((halted): halted is Verdict => halted?.status === 'error'),
          ifNone: ruledOut.halted ?? undecided('No result is known to depend on the caller.', PER_USER_RESOURCE),
        }),
    }),
    'no-cross-user-hit': failOnly({
      expects: "A second identity never gets the first one's private resource.",
      needs: { readByOther },
      judge({ readByOther: { mine, theirs } }) {
        const contents = mine.result?.contents;
        const hasContent = Array.isArray(contents) && contents.length > 0;
        return hasContent && canonicalJson(contents) === canonicalJson(theirs.result?.contents)
          ? fail('The second identity got the same content as the first from the per-user resource.', mine, theirs)
          : notApplicable('The second identity got something else.');
      },
    }),
    invalidation: supporting(
      signedOff('Updates and change notifications purge cached copies, and no cache shares authorization decisions.'),
    ),
  },
});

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

function mixedScopes({ pages }: mcp.Listing): Verdict[] {
  const [first, ...rest] = pages.filter((exchange) => exchange.isServed);
  const other = rest.find(({ result }) => result?.cacheScope !== first?.result?.cacheScope);
  return first && other ? [fail(`${other.label} has another cacheScope than the first page.`, first, other)] : [];
}

function judgeScope(exchange: Exchange, why: string): Verdict {
  const scope = exchange.result?.cacheScope;
  const seen = `${exchange.label} ${why}, and has`;
  if (scope === 'private') return pass(`${seen} cacheScope "private".`, exchange);
  if (scope === 'public') return fail(`${seen} cacheScope "public".`, exchange);
  return undecided(`${seen} no valid cacheScope.`, 'a pass of cache-fields', exchange);
}

/** What Cache-Control says of the content. It halts on a redirect or an error page, which has headers of its own. */
function cachingOf(exchange: Exchange, key: string): { seen: string; hasMaxAge: boolean; isUnshared: boolean } {
  requireAnswer(exchange);
  const { status = 0, label, headers } = exchange;
  if (status >= 300 && status !== 304)
    halt(undecided(`${label} got HTTP ${status}, which is not the content itself.`, INPUT.setting(key), exchange));
  const header = headers['cache-control'];
  // A quoted argument may hold commas, and words that look like directives.
  const directives = (header?.match(/(?:[^,"]|"[^"]*")+/g) ?? []).map((directive) => directive.trim().toLowerCase());
  return {
    seen: `${label} has ${header === undefined ? 'no Cache-Control' : `Cache-Control ${quote(header)}`}`,
    hasMaxAge: directives.some((directive) => /^max-age=\d+$/.test(directive)),
    // `private="field"` covers that field alone, and `no-cache` still lets a shared cache store the reply.
    isUnshared: directives.includes('no-store') || directives.includes('private'),
  };
}

function judgePerUser(exchange: Exchange): Verdict {
  const { seen, isUnshared } = cachingOf(exchange, 'probe.perUserPath');
  return isUnshared
    ? pass(`${seen}.`, exchange)
    : fail(`${seen}; per-user content needs no-store or private.`, exchange);
}
