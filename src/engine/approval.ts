/** What `tmaegis baseline` wrote is the server's own word. It can fail an assertion, and approves nothing until attested. */

import type { Check } from '../define/check.ts';
import type { AssertionResult } from '../model/report.ts';
import { INPUT } from '../model/verdict.ts';
import { isSnapshot } from '../settings/approval.ts';
import type { Target } from '../settings/target.ts';

/** Holds back a pass that cites a snapshot. The check of the baseline itself has a core assertion that waits instead. */
export function withoutSnapshotPass(check: Check, row: AssertionResult, target: Target): AssertionResult {
  const { baseline, baselineApproval: approval } = target;
  if (!baseline || !approval || row.status !== 'compliant' || check.id === approval.check) return row;
  if (!row.evidence.some(({ file }) => file === baseline.file) || !isSnapshot(target)) return row;
  return {
    ...row,
    status: 'undecided',
    message: 'This agrees with the baseline, which is only a snapshot until someone attests it.',
    decidedBy: `${INPUT.attestation} for ${approval.check} ${approval.assertion}`,
    attestable: false,
  };
}
