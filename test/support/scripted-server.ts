import { scan, scratchFile } from './cli.ts';
import { modernServer, sendError, sendResult } from './mock-server.ts';

/** For a handler of `scanScripted`: answers with a JSON-RPC error. */
export const refuse =
  (code: number, status = 200, message?: string) =>
  (request, response) =>
    sendError(request, response, status, code, message);

export const toolError = (text = 'refused') => ({ isError: true, content: [{ type: 'text', text }] });

/** For `reply`: how some rate limiters answer. It is no denial. */
export const LIMITER_403 = { status: 403, headers: { 'retry-after': '1' } };

export const TWO_TOKENS = { TMAEGIS_TOKEN: 'first-0a1b2c3d4e5f', TMAEGIS_OTHER_TOKEN: 'second-5f4e3d2c1b0a' };

/**
 * A 2026-07-28 server that offers what it has a list method for. A handler takes the params and the request, and gives
 * a result, or a function that writes the response itself.
 */
export function scriptedServer(handlers: Record<string, unknown>, capability = {}) {
  const kinds = ['tools', 'prompts', 'resources'].filter((kind) => `${kind}/list` in handlers);
  return modernServer(
    async (request, response) => {
      const handler = handlers[request.message.method ?? request.method];
      const answer = typeof handler === 'function' ? await handler(request.message.params, request) : handler;
      if (typeof answer === 'function') return answer(request, response) ?? true;
      return answer && sendResult(request, response, answer);
    },
    Object.fromEntries(kinds.map((kind) => [kind, capability])),
  );
}

/** Runs one check against such a server, with `--active` and two tokens. */
export async function scanScripted(id: string, handlers: Record<string, unknown>, settings = {}, capability = {}) {
  const { url, requests } = await scriptedServer(handlers, capability);
  const file = scratchFile('settings.json', { url, ...settings });
  const result = await scan(['--settings', file, '--check', id, '--active'], TWO_TOKENS);
  const sent = (method: string) => requests.filter(({ message }) => message.method === method);
  return { ...result, requests, sent, of: (assertion: string) => result.assertion(`${id}/${assertion}`) };
}

/** A handler that gives one page for each list of items. */
export function paged(key: string, ...pages: unknown[][]) {
  return ({ cursor = '0' }) => {
    const next = Number(cursor) + 1;
    return { [key]: pages[next - 1], ...(next < pages.length && { nextCursor: String(next) }) };
  };
}

/** Scans a config alone, with one key of `map.config` for each of its values. */
export function scanConfig(id: string, config: object, settings = {}) {
  const map = { config: Object.fromEntries(Object.keys(config).map((key) => [key, `.${key}`])) };
  const file = scratchFile('settings.json', { config: scratchFile('server.json', config), map, ...settings });
  return scan(['--settings', file, '--check', id]);
}
