/** What shows that a server calls a model, and the declaration that it does not. */

import { source } from '../../define/source.ts';
import { dig } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { foldRecords } from '../logs/folds.ts';
import { auditLog } from '../logs/log.ts';
import { defineEvent, type LogRecord } from '../logs/record.ts';
import { ruledOut } from '../operator/declarations.ts';

export const SENT_TO_MODEL = defineEvent('modelCall', 'sampling payload');

export function isModelCall(record: LogRecord): boolean {
  return record.is(SENT_TO_MODEL) || record.method === 'sampling/createMessage';
}

const OF_PROVIDER_CALL = /"(?:provider|payload_?bytes|(?:input|prompt|total)_?tokens|gen_ai\.[\w.]+)"/i;

/** A record of a call straight to a provider, under an event name of the server's own. */
export function mayBeModelCall(record: LogRecord): boolean {
  const { data } = record;
  const model = data.model ?? data['gen_ai.request.model'] ?? dig(data.attributes, 'gen_ai.request.model');
  return model !== undefined && !record.has(SENT_TO_MODEL.filter) && OF_PROVIDER_CALL.test(record.text);
}

const loggedCall = foldRecords(auditLog, {
  start() {
    let first: Evidence | undefined;
    return {
      add(record) {
        if (first) return;
        if (isModelCall(record) && !record.wasTurnedAway) first = record.cite('a payload for a model');
        else if (mayBeModelCall(record)) first = record.cite('a record that names a model');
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
