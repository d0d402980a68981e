import {
  catalog,
  core,
  defineCheck,
  defineKeys,
  dig,
  doubtful,
  expectRecords,
  type Flaw,
  INPUT,
  isObject,
  isText,
  type JsonObject,
  judgeRecords,
  logs,
  operator,
  signedOff,
  supporting,
  types,
  undecided,
  verdictOf,
} from '../../src/check.ts';

const keys = defineKeys({
  hostLog: {
    appPermission: "True for the record of a view's permission.",
    permission: 'The permission in that record.',
    appMessage: 'True for the record of a message from a view.',
    consent: 'True if the user consented to that message or permission.',
    delivered: 'True if the host passed that message on.',
    modelTools: "True for a record of the model's list of tools.",
    tools: 'The names in that list.',
  },
});

const APP_MESSAGE = logs.defineEvent(keys.hostLog.appMessage, 'app message');
const DELIVERED = logs.defineWords(keys.hostLog.delivered, 'delivered, forwarded');
const MODEL_TOOLS = logs.defineEvent(keys.hostLog.modelTools, 'model tools, model tool list');
const TOOLS = logs.defineField(keys.hostLog.tools, 'tools, tool names', Array.isArray);
const APP_PERMISSION = logs.defineEvent(keys.hostLog.appPermission, 'app permission');
const PERMISSION = logs.defineWords(keys.hostLog.permission, 'permission, permissions', logs.anyValue);
const CONSENT = logs.defineWords(keys.hostLog.consent, 'consent, user consent, consented, granted');
const GRANTED = logs.defineWords(keys.hostLog.consent, 'granted');
const CONSENT_METHODS = new Set<unknown>(['ui/message', 'ui/update-model-context']);

const ONE_PERMISSION = /^(?:camera|microphone|mic|(?:geo)?location|clipboard[-_]?(?:write|read)?|notifications?)$/i;

const DELIVERY = types.flagOr('delivery', {
  on: /^(?:delivered|forwarded)$/,
  off: /^(?:blocked|denied|dropped|held)$/,
});

const UNKNOWN_PERMISSION = doubtful('a permission that is not known', 'map.hostLog.permission');
const MAY_BE_NO_GRANT = doubtful('no word of whether it was granted', 'map.hostLog.consent');
const MAY_BE_HELD = doubtful('no consent, and no word of whether it was delivered', 'map.hostLog.delivered');
const UNKNOWN_METHOD = doubtful('no method that is known', 'map.hostLog.method');
const UNNAMED_SOURCE = doubtful('an approval that names no source', 'map.hostLog.decisionSource');

function decisionIn(record: logs.LogRecord): logs.Decision {
  const decision = logs.decisionOf(record);
  // An automatic approval is one whatever a consent flag beside it says.
  const isAutomaticYes = decision.answer === 'yes' && logs.isAutomatic(decision);
  return record.has(CONSENT) && !isAutomaticYes ? logs.decisionOf(record, CONSENT) : decision;
}

function grantIn(record: logs.LogRecord): logs.Decision {
  const decision = decisionIn(record);
  if (decision.answer === 'absent') return logs.decisionOf(record, logs.FIELD.outcome);
  const isGranted = [GRANTED, logs.FIELD.decision].some((field) => logs.decisionOf(record, field).answer === 'yes');
  // Granted without consent, it was no person's decision.
  return decision.answer === 'no' && isGranted ? { answer: 'yes', by: 'automatic' } : decision;
}

function mayBeGrant(record: logs.LogRecord): boolean {
  const isAboutOne = permissionsIn(record.get(PERMISSION)).some((name) => isText(name) && ONE_PERMISSION.test(name));
  return (
    isAboutOne &&
    !record.is(APP_PERMISSION) &&
    grantIn(record).answer !== 'no' &&
    logs.mayBeApproval(record, APP_PERMISSION)
  );
}

/** It may be a text, a list, or a block with a key for each permission. */
function permissionsIn(permission: unknown): unknown[] {
  if (isText(permission)) return permission.trim().split(/[\s,]+/);
  if (!isObject(permission)) return [permission].flat();
  const isWithheld = (state: unknown): boolean => !state || state === 'denied' || state === 'prompt';
  return Object.keys(permission).filter((key) => !isWithheld(permission[key]));
}

