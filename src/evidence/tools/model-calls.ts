/** What shows that a server calls a model, and the declaration that it does not. */

import { source } from '../../define/source.ts';
import type { Evidence } from '../../model/report.ts';
import { defineKeySign } from '../logs/fields.ts';
import { foldRecords } from '../logs/folds.ts';
import { auditLog } from '../logs/log.ts';
import { defineEvent, type LogRecord } from '../logs/record.ts';
import { ruledOut } from '../operator/declarations.ts';

export const SENT_TO_MODEL = defineEvent('modelCall', 'sampling payload');

export function isModelCall(record: LogRecord): boolean {
  return record.is(SENT_TO_MODEL) || record.method === 'sampling/createMessage';
}

/** Each of these alone has other meanings: a car's model, an identity provider, the size of any message. */
const SIGNS_OF_PROVIDER_CALL = [
  /"(?:[\w.]{0,20}[._])?model(?:_?(?:id|name))?" ?:/i,
  /"(?:provider|gen_ai\.(?:system|provider\.name))":/i,
  /"payload_?bytes":/i,
  /"[\w.]{0,20}(?:input|prompt|total)_?tokens":/i,
  /"(?:llm|gen_?ai|completion|inference)[\w.]{0,30}"/i,
];
const ANY_SIGN = defineKeySign(/model|provider|gen_ai|payload_?bytes|tokens$/i);

/** A record of a call straight to a provider, under an event name of the server's own. */
export function mayBeModelCall(record: LogRecord): boolean {
  const { text } = record;
  if (!record.mayHave(ANY_SIGN) || record.has(SENT_TO_MODEL.filter) || isModelCall(record)) return false;
  return SIGNS_OF_PROVIDER_CALL.filter((sign) => sign.test(text)).length >= 2;
}

const loggedCall = foldRecords(auditLog, {
  start() {
    let first: Evidence | undefined;
    return {
      add(record) {
        if (first) return;
        if (isModelCall(record) && !record.wasTurnedAway) first = record.cite('a payload for a model');
        else if (mayBeModelCall(record)) first = record.cite('a record that may be a call of a model');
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
