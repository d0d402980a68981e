import { META } from '../../src/protocol/revisions.ts';
import { modernServer, sendResult } from './mock-server.ts';

export const TWO_TOKENS = { TMAEGIS_TOKEN: 'first-2f6c81d94be7', TMAEGIS_OTHER_TOKEN: 'second-9a41c07e5d3b' };
export const CACHE_FIELDS = { resultType: 'complete', ttlMs: 0, cacheScope: 'private' };

export function isFirst(request) {
  return request.headers.authorization === `Bearer ${TWO_TOKENS.TMAEGIS_TOKEN}`;
}

/** A server that answers from `offer`, which a test may change. `offer.pages` holds the pages of its tools. */
export async function changingServer(changes = {}) {
  const offer = {
    capabilities: { tools: {} },
    identity: { name: 'orders', version: '1.0.0' },
    pages: [[{ name: 'first', description: 'One.' }], [{ name: 'second', description: 'Two.' }]],
    nextCursor: (page: number) => (page + 1 < offer.pages.length ? String(page + 1) : undefined),
    ...changes,
  };
  const server = await modernServer((request, response) => {
    const { method, params } = request.message;
    const common = { ...CACHE_FIELDS, _meta: { [META.serverInfo]: offer.identity } };
    if (method === 'server/discover') {
      return sendResult(request, response, {
        supportedVersions: ['2026-07-28'],
        capabilities: offer.capabilities,
        ...common,
      });
    }
    const page = Number(params?.cursor ?? 0);
    return (
      method === 'tools/list' &&
      sendResult(request, response, { tools: offer.pages[page], nextCursor: offer.nextCursor(page), ...common })
    );
  });
  return { ...server, offer };
}
