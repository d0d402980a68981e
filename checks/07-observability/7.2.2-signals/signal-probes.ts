/** A cancellation and some progress of our own. Each belongs to a real request: an orphan would fail the next scan. */

import {
  activeTool,
  dig,
  type Exchange,
  fail,
  halt,
  INPUT,
  logs,
  mcp,
  modernEra,
  optional,
  probes,
  recordsOf,
  recordsOfEach,
  requireAnswer,
  requireServed,
  server,
  source,
  undecided,
} from '../../../src/check.ts';
import { signalIn } from './signal-records.ts';

/** For a call to reach its tool. */
const SETTLE_MS = 100;
const CANCELLED = { marked: true, note: 'that we cancelled' };

const cancelledListen = source({
  needs: { auditLog: logs.auditLog, server, modernEra },
  async collect({ server: { session } }): Promise<Exchange | undefined> {
    const flight = await probes.listen(session, CANCELLED);
    const wasHeld = probes.isAcknowledged(flight.exchange) && flight.exchange.isOpen;
    await session.cancel(flight);
    requireAnswer(flight.exchange);
    return wasHeld ? flight.exchange : undefined;
  },
});

const cancelled = source({
  needs: { auditLog: logs.auditLog, server, listened: optional(cancelledListen), tool: optional(activeTool('slow')) },
  async collect({ server: { session, opening }, listened, tool }): Promise<Exchange> {
    if (listened) return listened;
    const slow = INPUT.setting('tools.slow');
    if (!tool)
      halt(undecided('Nothing could be held open without running a tool.', `${INPUT.active} and ${slow}`, opening));
    const flight = session.hold(tool.call(CANCELLED));
    const wasHeld = await flight.staysOpenFor(SETTLE_MS);
    await session.cancel(flight);
    if (wasHeld) return flight.exchange;
    requireServed(flight.exchange);
    return halt(undecided(`${tool.name} ended too soon to be cancelled.`, `a slower ${slow}`, flight.exchange));
  },
});

export const cancellationTrail = recordsOf(cancelled, (exchange) => ({
  exchange,
  what: 'a cancellation record',
  // For our own request, any word of an early end will do.
  test: (record) => signalIn(record) === 'cancellation' || /cancel|abort|clos|disconnect/.test(record.name),
}));

const progressing = source({
  needs: { auditLog: logs.auditLog, server, tool: activeTool('streaming') },
  async collect({ server: { session }, tool }) {
    const token = `progress-${mcp.randomHex(8)}`;
    const exchange = await session.send(
      tool.call({ marked: true, meta: { progressToken: token }, note: 'with a progress token' }),
    );
    requireServed(exchange);
    const tokens = exchange.messages
      .filter(({ method }) => method === 'notifications/progress')
      .map(({ message }) => dig(message, 'params', 'progressToken'));
    if (tokens.length === 0) {
      halt(
        undecided(
          `${tool.name} sent no progress.`,
          `a tool that does as ${INPUT.setting('tools.streaming')}`,
          exchange,
        ),
      );
    }
    if (tokens.some((sent) => sent !== token)) halt(fail(`${tool.name} sent progress with another token.`, exchange));
    return { exchange, token };
  },
});

export const progressTrails = recordsOfEach(progressing, ({ exchange, token }): logs.Sought[] =>
  [false, true].map((isSignal) => ({
    exchange,
    needles: [token],
    what: `a ${isSignal ? 'progress' : 'request'} record with the token`,
    test: (record) =>
      record.holds(token) && (signalIn(record) === 'progress' || record.name.includes('progress')) === isSignal,
  })),
);
