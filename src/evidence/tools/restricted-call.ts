/** Calls of the operator's harmless tools that show who may run what. */

import { source } from '../../define/source.ts';
import { errored, halt, INPUT, undecided } from '../../model/verdict.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { requestWithToken, sessionFor } from '../auth/admission.ts';
import { requireAnswer } from '../server/answers.ts';
import { httpServer, server } from '../server/server.ts';
import { activeTool } from './active-tool.ts';
import { type DenialTest, denialTest } from './reply-filters.ts';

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

/** The restricted tool, called by the first identity and then, with the same arguments, with the low-scope token. */
export const restrictedCall = source({
  needs: {
    withCallers,
    httpServer,
    tool: activeTool('restricted'),
    lowScope: requestWithToken('lowScopeToken'),
    isDenial: denialTest,
  },
  async collect({ httpServer: live, tool, lowScope, isDenial }, { target }) {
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
    const probe = await session.send(tool.call({ marked: true, note }));
    requireAnswer(probe);
    if (probe.status !== 401 && isDenial(probe)) return { tool: tool.name, control, probe, outcome: 'denied' as const };
    if (probe.is('completed', 'started')) return { tool: tool.name, control, probe, outcome: 'ran' as const };
    const message = `${probe.description}, which is neither a run nor a known denial.`;
    const decidedBy = probe.status === 401 ? betterToken : INPUT.setting('map.reply.denied');
    return halt(undecided(message, decidedBy, control, probe));
  },
});
