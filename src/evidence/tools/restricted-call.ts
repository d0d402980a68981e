/** Calls of the operator's harmless tools that show who may run what. */

import { source } from '../../define/source.ts';
import { errored, halt, INPUT, undecided } from '../../model/verdict.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import type { Identity } from '../../protocol/http.ts';
import { agreedRevision } from '../../protocol/revisions.ts';
import { isRefused, requestWithToken, sessionFor } from '../auth/admission.ts';
import { legacySessionFor } from '../auth/entrances.ts';
import { type Comparison, requireAnswer } from '../server/answers.ts';
import { httpServer, type Server, server } from '../server/server.ts';
import { type ActiveTool, activeTool } from './active-tool.ts';
import { type DenialTest, denialTest } from './reply-filters.ts';

interface RestrictedCall extends Comparison {
  tool: string;
  outcome: 'denied' | 'ran';
}

/** Halts with an error unless a control ran its tool. */
export function requireRun(control: Exchange, isDenial: DenialTest = () => false): void {
  if (control.is('completed', 'started') && !isDenial(control)) return;
  const outcome = control.result ? 'a result that shows no run' : control.outcome;
  halt(errored(`The control, ${control.label}, got ${outcome}.`, control));
}

/** A gate may guard one era alone. Undefined unless a 2026-07-28 server also lets the caller in on an earlier revision. */
export async function callOnEarlierRevision(
  live: Server,
  tool: ActiveTool,
  isDenial: DenialTest,
  { as, note }: { as: Identity; note: string } = { as: 'token', note: 'as the first identity' },
): Promise<Exchange | undefined> {
  if (live.transport === 'stdio' || live.era !== 'modern' || !agreedRevision(live.initialize)) return undefined;
  const { session, refusal } = await legacySessionFor(live, as, note);
  if (refusal && isRefused({ control: live.initialize, probe: refusal })) return undefined;
  if (refusal) halt(errored(`${refusal.description}.`, refusal));
  const call = { marked: true, note: `on ${session.revision} ${note}` };
  // A gateway may go by Mcp-Name, which clients of that revision do not send. It may also demand it.
  const unnamed = await session.send(tool.call({ ...call, headers: { 'mcp-name': null } }));
  const isNameDemanded = unnamed.status === 400 && !unnamed.isServed && !isDenial(unnamed);
  return isNameDemanded ? session.send(tool.call(call)) : unnamed;
}

const withCallers = source({
  needs: { server },
  collect({ server: { transport } }) {
    if (transport === 'stdio') halt(undecided('On stdio, a call carries no identity.', INPUT.attestation));
  },
});

/** The restricted tool, called by the first identity and then, alike and in each era, with the low-scope token. */
export const restrictedCall = source({
  needs: {
    withCallers,
    httpServer,
    tool: activeTool('restricted'),
    lowScope: requestWithToken('lowScopeToken'),
    isDenial: denialTest,
  },
  async collect({ httpServer: live, tool, lowScope, isDenial }, { target }): Promise<RestrictedCall> {
    const betterToken = INPUT.setting('lowScopeToken');
    const { token, lowScopeToken } = target.credentials.tokens;
    if (token === lowScopeToken) halt(undecided("The low-scope token is the first identity's own.", betterToken));
    // Otherwise its refusal could be plain bad authentication.
    if (!lowScope.probe.isServed) {
      halt(undecided('The low-scope token is not good for a base request either.', betterToken, lowScope.probe));
    }
    const control = await live.session.send(tool.call({ marked: true }));
    requireRun(control, isDenial);

    const note = 'with the low-scope token';
    const { session, refusal } = await sessionFor(live, 'lowScopeToken', note);
    if (refusal) halt(errored(`${refusal.description}.`, refusal));
    const read = (probe: Exchange): RestrictedCall => {
      requireAnswer(probe);
      if (probe.status !== 401 && isDenial(probe)) return { tool: tool.name, control, probe, outcome: 'denied' };
      if (probe.is('completed', 'started')) return { tool: tool.name, control, probe, outcome: 'ran' };
      const message = `${probe.description}, which is neither a run nor a known denial.`;
      const decidedBy = probe.status === 401 ? betterToken : INPUT.setting('map.reply.denied');
      return halt(undecided(message, decidedBy, control, probe));
    };
    const newest = read(await session.send(tool.call({ marked: true, note })));
    if (newest.outcome === 'ran') return newest;
    const again = await callOnEarlierRevision(live, tool, isDenial, { as: 'lowScopeToken', note });
    const earlier = again && read(again);
    return earlier?.outcome === 'ran' ? earlier : newest;
  },
});
