/** The requests of 10.1, and what shows that a server has static or per-user content. */
import {
  auth,
  canonicalJson,
  catalog,
  defineKeys,
  type Evidence,
  type Exchange,
  errored,
  halt,
  httpServer,
  INPUT,
  isText,
  mcp,
  modernEra,
  type OwnKey,
  observed,
  operator,
  optional,
  overHttp,
  parseHttpUrl,
  probes,
  requireServed,
  type Source,
  server,
  source,
  unclear,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

export const keys = defineKeys({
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

export const PER_USER_RESOURCE = INPUT.setting('probe.perUserResource');
const perUserResource = operator.probeInput(keys.probe.perUserResource);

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

export const staticPage = headersAt(keys.probe.staticPath);
export const perUserPage = headersAt(keys.probe.perUserPath);

/**
 * A page that takes a cookie and not our token may answer HTTP 200 with a login form, an empty shell or an error in
 * JSON.
 */
export const pageWithoutToken = source({
  needs: { page: perUserPage, path: operator.probeInput(keys.probe.perUserPath), httpServer },
  collect({ page, path, httpServer: { url: endpoint, http } }, { target }): Promise<Exchange> | undefined {
    if (page.status !== 200 || !target.credentials.tokens.token) return undefined;
    return http.send({
      verb: 'GET',
      url: new URL(path, endpoint),
      as: 'anonymous',
      headersOnly: probes.isWebPage(page),
    });
  },
});

export const perUserRead = source({
  needs: { uri: perUserResource },
  async collect({ uri }, scan): Promise<Exchange> {
    const { session } = await scan.get(server);
    const read = await session.send(probes.readCall(uri, 'of the per-user resource'));
    requireServed(read);
    return read;
  },
});

/** The operator's resource if there is one, else the smallest that is listed. */
export const someRead = source({
  needs: { modernEra, server, named: optional(perUserRead), resources: catalog.listSoFar('resources') },
  async collect({ server: { session }, named, resources }): Promise<Exchange | undefined> {
    const sizeOf = ({ size }: { size?: unknown }): number => (typeof size === 'number' ? size : 2 ** 16);
    const [smallest] = resources.items.filter(({ uri }) => isText(uri)).sort((a, b) => sizeOf(a) - sizeOf(b));
    return named ?? (smallest && session.send(probes.readCall(String(smallest.uri))));
  },
});

export interface PersonalLists {
  /**
   * Of the lists and the discovery result that stay the same for one caller and differ for another, not those that
   * keep changing.
   */
  pages: Exchange[];
  /** Those that could not be compared. */
  unread: Verdict[];
}

/** A list that is private anyway needs no comparison, so only a lost reply matters there. */
function notCompared(mine: mcp.Listing, cutShort: mcp.Listing): PersonalLists {
  const lost = cutShort.pages.find((page) => page.is('unanswered'));
  if (lost) return { pages: [], unread: [errored(`${lost.description}.`, lost)] };
  if (mine.pages.every(({ result }) => result?.cacheScope === 'private')) return { pages: [], unread: [] };
  const why = `${cutShort.pages[0]?.label} could not be read to its end, so the two identities were not compared.`;
  return {
    pages: [],
    unread: [undecided(why, 'a second identity that may read the list', ...cutShort.pages.slice(-1))],
  };
}

/** Instructions and capabilities can be made for the caller, and are cached as lists are. */
async function compareDiscovery(session: mcp.Session, mine: Exchange): Promise<PersonalLists> {
  const contentOf = ({ result }: Exchange): string =>
    canonicalJson([result?.instructions ?? '', result?.capabilities ?? {}]);
  if (mine.result?.cacheScope !== 'public') return { pages: [], unread: [] };
  const method = 'server/discover';
  const theirs = await session.send({ method, as: 'otherToken', note: 'as the second identity' });
  if (!theirs.isServed) return discoveryNotCompared(theirs);
  if (contentOf(theirs) === contentOf(mine)) return { pages: [], unread: [] };
  const again = await session.send({ method, note: 'as the first identity again' });
  if (!again.isServed) return discoveryNotCompared(again);
  return { pages: contentOf(again) === contentOf(mine) ? [mine, theirs] : [], unread: [] };
}

function discoveryNotCompared(reply: Exchange): PersonalLists {
  if (reply.is('unanswered')) return { pages: [], unread: [errored(`${reply.description}.`, reply)] };
  const why = `${reply.description}, so the two identities were not compared.`;
  return { pages: [], unread: [undecided(why, 'a second identity that the server accepts', reply)] };
}

export const personalLists = source({
  needs: { overHttp, modernEra, twoIdentities: auth.twoIdentities, server, lists: catalog.allLists },
  async collect({ server: { session, discover }, lists }): Promise<PersonalLists> {
    const contentOf = ({ items }: mcp.Listing): string => items.map(canonicalJson).sort().join();
    const compared = lists
      .filter(({ listed }) => listed.pages.length > 0)
      .map(async ({ kind, listed: mine }): Promise<PersonalLists> => {
        if (mine.problem) return notCompared(mine, mine);
        const method = mcp.LIST_METHODS[kind];
        const theirs = await mcp.listAll(session, kind, { method, as: 'otherToken', note: 'as the second identity' });
        if (theirs.problem) return notCompared(mine, theirs);
        if (contentOf(theirs) === contentOf(mine)) return { pages: [], unread: [] };
        const again = await mcp.listAll(session, kind, { method, note: 'as the first identity again' });
        if (again.problem) return notCompared(mine, again);
        return { pages: contentOf(again) === contentOf(mine) ? [...mine.pages, ...theirs.pages] : [], unread: [] };
      });
    const all = await Promise.all([...compared, compareDiscovery(session, discover)]);
    return { pages: all.flatMap(({ pages }) => pages), unread: all.flatMap(({ unread }) => unread) };
  },
});

export const readByOther = source({
  needs: { overHttp, twoIdentities: auth.twoIdentities, uri: perUserResource, mine: perUserRead },
  async collect({ uri, mine }, scan) {
    const live = await scan.get(server);
    const { session, handshake } = await live.openSession({ as: 'otherToken' });
    if (handshake && !handshake.isServed) halt(unclear(handshake));
    const theirs = await session.send(probes.readCall(uri, 'of it as the second identity'));
    // An expired token must not switch this test off unseen.
    if (theirs.status === 401)
      requireServed(await session.send({ method: live.baseMethod, note: 'as the second identity' }));
    if (!theirs.is('completed')) return { mine, theirs, again: mine };
    // Content that changes from read to read differs between the identities, whoever it belongs to.
    const again = await live.session.send(probes.readCall(uri, 'of it as the first identity again'));
    return { mine, theirs, again };
  },
});

function isNamed(key: OwnKey<'probe', string>): Source<Evidence> {
  return source({
    needs: { named: operator.probeInput(key) },
    collect: (_, { target }) => target.citeSetting(['probe', key], `probe.${key} names some`),
  });
}

export const noStaticContent = operator.ruledOut(keys.declare.staticContent, 'the server has no static content', [
  isNamed(keys.probe.staticPath),
]);

export const noPerUserContent = operator.ruledOut(keys.declare.perUserContent, 'the server has no per-user content', [
  isNamed(keys.probe.perUserPath),
  isNamed(keys.probe.perUserResource),
  source({
    needs: { personalLists },
    collect: ({
      personalLists: {
        pages: [page],
      },
    }) => page && observed(`${page.label} differs between the two identities`),
  }),
]);
