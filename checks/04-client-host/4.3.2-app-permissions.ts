import {
  catalog,
  core,
  defineCheck,
  defineKeys,
  dig,
  doubtful,
  expectRecords,
  INPUT,
  isObject,
  isText,
  type JsonObject,
  judgeRecords,
  logs,
  signedOff,
  supporting,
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
const DELIVERED = logs.defineField(keys.hostLog.delivered, 'delivered, forwarded');
const MODEL_TOOLS = logs.defineEvent(keys.hostLog.modelTools, 'model tools, model tool list');
const TOOLS = logs.defineField(keys.hostLog.tools, 'tools, tool names', Array.isArray);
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

const MAY_BE_HELD = doubtful('no consent, and no word of whether it was delivered', 'map.hostLog.delivered');

function wasDelivered(record: logs.LogRecord): boolean {
  return record.has(DELIVERED) ? !logs.saysNo(record.word(DELIVERED)) : !logs.wasStopped(record);
}

/** The names of the tools that `_meta.ui.visibility` keeps from this side. */
function hiddenFrom(side: 'app' | 'model', tools: JsonObject[]): Set<unknown> {
  const isHidden = (visibility: unknown): boolean => Array.isArray(visibility) && !visibility.includes(side);
  return new Set(tools.filter((tool) => isHidden(dig(tool, '_meta', 'ui', 'visibility'))).map(({ name }) => name));
}

const visibility = logs.foldRecords(logs.hostLog, {
  needs: { hostLog: logs.hostLog, appSurface: catalog.appSurface, names: logs.namesOfThisServer },
  pick: (record) =>
    (record.is(APP_MESSAGE) ? record.method === 'tools/call' : record.is(MODEL_TOOLS)) ? record : undefined,
  start({ appSurface: { tools }, names }) {
    const [fromApp, fromModel] = [hiddenFrom('app', tools), hiddenFrom('model', tools)];
    const breaches = new logs.Tally();
    const doubts = new logs.Tally();
    let refusals = 0;
    let lists = 0;
    return {
      add(record) {
        if (!names.has(logs.serverOf(record))) return;
        if (record.is(APP_MESSAGE)) {
          if (!fromApp.has(record.get(logs.FIELD.tool))) return;
          if (!wasDelivered(record)) refusals += 1;
          else if (record.isRefused && !record.has(DELIVERED))
            doubts.add(record, "an error that may be the host's or the tool's");
          else breaches.add(record, "an app's call of a tool that is not for apps");
        } else if (record.has(TOOLS)) {
          lists += 1;
          const shown = [record.get(TOOLS)].flat();
          if (shown.some((tool) => fromModel.has(dig(tool, 'name') ?? tool)))
            breaches.add(record, "an app-only tool in the model's list");
          // Hosts put the server's name before a tool's.
          else if ([...fromModel].some((name) => record.text.includes(`${String(name)}"`)))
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
  applies: catalog.APPS_IN_SCOPE,
  assertions: {
    'grants-by-user': core(
      expectRecords(logs.hostLog, {
        expects: 'Each grant covers one permission and comes from the user.',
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
        where: (record) => CONSENT_METHODS.has(record.method) && record.is(APP_MESSAGE),
        has: {
          consent: { field: CONSENT, isMet: (record) => (wasDelivered(record) ? answerIn(record) !== '' : undefined) },
        },
        flaw(record) {
          const answer = answerIn(record);
          if (answer === '' || !wasDelivered(record)) return undefined;
          if (logs.saysYes(answer) && logs.isNotAutomatic(record)) return undefined;
          return logs.saysNo(answer) && !record.has(DELIVERED) ? MAY_BE_HELD : "a delivery without the user's consent";
        },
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