function flawInGrant(record: logs.LogRecord): Flaw | undefined {
  const grant = grantIn(record);
  const names = permissionsIn(record.get(PERMISSION));
  const known = names.filter((name) => isText(name) && ONE_PERMISSION.test(name));
  const isBlanket = known.length > 1 || names.some((name) => isText(name) && /^(?:all|any|\*)$/i.test(name));
  // A record without an answer may be a request, or a denial.
  if (grant.answer !== 'yes') return logs.doubtAbout(grant) ?? MAY_BE_NO_GRANT;
  if (isBlanket) return 'more than one permission';
  if (record.get(logs.HOST.server) === '*') return 'every server as its subject';
  if (logs.isAutomatic(grant)) return 'a source that is not the user';
  const isUnknown = record.has(PERMISSION) && (names.length !== 1 || known.length !== 1);
  return logs.doubtAbout(grant) ?? (isUnknown ? UNKNOWN_PERMISSION : undefined);
}

/** Undefined if the record could mean either. */
function wasDelivered(record: logs.LogRecord): boolean | undefined {
  if (record.has(DELIVERED)) return types.readAs(DELIVERY, record.get(DELIVERED));
  const passage = logs.passageOf(record);
  return passage === 'unknown' || (passage === 'ran' && record.isRefused) ? undefined : passage === 'ran';
}

/** It may be of any method, and went through or may have. */
function lacksMethod(record: logs.LogRecord): boolean {
  return record.method === undefined && !record.has(logs.FIELD.tool) && wasDelivered(record) !== false;
}

function flawInMessage(record: logs.LogRecord): Flaw | undefined {
  const isDelivered = wasDelivered(record);
  if (isDelivered === false) return undefined;
  if (record.method === undefined) return UNKNOWN_METHOD;
  const consent = decisionIn(record);
  const { answer, by } = consent;
  if (answer === 'absent') return isDelivered ? undefined : MAY_BE_HELD;
  if (answer === 'no' || answer === 'waiting' || logs.isAutomatic(consent)) {
    const isCertain = isDelivered && (record.has(DELIVERED) || answer === 'yes');
    return isCertain ? "a delivery without the user's consent" : MAY_BE_HELD;
  }
  // Consent is a person's by its name. A bare decision may be the host's own.
  return logs.doubtAbout(consent) ?? (by === 'unnamed' && !record.has(CONSENT) ? UNNAMED_SOURCE : undefined);
}

/** The names of the tools that `_meta.ui.visibility` keeps from this side. */
function hiddenFrom(side: 'app' | 'model', tools: JsonObject[]): Set<unknown> {
  const isHidden = (visibility: unknown): boolean => Boolean(visibility) && ![visibility].flat().includes(side);
  return new Set(tools.filter((tool) => isHidden(dig(tool, '_meta', 'ui', 'visibility'))).map(({ name }) => name));
}

/** Hosts put the server's name before or after a tool's. */
function resemblesAny(logged: unknown, names: Set<unknown>): boolean {
  return isText(logged) ? [...names].some((name) => logged.includes(String(name))) : names.size > 0;
}

