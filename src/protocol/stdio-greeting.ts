import { setTimeout as sleep } from 'node:timers/promises';
import type { Connector } from './connector.ts';
import type { Exchange } from './exchange.ts';
import type { Greeting } from './greeting.ts';
import { agreedRevision, NEWEST_LEGACY, offersModern } from './revisions.ts';
import type { Session } from './session.ts';

/** Some legacy servers never answer a method that they do not know. */
const DISCOVER_WAIT_MS = 2000;
/** Others answer nothing more after one. That looks like a slow start, which gets this share of the deadline. */
const SHARE_FOR_BOTH = 1 / 6;
const OPENING = { marked: true, once: true };

/** Asks one process both ways, and asks again in a new one wherever the first question may have swayed the answer. */
export async function greetOverStdio(connector: Connector): Promise<Greeting> {
  let session = await connector.open('stdio');
  const openAnew = async (): Promise<Session> => {
    await session.close();
    session = await connector.open('stdio');
    return session;
  };

  const both = await askBothWays(session, connector);
  let { discover } = both;
  const initialize = both.initialize ?? (await (await openAnew()).offer(NEWEST_LEGACY, OPENING));
  if (!both.isDiscoverConclusive && !initialize.failure) {
    discover = await (await openAnew()).send({ method: 'server/discover', ...OPENING });
  }

  if (offersModern(discover))
    return { session: session.era === 'modern' ? session : await openAnew(), discover, initialize };
  if (!agreedRevision(initialize)) return { discover, initialize };
  if (session.era === 'legacy') return session.confirm().then(() => ({ session, discover, initialize }));
  const handshake = await (await openAnew()).initialize(NEWEST_LEGACY, OPENING);
  return { session: agreedRevision(handshake) ? session : undefined, discover, initialize: handshake };
}

interface Answers {
  discover: Exchange;
  isDiscoverConclusive: boolean;
  /** Only if it was accepted. */
  initialize?: Exchange;
}

async function askBothWays(session: Session, { wire }: Connector): Promise<Answers> {
  const discovery = session.hold({ method: 'server/discover', ...OPENING });
  const discover = discovery.exchange;
  const patienceMs = Math.max(wire.timeoutMs, (wire.retries.endsAt - Date.now()) * SHARE_FOR_BOTH);
  const giveUp = setTimeout(() => discover.isOpen && void session.close(), patienceMs);
  await Promise.race([discovery.done, sleep(DISCOVER_WAIT_MS, undefined, { ref: false })]);
  const initialize = discover.failure ? undefined : await session.offer(NEWEST_LEGACY, OPENING);
  clearTimeout(giveUp);

  const wasAnsweredFirst = discover.response !== undefined;
  const isAccepted = initialize !== undefined && agreedRevision(initialize) !== undefined;
  const isIgnored = (await discovery.staysOpenFor(DISCOVER_WAIT_MS / 4)) && isAccepted;
  discovery.end();
  return {
    discover,
    // A refusal that comes after the handshake may owe to it.
    isDiscoverConclusive: wasAnsweredFirst || isIgnored || offersModern(discover),
    initialize: isAccepted ? initialize : undefined,
  };
}
