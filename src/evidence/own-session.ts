import type { Session } from '../protocol/session.ts';
import { requireServed } from './probes.ts';
import type { Server } from './server.ts';

/** Does some work in a session, or on stdio a process, that no other probe uses, and then closes it. */
export async function inOwnSession<T>(
  live: Server,
  use: (session: Session) => Promise<T>,
  options?: Parameters<Server['openSession']>[0],
): Promise<T> {
  const { session, handshake } = await live.openSession(options);
  try {
    if (handshake) requireServed(handshake);
    return await use(session);
  } finally {
    await session.close();
  }
}
