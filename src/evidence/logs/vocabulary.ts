/** The fields, events and words that several checks look for in a log. */

import { optional, source } from '../../define/source.ts';
import { dig, isText } from '../../model/json.ts';
import { nonEmptyList } from '../catalog/lists.ts';
import { serverEntry } from '../clients/configs.ts';
import { approved } from '../operator/baseline.ts';
import { defineField, FIELD, isIdentity, remembering } from './fields.ts';
import { defineEvent, keyOf, type LogRecord } from './record.ts';

export const TASK_ID = defineField('taskId', 'task id, params task id');

const START_EVENTS = new Set('start started startup serverstart serverstarted listening serverlistening'.split(' '));

export function isServerStart({ name }: LogRecord): boolean {
  return START_EVENTS.has(name);
}

export function isAboutTask(record: LogRecord): boolean {
  const { method } = record;
  if (method?.startsWith('tasks/')) return method !== 'tasks/list';
  return record.name.startsWith('task') && record.name !== 'taskslist' && record.has(FIELD.event);
}

/** This and all below is for the host application's log. */
export const HOST = {
  /** Not `FIELD.server`: here, the logger's own name is the host's. */
  server: defineField('server', 'server identity, server, server info, server name, server id', isIdentity),
  source: defineField(
    'decisionSource',
    'decision source, consent source, grant source, decided by, granted by, source',
  ),
  consent: defineEvent('toolDecision', 'tool consent, tool allowlist'),
  run: defineEvent(
    'toolRun',
    'tool call, tool called, tool run, tool invocation, tool invoked, tool execution, tool executed',
  ),
};

export function serverOf(record: LogRecord): unknown {
  const server = record.get(HOST.server);
  return keyOf(typeof server === 'object' ? (dig(server, 'name') ?? server) : server);
}

export function isByUser(record: LogRecord): boolean {
  const decider = record.word(HOST.source);
  return decider === 'user' || decider === 'human' || decider === 'enduser';
}

/** A decision that names no source counts as the user's. */
export function isNotAutomatic(record: LogRecord): boolean {
  return isByUser(record) || !record.has(HOST.source);
}

/** Takes the result of `record.word`. An automatic approval does not count. */
export const saysYes = remembering((word) =>
  /^(?:user)?(?:approved?|allow(?:ed)?|accept(?:ed)?|grant(?:ed)?|confirm(?:ed)?|consented|yes|true)$/.test(word),
);

export const saysNo = remembering((word) =>
  /^(?:user|auto|policy)?(?:den(?:y|ied)|reject(?:ed)?|declined?|block(?:ed)?|refused?|cancel(?:l?ed)?|revoked?|dismissed|no|false)$/.test(
    word,
  ),
);

export function isAllowlistMatch(record: LogRecord): boolean {
  return record.word(FIELD.decision) === 'allowlistmatch';
}

/** The host really called the tool. */
export function isToolRun(record: LogRecord): boolean {
  return record.is(HOST.run) && !wasStopped(record);
}

const saysStopped = remembering(
  (word) => saysNo(word) || /^(?:pending|held|unauthori[sz]ed|forbidden|dropped)/.test(word),
);

const saysDone = remembering((word) => /^(?:ok|succe\w+|completed?|done|executed|delivered)$/.test(word));

/** Unlike `isRefused`, a call that ran and then failed does not count. */
export function wasStopped(record: LogRecord): boolean {
  const [outcome, status] = [record.word(FIELD.outcome), record.word(FIELD.status)];
  if (saysStopped(outcome) || saysStopped(status)) return true;
  return saysStopped(record.word(FIELD.decision)) && !saysDone(outcome) && !saysDone(status);
}

/** What `serverOf` may give for a record about the scanned server. */
export const namesOfThisServer = source({
  needs: { entry: optional(serverEntry), identity: optional(approved('identity')) },
  collect({ entry, identity }, { target }) {
    const { name, endpoint } = target;
    const url = endpoint?.kind === 'http' ? endpoint.url.href : undefined;
    const known = [name, url, entry?.name, ...(identity?.value.map((software) => software.name) ?? [])];
    return new Set<unknown>([undefined, ...known.filter(isText)]);
  },
});

/** For `applies`. A host log also covers other servers' tools, so with one the check always applies. */
export const toolsInScope = source({
  async collect(_, scan) {
    if (!scan.target.settings.hostLog?.length) await scan.get(nonEmptyList('tools'));
  },
});
