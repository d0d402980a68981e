/** Calls of the operator's harmless tools that show who may run what. */

import { source } from '../../define/source.ts';
import { errored, halt, INPUT, undecided } from '../../model/verdict.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { agreedRevision } from '../../protocol/revisions.ts';
import { isRefused, requestWithToken, sessionFor } from '../auth/admission.ts';
import { legacySessionFor } from '../auth/entrances.ts';
import { type Comparison, requireAnswer } from '../server/answers.ts';
import { httpServer, server } from '../server/server.ts';
import { activeTool } from './active-tool.ts';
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
    if (newest.outcome === 'ran' || live.era !== 'modern' || !agreedRevision(live.initialize)) return newest;

    const legacy = await legacySessionFor(live, 'lowScopeToken', note);
    if (legacy.refusal && isRefused({ control, probe: legacy.refusal })) return newest;
    if (legacy.refusal) halt(errored(`${legacy.refusal.description}.`, legacy.refusal));
    const call = { marked: true, note: `on ${legacy.session.revision} ${note}` };
    // A gateway may go by Mcp-Name, which clients of that revision do not send. It may also demand it.
    const unnamed = await legacy.session.send(tool.call({ ...call, headers: { 'mcp-name': null } }));
    const isNameDemanded = unnamed.status === 400 && !unnamed.isServed && !isDenial(unnamed);
    const earlier = read(isNameDemanded ? await legacy.session.send(tool.call(call)) : unnamed);
    return earlier.outcome === 'ran' ? earlier : newest;
  },
});
