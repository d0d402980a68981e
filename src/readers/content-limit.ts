/** A limit on text that a model is to read, and what it counts. */

import { wordsOf } from '../secrets/literals.ts';
import { readAs, type SettingType, size } from './setting-types.ts';

export interface ContentLimit {
  most: number;
  /** Otherwise it counts tokens, characters or messages, which a size in bytes cannot be compared with. */
  isInBytes: boolean;
}

const ENDS_IN_COUNTED = / ?(?:token|char(?:acter)?|word|message)s?$/i;
/** A word of a key. In `maxMessageSize`, the message is what is measured. */
const COUNTED = /^(?:tokens?|chars?|characters?|words|messages)$/;

export const contentLimit: SettingType<ContentLimit> = {
  kind: 'size, or number of tokens',
  read(value, key, [block = ''] = [], [holder] = []) {
    const bare = typeof value === 'string' ? value.replace(ENDS_IN_COUNTED, '') : value;
    const most = readAs(size, bare, key);
    const namesBytes = /b(?:ytes?)?$/i.test(String(value)) || /bytes|[kmg]i?b$/i.test(key);
    const keyCounts =
      wordsOf(key).some((word) => COUNTED.test(word)) ||
      /tokens?$/i.test(block) ||
      /context.?(?:window|length)/i.test(key) ||
      ENDS_IN_COUNTED.test(JSON.stringify(holder?.unit ?? '').slice(1, -1));
    return most === undefined ? undefined : { most, isInBytes: bare === value && (namesBytes || !keyCounts) };
  },
};
