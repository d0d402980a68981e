import {
  allOf,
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
  judgeEach,
  mcp,
  modernEra,
  notApplicable,
  type OwnKey,
  operator,
  optional,
  overHttp,
  parseHttpUrl,
  pass,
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
} from '../../../src/check.ts';
import { judgePerUser, judgeStatic } from './cache-headers.ts';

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
const hasStaticContent = operator.unlessRuledOut(keys.declare.staticContent, 'the server has no static content');
const hasPerUserContent = operator.unlessRuledOut(keys.declare.perUserContent, 'the server has no per-user content');

function headersAt(key: OwnKey<'probe', string>): Source<Exchange> {
  return source({
    needs: { overHttp, path: operator.probeInput(key) },
    async collect({ path }, scan) {
      const { url: endpoint, http } = await scan.get(httpServer);
      const url = parseHttpUrl(path, endpoint);
      if (url?.origin !== endpoint.origin) {
        halt(
          undecided(`probe.${key} is not on ${endpoint.origin}, so it was not fetched.`, INPUT.setting(`probe.${key}`)),
        );
      }
      return http.send({ verb: 'GET', url, as: 'token', headersOnly: true });
    },
  });
}

const perUserRead = source({
  needs: { uri: operator.probeInput(keys.probe.perUserResource) },
  async collect({ uri }, scan): Promise<Exchange> {
    const { session } = await scan.get(server);
    const read = await session.send({ method: 'resources/read', params: { uri }, note: 'of the per-user resource' });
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
    return named ?? (smallest && session.send({ method: 'resources/read', params: { uri: smallest.uri } }));
  },
});

interface PersonalList {
  mine: mcp.Listing;
  theirs: mcp.Listing;
}

/** The lists that stay the same for one caller and differ for another. One that merely keeps changing is not among them. */
const personalLists = source({
  needs: { overHttp, modernEra, twoIdentities: auth.twoIdentities, server, lists: catalog.allLists },
  async collect({ server: { session }, lists }): Promise<PersonalList[]> {
    const contentOf = ({ items }: mcp.Listing): string => items.map(canonicalJson).sort().join();
    const compared = lists
      .filter(({ listed }) => listed.pages.length > 0 && !listed.problem)
      .map(async ({ kind, listed: mine }): Promise<PersonalList[]> => {
        const method = mcp.LIST_METHODS[kind];
        const theirs = await mcp.listAll(session, kind, { method, as: 'otherToken', note: 'as the second identity' });
        requireAnswer(...theirs.pages);
        if (theirs.problem || contentOf(theirs) === contentOf(mine)) return [];
        const again = await mcp.listAll(session, kind, { method, note: 'as the first identity again' });
        return !again.problem && contentOf(again) === contentOf(mine) ? [{ mine, theirs }] : [];
      });
    return (await Promise.all(compared)).flat();
  },
});

const readByOther = source({
  needs: {
    overHttp,
    twoIdentities: auth.twoIdentities,
    uri: operator.probeInput(keys.probe.perUserResource),
    mine: perUserRead,
  },
  async collect({ uri, mine }, scan) {
    const { session } = await (await scan.get(server)).openSession({ as: 'otherToken' });
    const theirs = await session.send({
      method: 'resources/read',
      params: { uri },
      note: 'of it as the second identity',
    });
    return { mine, theirs };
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
      judge: ({ reply }) => judgeStatic(reply),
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
        const results = [
          discover,
          ...lists.flatMap(({ listed }) => listed.pages.filter((exchange) => exchange.isServed)),
        ];
        return allOf([
          judgeEach(read.value ? [...results, read.value] : results, judgeFields),
          ...lists.flatMap(({ listed }) => mixedScopes(listed) ?? catalog.incompleteList(listed) ?? []),
          ...(read.halted ? [read.halted] : []),
        ]);
      },
    }),
    'per-user-private': supporting({
      expects: 'A result that depends on the caller has cacheScope "private".',
      needs: {
        modernEra,
        ruledOut: attempt(hasPerUserContent),
        read: attempt(perUserRead),
        lists: attempt(personalLists),
      },
      judge({ ruledOut, read, lists }) {
        const pages = (lists.value ?? []).flatMap(({ mine, theirs }) => [...mine.pages, ...theirs.pages]);
        const verdicts = [
          ...(read.value ? [judgeScope(read.value, 'is per-user')] : []),
          ...pages.map((page) => judgeScope(page, 'differs between the two identities')),
          ...[read.halted, lists.halted].filter((halted): halted is Verdict => halted?.status === 'error'),
        ];
        if (verdicts.length > 0) return allOf(verdicts);
        return ruledOut.halted ?? undecided('No result is known to depend on the caller.', PER_USER_RESOURCE);
      },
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
    return undecided(
      `${label} got ${result ? 'a request for input' : outcome}, which is not cached.`,
      PER_USER_RESOURCE,
      exchange,
    );
  }
  const { resultType, ttlMs, cacheScope } = result;
  const wrong = [
    resultType !== 'complete' && 'resultType',
    !(Number.isInteger(ttlMs) && Number(ttlMs) >= 0) && 'ttlMs',
    cacheScope !== 'public' && cacheScope !== 'private' && 'cacheScope',
  ].filter((field) => field !== false);
  if (wrong.length === 0) return pass('Every cacheable result that was read has valid cache fields.', exchange);
  const told = wrong.map((field) => (result[field] === undefined ? `no ${field}` : `${field} ${quote(result[field])}`));
  return fail(`${label} has ${told.join(' and ')}.`, exchange);
}

function mixedScopes({ pages }: mcp.Listing): Verdict | undefined {
  const [first, ...rest] = pages.filter((exchange) => exchange.isServed);
  const other = rest.find(({ result }) => result?.cacheScope !== first?.result?.cacheScope);
  return first && other && fail(`${other.label} has another cacheScope than the first page.`, first, other);
}

function judgeScope(exchange: Exchange, why: string): Verdict {
  const scope = exchange.result?.cacheScope;
  const seen = `${exchange.label} ${why}, and has`;
  if (scope === 'private') return pass(`${seen} cacheScope "private".`, exchange);
  if (scope === 'public') return fail(`${seen} cacheScope "public".`, exchange);
  return undecided(`${seen} no valid cacheScope.`, 'a pass of cache-fields', exchange);
}
