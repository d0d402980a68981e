/** The `initialize` revisions of an HTTP server whose newest era is the modern one. */

import { source } from '../../define/source.ts';
import { isObject } from '../../model/json.ts';
import type { Verdict } from '../../model/verdict.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { leavesEraOpen } from '../../protocol/greeting.ts';
import { LIST_METHODS } from '../../protocol/pagination.ts';
import { agreedRevision, LEGACY_REVISIONS, NEWEST_LEGACY } from '../../protocol/revisions.ts';
import type { Session } from '../../protocol/session.ts';
import { doubtAbout } from '../server/answers.ts';
import { offers, type Server, server } from '../server/server.ts';

/** A list method that the legacy side offers, or else one that every server has. */
export function legacyBaseMethod({ initialize: { result } }: Server): string {
  const capabilities = isObject(result?.capabilities) ? result.capabilities : {};
  const listed = (['tools', 'prompts', 'resources'] as const).find((kind) => offers({ capabilities }, kind));
  return listed ? LIST_METHODS[listed] : 'ping';
}

export interface LegacySide {
  session: Session;
  method: string;
  /** The base request in that session. It is marked, and may have been refused. */
  control: Exchange;
}

/** It takes up the session that the greeting opened and left unused. Undefined unless an HTTP server has both eras. */
export const legacySession = source({
  needs: { server },
  async collect({ server: { era, transport, initialize, connector } }): Promise<Session | undefined> {
    const agreed = agreedRevision(initialize);
    if (era !== 'modern' || transport !== 'streamable-http' || !agreed) return undefined;
    const revision = LEGACY_REVISIONS.find((known) => known === agreed) ?? NEWEST_LEGACY;
    const id = initialize.headers['mcp-session-id'];
    const session = await connector.open('streamable-http');
    Object.assign(session, { era: 'legacy', revision, id, accepted: {} });
    if (id !== undefined) await session.confirm();
    return session;
  },
});

/** The older side of an HTTP server that speaks both eras. Undefined for any other server. */
export const legacySide = source({
  needs: { server, session: legacySession },
  async collect({ server: live, session }): Promise<LegacySide | undefined> {
    if (!session) return undefined;
    const call = { method: legacyBaseMethod(live), note: `on ${session.revision}` };
    const control = await session.send({ ...call, marked: true });
    if (control.isServed && session.id !== undefined) session.control = call;
    return { session, method: call.method, control };
  },
});

/** Why the legacy side of a modern server may be there, and cannot be probed. */
export function doubtAboutLegacySide(live: Server, side: LegacySide | undefined): Verdict | undefined {
  if (side) return side.control.isServed ? undefined : doubtAbout(side.control, `requests on ${side.session.revision}`);
  const { era, transport, initialize } = live;
  const isUnclear = era === 'modern' && transport !== 'stdio' && leavesEraOpen(initialize);
  return isUnclear ? doubtAbout(initialize, 'an earlier revision') : undefined;
}
