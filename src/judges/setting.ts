/** Rows that only read a mapped setting or wait for a person. */

import type { Assertion } from '../define/check.ts';
import { type Attempt, attempt } from '../define/source.ts';
import { mapped } from '../evidence/operator/config.ts';
import { isObject } from '../model/json.ts';
import { fail, judgeEach, pass } from '../model/verdict.ts';
import { quote } from '../model/words.ts';
import type { ConfigValue } from '../readers/config.ts';
import type { ConfigKey } from '../settings/config.ts';

/** A row that holds when every one of the mapped settings passes the test. */
export function setting(
  keys: ConfigKey | ConfigKey[],
  isGood: (value: unknown) => boolean,
  expects: string,
): Assertion {
  return {
    expects,
    needs: Object.fromEntries([keys].flat().map((key) => [key, mapped(key)])),
    judge(gathered) {
      const settings = Object.entries(gathered as Record<string, ConfigValue>);
      const bad = settings.filter(([, { value }]) => !isGood(value));
      const shown = bad.length > 0 ? bad : settings;
      const message = `${shown.map(([key, { value }]) => `The setting mapped as ${key} is ${describe(value)}`).join('. ')}.`;
      return (bad.length > 0 ? fail : pass)(message, ...shown.map(([, read]) => read));
    },
  };
}

/** A mapped block may hold credentials, so only simple values are shown. */
function describe(value: unknown): string {
  if (value === undefined) return 'not set';
  if (Array.isArray(value)) return `a list of ${value.length}`;
  return isObject(value) ? 'a block' : quote(value);
}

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

type Test = (value: unknown) => boolean;

/** Unlike `setting`, a key that is not mapped does not hide a breach in one that is. A person may sign it off. */
export function eachSetting(tests: Partial<Record<ConfigKey, Test>>, expects: string): Assertion {
  const entries = Object.entries(tests) as [ConfigKey, Test][];
  return {
    expects,
    attestable: true,
    needs: Object.fromEntries(entries.map(([key]) => [key, attempt(mapped(key))])),
    judge: (gathered) =>
      judgeEach(entries, ([key, test]) => {
        const { value, halted } = gathered[key] as Attempt<ConfigValue>;
        return halted ?? setting(key, test, expects).judge({ [key]: value });
      }),
  };
}

/** Something stands there, and it is not empty or switched off. */
export function isInPlace(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(isInPlace);
  if (isObject(value)) return Object.keys(value).length > 0 && !isOff(value.enabled) && value.disabled !== true;
  return Boolean(value) && !isOff(value) && !/^\s*(?:none|null|)\s*$/i.test(String(value));
}
