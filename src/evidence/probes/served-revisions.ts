import { source } from '../../define/source.ts';
import { isText } from '../../model/json.ts';
import { errored, undecided, type Verdict } from '../../model/verdict.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { agreedRevision, CODE, LEGACY_REVISIONS } from '../../protocol/revisions.ts';
import { CLEARER_ANSWER } from '../server/answers.ts';
import { type Server, server } from '../server/server.ts';
import { handshakeProbe, type Offer } from './own-session.ts';

const INTERNAL_ERROR = -32603;
/** Servers before 2026-07-28 have no code for it. Either half alone also fits "Protocol error: invalid session". */
const UNSUPPORTED_REVISION = [
  /version|revision/i,
  /unsupported|not (?:supported|allowed)|invalid|unknown|incompatible|too old/i,
];

/** What `server/discover` lists, and what `initialize` agrees to: a dual-era server may leave the latter out. */
export const servedRevisions = source({
  needs: { server, offer: handshakeProbe },
  async collect({ server: live, offer }) {
    const offers = await Promise.all(LEGACY_REVISIONS.map((revision) => answerToOffer(live, offer, revision)));
    const listed = [live.discover.result?.supportedVersions ?? []].flat();
    const notText = undecided('server/discover lists a revision that is no text.', 'a list of dates', live.discover);
    const shown = [
      ...listed.filter(isText).map((revision) => [revision, live.discover] as const),
      // A counter-offer shows that the countered revision is served, and ours is not.
      ...offers.flatMap((answer) => [agreedRevision(answer)].filter(isText).map((agreed) => [agreed, answer] as const)),
    ];
    return {
      /** Newest first, each with the exchange that showed it. */
      served: new Map(shown.sort(([a], [b]) => Number(a < b) - Number(a > b))),
      exchanges: [live.discover, ...offers],
      /** One for each offer that was neither taken up nor clearly turned down, and each entry that cannot be read. */
      doubts: [
        ...offers.flatMap((answer) => doubtAbout(answer, live) ?? []),
        ...listed.flatMap((entry) => (isText(entry) ? [] : notText)),
      ],
    };
  },
});

async function answerToOffer(live: Server, offer: Offer, revision: string): Promise<Exchange> {
  const first = revision === LEGACY_REVISIONS[0] ? live.initialize : await offer(revision);
  if (first.status !== 400 || first.response) return first;
  // A gateway that insists on the header would otherwise hide what the server behind it agrees to.
  const note = `offering ${revision}, also in the header`;
  return offer(revision, { headers: { 'mcp-protocol-version': revision }, note });
}

function doubtAbout(handshake: Exchange, { transport, initialize }: Server): Verdict | undefined {
  const seen = `${handshake.description}.`;
  // A stdio server may exit on a revision that it does not speak, or for any other reason.
  if (transport === 'stdio' && handshake.failure?.kind === 'broken') {
    return undecided(seen, 'a server that answers such an offer', handshake);
  }
  if (handshake.is('unanswered')) return errored(seen, handshake);
  if (agreedRevision(handshake)) return undefined;
  const { error } = handshake;
  if (!error || handshake.is('unrelated-error')) return undecided(seen, CLEARER_ANSWER, handshake);
  if (error.code === CODE.unsupportedVersion || UNSUPPORTED_REVISION.every((words) => words.test(error.message))) {
    return undefined;
  }
  if (error.code === INTERNAL_ERROR) return undecided(seen, 'a plain refusal of initialize', handshake);
  // A server that took up our first offer may refuse the others only for want of another session.
  if (!agreedRevision(initialize)) return undefined;
  const why = `${seen} It does not say that the revision is the reason.`;
  return undecided(why, 'a server that opens several sessions', handshake);
}
