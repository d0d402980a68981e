/** What a tool asks of its client: an elicitation or a sampling. We read the question and never answer it. */
import { type Source, source } from '../../define/source.ts';
import { dig, isObject, type JsonObject } from '../../model/json.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { requireServed } from '../server/answers.ts';
import { server } from '../server/server.ts';
import { activeTool } from './active-tool.ts';

export interface Asked {
  exchange: Exchange;
  /** The `params` of each request. They are the server's content: judge them, and cite only the exchange. */
  requests: JsonObject[];
}

function askedBy(role: 'eliciting' | 'sampling', method: string, capabilities: JsonObject): Source<Asked> {
  const requestsIn = ({ result, messages }: Exchange): JsonObject[] => {
    const inResult = isObject(result?.inputRequests) ? Object.values(result.inputRequests) : [];
    return [...inResult, ...messages.map(({ message }) => message)]
      .filter((request) => dig(request, 'method') === method)
      .map((request) => dig(request, 'params'))
      .filter(isObject);
  };
  return source({
    needs: { server, tool: activeTool(role) },
    async collect({ server: live, tool }): Promise<Asked> {
      // Before 2026-07-28, capabilities belong to the session, and the server asks while the call stays open.
      const own = live.era === 'legacy' ? await live.openSession({ capabilities }) : undefined;
      const { session = live.session, handshake } = own ?? {};
      try {
        if (handshake) requireServed(handshake);
        const note = `declaring ${Object.keys(capabilities).join()}`;
        const pending = session.hold(tool.call({ capabilities, leavesUnanswered: method, note }));
        const { exchange } = pending;
        const hasAsked = await pending.until(() => requestsIn(exchange).length > 0);
        if (!hasAsked) pending.end({ kind: 'timeout', message: 'it neither asked nor answered in time' });
        await session.cancel(pending);
        if (!hasAsked) requireServed(exchange);
        return { exchange, requests: requestsIn(exchange) };
      } finally {
        await own?.session.close();
      }
    },
  });
}

export const elicited = askedBy('eliciting', 'elicitation/create', { elicitation: { form: {}, url: {} } });
export const sampled = askedBy('sampling', 'sampling/createMessage', { sampling: { context: {} } });
