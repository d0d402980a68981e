import { defineKeys, setting, types } from '../../../src/check.ts';

/** "Always" and "never" are left out: they may be about asking, or about approving. */
const APPROVAL_MODE = types.flagOr('approval mode', {
  on: /^(?:(?:always)?(?:ask|prompt|confirm)(?:always|user|everytime)?|manual|required?|interactive|user|human)$/,
  off: /^(?:auto(?:matic)?|(?:auto|always)(?:approved?|allow|accept)|allow(?:all|always)?|bypass|skip|neverask)$/,
});

const FILTER_MODE = types.flagOr('flag', {
  on: /^(?:redact|mask|block|enforced?|strict)$/,
  off: /^(?:warn|log|audit)(?:only)?$/,
});

/** Under a key such as `autoApprove`, true may say the opposite of what was asked for. */
function unlessInverted(inverting: RegExp, type: types.SettingType<boolean>): types.SettingType<boolean> {
  const isInverted = (value: unknown, key: string): boolean =>
    inverting.test(key) && types.readAs(types.flag, value) !== undefined;
  return { ...type, read: (value, key) => (isInverted(value, key) ? undefined : type.read(value, key)) };
}

export const keys = defineKeys({
  config: {
    samplingRateLimit: setting(types.amount, "The host's limit on the rate of sampling."),
    samplingFilter: setting(
      unlessInverted(/disable|skip|bypass/i, FILTER_MODE),
      'True if the host filters secrets and personal data from sampling.',
    ),
    samplingApproval: setting(
      unlessInverted(/auto|allow|trust|disable|skip|bypass/i, APPROVAL_MODE),
      'True if the host asks the user before each sampling.',
    ),
  },
  declare: { sampling: '`false`: the host neither advertises nor receives sampling.' },
  hostLog: {
    sampling: 'True for the record of a decision on sampling.',
    samplingForwarded: 'True for the record of a sampling request sent to the model.',
    requestType: 'The type of a sampling request.',
  },
});
