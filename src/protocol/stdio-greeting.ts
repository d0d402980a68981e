import { setTimeout as sleep } from 'node:timers/promises';
import { madeUpName } from './call.ts';
import type { Connector } from './connector.ts';
import type { Exchange } from './exchange.ts';
import type { Greeting } from './greeting.ts';
import { agreedRevision, NEWEST_LEGACY, offersModern } from './revisions.ts';
import type { Session } from './session.ts';

/** Some legacy servers never answer a method that they do not know. */
const DISCOVER_WAIT_MS = 2000;
/** Others answer nothing more after one. That looks like a slow start, which gets this share of the deadline. */
const SHARE_FOR_BOTH = 1 / 4;
const QUICK_ANSWER_MS = 500;
const OPENING = { marked: true, once: true };

/** Asks one process both ways, and asks again in a new one wherever the first question may have swayed the answer. */
export async function greetOverStdio(connector: Connector): Promise<Greeting> {
  let session = await connector.open('stdio');
  const openAnew = async (): Promise<Session> => {
    await session.close();
    session = await connector.open('stdio');
    return session;
  };

  const { timeoutMs, retries } = connector.wire;
  const patienceMs = Math.max(timeoutMs, (retries.endsAt - Date.now()) * SHARE_FOR_BOTH);
  let both = await askBothWays(session, patienceMs);
  let initialize = both.initialize ?? (await (await openAnew()).offer(NEWEST_LEGACY, OPENING));
  if (!both.discover.response && Date.now() - initialize.sentAt > patienceMs / 2 && !initialize.failure) {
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
  if (session.hasAgreed) return session.confirm().then(() => ({ session, discover, initialize }));
  const handshake = await (await openAnew()).initialize(NEWEST_LEGACY, OPENING);
  return { session: agreedRevision(handshake) ? session : undefined, discover, initialize: handshake };
}

interface Answers {
  discover: Exchange;
  isDiscoverConclusive: boolean;
  /** Only if it was accepted. */
  initialize?: Exchange;
}

async function askBothWays(session: Session, patienceMs: number): Promise<Answers> {
  const discovery = session.hold({ method: 'server/discover', ...OPENING });
  const discover = discovery.exchange;
  const giveUp = setTimeout(() => discover.isOpen && void session.close(), patienceMs);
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
  const flights = [madeUpName(), 'server/discover'].map((method) => session.hold({ method, once: true }));
  const [ignoresUnknown, isWorking] = await Promise.all(flights.map((flight) => flight.staysOpenFor(QUICK_ANSWER_MS)));
  for (const flight of flights) flight.end();
  return !ignoresUnknown && isWorking === true;
}
