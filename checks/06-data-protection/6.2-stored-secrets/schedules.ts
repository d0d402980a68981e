/** How configs say that a job or an alert is on. */

import { types } from '../../../src/check.ts';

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

/** The name of a job or of a channel says nothing of whether it runs, so it is left to whoever attests. */
export const schedule: types.SettingType<boolean> = {
  kind: 'flag, duration or cron schedule',
  read(value, key) {
    const every = typeof value === 'string' ? value.replace(/^@?every |^rate\((.*)\)$/i, '$1') : value;
    const milliseconds = types.readAs(interval, every, key);
    if (milliseconds !== undefined) return types.isLimit(milliseconds);
    return isCron(value) || types.readAs(switchOrPeriod, value);
  },
};
