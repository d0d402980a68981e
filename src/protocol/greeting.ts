import type { Connector } from './connector.ts';
import type { Exchange } from './exchange.ts';
import { agreedRevision, CODE, hasKnownCode, NEWEST_LEGACY, offersModern } from './revisions.ts';
import type { Session } from './session.ts';
import { greetOverStdio } from './stdio-greeting.ts';

const MODERN_CODES: unknown[] = [CODE.headerMismatch, CODE.missingCapability, CODE.unsupportedVersion];

/** How a server answered the opening of each era. */
export interface Greeting {
  /** In the server's newest era; undefined if it accepted neither opening. */
  session?: Session;
  discover: Exchange;
  /** Always tried: `supportedVersions` does not reveal a legacy side. */
  initialize: Exchange;
}

/** A reply that cannot tell whether the server speaks the revision that was tried. */
export function leavesEraOpen(exchange: Exchange): boolean {
  return exchange.is('unanswered') || (exchange.status ?? 0) >= 500;
}

/** No retry has been made for it, and it is not how legacy servers usually turn down `server/discover`. */
function isVagueRefusal(discover: Exchange): boolean {
  return !discover.result && !leavesEraOpen(discover) && discover.status !== 400 && !hasKnownCode(discover);
}

export function greet(connector: Connector): Promise<Greeting> {
  return connector.endpoint.kind === 'http' ? greetOverHttp(connector) : greetOverStdio(connector);
}

async function greetOverHttp(connector: Connector): Promise<Greeting> {
  const [modern, legacy] = await Promise.all([connector.open('streamable-http'), connector.open('streamable-http')]);
  const [firstDiscover, initialize] = await Promise.all([
    modern.send({ method: 'server/discover', marked: true }),
    legacy.offer(NEWEST_LEGACY, { marked: true }),
  ]);
  const isWorthRepeating = agreedRevision(initialize) !== undefined && isVagueRefusal(firstDiscover);
  const discover = isWorthRepeating ? await modern.send({ method: 'server/discover', marked: true }) : firstDiscover;
  const noSession = { discover, initialize };
  if (offersModern(discover)) return { session: modern, discover, initialize };
  // A modern server must not be graded as a legacy one for want of an answer.
  if (discover.is('unanswered') || (leavesEraOpen(discover) && !(await showsNoModernSide(modern)))) return noSession;
  if (agreedRevision(initialize)) return legacy.confirm().then(() => ({ session: legacy, discover, initialize }));
  const isModern = [discover, initialize].some(({ error }) => MODERN_CODES.includes(error?.code));
  if (isModern || ![400, 404, 405].includes(initialize.status ?? 0)) return noSession;

  const streamed = await connector.open('http+sse');
  const handshake = await streamed.initialize(NEWEST_LEGACY, { marked: true });
  return agreedRevision(handshake) ? { session: streamed, discover, initialize: handshake } : noSession;
}

/** Some legacy servers crash on a method that they do not know, so this asks with one that they do. */
async function showsNoModernSide(modern: Session): Promise<boolean> {
  const listing = await modern.send({ method: 'tools/list', note: 'to tell the revision' });
  const { result, error, status } = listing;
  if (result) return !('resultType' in result);
  const isModernRefusal = MODERN_CODES.includes(error?.code) || (status === 404 && error?.code === CODE.methodNotFound);
  return !leavesEraOpen(listing) && !isModernRefusal;
}
