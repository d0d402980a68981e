import { source } from '../../define/source.ts';
import { halt, notApplicable } from '../../model/verdict.ts';
import { MODERN } from '../../protocol/revisions.ts';
import { isSnapshot } from '../../settings/approval.ts';
import { approved } from '../operator/baseline.ts';
import { server } from './server.ts';

const approvedRevisions = approved('revisions');

/** For `applies`: rules of 2026-07-28 do not bind a legacy-only server whose baseline approves nothing newer. */
export const unlessApprovedAsLegacy = source({
  needs: { revisions: approvedRevisions },
  async collect({ revisions }, scan) {
    if (isSnapshot(scan.target)) return;
    if (revisions.value.length === 0 || revisions.value.some((revision) => revision >= MODERN)) return;
    const { era, opening } = await scan.get(server);
    if (era === 'legacy') {
      halt(notApplicable(`The server and its baseline have only revisions before ${MODERN}.`, opening, revisions));
    }
  },
});
