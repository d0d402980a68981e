import { defineKeys, setting, types } from '../../../src/check.ts';

/** "Always" and "never" are left out: they may be about asking, or about approving. */
const APPROVAL_MODE = types.flagOr('approval mode', {
  on: /^(?:(?:always)?(?:ask|prompt|confirm)(?:always|user|everytime)?|manual|required?|interactive|user|human)$/,
  off: /^(?:auto(?:matic)?|(?:auto|always)(?:approved?|allow|accept)|allow(?:all|always)?|bypass|skip|neverask)$/,
  opposites: /auto|allow|trust|skip|bypass/,
});

const FILTER_MODE = types.flagOr('flag', {
  on: /^(?:redact|mask|block|enforced?|strict)$/,
  off: /^(?:warn|log|audit)(?:only)?$/,
});

export const keys = defineKeys({
  config: {
    samplingRateLimit: setting(types.amount, "The host's limit on the rate of sampling."),
    samplingFilter: setting(FILTER_MODE, 'True if the host filters secrets and personal data from sampling.'),
    samplingApproval: setting(APPROVAL_MODE, 'True if the host asks the user before each sampling.'),
  },
  declare: { sampling: '`false`: the host neither advertises nor receives sampling.' },
  hostLog: {
    sampling: 'True for the record of a decision on sampling.',
    samplingForwarded: 'True for the record of a sampling request sent to the model.',
    requestType: 'The type of a sampling request.',
  },
});
