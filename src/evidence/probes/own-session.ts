import { errored, halt } from '../../model/verdict.ts';
import type { Call } from '../../protocol/call.ts';
import type { Loan, ProcessOptions } from '../../protocol/connector.ts';
import type { ProcessNeed } from '../../protocol/process-queue.ts';
import type { Session } from '../../protocol/session.ts';
import { requireServed } from '../server/answers.ts';
import type { Server } from '../server/server.ts';

/** The sole use of a stdio server's process, for the time of some work. */
export async function withProcess<T>(
  { connector }: Server,
  need: ProcessNeed,
  use: (loan: Loan) => Promise<T>,
  options?: ProcessOptions,
): Promise<T> {
  const loan = await connector.borrowProcess(need, options);
  if (!loan) halt(errored(`The server was not started again: ${String(connector.wire.signal.reason)}.`));
  try {
    return await use(loan);
  } finally {
    await loan.session.close();
  }
}

/**
 * Does some work that could upset a session, in one that no other probe uses, and then closes it. On stdio it takes
 * over the shared session's process once that is idle, and the shared session starts another if it needs one.
 */
export async function inOwnSession<T>(
  live: Server,
  use: (session: Session) => Promise<T>,
  { as, onLine }: Pick<Call, 'as'> & Pick<ProcessOptions, 'onLine'> = {},
): Promise<T> {
  if (live.transport === 'stdio') {
    const { era, revision, control } = live.session;
    const work = async ({ session, isNew }: Loan): Promise<T> => {
      Object.assign(session, { era, revision });
      if (isNew)
        requireServed(
          await (era === 'legacy' ? session.initialize(revision) : session.send({ method: live.baseMethod })),
        );
      session.control = control;
      return use(session);
    };
    return withProcess(live, 'opened', work, { openedBy: live.session, onLine });
  }
  const { session, handshake } = await live.openSession({ as });
  try {
    if (handshake) requireServed(handshake);
    return await use(session);
  } finally {
    await session.close();
  }
}
