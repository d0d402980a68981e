/** Whether the host's files that the server is given are the approved ones. */

import type { Deployment } from '../../evidence/runtime/deployment.ts';
import type { FileScope } from '../../evidence/runtime/file-scope.ts';
import { fail, INPUT, pass, undecided, type Verdict } from '../../model/verdict.ts';
import { exposureOf, isWithin } from '../../readers/confinement/host-paths.ts';
import type { Confinement, Fact } from '../../readers/confinement/model.ts';
import { judgeSet } from '../items.ts';
import { describeFacts, inDoubt, type Subject, undecidedOn } from './facts.ts';

/** A grant must lie inside an approved path. The root, a home and the runtime's socket never do. */
export function judgeGrant(subject: Subject, grant: Fact<string>, { paths, real }: FileScope): Verdict {
  if (grant.value === undefined) return undecidedOn(subject, grant);
  const path = real(grant.value);
  const seen = describeFacts(subject, grant).replace(/\.$/, path === grant.value ? '' : `, a link to ${path}`);
  const exposure = exposureOf(grant.value) ?? exposureOf(path);
  const approving = paths?.value.map(real).filter((folder) => isWithin(path, folder)) ?? [];
  // A service account's own home can be approved by name.
  const isApprovedHome = /^\/home\/./.test(path) && approving.some((folder) => isWithin(folder, path));
  if (exposure && !isApprovedHome) return fail(`${seen}, which exposes ${exposure}.`, grant);
  if (!paths) return undecided(`${seen}.`, INPUT.inBaseline('paths'), grant);
  if (approving.length > 0) return pass(`${seen}, which is approved.`, grant, paths);
  if (path.startsWith('~') && !paths.value.some((folder) => folder.startsWith('~'))) {
    const withTilde = INPUT.inBaseline('the path, written with ~,');
    return undecided(`${seen}, and whose home that is, is not known.`, withTilde, grant, paths);
  }
  return fail(`${seen}, which is outside the approved paths.`, grant, paths);
}

/** For a subject whose view is limited: the view, and every mount in it. */
export function judgeMountView(subject: Confinement, scope: FileScope): Verdict {
  const { fileView, mounts } = subject;
  const ending = mounts.length > 0 ? '.' : ', with no path of the host mounted.';
  const view = pass(describeFacts(subject, fileView).replace(/\.$/, ending), fileView);
  return judgeSet({ verdicts: [view, ...mounts.map((mount) => judgeGrant(subject, mount, scope))] });
}

/** A breach, unless a profile or a sandbox that the scanner cannot look into may still confine the server. */
export function unlessHiddenSandbox(
  subject: Confinement,
  breach: Verdict,
  { target }: Deployment,
  decidedBy: string = INPUT.attestation,
): Verdict {
  const means = target.settings.declare?.fileConfinement;
  const { value: hasProfile, evidence } = subject.mandatoryAccess;
  if (hasProfile ?? ('pid' in subject || means === 'mac')) {
    return inDoubt(breach, `A profile may limit that: ${evidence.summary}.`, decidedBy, evidence);
  }
  if (means !== 'other') return breach;
  return inDoubt(breach, 'Another sandbox is declared, which the scanner cannot see.', decidedBy);
}
