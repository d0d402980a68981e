/** Whom the server lets in: the base request without a credential, or with one that it should refuse. */

import { type Scan, type Source, source, sourcePerKey } from '../../define/source.ts';
import { halt, undecided } from '../../model/verdict.ts';
import { listSome } from '../../model/words.ts';
import { randomHex } from '../../protocol/call.ts';
import type { Connector } from '../../protocol/connector.ts';
import type { EventStreamLink } from '../../protocol/event-stream-link.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import type { Identity } from '../../protocol/http.ts';
import type { Session } from '../../protocol/session.ts';
import { looksLikeKey } from '../../secrets/literals.ts';
import type { Credentials } from '../../settings/credentials.ts';
import { type Comparison, requireAnswer } from '../server/answers.ts';
import { connect } from '../server/connection.ts';
import { type HttpServer, httpServer } from '../server/server.ts';
import { givenToken } from './identities.ts';
import { identifierOf } from './metadata-urls.ts';

/** If another credential could explain why the probe was served, the source halts as undecided. */
export interface Admission extends Comparison {
  /** It went without the operator's client certificate, and the server ended the TLS handshake. */
  isRefusedByTls?: boolean;
}

interface Route {
  url: URL;
  credentials: Credentials;
}

/** What goes along with a request besides its token, and might be what lets it in. */
function extrasOf({ url, credentials }: Route): string[] {
  const headers = Object.keys({ ...credentials.plainHeaders, ...credentials.secretHeaders });
  return [
    ...(hasKeyInPath(url) ? ['a key-like part of the path'] : []),
    ...(url.search ? ["the URL's query"] : []),
    ...headers.map((name) => `the header ${name}`),
    ...(credentials.clientCertificate ? ['the client certificate'] : []),
  ];
}

export function hasKeyInPath({ pathname }: URL): boolean {
  return pathname.split('/').some(looksLikeKey);
}

function withoutKnownSecrets({ url, credentials }: Route): Route {
  return { url: identifierOf(url), credentials: { ...credentials, secretHeaders: {}, clientCertificate: undefined } };
}

function withoutExtras({ url, credentials: { tokens, ca } }: Route): Route {
  return { url: new URL(url.origin + url.pathname), credentials: { tokens, ca, secretHeaders: {}, plainHeaders: {} } };
}

function hasSessions({ session, transport }: HttpServer): boolean {
  return session.id !== undefined || transport === 'http+sse';
}

/** A session for another caller, or the exchange with which the server refused to open one. */
export async function sessionFor(
  live: HttpServer,
  as: Identity,
  note: string,
  connector = live.connector,
): Promise<{ session: Session; refusal?: Exchange }> {
  const session = await connector.open(live.transport, { as });
  if (session.transport.name === 'http+sse') {
    const { opening, isOpened } = session.transport as EventStreamLink;
    if (!isOpened) return { session, refusal: opening };
  }
  if (!hasSessions(live))
    return { session: Object.assign(session, { era: live.era, revision: live.session.revision }) };
  const handshake = await session.initialize(live.session.revision, { note, marked: true });
  return { session, refusal: handshake.isServed ? undefined : handshake };
}

/** Opens a new session: in our own, a refusal could be about the session and not the caller. */
async function sendAs(live: HttpServer, as: Identity, note: string, connector?: Connector): Promise<Exchange> {
  const { session, refusal } = await sessionFor(live, as, note, connector);
  const probe = refusal ?? (await session.send({ method: live.baseMethod, note, marked: true }));
  // An open `server/discover` or `ping` does not show that anything else is open.
  const isConclusive = !probe.isServed || live.baseMethod.endsWith('/list');
  const listing = isConclusive ? undefined : await session.send({ method: 'tools/list', note, marked: true });
  void session.close();
  return listing?.status === 401 || listing?.status === 403 ? listing : probe;
}

export function isEndedByPeer({ failure, status }: Exchange): boolean {
  return status === undefined && (failure?.kind === 'broken' || /^ERR_SSL.*ALERT/.test(failure?.code ?? ''));
}

