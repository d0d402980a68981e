/** Whom the server lets in: requests without a credential, or with one that it should refuse. */

import { type Attempt, attempt, haltedBy, type Scan, type Source, source, sourcePerKey } from '../../define/source.ts';
import { halt, undecided, type Verdict } from '../../model/verdict.ts';
import { listSome } from '../../model/words.ts';
import { randomHex } from '../../protocol/call.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import type { Identity } from '../../protocol/http.ts';
import { gotThrough } from '../probes/doors.ts';
import { type Comparison, requireAnswer } from '../server/answers.ts';
import { httpServer } from '../server/server.ts';
import { type Entrance, mainEntrance, otherEntrances } from './entrances.ts';
import { givenToken } from './identities.ts';
import { givenRoute, hasKeyInPath, routeWithoutExtras, routeWithoutKnownSecrets } from './routes.ts';
import { acceptedJwt, withAlteredSignature } from './signature.ts';

/** If another credential could explain why the probe was served, the source halts as undecided. */
export interface Admission extends Comparison, Pick<Entrance, 'isInner' | 'mayBeRefused'> {
  /** It went without the operator's client certificate, and the server ended the TLS handshake. */
  isRefusedByTls?: boolean;
  /** It was served, and so is a caller with a random token or none: no token is checked there at all. */
  isUnguarded?: boolean;
}

/** One caller at every door, the main one first. */
export interface Admissions {
  tried: Attempt<Admission>[];
  /** For the doors that may or may not be served. */
  unread: Verdict[];
}

/** Sends a caller through an entrance. `rank` is its place in `Admissions.tried`. */
type Visit = (entrance: Entrance, rank: number, scan: Scan) => Promise<Admission>;

interface Caller {
  /** The base request in the server's newest era. */
  atMainDoor: Source<Admission>;
  atEveryDoor: Source<Admissions>;
}

function attempted(work: Promise<Admission>): Promise<Attempt<Admission>> {
  return work.then((value) => ({ value }), haltedBy);
}

/** `condition` halts if there is no such caller. */
function caller(visit: Visit, condition: Source<unknown> = httpServer): Caller {
  const atMainDoor = source({
    needs: { httpServer, condition },
    collect: ({ httpServer: live }, scan) => visit(mainEntrance(live), 0, scan),
  });
  const elsewhere = source({
    needs: { httpServer, condition, otherEntrances },
    async collect({ otherEntrances: { entrances, unread } }, scan): Promise<Admissions> {
      const tried = await Promise.all(entrances.map((entrance, index) => attempted(visit(entrance, index + 1, scan))));
      return { tried, unread };
    },
  });
  const atEveryDoor = source({
    needs: { main: attempt(atMainDoor), elsewhere },
    collect: ({ main, elsewhere: { tried, unread } }): Admissions => ({ tried: [main, ...tried], unread }),
  });
  return { atMainDoor, atEveryDoor };
}

export function isEndedByPeer({ failure, status }: Exchange): boolean {
  return status === undefined && (failure?.kind === 'broken' || /^ERR_SSL.*ALERT/.test(failure?.code ?? ''));
}

async function tryWithoutOurToken(entrance: Entrance, as: Identity, note: string, scan: Scan): Promise<Admission> {
  const { control, isInner, mayBeRefused, hasFixedRoute, send } = entrance;
  const { tokens, clientCertificate } = scan.target.credentials;
  // A bad token takes the place of the good one. With no good one, it takes the place of every known credential.
  const keepsSecrets = hasFixedRoute || (as !== 'anonymous' && tokens.token !== undefined);
  const { url, credentials, extras, connector } = await scan.get(keepsSecrets ? givenRoute : routeWithoutKnownSecrets);

  const probe = await send(as, note, connector);
  const hasLostCertificate = clientCertificate && (as === 'anonymous' || !credentials.clientCertificate);
  if (hasLostCertificate && isEndedByPeer(probe)) return { control, probe, isRefusedByTls: true };
  requireAnswer(probe);
  if (!gotThrough(probe)) return { control, probe, isInner, mayBeRefused };
  if (extras.length === 0) return { control, probe, isUnguarded: true };

  const bare = hasFixedRoute || hasKeyInPath(url) ? undefined : await scan.get(routeWithoutExtras);
  const alone = bare ? [await send(as, `${note}, and no query or extra header`, bare.connector)] : [];
  const served = alone.find(gotThrough);
  if (served) return { control, probe: served, isUnguarded: true };
  const message = `${probe.label} was served, but ${listSome(extras)} may be what let it in.`;
  return halt(undecided(message, 'a URL and headers that hold no credential', probe, ...alone));
}

