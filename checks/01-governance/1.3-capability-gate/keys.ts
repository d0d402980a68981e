/** The settings that describe the gate. */
import { defineKeys, setting, source, types } from '../../../src/check.ts';

/** The gate writes to the audit log or to the host's, depending on where it sits. */
const CHANGE_KEYS = {
  capabilityChange: 'True for the record of a change in tools, prompts or resources.',
  addedNames: 'The names that such a change added, as a list.',
  changeState: 'The state of such a change: pending, approved or denied.',
  changeApprover: 'Who decided on such a change.',
};

const subscription = types.word('subscription', {
  tools: /^(?:notifications\/)?tools?[/.]?(?:list)?(?:changed)?$/,
  prompts: /^(?:notifications\/)?prompts?[/.]?(?:list)?(?:changed)?$/,
  resources: /^(?:notifications\/)?resources?[/.]?(?:list)?(?:changed)?$/,
  all: /^(?:all|\*)$/,
  // Updates of a resource's content say nothing of the list.
  other:
    /^(?:none|false|off|disabled|logging|roots(?:listchanged)?|resourcesubscriptions|(?:notifications\/)?resources?[/.]?updated)$/,
});

export const keys = defineKeys({
  tools: { staged: 'A harmless tool that is not approved yet, and that the capability gate should hold.' },
  declare: {
    capabilityGate: ({ choice }) =>
      choice('server', 'gateway', 'host').describe('Where new tools are held until they are approved.'),
  },
  config: {
    watchedLists: setting(
      types.listOf(subscription),
      "The capability gate's subscriptions, such as `toolsListChanged`: a list, or flags.",
    ),
    comparesOnRefresh: setting(
      types.flagOr('flag', { on: /^always$/, off: /^never$/ }),
      'Whether the gate compares each fresh list, also after it reconnects.',
    ),
  },
  log: CHANGE_KEYS,
  hostLog: CHANGE_KEYS,
});

/** Where the gate sits, if that is declared. */
export const gate = source({ collect: (_, { target }) => keys.givenIn(target.settings).declare.capabilityGate });
