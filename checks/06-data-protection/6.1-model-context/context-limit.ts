/** A limit on what is sent to a model, and what it counts. */

import { secrets, types } from '../../../src/check.ts';

interface ContextLimit {
  most: number;
  /** Otherwise it counts tokens, characters or messages, which a size in bytes cannot be compared with. */
  isInBytes: boolean;
}

const ENDS_IN_COUNTED = / ?(?:token|char(?:acter)?|word|message)s?$/i;
/** A word of a key. In `maxMessageSize`, the message is what is measured. */
const COUNTED = /^(?:tokens?|chars?|characters?|words|messages)$/;

export const contextLimit: types.SettingType<ContextLimit> = {
  kind: 'size, or number of tokens',
  read(value, key) {
    const bare = typeof value === 'string' ? value.replace(ENDS_IN_COUNTED, '') : value;
    const most = types.readAs(types.size, bare, key);
    const namesBytes = /b(?:ytes?)?$/i.test(String(value)) || /bytes|[kmg]i?b$/i.test(key);
    const keyCounts = secrets.wordsOf(key).some((word) => COUNTED.test(word));
    return most === undefined ? undefined : { most, isInBytes: bare === value && (namesBytes || !keyCounts) };
  },
};
