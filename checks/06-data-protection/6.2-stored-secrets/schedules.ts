/** How configs say that a job or an alert is on. */

import { membersOf, types } from '../../../src/check.ts';

const CRON_FIELD = /^(?:[\d*?/,LW#-]|mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)+$/i;

const switchOrPeriod = types.flagOr('switch', {
  on: /^(?:auto(?:matic|mated)?|@?(?:hourly|daily|nightly|midnight|weekly|monthly|quarterly|yearly|annually))$/,
  off: /^(?:manual(?:ly)?)$/,
});
const interval = types.duration('seconds');

function isCron(value: unknown): boolean {
  const fields = typeof value === 'string' ? value.trim().split(/\s+/) : [];
  return fields.length >= 5 && fields.length <= 7 && fields.every((field) => CRON_FIELD.test(field));
}

/** As `automatic: false` beside an interval, which is then only a wish. */
function saysByHand(name: string, value: unknown): boolean {
  if (/^manual/i.test(name)) return types.readAs(types.flag, value) === true;
  return /^(?:auto|mode$|method$|type$)/i.test(name) && types.readAs(switchOrPeriod, value) === false;
}

/** The name of a job or of a channel says nothing of whether it runs, so it is left to whoever attests. */
export const schedule: types.SettingType<boolean> = {
  kind: 'flag, duration or cron schedule',
  read(value, key, _, [block] = []) {
    if (membersOf(block).some(([name, state]) => name !== key && saysByHand(name, state))) return undefined;
    const every = typeof value === 'string' ? value.replace(/^@?every |^rate\((.*)\)$/i, '$1') : value;
    const milliseconds = types.readAs(interval, every, key);
    if (milliseconds !== undefined) return types.isLimit(milliseconds);
    return isCron(value) || types.readAs(switchOrPeriod, value);
  },
};