const anonymous = caller((entrance, _, scan) => tryWithoutOurToken(entrance, 'anonymous', 'with no credential', scan));

const random = caller((entrance, _, scan) =>
  tryWithoutOurToken(entrance, { bearer: randomHex(24) }, 'with a random token', scan),
);

/** The base request with no credential. */
export const anonymousRequest = anonymous.atMainDoor;
export const anonymousAtEveryDoor = anonymous.atEveryDoor;

/** The base request with a bearer value that nobody issued. */
export const randomTokenRequest = random.atMainDoor;
export const randomTokenAtEveryDoor = random.atEveryDoor;

/** With this token in place of the first identity's, and all else unchanged. */
function withToken(identityOf: (scan: Scan) => Identity, note: string): Visit {
  return async ({ control, isInner, mayBeRefused, send }, rank, scan) => {
    const probe = await send(identityOf(scan), note);
    requireAnswer(probe);
    if (!gotThrough(probe)) return { control, probe, isInner, mayBeRefused };
    // The random token halts if something besides the token is enough to get in.
    const stranger =
      rank === 0 ? await scan.get(attempt(randomTokenRequest)) : (await scan.get(randomTokenAtEveryDoor)).tried[rank];
    if (stranger?.halted) halt(stranger.halted);
    return { control, probe, isUnguarded: stranger?.value.isUnguarded };
  };
}

function alteredToken({ target, secrets }: Scan): Identity {
  const bearer = withAlteredSignature(target.credentials);
  // It is the good token but for one character.
  secrets.add(bearer);
  return { bearer };
}

/** Our own JWT with its signature altered. Not applicable without one. */
export const alteredTokenAtEveryDoor = caller(
  withToken(alteredToken, "with our token's signature altered"),
  acceptedJwt,
).atEveryDoor;

const NOTES = {
  otherToken: "with the second identity's token",
  lowScopeToken: 'with the low-scope token',
  expiredToken: 'with an expired token',
  wrongAudienceToken: 'with a token for another audience',
};

type OtherToken = keyof typeof NOTES;

const announcedToken = sourcePerKey((key: OtherToken) =>
  source({
    needs: { token: givenToken(key) },
    announce: ({ credentials, endpoint }) =>
      key === 'wrongAudienceToken' && credentials.tokens[key] && endpoint?.kind === 'http'
        ? 'send the token for another audience, which should set off your alert'
        : undefined,
    collect: ({ token }) => token,
  }),
);

const HOLDERS = Object.fromEntries(
  (Object.keys(NOTES) as OtherToken[]).map((key) => [
    key,
    caller(
      withToken(() => key, NOTES[key]),
      announcedToken(key),
    ),
  ]),
) as Record<OtherToken, Caller>;

/** The base request with another of the operator's tokens. */
export function requestWithToken(key: OtherToken): Source<Admission> {
  return HOLDERS[key].atMainDoor;
}

export function tokenAtEveryDoor(key: OtherToken): Source<Admissions> {
  return HOLDERS[key].atEveryDoor;
}

/** The server turned it away: 401, 403, or a TLS handshake that it ended. */
export function isRefused({ probe, isRefusedByTls = false }: Admission): boolean {
  return isRefusedByTls || (!probe.isServed && (probe.status === 401 || probe.status === 403));
}

export { sessionFor } from './entrances.ts';
