/** What the live server says of itself, and what it makes of a malformed client. */
import { isDeepStrictEqual } from 'node:util';
import {
  type Comparison,
  catalog,
  connection,
  dig,
  type Exchange,
  mcp,
  probes,
  server,
  source,
} from '../../../src/check.ts';

/** The name in our malformed `clientInfo`. No real client has it, so its records are known in any later scan too. */
export const NUMERIC_NAME = 14_000_014;

const ITEM_METHODS = ['tools/call', 'resources/read', 'prompts/get'];

export interface StatedIdentity {
  exchange: Exchange;
  /** The `serverInfo` of its result, unchecked. */
  info: unknown;
}

function infoOf({ result }: Exchange): unknown {
  return dig(result, '_meta', mcp.META.serverInfo);
}

/** Each reply that should carry `serverInfo`. A dual-era server may give another one in its handshake. */
export const statedIdentities = source({
  phase: 'after',
  needs: { server, lists: catalog.allLists, connection },
  collect({
    server: { era, transport, opening, initialize, base },
    lists,
    connection: { exchanges },
  }): StatedIdentity[] {
    const handshake = { exchange: initialize, info: initialize.result?.serverInfo };
    if (era === 'legacy') return [handshake];
    // Which items are read depends on the other checks, so a pass does not rest on them.
    const dissenting = exchanges
      .filter(
        (one) => one.is('completed') && ITEM_METHODS.includes(String(one.request?.method)) && probes.isModern(one),
      )
      .filter((one) => !isDeepStrictEqual(infoOf(one), infoOf(base)));
    const pages = lists.flatMap(({ listed }) => listed.pages);
    const modern = [opening, base, ...pages, ...dissenting].map((exchange) => ({ exchange, info: infoOf(exchange) }));
    // A stdio server that speaks only 2026-07-28 may well exit on a handshake.
    const mayBeDualEra = mcp.agreedRevision(initialize) || (transport !== 'stdio' && initialize.is('unanswered'));
    return mayBeDualEra ? [...modern, handshake] : modern;
  },
});

export const withNumericName = source({
  needs: { server, offer: probes.handshakeProbe },
  async collect({ server: { era, session, baseMethod, base, opening }, offer }): Promise<Comparison> {
    const clientInfo = { ...mcp.clientInfo(), name: NUMERIC_NAME };
    const call = { marked: true, note: 'with a number for a client name' };
    if (era === 'legacy')
      return { control: opening, probe: await offer(session.revision, { ...call, params: { clientInfo } }) };
    const meta = { [mcp.META.clientInfo]: clientInfo };
    return { control: base, probe: await session.send({ ...call, method: baseMethod, meta }) };
  },
});
