/** The one builder of assertions about settings that the operator mapped under `map.config`. */
import type { Assertion } from '../define/check.ts';
import { type Attempt, attempt, type Needs } from '../define/source.ts';
import { oldMapped as mapped } from '../evidence/operator/old-config.ts';
import { isObject } from '../model/json.ts';
import { fail, INPUT, pass, undecided, type Verdict } from '../model/verdict.ts';
import { quote } from '../model/words.ts';
import type { ConfigValue } from '../readers/config.ts';
import type { ConfigKey } from '../settings/config.ts';
import { oldJudgeEach } from './old-items.ts';

type Wording = string | ((key: string, value: unknown) => string);

export interface OldSettingRule {
  /** Undefined for a value that it cannot read, which decides nothing. */
  isGood(this: void, value: unknown, key: string): boolean | undefined;
  /** Each defaults to a sentence with the key and its value. */
  ifGood?: Wording;
  ifBad?: Wording;
  ifUnreadable?: Wording;
  /** What would decide an unreadable value. Default: another mapping. */
  decidedBy?: string;
  /** Default: undecided, with a request for the mapping. */
  ifUnmapped?(this: void, key: string): Verdict;
}

export function oldJudgeSetting(key: ConfigKey, read: Attempt<ConfigValue>, rule: OldSettingRule): Verdict {
  if (read.halted) return rule.ifUnmapped?.(key) ?? read.halted;
  const setting = read.value;
  const say = (wording: Wording = keyAndValue): string =>
    typeof wording === 'string' ? wording : wording(key, setting.value);
  const isGood = rule.isGood(setting.value, key);
  if (isGood !== undefined) return isGood ? pass(say(rule.ifGood), setting) : fail(say(rule.ifBad), setting);
  return undecided(say(rule.ifUnreadable), rule.decidedBy ?? INPUT.setting(`map.config.${key}`), setting);
}

/** A mapped block may hold credentials, so only simple values are shown. */
function keyAndValue(key: string, value: unknown): string {
  const shown = Array.isArray(value) ? `a list of ${value.length}` : isObject(value) ? 'a block' : quote(value);
  return `The setting mapped as ${key} is ${value === undefined ? 'not set' : shown}.`;
}

interface ExpectedSettings extends OldSettingRule, Pick<Assertion, 'expects' | 'attestable'> {
  keys: ConfigKey[];
  /** Conditions, which settle the assertion if they halt. */
  needs?: Needs;
}

/** An assertion that holds when every key is good. A key that is not mapped hides no breach in another. */
export function oldExpectSettings({ expects, attestable, keys, needs, ...rule }: ExpectedSettings): Assertion {
  return {
    expects,
    attestable,
    needs: { ...needs, ...Object.fromEntries(keys.map((key) => [key, attempt(mapped(key))])) },
    judge: (gathered) => oldJudgeEach(keys, (key) => oldJudgeSetting(key, gathered[key] as Attempt<ConfigValue>, rule)),
  };
}