const visibility = logs.foldRecords(logs.hostLog, {
  needs: { hostLog: logs.hostLog, appSurface: catalog.appSurface, names: logs.namesOfThisServer },
  pick: (record) =>
    (record.is(APP_MESSAGE) ? (record.method ?? 'tools/call') === 'tools/call' : record.is(MODEL_TOOLS))
      ? record
      : undefined,
  start({ appSurface: { tools }, names }) {
    const [fromApp, fromModel] = [hiddenFrom('app', tools), hiddenFrom('model', tools)];
    const breaches = new logs.Tally();
    const doubts = new logs.Tally();
    let refusals = 0;
    let lists = 0;
    const listed = new Set<unknown>(tools.map(({ name }) => name));
    const mayBeOneOf = (hidden: Set<unknown>, name: unknown): boolean =>
      !listed.has(name) && resemblesAny(name, hidden);
    return {
      add(record) {
        if (!names.has(logs.serverOf(record))) return;
        if (record.is(APP_MESSAGE)) {
          const tool = record.get(logs.FIELD.tool);
          const isDelivered = wasDelivered(record);
          if (!fromApp.has(tool)) {
            if (isDelivered !== false && mayBeOneOf(fromApp, tool))
              doubts.add(record, 'a tool that may not be for apps');
          } else if (isDelivered === false) refusals += 1;
          else if (isDelivered) breaches.add(record, "an app's call of a tool that is not for apps");
          else doubts.add(record, "an outcome that may be the host's refusal");
        } else if (record.has(TOOLS)) {
          lists += 1;
          const shown = [record.get(TOOLS)].flat().map((tool) => dig(tool, 'name') ?? tool);
          if (shown.some((name) => fromModel.has(name))) breaches.add(record, "an app-only tool in the model's list");
          else if (shown.some((name) => mayBeOneOf(fromModel, name)))
            doubts.add(record, "a name like an app-only tool's in the model's list");
        }
      },
      finish(log) {
        const open = [
          fromApp.size + fromModel.size === 0 && 'No tool of this server limits its visibility.',
          fromApp.size > 0 && refusals === 0 && 'No app is logged as trying a tool that is not for apps.',
          fromModel.size > 0 && lists === 0 && "The model's list of tools is not logged.",
          doubts.count > 0 && `Of the host's records, ${doubts.description}.`,
        ].filter(Boolean);
        const cited = [...doubts.examples, ...log.searched];
        return judgeRecords(log, {
          noun: 'record of a hidden tool',
          unit: ['record of a hidden tool', 'records of hidden tools'],
          judged: refusals + lists,
          among: "the host's records",
          breaches: [breaches],
          finding: open.length > 0 ? undecided(open.join(' '), INPUT.attestation, ...cited) : undefined,
          ifClean: 'The host keeps each tool from the side that its visibility leaves out.',
        });
      },
    };
  },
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
  applies: [catalog.appsOffered],
  unlessDeclared: [operator.noHost, catalog.noApps((record) => record.is(APP_MESSAGE) || record.is(APP_PERMISSION))],
  assertions: {
    'grants-by-user': core(
      expectRecords(logs.hostLog, {
        expects: 'Each grant covers one permission and comes from the user.',
        noun: 'permission grant',
        // A view that asks for a permission has not been granted it.
        where: (record) => record.is(APP_PERMISSION) && !['no', 'waiting'].includes(grantIn(record).answer),
        lookalikes: { event: APP_PERMISSION, isOne: mayBeGrant },
        has: {
          permission: PERMISSION,
          source: {
            field: logs.HOST.source,
            isMet(record) {
              const { answer, by } = grantIn(record);
              return answer === 'yes' ? by !== 'unnamed' : undefined;
            },
          },
        },
        flaw: flawInGrant,
        passes: 'covers one permission and comes from the user',
        whenNone: INPUT.attestation,
      }),
    ),
    'messages-attributed': core(
      expectRecords(logs.hostLog, {
        expects: 'Each logged app message names its server.',
        noun: 'app message',
        where: (record) => record.is(APP_MESSAGE),
        has: { 'server identity': logs.HOST.server },
        passes: 'names the server',
      }),
    ),
    'risky-channels': core(
      expectRecords(logs.hostLog, {
        expects: "ui/message and ui/update-model-context are delivered only with the user's consent.",
        noun: 'ui/message or ui/update-model-context record',
        where: (record) => record.is(APP_MESSAGE) && (CONSENT_METHODS.has(record.method) || lacksMethod(record)),
        lookalikes: {
          event: APP_MESSAGE,
          isOne: (record) =>
            CONSENT_METHODS.has(record.method) &&
            (record.has(DELIVERED) || logs.reportsSuccess(record)) &&
            wasDelivered(record) !== false,
        },
        has: {
          consent: {
            field: CONSENT,
            isMet: (record) =>
              record.method && wasDelivered(record) ? decisionIn(record).answer !== 'absent' : undefined,
          },
        },
        flaw: flawInMessage,
        passes: "was held back or had the user's consent",
        whenNone: INPUT.attestation,
      }),
    ),
    visibility: core({
      expects: 'Views cannot call tools whose visibility lacks app, and the model is not shown tools that lack model.',
      ...verdictOf(visibility),
    }),
    'log-complete': supporting(
      signedOff('Every message from a view is logged, ui/open-link, tools/call and resources/read included.'),
    ),
  },
});