async function tryWithoutOurToken(live: HttpServer, as: Identity, note: string, scan: Scan): Promise<Admission> {
  const given: Route = { url: live.url, credentials: scan.target.credentials };
  // A bad token takes the place of the good one. With no good one, it takes the place of every known credential.
  const route = as === 'anonymous' || !given.credentials.tokens.token ? withoutKnownSecrets(given) : given;
  const sendBy = async ({ url, credentials }: Route, words: string): Promise<Exchange> => {
    const own = extrasOf(given).length > 0 ? await connect({ kind: 'http', url }, scan, credentials) : undefined;
    return sendAs(live, as, words, own?.connector);
  };

  const probe = await sendBy(route, note);
  const hasLostCertificate = route.credentials.clientCertificate !== given.credentials.clientCertificate;
  if (hasLostCertificate && isEndedByPeer(probe)) return { control: live.base, probe, isRefusedByTls: true };
  requireAnswer(probe);
  const extras = extrasOf(route);
  if (!probe.isServed || extras.length === 0) return { control: live.base, probe };

  const alone = hasKeyInPath(route.url)
    ? []
    : [await sendBy(withoutExtras(route), `${note}, and no query or extra header`)];
  const served = alone.find((exchange) => exchange.isServed);
  if (served) return { control: live.base, probe: served };
  const message = `${probe.label} was served, but ${listSome(extras)} may be what let it in.`;
  return halt(undecided(message, 'a URL and headers that hold no credential', probe, ...alone));
}

/** The base request with no credential. */
export const anonymousRequest: Source<Admission> = source({
  needs: { httpServer },
  async collect({ httpServer: live }, scan) {
    const isSessionAlone =
      hasSessions(live) && extrasOf({ url: live.url, credentials: scan.target.credentials }).length === 0;
    // A server that checks the token only when a session opens takes the session id for a credential.
    const note = 'with no credential, in a session that a token opened';
    const [outside, inside] = await Promise.all([
      tryWithoutOurToken(live, 'anonymous', 'with no credential', scan),
      isSessionAlone ? live.session.send({ method: live.baseMethod, as: 'anonymous', note }) : undefined,
    ]);
    return inside?.isServed && !outside.probe.isServed ? { ...outside, probe: inside } : outside;
  },
});

/** The base request with a bearer value that nobody issued. */
export const randomTokenRequest: Source<Admission> = source({
  needs: { httpServer },
  collect: ({ httpServer: live }, scan) =>
    tryWithoutOurToken(live, { bearer: randomHex(24) }, 'with a random token', scan),
});

/** The base request with this token in place of the first identity's, and all else unchanged. */
export async function tryToken(live: HttpServer, as: Identity, note: string, scan: Scan): Promise<Admission> {
  const probe = await sendAs(live, as, note);
  requireAnswer(probe);
  // The random token halts if something besides the token is enough to get in.
  if (probe.isServed) await scan.get(randomTokenRequest);
  return { control: live.base, probe };
}

const NOTES = {
  otherToken: "with the second identity's token",
  lowScopeToken: 'with the low-scope token',
  expiredToken: 'with an expired token',
  wrongAudienceToken: 'with a token for another audience',
};

/** The server turned it away: 401, 403, or a TLS handshake that it ended. */
export function isRefused({ probe, isRefusedByTls = false }: Admission): boolean {
  return isRefusedByTls || probe.status === 401 || probe.status === 403;
}

/** The base request with another of the operator's tokens. */
export const requestWithToken = sourcePerKey((key: keyof typeof NOTES) =>
  source({
    needs: { httpServer, token: givenToken(key) },
    announce: ({ credentials, endpoint }) =>
      key === 'wrongAudienceToken' && credentials.tokens[key] && endpoint?.kind === 'http'
        ? 'send the token for another audience, which should set off your alert'
        : undefined,
    collect: ({ httpServer: live }, scan): Promise<Admission> => tryToken(live, key, NOTES[key], scan),
  }),
);
