import { errored, halt, type Needs, type Source, source } from '../check.ts';
import type { Call } from '../protocol/call.ts';
import type { Exchange } from '../protocol/exchange.ts';
import { isUnanswered } from '../protocol/unanswered.ts';
import { type Server, server } from './server.ts';

export { isUnanswered };

/** A probe, and the same request without the defect. */
export interface Comparison {
  control: Exchange;
  probe: Exchange;
}

/** A JSON-RPC result came back. HTTP 200 alone does not mean served. */
export function isServed(exchange: Exchange): boolean {
  return exchange.result !== undefined;
}

/** Halts with an error unless an answer of some kind came. */
export function requireAnswer(...exchanges: Exchange[]): void {
  const lost = exchanges.find(isUnanswered);
  if (lost) halt(errored(`${lost.label} got ${lost.outcome}.`, lost));
}

/** Halts with an error unless a base request, or a control built from the operator's input, was served. */
export function requireServed(control: Exchange): void {
  if (!isServed(control)) halt(errored(`The control, ${control.label}, got ${control.outcome}.`, control));
}

/** A status that says nothing about the defect: it is about the credential, the route or the server's health. */
export function isBesideThePoint({ status = 0 }: Exchange): boolean {
  return status === 401 || status === 403 || status >= 500 || (status >= 300 && status < 400);
}

/**
 * The base request with one defect, beside the base request as its control. It is sent once, however many checks ask.
 * `conditions`, such as `httpServer` or `modernEra`, keep it from being sent where it makes no sense.
 */
export function baseRequestWith(
  defect: Partial<Call> | ((server: Server) => Partial<Call>),
  conditions: Needs = {},
): Source<Comparison> {
  return source({
    needs: conditions,
    async collect(_, scan) {
      const live = await scan.get(server);
      const changes = typeof defect === 'function' ? defect(live) : defect;
      const probe = await live.session.probe({ method: live.baseMethod, ...changes });
      requireAnswer(probe);
      return { control: live.base, probe };
    },
  });
}
