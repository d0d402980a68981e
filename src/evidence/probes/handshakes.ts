/** Probes that consist of one `initialize`. */
import pLimit from 'p-limit';
import { source } from '../../define/source.ts';
import type { Call } from '../../protocol/call.ts';
import type { Loan } from '../../protocol/connector.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { agreedRevision } from '../../protocol/revisions.ts';
import type { StdioProcess } from '../../protocol/stdio.ts';
import { type Server, server } from '../server/server.ts';
import { withProcess } from './own-session.ts';

/** A process may ignore a second handshake. */
const REPEAT_TIMEOUT_MS = 2000;

export type Offer = (revision: string, call?: Partial<Call>) => Promise<Exchange>;

/** Gives the answer that a new client would get to an `initialize`, and leaves no session behind. */
export const handshakeProbe = source({
  needs: { server },
  collect: ({ server: live }): Offer => (live.transport === 'stdio' ? overStdio(live) : overHttp(live)),
});

function overHttp({ connector, transport }: Server): Offer {
  return async (revision, call) => {
    const session = await connector.open(transport);
    return session.offer(revision, call).finally(() => void session.close());
  };
}

/** Asks the running process, and starts a new one only if the answer may owe to what that process heard before. */
function overStdio(live: Server): Offer {
  const oneAtATime = pLimit(1);
  /** Those that have agreed to one revision after another, and so are known to judge each handshake anew. */
  const negotiating = new WeakSet<StdioProcess>();

  const ask = async (
    { session, process, isNew }: Loan,
    revision: string,
    call?: Partial<Call>,
  ): Promise<Exchange | undefined> => {
    const { hasServed, revision: before } = process;
    const answer = await session.offer(revision, { ...call, timeoutMs: hasServed ? REPEAT_TIMEOUT_MS : undefined });
    const agreed = agreedRevision(answer);
    if (agreed && before && agreed !== before) negotiating.add(process);
    const isConclusive = agreed
      ? agreed !== before || negotiating.has(process) || (agreed === revision && !call?.params)
      : answer.error !== undefined && (!hasServed || negotiating.has(process));
    return isNew || isConclusive ? answer : undefined;
  };

  return (revision, call) =>
    oneAtATime(async () => {
      const inRunning = await withProcess(live, 'any', (loan) => ask(loan, revision, call));
      return inRunning ?? withProcess(live, 'new', ({ session }) => session.offer(revision, call));
    });
}
