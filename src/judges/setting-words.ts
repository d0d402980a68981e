/** Rows over a mapped setting whose value is a word, such as "deny" or "token-exchange". */

import type { Assertion } from '../define/check.ts';
import type { Source } from '../define/source.ts';
import { mapped } from '../evidence/operator/config.ts';
import { isObject } from '../model/json.ts';
import { fail, INPUT, pass, undecided } from '../model/verdict.ts';
import type { ConfigValue } from '../readers/config.ts';
import type { ConfigKey } from '../settings/config.ts';
import { isOff } from './setting.ts';

export interface Vocabulary {
  /** Both match a whole word, in lower case and without punctuation. */
  good: RegExp;
  bad: RegExp;
  /** What the setting shows in each case, and the words that we would understand. */
  ifGood: string;
  ifBad: string;
  examples: string;
}

/** A word, a list of words, or a block whose keys are the words, less those that are switched off. */
function wordsOf(value: unknown): unknown[] {
  if (!isObject(value)) return [value].flat().filter((word) => word !== undefined);
  const isUnused = (item: unknown): boolean =>
    item === null || isOff(isObject(item) ? item.enabled : item) || (Array.isArray(item) && item.length === 0);
  return Object.keys(value).filter((key) => !isUnused(value[key]));
}

export function readWords(value: unknown, { good, bad }: Vocabulary): 'good' | 'bad' | 'unknown' {
  const words = wordsOf(value).map((word) =>
    typeof word === 'string' ? word.toLowerCase().replace(/[^a-z\d]/g, '') : '',
  );
  if (words.some((word) => bad.test(word))) return 'bad';
  return words.length > 0 && words.every((word) => good.test(word)) ? 'good' : 'unknown';
}

/** The value is never shown: a filter that misses its mark may select a credential. */
export function wordSetting(
  key: ConfigKey,
  vocabulary: Vocabulary,
  expects: string,
): Assertion<{ read: Source<ConfigValue> }> {
  return {
    expects,
    needs: { read: mapped(key) },
    judge({ read }) {
      const meaning = readWords(read.value, vocabulary);
      if (meaning === 'good') return pass(vocabulary.ifGood, read);
      if (meaning === 'bad') return fail(vocabulary.ifBad, read);
      const message = `The setting mapped as ${key} is absent, or not a known word such as ${vocabulary.examples}.`;
      return undecided(message, INPUT.setting(`map.config.${key}`), read);
    },
  };
}
