import { setTimeout as sleep } from 'node:timers/promises';
import { madeUpName } from './call.ts';
import type { Connector } from './connector.ts';
import type { Exchange } from './exchange.ts';
import { agreedRevision, CODE, hasKnownCode, hasModernCode, NEWEST_LEGACY, offersModern } from './revisions.ts';
import type { Session } from './session.ts';

/** Some legacy stdio servers never answer a method that they do not know. */
const DISCOVER_WAIT_MS = 2000;
/** Others answer nothing more after one. That looks like a slow start, which gets this share of the deadline. */
const SHARE_FOR_BOTH = 1 / 4;
const QUICK_ANSWER_MS = 500;
const OPENING = { marked: true, once: true };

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

export async function greet(connector: Connector): Promise<Greeting> {
  if (connector.endpoint.kind === 'stdio') return greetOverStdio(connector);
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
  const isModern = [discover, initialize].some(hasModernCode);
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
  const isModernRefusal = hasModernCode(listing) || (status === 404 && error?.code === CODE.methodNotFound);
  return !leavesEraOpen(listing) && !isModernRefusal;
}

/** Asks one process both ways, and asks again in a new one wherever the first question may have swayed the answer. */
async function greetOverStdio(connector: Connector): Promise<Greeting> {
  let session = await connector.open('stdio');
  const openAnew = async (): Promise<Session> => {
    await session.close();
    session = await connector.open('stdio');
    return session;
  };

  const { timeoutMs, retries } = connector.context;
  const giveUpMs = Math.max(timeoutMs, (retries.endsAt - Date.now()) * SHARE_FOR_BOTH);
  let both = await askBothWays(session, giveUpMs);
  let initialize = both.initialize ?? (await (await openAnew()).offer(NEWEST_LEGACY, OPENING));
  if (!both.discover.response && Date.now() - initialize.sentAt > giveUpMs / 2 && !initialize.failure) {
    // The first process was only slow to start.
    both = await askBothWays(await openAnew(), retries.endsAt - Date.now());
    initialize = both.initialize ?? initialize;
  }
  let { discover } = both;
  if (!both.isDiscoverConclusive && !initialize.failure) {
    discover = await (await openAnew()).send({ method: 'server/discover', ...OPENING });
  }

  if (offersModern(discover))
    return { session: session.era === 'modern' ? session : await openAnew(), discover, initialize };
  if (!agreedRevision(initialize)) return { discover, initialize };
  if (session.accepted) return session.confirm().then(() => ({ session, discover, initialize }));
  const handshake = await (await openAnew()).initialize(NEWEST_LEGACY, OPENING);
  return { session: agreedRevision(handshake) ? session : undefined, discover, initialize: handshake };
}

interface Answers {
  discover: Exchange;
  isDiscoverConclusive: boolean;
  /** Only if it was accepted. */
  initialize?: Exchange;
}

async function askBothWays(session: Session, giveUpMs: number): Promise<Answers> {
  const discovery = session.hold({ method: 'server/discover', ...OPENING });
  const discover = discovery.exchange;
  const giveUp = setTimeout(() => discover.isOpen && void session.close(), giveUpMs);
  await Promise.race([discovery.done, sleep(DISCOVER_WAIT_MS, undefined, { ref: false })]);
  const initialize = discover.failure ? undefined : await session.offer(NEWEST_LEGACY, OPENING);
  clearTimeout(giveUp);

  const wasAnsweredFirst = discover.response !== undefined;
  const isAccepted = initialize !== undefined && agreedRevision(initialize) !== undefined;
  if (isAccepted && discover.isOpen && (await isOnlySlowToDiscover(session)))
    await discovery.until(({ isOpen }) => !isOpen);
  const isIgnored = (await discovery.staysOpenFor(isAccepted ? 0 : QUICK_ANSWER_MS)) && isAccepted;
  discovery.end();
  return {
    discover,
    // A refusal that comes after the handshake may owe to it.
    isDiscoverConclusive: wasAnsweredFirst || isIgnored || offersModern(discover),
    initialize: isAccepted ? initialize : undefined,
  };
}

/** A server that refuses an unknown method at once, but not `server/discover`, is working on an answer to that. */
async function isOnlySlowToDiscover(session: Session): Promise<boolean> {
  const held = [madeUpName(), 'server/discover'].map((method) => session.hold({ method, once: true }));
  const [ignoresUnknown, isWorking] = await Promise.all(held.map((pending) => pending.staysOpenFor(QUICK_ANSWER_MS)));
  for (const pending of held) pending.end();
  return !ignoresUnknown && isWorking === true;
}
