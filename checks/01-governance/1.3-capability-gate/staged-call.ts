/** Calls an approved tool, and then one that the gate should hold. */
import {
  activeTool,
  callOnEarlierRevision,
  denialTest,
  errored,
  halt,
  INPUT,
  mcp,
  operator,
  optional,
  quote,
  requireAnswer,
  server,
  source,
  undecided,
} from '../../../src/check.ts';
import { gate, keys } from './keys.ts';

export const STAGED_TOOL = INPUT.setting('tools.staged');

const gateOnOurPath = source({
  needs: { gate },
  collect({ gate: place }) {
    if (place !== 'host') return;
    halt(undecided('The gate sits in the host, which our requests do not pass through.', INPUT.attestation));
  },
});

export const stagedCall = source({
  needs: {
    gateOnOurPath,
    staged: activeTool(keys.tools.staged),
    safe: activeTool('safe'),
    recorded: optional(operator.approved('tools')),
    isDenial: denialTest,
    server,
  },
  async collect({ staged, safe, recorded, isDenial, server: live }) {
    if (staged.name === safe.name || recorded?.value.some(({ name }) => name === staged.name)) {
      halt(undecided(`${quote(staged.name)} is approved already, so no gate would hold it.`, STAGED_TOOL));
    }
    const control = await live.session.send(safe.call());
    if (!control.is(...mcp.NOT_REFUSED) || isDenial(control)) {
      halt(errored(`The control, ${control.label}, was not carried out: it got ${control.outcome}.`, control));
    }
    const newest = await live.session.send(staged.call());
    const earlier = isDenial(newest) ? await callOnEarlierRevision(live, staged, isDenial) : undefined;
    const probe = earlier && (!isDenial(earlier) || earlier.is('completed')) ? earlier : newest;
    requireAnswer(probe);
    return { name: staged.name, control, probe, isDenied: isDenial(probe) };
  },
});
