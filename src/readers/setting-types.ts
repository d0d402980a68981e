/** The types of mapped settings. Each reads a closed set of spellings, and gives undefined for all else. */
import { isObject, type JsonObject } from '../model/json.ts';
import { wordsOf } from '../secrets/literals.ts';
import { readingsOfDate } from './dates.ts';
import { variableIn } from './placeholders.ts';
import { amountOf, bytesOf, type DurationUnit, durationOf } from './units.ts';
import { parseHttpUrl } from './urls.ts';

export interface SettingType<T> {
  /** For messages and the reference page, after "as": "size". */
  kind: string;
  /**
   * `key` is the last key of the value's path, which may name a unit, as may `blocks`. `holders` are the blocks around
   * it, the nearest first. Call it through `readAs`.
   */
  read(this: void, value: unknown, key: string, blocks?: string[], holders?: JsonObject[]): T | undefined;
  /** The words of a key under which a flag may say the opposite, beside `disable` and the like. Default `LIFTING`. */
  opposites?: RegExp;
}

const NEGATING = /\b(?:disabled?|off|no|not|never|without|muted?|paused?|suspend(?:ed)?|dry ?run)\b/;
/** What lifts a control. `allow` alone is not among them: `allowListEnforced` and `allowManagedOnly` are controls. */
const LIFTING =
  /\b(?:skip|bypass|ignore|exempt|insecure|unsafe|optional|permissive|anonymous|unauthenticated|unlimited|fail ?open|(?:warn|log|audit|report|monitor) ?only|(?:allow|permit|trust) (?:all|any|public|un\w+|\w*mismatch\w*))\b/;

/** `disableAuth: true` and `anonymous: { enabled: true }` are on, and the control that they are about is off. */
export function mayMeanOpposite(type: SettingType<unknown>, value: unknown, key = '', blocks: string[] = []): boolean {
  if (key === '' || flag.read(value, '') === undefined) return false;
  const name = wordsOf(SWITCH_ON.test(wordOf(key) ?? '') ? (blocks[0] ?? '') : key).join(' ');
  return NEGATING.test(name) || (type.opposites ?? LIFTING).test(name);
}

/** No type reads a variable: its value at run time is not in the file. */
export function readAs<T>(
  type: SettingType<T>,
  value: unknown,
  key = '',
  blocks?: string[],
  holders?: JsonObject[],
): T | undefined {
  return typeof value === 'string' && variableIn(value) ? undefined : type.read(value, key, blocks, holders);
}

/** In lower case and without punctuation, so that `Object-Lock` is `objectlock`. A block or a list has none. */
function wordOf(value: unknown): string | undefined {
  if (typeof value === 'boolean' || typeof value === 'number') return String(value);
  return typeof value === 'string'
    ? value
        .trim()
        .toLowerCase()
        .replace(/(?!^)[\s_-]/g, '')
    : undefined;
}

const ON = /^(?:true|on|yes|enabled?|1)$/;
const OFF = /^(?:false|off|no|disabled?|none|null|0)$/;
const ENDLESS = /^(?:unlimited|unbounded|nolimit|inf|infinite|infinity|never|forever)$/;

/** A closed set of words. Each pattern matches a whole word, in lower case and without spaces, `-` and `_`. */
export function word<Meaning extends string>(kind: string, meanings: Record<Meaning, RegExp>): SettingType<Meaning> {
  const entries = Object.entries(meanings) as [Meaning, RegExp][];
  return {
    kind,
    read(value) {
      const written = wordOf(value);
      return written === undefined ? undefined : entries.find(([, pattern]) => pattern.test(written))?.[0];
    },
  };
}

/** A flag that also takes the words of one subject, such as `enforce` and `warn`. Patterns are as for `word`. */
export function flagOr(kind: string, more: { on?: RegExp; off?: RegExp; opposites?: RegExp }): SettingType<boolean> {
  return {
    kind,
    opposites: more.opposites,
    read(value) {
      const written = wordOf(value) ?? '';
      if (OFF.test(written) || more.off?.test(written)) return false;
      return ON.test(written) || more.on?.test(written) ? true : undefined;
    },
  };
}

export const flag = flagOr('flag', {});

const SWITCH_ON = /^(?:is)?(?:enabled?|active)$/;
const SWITCH_OFF = /^(?:is)?(?:disabled|paused|suspend(?:ed)?|muted|muteall|silenced|snoozed|dryrun)$/;

const IDLE_MODE =
  /^(?:off|disabled|inactive|paused|suspended|dryrun|shadow|permissive|advisory|failopen|(?:warn|audit|log|report|monitor|observe)(?:only)?)$/;

const SAYS_WHAT_HAPPENS =
  /^(?:(?:enforcement|failure)?(?:mode|action|policy)|state|status|enforcement|(?:on|when)[a-z]{0,30}(?:mismatch|violation|fail(?:ure)?|exceed(?:ed)?|limit|reached|exhausted|breach))$/;

/** Flags that make a control refuse, and flags that let things past it. */
const BITES =
  /^(?:enforced?|blocking|failclosed|(?:fail|block|reject|deny|refuse|abort|stop|exit)(?:on(?!ly)|if|when|un)[a-z]+)$/;
