import { defineKeys } from '../../../src/check.ts';

export const keys = defineKeys({
  declare: { wholeHostLog: "`true`: the host log goes back to each tool's first use." },
  hostLog: {
    toolAdded: 'True for the record of a tool that the host sees for the first time.',
    manifestShown: "True if the tool's definition was shown.",
    allowlistEntry: 'The allowlist entry that matched.',
  },
});
