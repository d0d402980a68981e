/** Probes that could upset a session, or that open one, and so cannot use the shared one. */

import pLimit from 'p-limit';
import { source } from '../../define/source.ts';
import { errored, halt } from '../../model/verdict.ts';
import type { Call } from '../../protocol/call.ts';
import type { Loan, ProcessOptions } from '../../protocol/connector.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import type { ProcessNeed } from '../../protocol/process-queue.ts';
import { agreedRevision } from '../../protocol/revisions.ts';
import type { Session } from '../../protocol/session.ts';
import type { StdioProcess } from '../../protocol/stdio.ts';
import { requireServed } from '../server/answers.ts';
import { type Server, server } from '../server/server.ts';

/** A process may ignore a second handshake. */
const REPEAT_TIMEOUT_MS = 2000;

/** The sole use of a stdio server's process, for the time of some work. */
export async function withProcess<T>(
  { connector }: Server,
  need: ProcessNeed,
  use: (loan: Loan) => Promise<T>,
  options?: ProcessOptions,
): Promise<T> {
  const loan = await connector.borrowProcess(need, options);
  if (!loan) halt(errored(`The server was not started again: ${String(connector.context.signal.reason)}.`));
  try {
    return await use(loan);
  } finally {
    await loan.session.close();
  }
}

/** Does some work in a new session, and then closes it. On stdio, that starts a process. */
export async function inNewSession<T>(
  live: Server,
  options: Pick<Call, 'as' | 'capabilities'>,
  use: (session: Session) => Promise<T>,
): Promise<T> {
  const { session, handshake } = await live.openSession(options);
  try {
    if (handshake) requireServed(handshake);
    return await use(session);
  } finally {
    await session.close();
  }
}

/**
 * Does some work that could upset a session, in one that no other probe uses, and then closes it. On stdio it takes
 * over the shared session's process once that is idle, and the shared session starts another if it needs one.
 */
export function inOwnSession<T>(live: Server, use: (own: Session) => Promise<T>, options?: ProcessOptions): Promise<T> {
  if (live.transport !== 'stdio') return inNewSession(live, {}, use);
  const { era, revision, control } = live.session;
  const work = async ({ session, isNew }: Loan): Promise<T> => {
    Object.assign(session, { era, revision });
    if (isNew && era === 'legacy') requireServed(await session.initialize(revision));
    if (isNew && era === 'modern') requireServed(await session.send({ method: live.baseMethod }));
    session.control = control;
    return use(session);
  };
  return withProcess(live, 'opened', work, { ...options, openedBy: live.session });
}

export type Offer = (revision: string, call?: Partial<Call>) => Promise<Exchange>;

/** Gives the answer that a new client would get to an `initialize`, and leaves no session behind. */
export const handshakeProbe = source({
  needs: { server },
  collect({ server: live }): Offer {
    if (live.transport === 'stdio') return offerOverStdio(live);
    return async (revision, call) => {
      const session = await live.connector.open(live.transport);
      return session.offer(revision, call).finally(() => void session.close());
    };
  },
});

/** Asks the running process, and starts a new one only if the answer may owe to what that process heard before. */
function offerOverStdio(live: Server): Offer {
  const oneAtATime = pLimit(1);
  /** Those that have agreed to one revision after another, and so are known to judge each handshake anew. */
  const negotiating = new WeakSet<StdioProcess>();

  return (revision, call) => {
    const askRunning = async ({ session, process, isNew }: Loan): Promise<Exchange | undefined> => {
      const { hasServed, revision: before } = process;
      const answer = await session.offer(revision, { ...call, timeoutMs: hasServed ? REPEAT_TIMEOUT_MS : undefined });
      const agreed = agreedRevision(answer);
      if (agreed && before && agreed !== before) negotiating.add(process);
      const isConclusive = agreed
        ? agreed !== before || negotiating.has(process) || (agreed === revision && !call?.params)
        : answer.error !== undefined && (!hasServed || negotiating.has(process));
      return isNew || isConclusive ? answer : undefined;
    };
    const askNew = ({ session }: Loan): Promise<Exchange> => session.offer(revision, call);
    return oneAtATime(async () => (await withProcess(live, 'any', askRunning)) ?? withProcess(live, 'new', askNew));
  };
}
