/** What a server offers under MCP Apps. It may hide all of it from a client that does not declare the extension. */

import type { Declaration } from '../../define/declaration.ts';
import { source } from '../../define/source.ts';
import { dig, isText, type JsonObject } from '../../model/json.ts';
import { halt, notApplicable } from '../../model/verdict.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { LIST_METHODS, listAll } from '../../protocol/pagination.ts';
import type { LogRecord } from '../logs/record.ts';
import { firstInHostLog } from '../logs/vocabulary.ts';
import { ruledOut } from '../operator/declarations.ts';
import { requireServed } from '../server/answers.ts';
import { offers, server } from '../server/server.ts';
import { requireWhole } from './lists.ts';

const EXTENSION = 'io.modelcontextprotocol/ui';
const capabilities = { extensions: { [EXTENSION]: { mimeTypes: ['text/html;profile=mcp-app'] } } };

export const appSurface = source({
  needs: { server },
  async collect({ server: live }) {
    const { session = live.session, handshake } = live.era === 'legacy' ? await live.openSession({ capabilities }) : {};
    if (handshake) requireServed(handshake);
    const cited: Exchange[] = [live.opening];
    const list = async (kind: 'tools' | 'resources'): Promise<JsonObject[]> => {
      if (!offers(live, kind)) return [];
      const call = { method: LIST_METHODS[kind], capabilities, note: 'declaring MCP Apps' };
      const { items, pages } = requireWhole(await listAll(session, kind, call));
      cited.push(...pages.slice(0, 1));
      return items;
    };
    const [tools, resources] = await Promise.all([list('tools'), list('resources')]);
    // A view need not be in the list of resources.
    const named = tools.map((tool) => dig(tool, '_meta', 'ui', 'resourceUri') ?? dig(tool, '_meta', 'ui/resourceUri'));
    const uris = [...named, ...resources.map(({ uri }) => uri)].filter(isText).filter((uri) => uri.startsWith('ui://'));
    const isAnnounced =
      dig(handshake?.result?.capabilities ?? live.capabilities, 'extensions', EXTENSION) !== undefined;
    const isOffered = isAnnounced || uris.length > 0 || tools.some((tool) => dig(tool, '_meta', 'ui') !== undefined);
    return { session, capabilities, tools, resources, uris: [...new Set(uris)], isOffered, cited };
  },
});

/** A host log also covers other servers' views, so with one the checks always apply. */
export const appsOffered = source({
  async collect(_, scan) {
    if (scan.target.settings.hostLog?.length) return;
    const { isOffered, cited } = await scan.get(appSurface);
    if (!isOffered) halt(notApplicable('The server offers no app views.', ...cited));
  },
});

const APP_EVENT = /^app(?:render|rendered|message|permission)$/;

/** For `unlessDeclared`. A server that offers views says nothing against it: the host may ignore them. */
export function noApps(isAboutApp: (record: LogRecord) => boolean): Declaration {
  return ruledOut('apps', 'the host renders no app views', [
    firstInHostLog('a record of an app view', (record) => isAboutApp(record) || APP_EVENT.test(record.name)),
  ]);
}
