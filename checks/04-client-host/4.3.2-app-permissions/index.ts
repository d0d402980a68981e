import {
  catalog,
  core,
  defineCheck,
  everyRecord,
  type Flaw,
  INPUT,
  isObject,
  isText,
  logs,
  signedOff,
  supporting,
  verdictOf,
} from '../../../src/check.ts';
import { APP_MESSAGE, DELIVERED, keys, visibility, wasDelivered } from './visibility.ts';

const APP_PERMISSION = logs.defineEvent(keys.hostLog.appPermission, 'app permission');
const PERMISSION = logs.defineField(keys.hostLog.permission, 'permission, permissions', logs.anyValue);
const CONSENT = logs.defineField(keys.hostLog.consent, 'consent, user consent, consented, granted');
const CONSENT_METHODS = new Set<unknown>(['ui/message', 'ui/update-model-context']);

function answerIn(record: logs.LogRecord): string {
  return record.word(CONSENT) || record.word(logs.FIELD.decision);
}

/** A view that asks for a permission has not been granted it. */
function isGrant(record: logs.LogRecord): boolean {
  const answer = answerIn(record) || record.word(logs.FIELD.outcome);
  return !logs.saysNo(answer) && !/^(?:requested|pending|prompted|asked)$/.test(answer);
}

/** It may be a text, a list, or a block with a key for each permission. */
function isBlanket(permission: unknown): boolean {
  const granted = isObject(permission) ? Object.keys(permission).filter((key) => permission[key]) : [permission].flat();
  const text = granted.filter(isText).join();
  return /^(?:all|any)$|[*,]/i.test(text) || (text.match(/camera|microphone|geolocation|clipboard/gi) ?? []).length > 1;
}

const grants = everyRecord(logs.hostLog, {
  noun: 'permission grant',
  where: (record) => record.is(APP_PERMISSION) && isGrant(record),
  has: { permission: PERMISSION, source: logs.HOST.source },
  flaw(record) {
    if (isBlanket(record.get(PERMISSION))) return 'more than one permission';
    const isAutomatic = answerIn(record).startsWith('auto') || !logs.isNotAutomatic(record);
    return isAutomatic ? 'a source that is not the user' : undefined;
  },
  passes: 'covers one permission and comes from the user',
  whenNone: INPUT.attestation,
});

const messages = everyRecord(logs.hostLog, {
  noun: 'app message',
  where: (record) => record.is(APP_MESSAGE),
  has: { 'server identity': logs.HOST.server },
  passes: 'names the server',
});

const UNKNOWN_FATE: Flaw = {
  unclear: 'no consent, and no word of whether it was delivered',
  decidedBy: INPUT.setting('map.hostLog.delivered'),
};

const channels = everyRecord(logs.hostLog, {
  noun: 'ui/message or ui/update-model-context record',
  where: (record) => CONSENT_METHODS.has(record.method) && record.is(APP_MESSAGE),
  has: { consent: { field: CONSENT, isMet: (record) => (wasDelivered(record) ? answerIn(record) !== '' : undefined) } },
  flaw(record) {
    const answer = answerIn(record);
    if (answer === '' || !wasDelivered(record)) return undefined;
    if (logs.saysYes(answer) && logs.isNotAutomatic(record)) return undefined;
    return logs.saysNo(answer) && !record.has(DELIVERED) ? UNKNOWN_FATE : "a delivery without the user's consent";
  },
  passes: "was held back or had the user's consent",
  whenNone: INPUT.attestation,
});

export default defineCheck({
  id: '4.3.2',
  title: 'Deny app permissions by default, and log app messages',
  level: 1,
  severity: 'high',
  tags: ['host'],
  description:
    "An app view can ask for the camera, microphone, location and clipboard, speak to the model in the user's name, and call tools. Each of these is the server acting through the host, so each needs the user's say and a record.",
  remediation:
    "Deny camera, microphone, geolocation and clipboardWrite until the user grants each one, and log the grant as app_permission. Log every message from a view as app_message, with the server's identity. Ask before delivering ui/message and ui/update-model-context. Refuse a view's calls of tools whose visibility lacks app, and hide from the model those that lack model.",
  steps: [
    'Open a test view that asks for the camera, microphone, location and clipboard. Each must be denied until you grant it, one at a time.',
    'Have it send ui/message and ui/update-model-context. Each must wait for your consent.',
    'Have it call a tool whose visibility is ["model"]; the host must refuse. Confirm that the model is not offered a tool whose visibility is ["app"].',
    "Have it send ui/open-link, tools/call and resources/read, and find each in the host's log.",
    `Name that log as hostLog in the settings, and let the scanner read it:
  tmaegis scan --settings "$SETTINGS" --check 4.3.2`,
  ],
  keys,
  applies: catalog.APPS_IN_SCOPE,
  assertions: {
    'grants-by-user': core({
      expects: 'Each grant covers one permission and comes from the user.',
      ...verdictOf(grants),
    }),
    'messages-attributed': core({
      expects: 'Each logged app message names its server.',
      ...verdictOf(messages),
    }),
    'risky-channels': core({
      expects: "ui/message and ui/update-model-context are delivered only with the user's consent.",
      ...verdictOf(channels),
    }),
    visibility: core({
      expects: 'Views cannot call tools whose visibility lacks app, and the model is not shown tools that lack model.',
      ...verdictOf(visibility),
    }),
    'log-complete': supporting(
      signedOff('Every message from a view is logged, ui/open-link, tools/call and resources/read included.'),
    ),
  },
});
