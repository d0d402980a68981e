/** Rows that only read a mapped setting or wait for a person. */
import { fail, INPUT, isObject, pass, quote, type Row, undecided } from '../check.ts';
import type { ConfigKey, ConfigValue } from '../settings/config.ts';
import { mapped } from './config.ts';

/** A row that only an attestation can decide. */
export function signedOff(expects: string): Row {
  return {
    expects,
    needs: {},
    attestable: true,
    judge: () => undecided('No scan can see this; a person must confirm it.', INPUT.attestation),
  };
}

/** A row that holds when every one of the mapped settings passes the test. */
export function setting(keys: ConfigKey | ConfigKey[], isGood: (value: unknown) => boolean, expects: string): Row {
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
