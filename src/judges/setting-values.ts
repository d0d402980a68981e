/** The tests of a setting's value that several checks share. */
import { isObject } from '../model/json.ts';
import type { OldSettingRule } from './old-setting.ts';

/** A positive number, also with a unit, as in "10mb" or "30s". */
export function isFiniteLimit(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value) && value > 0;
  return (
    typeof value === 'string' &&
    /^\d+(?:\.\d+)? ?(?:[a-z]{1,12})?(?:\/\d*[a-z]+)?$/i.test(value) &&
    Number.parseFloat(value) > 0
  );
}

export function isOn(value: unknown): boolean {
  return value === true || (typeof value === 'string' && /^(?:true|on|yes|enabled)$/i.test(value));
}

/** Set to off. An absent setting is not off: its default is unknown. */
export function isOff(value: unknown): boolean {
  return value === false || (typeof value === 'string' && /^(?:false|off|no|disabled)$/i.test(value));
}

/** Something stands there, and it is not empty or switched off. */
export function isInPlace(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(isInPlace);
  if (isObject(value)) return Object.keys(value).length > 0 && !isOff(value.enabled) && value.disabled !== true;
  return Boolean(value) && !isOff(value) && !/^\s*(?:none|null|)\s*$/i.test(String(value));
}

interface Vocabulary {
  /** Both match a whole word, in lower case and without punctuation. */
  good: RegExp;
  bad: RegExp;
  /** Required, because the value is never shown: a filter that misses its mark may select a credential. */
  ifGood: string;
  ifBad: string;
  /** Words that we would understand. */
  examples: string;
}

/** A word, a list of words, or a block whose keys are the words, less those that are switched off. */
function wordsOf(value: unknown): unknown[] {
  if (!isObject(value)) return [value].flat().filter((word) => word !== undefined);
  const isUnused = (item: unknown): boolean =>
    item === null || isOff(isObject(item) ? item.enabled : item) || (Array.isArray(item) && item.length === 0);
  return Object.keys(value).filter((key) => !isUnused(value[key]));
}

/** The rule for a setting whose value is a word, such as "deny" or "token-exchange". */
export function knownWords({ good, bad, ifGood, ifBad, examples }: Vocabulary): OldSettingRule {
  return {
    isGood(value) {
      const words = wordsOf(value).map((word) =>
        typeof word === 'string' ? word.toLowerCase().replace(/[^a-z\d]/g, '') : '',
      );
      if (words.some((word) => bad.test(word))) return false;
      return words.length > 0 && words.every((word) => good.test(word)) ? true : undefined;
    },
    ifGood,
    ifBad,
    ifUnreadable: (key) => `The setting mapped as ${key} is absent, or not a known word such as ${examples}.`,
  };
}
