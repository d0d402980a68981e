/** Whether the host keeps each tool from the side, app or model, that its `_meta.ui.visibility` leaves out. */

import { catalog, defineKeys, dig, fail, INPUT, logs, passIfAllRead, source, undecided } from '../../../src/check.ts';

export const keys = defineKeys({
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

export const APP_MESSAGE = logs.defineEvent(keys.hostLog.appMessage, 'app message');
export const DELIVERED = logs.defineField(keys.hostLog.delivered, 'delivered, forwarded');
const MODEL_TOOLS = logs.defineEvent(keys.hostLog.modelTools, 'model tools, model tool list');
const TOOLS = logs.defineField(keys.hostLog.tools, 'tools, tool names', Array.isArray);

export function wasDelivered(record: logs.LogRecord): boolean {
  return record.has(DELIVERED) ? !logs.saysNo(record.word(DELIVERED)) : !logs.wasStopped(record);
}

const hiddenTools = source({
  needs: { hostLog: logs.hostLog, appSurface: catalog.appSurface },
  collect({ appSurface: { tools } }) {
    const hiddenFrom = (side: string): Set<unknown> => {
      const isHidden = (visibility: unknown): boolean => Array.isArray(visibility) && !visibility.includes(side);
      return new Set(tools.filter((tool) => isHidden(dig(tool, '_meta', 'ui', 'visibility'))).map(({ name }) => name));
    };
    return { fromApp: hiddenFrom('app'), fromModel: hiddenFrom('model') };
  },
});

export const visibility = logs.foldRecords(logs.hostLog, {
  needs: { hiddenTools, isOfThisServer: logs.isOfThisServer },
  pick: (record) =>
    (record.is(APP_MESSAGE) ? record.method === 'tools/call' : record.is(MODEL_TOOLS)) ? record : undefined,
  start({ hiddenTools: { fromApp, fromModel }, isOfThisServer: isOurs }) {
    const breaches = new logs.Tally();
    const doubts = new logs.Tally();
    let refusals = 0;
    let lists = 0;
    return {
      add(record) {
        if (record.is(APP_MESSAGE)) {
          if (!fromApp.has(record.get(logs.FIELD.tool)) || !isOurs(record)) return;
          if (!wasDelivered(record)) refusals += 1;
          else if (record.isRefused && !record.has(DELIVERED))
            doubts.add(record, "an error that may be the host's or the tool's");
          else breaches.add(record, "an app's call of a tool that is not for apps");
        } else if (record.has(TOOLS) && isOurs(record)) {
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
        if (breaches.count > 0) return fail(`Of the host's records, ${breaches.description}.`, ...breaches.examples);
        const open = [
          fromApp.size + fromModel.size === 0 && 'No tool of this server limits its visibility.',
          fromApp.size > 0 && refusals === 0 && 'No app is logged as trying a tool that is not for apps.',
          fromModel.size > 0 && lists === 0 && "The model's list of tools is not logged.",
          doubts.count > 0 && `Of the host's records, ${doubts.description}.`,
        ].filter(Boolean);
        return open.length > 0
          ? undecided(open.join(' '), INPUT.attestation, ...doubts.examples, ...log.searched)
          : passIfAllRead(log, 'The host keeps each tool from the side that its visibility leaves out.');
      },
    };
  },
});
