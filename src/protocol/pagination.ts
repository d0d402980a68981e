import { isObject, type JsonObject } from '../model/json.ts';
import { mebibytes } from '../model/words.ts';
import type { Call } from './call.ts';
import type { Exchange } from './exchange.ts';
import { LIMITS } from './limits.ts';
import { isRateLimited } from './replies.ts';
import { isGatewayError } from './retry.ts';
import type { Session } from './session.ts';

export const LIST_METHODS = {
  tools: 'tools/list',
  prompts: 'prompts/list',
  resources: 'resources/list',
  resourceTemplates: 'resources/templates/list',
} as const;

export type ListKind = keyof typeof LIST_METHODS;

export interface Listing {
  /** Raw; an item that is no object stands as an empty one. */
  items: JsonObject[];
  pages: Exchange[];
  /** Why the list is incomplete, if it is. */
  problem?: string;
}

/** Follows `nextCursor` to the end. `key` is the result's member that holds the items. */
export async function listAll(session: Session, key: string, call: Call): Promise<Listing> {
  const listing: Listing = { items: [], pages: [] };
  const cursors = new Set<unknown>();
  const mayEndList = (cursor: unknown): boolean => cursor === '' && session.era === 'legacy';
  const cutShort = (problem: string): Listing => ({ ...listing, problem });
  let bytes = 0;
  let emptyPages = 0;
  for (let cursor: unknown; ; ) {
    const paging = cursor === undefined ? {} : { params: { cursor }, note: `page ${listing.pages.length + 1}` };
    const page = await session.send({ ...call, ...paging, keepItems: true });
    if (mayEndList(cursor) && holdsNothingNew(page, key, listing)) return listing;
    listing.pages.push(page);
    const items = page.result?.[key];
    if (!Array.isArray(items)) return cutShort(page.result ? `a page has no "${key}" list` : `it got ${page.outcome}`);
    if (listing.items.length + items.length > LIMITS.listItems)
      return cutShort(`it holds more than ${LIMITS.listItems} items`);
    listing.items.push(...items.map((item) => (isObject(item) ? item : {})));
    bytes += page.bytes;
    emptyPages = items.length === 0 ? emptyPages + 1 : 0;

    cursor = page.result?.nextCursor;
    if (cursor === undefined || cursor === null) return listing;
    if (cursors.has(JSON.stringify(cursor))) return cutShort('its cursor never advances');
    if (emptyPages > LIMITS.emptyPagesInARow)
      return cutShort(`it has more than ${LIMITS.emptyPagesInARow} empty pages in a row`);
    if (bytes > LIMITS.listBytes) return cutShort(`it is over ${mebibytes(LIMITS.listBytes)}`);
    if (!mayEndList(cursor)) cursors.add(JSON.stringify(cursor));
  }
}

/**
 * Before 2026-07-28, many servers end a list with an empty cursor. It could also be a real one, so it is tried:
 * at the end of a list it fails, or leads back to the start.
 */
function holdsNothingNew(page: Exchange, key: string, { items }: Listing): boolean {
  const given = page.result?.[key];
  if (!Array.isArray(given)) return !isRateLimited(page) && !isGatewayError(page.status ?? 0);
  const seen = new Set(items.map(identityOf));
  return given.length === 0 ? !page.result?.nextCursor : given.every((item) => seen.has(identityOf(item)));
}

function identityOf(item: unknown): string {
  return JSON.stringify(isObject(item) ? [item.name, item.uri, item.uriTemplate, item.taskId] : []);
}
