/** Whom the server lets in: the base request without a credential, or with one that it should refuse. */
import { halt, listSome, type Scan, type Source, source, sourcePerKey, undecided } from '../check.ts';
import { randomHex } from '../protocol/call.ts';
import type { Connector } from '../protocol/connector.ts';
import type { EventStreamTransport } from '../protocol/event-stream.ts';
import type { Exchange } from '../protocol/exchange.ts';
import type { Identity } from '../protocol/http.ts';
import { looksLikeKey } from '../settings/addresses.ts';
import type { Credentials } from '../settings/credentials.ts';
import { isSecretName } from '../settings/secrets.ts';
import { connect } from './connection.ts';
import { givenToken } from './identities.ts';
import { type Comparison, isServed, requireAnswer } from './probes.ts';
import { type HttpServer, httpServer } from './server.ts';

/** A probe that was served owes that to no other credential: where one could explain it, the source is undecided. */
export interface Admission extends Comparison {
  /** It went without the operator's client certificate, and the server ended the TLS handshake. */
  isRefusedByTls: boolean;
}

interface Route {
  url: URL;
  credentials: Credentials;
}

/** What goes along with a request besides its token, and might be what lets it in. */
export function companionsOf({ url, credentials }: Route): string[] {
  const headers = Object.keys({ ...credentials.plainHeaders, ...credentials.secretHeaders });
  return [
    ...(hasKeyInPath(url) ? ['a key-like part of the path'] : []),
    ...(url.search ? ["the URL's query"] : []),
    ...headers.map((name) => `the header ${name}`),
    ...(credentials.clientCertificate ? ['the client certificate'] : []),
  ];
}

function hasKeyInPath({ pathname }: URL): boolean {
  return pathname.split('/').some(looksLikeKey);
}

function withoutKnownSecrets({ url, credentials }: Route): Route {
  const cleaned = new URL(url);
  for (const name of url.searchParams.keys()) if (isSecretName(name)) cleaned.searchParams.delete(name);
  return { url: cleaned, credentials: { ...credentials, secretHeaders: {}, clientCertificate: undefined } };
}

function bare({ url, credentials: { tokens, ca } }: Route): Route {
  return { url: new URL(url.origin + url.pathname), credentials: { tokens, ca, secretHeaders: {}, plainHeaders: {} } };
}

function hasSessions({ session, transport }: HttpServer): boolean {
  return session.id !== undefined || transport === 'http+sse';
}

/** The request that settled it. Ours is another caller's session, so where there are sessions this opens its own. */
async function knock(live: HttpServer, connector: Connector, as: Identity, note: string): Promise<Exchange> {
  const session = await connector.open(live.transport, { as });
  try {
    if (session.transport.name === 'http+sse') {
      const { exchange } = (session.transport as EventStreamTransport).stream;
      if (!exchange.isOpen) return exchange;
    }
    if (hasSessions(live)) {
      const handshake = await session.initialize(live.session.revision, { note, marked: true });
      if (!isServed(handshake)) return handshake;
    } else {
      Object.assign(session, { era: live.era, revision: live.session.revision });
    }
    return await session.send({ method: live.baseMethod, note, marked: true });
  } finally {
    void session.close();
  }
}

/** Sends the base request as someone else. */
export async function tryAs(live: HttpServer, as: Identity, note: string, scan: Scan): Promise<Admission> {
  const given: Route = { url: live.url, credentials: scan.target.credentials };
  // A bad token takes the place of the good one. With no good one, it takes the place of every known credential.
  const route = as === 'anonymous' || !given.credentials.tokens.token ? withoutKnownSecrets(given) : given;
  const reach = async ({ url, credentials }: Route): Promise<Connector> =>
    companionsOf(given).length === 0
      ? live.connector
      : (await connect({ kind: 'http', url }, scan, credentials)).connector;

  let probe = await knock(live, await reach(route), as, note);
  const isRefusedByTls =
    route.credentials.clientCertificate !== given.credentials.clientCertificate && isEndedByPeer(probe);
  if (!isRefusedByTls) requireAnswer(probe);

  const companions = companionsOf(route);
  if (isServed(probe) && companions.length > 0) {
    const alone = hasKeyInPath(route.url)
      ? undefined
      : await knock(live, await reach(bare(route)), as, `${note}, bare`);
    if (!alone || !isServed(alone)) {
      const message = `${probe.label} was served, but ${listSome(companions)} may be what let it in.`;
      halt(undecided(message, 'a URL and headers that hold no credential', probe, ...(alone ? [alone] : [])));
    }
    probe = alone;
  }
  return { control: live.base, probe, isRefusedByTls };
}

function isEndedByPeer({ failure, status }: Exchange): boolean {
  return status === undefined && (failure?.kind === 'broken' || /^ERR_SSL.*ALERT/.test(failure?.code ?? ''));
}

/** The base request with no credential. */
export const anonymousRequest: Source<Admission> = source({
  needs: { httpServer },
  collect: ({ httpServer: live }, scan) => tryAs(live, 'anonymous', 'with no credential', scan),
});

/** The base request with a bearer value that nobody issued. */
export const randomTokenRequest: Source<Admission> = source({
  needs: { httpServer },
  collect: ({ httpServer: live }, scan) => tryAs(live, { bearer: randomHex(24) }, 'with a random token', scan),
});

const NOTES = {
  otherToken: "with the second identity's token",
  lowScopeToken: 'with the low-scope token',
  expiredToken: 'with an expired token',
  wrongAudienceToken: 'with a token for another audience',
};

/** The base request with another of the operator's tokens. */
export const requestWithToken = sourcePerKey((key: keyof typeof NOTES) =>
  source({
    needs: { httpServer, token: givenToken(key) },
    announce: ({ credentials }) =>
      key === 'wrongAudienceToken' && credentials.tokens[key]
        ? 'send the token for another audience, which should set off your alert'
        : undefined,
    collect: ({ httpServer: live }, scan): Promise<Admission> => tryAs(live, key, NOTES[key], scan),
  }),
);
