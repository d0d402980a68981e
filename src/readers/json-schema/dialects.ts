import type { JsonObject } from '../../model/json.ts';

export type Dialect = '2020-12' | '2019-09' | 'draft-07' | 'draft-06';

export const META_SCHEMAS: Record<Dialect, string> = {
  '2020-12': 'https://json-schema.org/draft/2020-12/schema',
  '2019-09': 'https://json-schema.org/draft/2019-09/schema',
  'draft-07': 'http://json-schema.org/draft-07/schema',
  'draft-06': 'http://json-schema.org/draft-06/schema',
};

/** Generators differ over the scheme and the empty fragment. */
const essenceOf = (uri: string): string => uri.replace(/^https?:|#$/g, '');
const BY_URI = new Map(Object.entries(META_SCHEMAS).map(([dialect, uri]) => [essenceOf(uri), dialect as Dialect]));

/** Undefined for a dialect that we lack. A `$schema` that is no text is left for the default dialect to refuse. */
export function dialectOf({ $schema }: JsonObject): Dialect | undefined {
  return typeof $schema === 'string' ? BY_URI.get(essenceOf($schema)) : '2020-12';
}
