/** The types of settings about alerts on a log. */
import { isObject } from '../../model/json.ts';
import { flag, readAs, type SettingType, switchesIn, text } from '../../readers/setting-types.ts';
import { wordsOf } from '../../secrets/literals.ts';

export const ruleSwitch: SettingType<boolean> = {
  kind: 'flag, or a block with `enabled`',
  read(value) {
    if (!isObject(value)) return readAs(flag, value);
    const states = switchesIn(value);
    if (states.includes(false)) return false;
    return states.length > 0 && !states.includes(undefined) ? true : undefined;
  },
};

const SECURITY_TEAM = /^(?:security|sec|secops|infosec|appsec|soc|csirt|sirt|psirt)$/;
const CHANNEL =
  /^(?:team|ops|operations|on|call|oncall|duty|alerts?|incidents?|response|pager|pagerduty|opsgenie|slack|teams|email|mail|mailto|channel|queue|group|critical|mcp)$/;

/** Every word has to be known: `social-security-claims` and `security-archive` may be anyone. */
function isSecurityTeam(destination: string): boolean {
  const words = wordsOf(destination.replace(/(?<=\w)@[\w.-]+$/, ''));
  return (
    words.some((word) => SECURITY_TEAM.test(word)) &&
    words.every((word) => SECURITY_TEAM.test(word) || CHANNEL.test(word))
  );
}

/** True if one destination is plainly the security team, false if there is none at all. */
export const securityRoute: SettingType<boolean> = {
  kind: "security team's name",
  read(value) {
    const given = [value].flat().filter((item) => item !== null && item !== '' && readAs(flag, item) !== false);
    if (given.length === 0) return false;
    const names = given.map((item) => readAs(text, item));
    return !names.includes(undefined) && names.some((name) => isSecurityTeam(name ?? '')) ? true : undefined;
  },
};
