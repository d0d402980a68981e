/** What a tool asks of its client: an elicitation or a sampling. We read the question and never answer it. */

import { type Source, source } from '../../define/source.ts';
import { dig, isObject, type JsonObject, membersOf } from '../../model/json.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { inNewSession } from '../probes/own-session.ts';
import { requireServed } from '../server/answers.ts';
import { type Server, server } from '../server/server.ts';
import { activeTool } from './active-tool.ts';

interface Asked {
  exchange: Exchange;
  /** The `params` of each request. They are the server's content: judge them, and cite only the exchange. */
  requests: JsonObject[];
}

function askedBy(role: 'eliciting' | 'sampling', method: string, capabilities: JsonObject): Source<Asked> {
  const note = `declaring ${Object.keys(capabilities).join()}`;
  const requestsIn = ({ result, messages }: Exchange): JsonObject[] =>
    [...membersOf(result?.inputRequests).map(([, request]) => request), ...messages.map(({ message }) => message)]
      .filter((request) => dig(request, 'method') === method)
      .map((request) => dig(request, 'params'))
      .filter(isObject);
  return source({
    needs: { server, tool: activeTool(role) },
    collect({ server: live, tool }) {
      const ask = async (session: Server['session']): Promise<Asked> => {
        const pending = session.hold(tool.call({ capabilities, leavesUnanswered: method, note }));
        const { exchange } = pending;
        const hasAsked = await pending.until(() => requestsIn(exchange).length > 0);
        if (!hasAsked) pending.end({ kind: 'timeout', message: 'it neither asked nor answered in time' });
        await session.cancel(pending);
        if (!hasAsked) requireServed(exchange);
        return { exchange, requests: requestsIn(exchange) };
      };
      // Before 2026-07-28, capabilities belong to the session, and the server asks while the call stays open.
      return live.era === 'legacy' ? inNewSession(live, { capabilities }, ask) : ask(live.session);
    },
  });
}

export const elicited = askedBy('eliciting', 'elicitation/create', { elicitation: { form: {}, url: {} } });
export const sampled = askedBy('sampling', 'sampling/createMessage', { sampling: { context: {} } });
