import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { openConnections } from '../../protocol/connections.ts';
import { adviceOnRoute, failureOf } from '../../protocol/failure.ts';
import { LimitError } from '../../protocol/message.ts';
import { hiccupOf, type Retries, type Wait } from '../../protocol/retry.ts';
import { request as send } from '../../protocol/whole-undici.ts';
import { isLoopback } from '../../readers/urls.ts';
import type { Target } from '../../settings/target.ts';

const MAX_REPLY_BYTES = 2 ** 20;
const KEPT_HEADERS = ['www-authenticate', 'retry-after'];

export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

export function requireSafe(url: URL, origins: readonly string[]): void {
  if (!origins.includes(url.origin)) {
    throw new Error(`${url.origin} is not an approved origin. If it is the issuer's, add it to signIn.origins`);
  }
  if (url.protocol !== 'https:' && !isLoopback(url)) throw new Error(`${url.origin} is plain HTTP`);
}

async function* capped(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) throw new LimitError('the reply is over the limit of 1 MiB');
    yield chunk;
  }
}

/** All that the SDK's OAuth functions can reach: these origins, with a deadline, a size cap and no redirects. */
export function guardedFetch(
  target: Target,
  origins: readonly string[],
  timeoutMs: number,
  interrupt: AbortSignal,
): Fetch {
  return async (address, init) => {
    const url = new URL(address);
    requireSafe(url, origins);
    const request = new Request(url, init);
    target.secrets.add(request.headers.get('authorization') ?? '');
    const stop = new AbortController();
    const signal = AbortSignal.any([interrupt, stop.signal]);
    const dispatcher = await openConnections(url, { ca: target.credentials.ca, signal });
    const timer = setTimeout(() => stop.abort(new Error(`timed out after ${timeoutMs / 1000} s`)), timeoutMs);
    try {
      const { statusCode, headers, body } = await send(url, {
        dispatcher,
        method: request.method,
        headers: { ...Object.fromEntries(request.headers), 'accept-encoding': 'identity' },
        body: (await request.text()) || undefined,
        signal,
      });
      const content = await buffer(capped(body));
      // With no Location, the SDK has no redirect to follow.
      const kept = Object.fromEntries(KEPT_HEADERS.map((name) => [name, String(headers[name] ?? '')]));
      return new Response(content.length > 0 ? content : null, { status: statusCode, headers: kept });
    } catch (error) {
      const failure = failureOf(error, false);
      const advice = adviceOnRoute(failure, url);
      throw new Error(`no answer from ${url.origin} (${failure.message})${advice ? `. ${advice}` : ''}`, {
        cause: error,
      });
    } finally {
      clearTimeout(timer);
      await dispatcher.destroy();
      // A tunnel that the proxy never opened would keep the process alive.
      stop.abort();
    }
  };
}

/** An authorization code works only once, and each registration leaves a client behind. */
function mayRepeat({ method = 'GET', headers, body }: RequestInit = {}): boolean {
  const isClientGrant = body instanceof URLSearchParams && body.get('grant_type') === 'client_credentials';
  return method === 'GET' || isClientGrant || new Headers(headers).get('mcp-method') === 'server/discover';
}

/** Rides out hiccups as a scan does. */
export function withRetries(fetchOnce: Fetch, retries: Retries, interrupt: AbortSignal): Fetch {
  return async (address, init) => {
    if (!mayRepeat(init)) return fetchOnce(address, init);
    const nextWait = retries.forRequest();
    for (;;) {
      let wait: Wait | undefined;
      try {
        const response = await fetchOnce(address, init);
        const hiccup = hiccupOf(response.status);
        wait = hiccup && nextWait(hiccup, response.headers.get('retry-after') || undefined);
        if (!wait) return response;
      } catch (error) {
        const { cause } = error as Error;
        const failure = cause ? failureOf(cause, false) : undefined;
        const hiccup = failure?.kind === 'broken' ? 'reset' : failure?.hiccup;
        wait = hiccup && nextWait(hiccup);
        if (!wait) throw error;
      }
      await sleep(wait.milliseconds, undefined, { signal: interrupt });
    }
  };
}
