import { defineKeys } from '../../../src/check.ts';

export const keys = defineKeys({
  config: {
    logShipping: 'Where the audit log is shipped to.',
    logProtection: 'Write-once storage, or the signing of batches, for the audit log.',
  },
  log: {
    arguments: "A tool call's arguments.",
    authentication: 'True for the record of a failed authentication.',
    approval: 'True for the record of an approval.',
    denial: 'True for the record of a denial.',
  },
});
