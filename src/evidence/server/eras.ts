/** Which protocol eras a server speaks, and what it offers in each. */
import { source } from '../../define/source.ts';
import { dig, isObject } from '../../model/json.ts';
import { halt, notApplicable, undecided } from '../../model/verdict.ts';
import { leavesEraOpen } from '../../protocol/greeting.ts';
import { type Era, MODERN } from '../../protocol/revisions.ts';
import { isUnapproved } from '../../settings/approval.ts';
import { approved } from '../operator/baseline.ts';
import { requireAnswer } from './answers.ts';
import { type Server, server } from './server.ts';

export const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';

/** The eras in which the server offers tasks. A dual-era server may offer them in both. */
export const taskEras = source({
  needs: { server },
  collect({ server: live }): Era[] {
    const { era, capabilities, initialize, opening } = live;
    requireKnownLegacySide(live);
    const eras: Era[] = [];
    if (era === 'modern' && isObject(dig(capabilities, 'extensions', TASKS_EXTENSION))) eras.push('modern');
    if (isObject(dig(initialize.result, 'capabilities', 'tasks'))) eras.push('legacy');
    return eras.length > 0 ? eras : halt(notApplicable('The server offers no tasks.', opening));
  },
});

/** For `applies`: rules of 2026-07-28 do not bind a legacy-only server whose baseline approves nothing newer. */
export const unlessApprovedAsLegacy = source({
  needs: { revisions: approved('revisions') },
  async collect({ revisions }, scan) {
    if (isUnapproved(scan.target)) return;
    if (revisions.value.length === 0 || revisions.value.some((revision) => revision >= MODERN)) return;
    const { era, opening } = await scan.get(server);
    if (era === 'legacy') {
      halt(notApplicable(`The server and its baseline have only revisions before ${MODERN}.`, opening, revisions));
    }
  },
});

/** For concluding from the answer to `initialize` that a modern server lacks something on its legacy side. */
export function requireKnownLegacySide({ initialize, transport }: Server): void {
  // A stdio server that speaks only 2026-07-28 may well exit on it.
  if (transport === 'stdio' || !leavesEraOpen(initialize)) return;
  requireAnswer(initialize);
  const why = `${initialize.description}, which does not show whether it has a legacy side.`;
  halt(undecided(why, 'a plain refusal of initialize', initialize));
}

/** For assertions about 2026-07-28 alone: not applicable to a legacy-only server. */
export const modernEra = source({
  needs: { server },
  collect: ({ server: { era, session, opening } }) => {
    if (era === 'legacy') halt(notApplicable(`The server speaks nothing newer than ${session.revision}.`, opening));
  },
});
