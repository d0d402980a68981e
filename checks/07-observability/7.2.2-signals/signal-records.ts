/** How cancellation and progress appear in an audit log. */
import { defineKeys, isObject, logs, membersOf, setting, types } from '../../../src/check.ts';

/** Switched on, or figures for both kinds of signal. */
const learnedRates: types.SettingType<boolean> = {
  kind: 'flag, or rates of cancellation and progress',
  read(value) {
    const isOn = types.readAs(logs.ruleSwitch, value);
    if (!isObject(value)) return isOn;
    const namesRates = Object.keys(value).some((key) => /cancel|progress/i.test(key));
    if (types.switchesIn(value).length > 0 && !(isOn && namesRates)) return isOn;
    const hasRate = (signal: RegExp): boolean =>
      Object.entries(value).some(
        ([key, rate]) => signal.test(key) && types.isLimit(types.readAs(types.amount, rate) ?? 0),
      );
    return (hasRate(/cancel/i) && hasRate(/progress/i)) || undefined;
  },
};

/** A route of its own takes the place of the common one. */
const alert: types.SettingType<boolean> = {
  ...logs.ruleSwitch,
  read(value) {
    const isOn = types.readAs(logs.ruleSwitch, value);
    const routes = membersOf(value).filter(([key]) =>
      /^(?:route|receiver|notif|channel|to$|team|destination|contact|actions$)/i.test(key),
    );
    const reachesSecurity = routes.some(([, route]) => types.readAs(logs.securityRoute, route));
    return !isOn || reachesSecurity || routes.every(([, route]) => route === true) ? isOn : undefined;
  },
};

export const keys = defineKeys({
  config: {
    signalBaselines: setting(learnedRates, "This server's learned rates of cancellation and progress."),
    cancellationAlert: setting(alert, 'The alert on a high rate of cancellation.'),
    progressAlert: setting(alert, 'The alert on an unusual rate or volume of progress.'),
    orphanAlert: setting(alert, 'The alert on signals that match no request.'),
    signalAlertRoute: setting(logs.securityRoute, "The security team's destination for those three alerts."),
    resendExclusion: setting(
      { ...logs.ruleSwitch, opposites: /\b(?:include|count)\b/ },
      'The rule that leaves resent requests out of those alerts.',
    ),
  },
  log: {
    cancellation: 'True for the record of a cancellation or a closed stream.',
    cancelledId: 'The id of the request that it cancels.',
    progress: 'True for the record of a progress notification.',
    progressToken: 'The progress token of a request or a notification.',
  },
});

export const PROGRESS_TOKEN = logs.defineField(keys.log.progressToken, 'progress token, params progress token');
export const CANCELLED_ID = logs.defineField(
  keys.log.cancelledId,
  'params request id, cancelled request id, canceled request id',
);

const PROGRESS = logs.defineEvent(
  keys.log.progress,
  'progress, progress notification, notification progress, progress sent, mcp progress, tool progress',
  ({ method }) => method === 'notifications/progress',
);

const SUBJECT = '(?:mcp|jsonrpc|rpc|request|call|tool|client|stream|sse|subscription|listen|response|notifications?)';
const CANCELLED = `${SUBJECT}*(?:cancel(?:l?ed|l?ation)?|abort(?:ed)?)`;
const CLOSED = '(?:mcp)?(?:stream|sse|subscription|listen|response)+(?:closed?|disconnect(?:ed)?)|clientclosed';
/** The whole name speaks of a request or a stream. `cancel_order` is a tool's own business. */
const CANCELLATION_NAME = new RegExp(`^(?:${CANCELLED}|${CLOSED})(?:${SUBJECT}|by|received|sent|requested)*$`);
const saysCancelled = logs.remembering((word) => CANCELLATION_NAME.test(word));

const CANCELLATION = logs.defineEvent(keys.log.cancellation, '', (record) => {
  if (record.method === 'notifications/cancelled' || saysCancelled(record.name)) return true;
  return record.isRequest && saysCancelled(record.word(logs.FIELD.outcome)) && !record.method?.startsWith('tasks/');
});

const mentionedSignal = logs.remembering((name) => {
  if (/task|elicit|inprogress/.test(name)) return false;
  return /cancel|abort/.test(name) ? CANCELLATION : name.includes('progress') && PROGRESS;
});

/** For a record that is no known signal: the mapping that would tell, if its event name hints at one. */
export function mappingForHint(record: logs.LogRecord): string | undefined {
  const signal = record.has(logs.FIELD.event) && mentionedSignal(record.name);
  return signal && !record.has(signal.filter) ? `map.log.${signal.filter.key}` : undefined;
}

/** By its method or the operator's filter. A bare name, such as `cancellation`, may be that of a booking. */
export function isCertainSignal(record: logs.LogRecord): boolean {
  const isMapped = record.has(CANCELLATION.filter) && record.is(CANCELLATION);
  return isMapped || record.method !== undefined || (record.has(PROGRESS.filter) && record.is(PROGRESS));
}

export function signalIn(record: logs.LogRecord): 'cancellation' | 'progress' | undefined {
  if (record.is(PROGRESS)) return 'progress';
  return record.is(CANCELLATION) ? 'cancellation' : undefined;
}
