import type { IncomingHttpHeaders } from 'node:http';
import type { JsonObject } from '../model/json.ts';
import { POST_HEADERS } from './call.ts';
import type { Exchange } from './exchange.ts';
import { CLEAN_UP, LIMITS } from './limits.ts';
import { answerTo } from './message.ts';
import { LEGACY_REVISIONS, MODERN, NEWEST_LEGACY } from './revisions.ts';
import type { Outgoing, PendingCall, Route, Transport } from './transport.ts';

const SESSION_HEADER = 'mcp-session-id';
const VERSION_HEADER = 'mcp-protocol-version';
const MAX_SESSION_IDS = 16 + LIMITS.sessionsReopened;

/** The Streamable HTTP transport of one session. */
export class StreamableTransport implements Transport {
  readonly name = 'streamable-http';
  /** Each session id that we were given, with its revision. Some servers open a session for any legacy request. */
  readonly #givenIds = new Map<string, string>();

  constructor(private readonly route: Route) {}

  send(pending: PendingCall): void {
    const { request } = pending;
    const { url = this.route.url, sessionHeaders } = request;
    const revision = sessionHeaders[VERSION_HEADER] ?? MODERN;
    const duties = revision === MODERN ? undefined : this.#legacyDuties(request, url);
    const noteId = (headers: IncomingHttpHeaders, offered: unknown = revision): void => {
      const given = headers[SESSION_HEADER]?.toString();
      if (given === undefined || given === request.headers?.[SESSION_HEADER]) return;
      const agreed = LEGACY_REVISIONS.find((known) => known === offered);
      if (this.#givenIds.size < MAX_SESSION_IDS) this.#givenIds.set(given, agreed ?? NEWEST_LEGACY);
    };
    this.route.http.deliver(pending, { ...request, ...duties, verb: 'POST', url, onHeaders: noteId });
    // Only the result says which revision a new session has.
    pending.onEnd(() => noteId(pending.exchange.headers, pending.exchange.result?.protocolVersion));
  }

  /** Before 2026-07-28, a server may ask us things on the stream of a reply, and may have us resume that stream. */
  #legacyDuties({ as, sessionHeaders, leavesUnanswered }: Outgoing, url: URL): Partial<Outgoing> {
    // The reply to `initialize` names the session that its own stream belongs to.
    const headersFor = ({ headers }: Exchange): Record<string, string> => ({
      ...(headers[SESSION_HEADER] !== undefined && { [SESSION_HEADER]: headers[SESSION_HEADER] }),
      ...sessionHeaders,
    });
    let answers = 0;
    const onRequest = (request: JsonObject, exchange: Exchange): void => {
      if (request.method === leavesUnanswered || ++answers > LIMITS.answersPerRequest) return;
      const headers = { ...POST_HEADERS, ...headersFor(exchange) };
      const label = "POST of our answer to the server's request";
      // Held, or it would queue behind the very requests that wait for it.
      void this.route.http.send({ verb: 'POST', url, as, headers, message: answerTo(request), label, isHeld: true });
    };
    return { onRequest, resumeHeaders: headersFor };
  }

  async close(): Promise<void> {
    const { http, url, as } = this.route;
    const cleanUp = { ...CLEAN_UP, url, as, label: 'DELETE of our own session', needsNoControl: true, isHeld: true };
    const deleteSession = ([id, revision]: [string, string]): Promise<Exchange> =>
      http.send({ ...cleanUp, verb: 'DELETE', headers: { [VERSION_HEADER]: revision, [SESSION_HEADER]: id } });
    await Promise.all([...this.#givenIds].map(deleteSession));
  }
}
