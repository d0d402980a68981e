import { type Needs, type Source, source } from '../../define/source.ts';
import { dig } from '../../model/json.ts';
import type { Call } from '../../protocol/call.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { agreedRevision, LEGACY_REVISIONS, META, MODERN } from '../../protocol/revisions.ts';
import { type Comparison, requireAnswer } from '../server/answers.ts';
import { modernEra } from '../server/eras.ts';
import { httpServer, type Server, server } from '../server/server.ts';

export function isModern({ request }: Exchange): boolean {
  return dig(request, 'params', '_meta', META.protocolVersion) === MODERN;
}

export function readCall(uri: string, note?: string): Call {
  return { method: 'resources/read', params: { uri }, note };
}

/**
 * The base request with one defect, beside the base request as its control. It is sent once, however many checks ask.
 * `conditions`, such as `httpServer` or `modernEra`, keep it from being sent where it makes no sense.
 */
export function baseRequestWith(
  defect: Partial<Call> | ((server: Server) => Partial<Call>),
  conditions: Needs = {},
): Source<Comparison> {
  return source({
    needs: conditions,
    async collect(_, scan) {
      const live = await scan.get(server);
      const changes = typeof defect === 'function' ? defect(live) : defect;
      const probe = await live.session.probe({ method: live.baseMethod, ...changes });
      requireAnswer(probe);
      return { control: live.base, probe };
    },
  });
}

/** `_meta` stays, or a dual-era server would rightly take the request for a legacy one. */
export const withoutVersionHeader = baseRequestWith(
  { headers: { 'mcp-protocol-version': null }, note: 'without MCP-Protocol-Version' },
  { httpServer },
);

/** A revision that the server does serve leaves the mismatch as the only thing to refuse. */
export const withMismatchedVersion = baseRequestWith(
  ({ initialize }) => ({
    meta: { [META.protocolVersion]: agreedRevision(initialize) ?? LEGACY_REVISIONS[0] },
    note: 'with different revisions in header and body',
  }),
  { httpServer, modernEra },
);
