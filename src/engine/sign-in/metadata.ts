/** OAuth metadata as it is deployed. The SDK's discovery misses some of its paths, and throws on optional fields. */
import { isObject, isText, type JsonObject, parseJson } from '../../model/json.ts';
import { showUrl } from '../../readers/urls.ts';
import type { Fetch } from './guarded-fetch.ts';

/** The first document at these URLs that has `tellingKey`. A catch-all page is none. */
export async function firstDocument(urls: URL[], tellingKey: string, fetchFn: Fetch): Promise<JsonObject | undefined> {
  let trouble: string | undefined;
  for (const url of urls) {
    const response = await fetchFn(url, { headers: { accept: 'application/json' } });
    const body = response.ok ? parseJson(await response.text()) : undefined;
    if (isObject(body) && isText(body[tellingKey])) return body;
    if (response.status >= 500 || [407, 429].includes(response.status))
      trouble ??= `${showUrl(url)} answered HTTP ${response.status}`;
  }
  if (trouble) throw new Error(trouble);
  return undefined;
}

export function textsIn(list: unknown): string[] | undefined {
  return Array.isArray(list) ? list.filter(isText) : undefined;
}
