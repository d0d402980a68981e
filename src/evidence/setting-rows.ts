/** Rows over several mapped settings, each with its own test. */
import { type Attempt, attempt, isObject, judgeEach, type Row } from '../check.ts';
import type { ConfigKey, ConfigValue } from '../settings/config.ts';
import { mapped } from './config.ts';
import { isOff, setting } from './simple-rows.ts';

type Test = (value: unknown) => boolean;

/** Unlike `setting`, a key that is not mapped does not hide a breach in one that is. A person may sign it off. */
export function eachSetting(tests: Partial<Record<ConfigKey, Test>>, expects: string): Row {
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
