/** The one judge of settings that the operator mapped under `map.config`. */
import type { Assertion } from '../define/check.ts';
import { type Attempt, attempt, type Needs } from '../define/source.ts';
import { mapped, type Setting, unreadable } from '../evidence/operator/config.ts';
import { fail, lacks, pass, type Verdict } from '../model/verdict.ts';
import { clip } from '../model/words.ts';
import type { SettingKey } from '../settings/key-groups.ts';
import { judgeParts } from './items.ts';

type Wording<T> = string | ((setting: Setting<T>) => string);

export interface SettingRule<T> {
  /** Undefined for a value that could be either. */
  isGood(this: void, value: T, name: string): boolean | undefined;
  /** Each defaults to a sentence with the key and its value. */
  ifGood?: Wording<T>;
  ifBad?: Wording<T>;
  /** A setting that is not set is a missing control, unless its default may be the safe one. */
  mayHaveSafeDefault?: boolean;
}

export function judgeSetting<T>({ value: setting, halted }: Attempt<Setting<T>>, rule: SettingRule<T>): Verdict {
  if (!setting) return halted;
  const { name, value } = setting;
  const shown = clip(setting.shown, 120);
  const say = (wording: Wording<T> = `The setting mapped as ${name} is ${shown}.`): string =>
    typeof wording === 'string' ? wording : wording(setting);
  if (value === undefined) {
    return rule.mayHaveSafeDefault
      ? unreadable(setting, 'is not set, and its default is not known')
      : lacks(`The setting mapped as ${name} is not set.`, setting);
  }
  const isGood = rule.isGood(value, name);
  if (isGood === false) return fail(say(rule.ifBad), setting);
  if (Array.isArray(value) && value.includes(undefined)) {
    return unreadable(setting, `is ${shown}, of which an item cannot be read`);
  }
  return isGood ? pass(say(rule.ifGood), setting) : unreadable(setting, `is ${shown}, which may be good or bad`);
}

interface ExpectedSettings<T> extends SettingRule<T>, Pick<Assertion, 'expects' | 'attestable' | 'unlessDeclared'> {
  keys: SettingKey<T>[];
  /** Conditions, which settle the assertion if they halt. */
  needs?: Needs;
}

/** An assertion that holds when every key is good. A key that is not mapped hides no breach in another. */
export function expectSettings<T>(expected: ExpectedSettings<T>): Assertion {
  const { expects, attestable, unlessDeclared, keys, needs } = expected;
  return {
    expects,
    attestable,
    unlessDeclared,
    needs: { ...needs, ...Object.fromEntries(keys.map((key) => [key.name, attempt(mapped(key))])) },
    judge: (gathered) => judgeParts(keys, ({ name }) => judgeSetting(gathered[name] as Attempt<Setting<T>>, expected)),
  };
}
