/** What shows that a server calls a model, and the declaration that it does not. */

import { source } from '../../define/source.ts';
import type { Evidence } from '../../model/report.ts';
import { foldRecords } from '../logs/folds.ts';
import { auditLog } from '../logs/log.ts';
import { defineEvent, type LogRecord } from '../logs/record.ts';
import { ruledOut } from '../operator/declarations.ts';

export const SENT_TO_MODEL = defineEvent('modelCall', 'sampling payload');

export function isModelCall(record: LogRecord): boolean {
  return record.is(SENT_TO_MODEL) || record.method === 'sampling/createMessage';
}

const loggedCall = foldRecords(auditLog, {
  start() {
    let first: Evidence | undefined;
    return {
      add(record) {
        if (!first && isModelCall(record) && !record.wasTurnedAway) first = record.cite('a payload for a model');
      },
      finish: () => first,
    };
  },
});

const namedTool = source({
  collect: (_, { target: { settings, citeSetting } }): Evidence | undefined =>
    settings.tools?.sampling && citeSetting(['tools', 'sampling'], 'tools.sampling is given'),
});

/** For `unlessDeclared`. */
export const noModel = ruledOut('callsModel', 'the server neither samples nor calls a model provider', [
  loggedCall,
  namedTool,
]);