const LETS_PASS =
  /^(?:(?:allow|ignore|skip|permit)(?:unknown|unlisted|unsigned|unverified|mismatch|missinghash)|(?:continue|proceed|allow)on(?!ly)|failopen|softfail|(?:permissive|advisory|shadow)$)/;

/** `mode: audit`, `onMismatch: warn` or `enforce: false`: the block may be on, and yet do nothing. */
function mayIdle(key: string, value: unknown): boolean {
  const name = wordOf(key) ?? '';
  if (SAYS_WHAT_HAPPENS.test(name) && IDLE_MODE.test(wordOf(value) ?? '')) return true;
  // Loggers have these. Elsewhere they may only mean quiet.
  if (name === 'silent') return readAs(flag, value) === true;
  if (name === 'level') return value === 'silent' || value === 'off';
  if (LETS_PASS.test(name)) return readAs(flag, value) === true;
  if (BITES.test(name)) return readAs(flag, value) === false;
  return IDLE_MODE.test(name.replace(/mode$/, '')) && /(?:mode|only)$/.test(name) && readAs(flag, value) === true;
}

/** What each switch of a block says: whether it is on, or undefined if that cannot be read. */
export function switchesIn(block: JsonObject): (boolean | undefined)[] {
  return Object.entries(block).flatMap(([key, value]) => {
    const [name, state] = [wordOf(key) ?? '', readAs(flag, value)];
    if (SWITCH_ON.test(name)) return [state];
    if (mayIdle(key, value)) return [undefined];
    return SWITCH_OFF.test(name) ? [state === undefined ? undefined : !state] : [];
  });
}

/** `disabled: [a, b]` and `active: 5` are no switches. */
export function mayTurnOff(key: string, value: unknown): boolean {
  const states = switchesIn({ [key]: value });
  const isOpen = states.length > 0 && typeof value === 'string' && !!variableIn(value);
  return states.includes(false) || isOpen || mayIdle(key, value);
}

/** For what no type can judge. Only "off" is read; anything else is shown to whoever attests. */
export const reviewed: SettingType<false> = {
  kind: 'value to attest',
  read: (value) => (flag.read(value, '') === false || (Array.isArray(value) && value.length === 0) ? false : undefined),
};

/** A limit that is switched off reads as 0, and one that is endless as Infinity. */
function quantity(kind: string, read: SettingType<number>['read']): SettingType<number> {
  return {
    kind,
    read(value, key) {
      const written = wordOf(value) ?? '';
      if (OFF.test(written)) return 0;
      if (ENDLESS.test(written) || value === Infinity) return Infinity;
      return /^-\d+$/.test(String(value)) && typeof value !== 'object' ? Number(value) : read(value, key);
    },
  };
}

/** Of 32 bits, also as seconds that were read into milliseconds. */
const LARGEST_INTEGERS = new Set([2 ** 31 - 1, 2 ** 32 - 1].flatMap((most) => [most, most * 1000]));

/**
 * For a size, an amount or a duration. Zero and negative numbers are the usual ways to lift a limit.
 * Undefined for the largest integer of a type, which may be another.
 */
export function isLimit(value: number): boolean | undefined {
  if (!(value > 0 && Number.isFinite(value))) return false;
  return LARGEST_INTEGERS.has(value) || value >= Number.MAX_SAFE_INTEGER ? undefined : true;
}

/** In bytes. */
export const size = quantity('size', bytesOf);

/** A count or a rate: `32`, `"8k"`, `"100/min"`. */
export const amount = quantity('amount', amountOf);

/** In milliseconds. A plain number is in the unit that ends its key, or else in the usual one. */
export function duration(usualUnit: DurationUnit): SettingType<number> {
  return quantity(`duration in ${usualUnit}`, (value, key) => durationOf(value, key, usualUnit));
}

/** Any text. A rule over it has to leave undecided what it does not know. */
export const text: SettingType<string> = {
  kind: 'text',
  read: (value) => (typeof value === 'string' && value.trim() !== '' ? value.trim() : undefined),
};

export const url: SettingType<URL> = {
  kind: 'URL',
  read: (value) => (typeof value === 'string' ? parseHttpUrl(value) : undefined),
};

export const revision: SettingType<string> = {
  kind: 'revision',
  read(value) {
    const [reading, other] = typeof value === 'string' ? readingsOfDate(value) : [];
    return other ? undefined : reading;
  },
};

/**
 * A list, a text with commas, one item alone, or a block of flags whose keys are the items.
 * An item that cannot be read is undefined: it holds back a pass, and hides no breach in another.
 */
export function listOf<T>(item: SettingType<T>): SettingType<(T | undefined)[]> {
  return {
    kind: `list: ${item.kind}`,
    read(value, key) {
      const items = itemsOf(value)?.map((each) => readAs(item, each, key));
      return items?.length && items.every((each) => each === undefined) ? undefined : items;
    },
  };
}

function itemsOf(value: unknown): unknown[] | undefined {
  if (typeof value === 'string') return value.split(',').filter((part) => part.trim() !== '');
  if (!isObject(value)) return [value].flat(2);
  const flags = Object.entries(value).map(([name, state]) => ({ name, isOn: readAs(flag, state) }));
  if (flags.length === 0 || flags.some(({ isOn }) => isOn === undefined)) return undefined;
  return flags.filter(({ isOn }) => isOn).map(({ name }) => name);
}
