/** Whether the host's files that the server is given are the approved ones. */

import type { Deployment } from '../../evidence/runtime/deployment.ts';
import type { FileScope } from '../../evidence/runtime/file-scope.ts';
import { allOf, fail, INPUT, pass, undecided, type Verdict } from '../../model/verdict.ts';
import { exposureOf, isWithin } from '../../readers/confinement/host-paths.ts';
import type { Confinement, Fact } from '../../readers/confinement/model.ts';
import { describeFacts, unknownFact } from './deployment.ts';

/** Each grant must lie inside an approved path. The root, a home and the runtime's socket never do. */
export function judgeGrants(subject: { label: string }, grants: Fact<string>[], { paths, real }: FileScope): Verdict[] {
  return grants.map((grant) => {
    if (grant.value === undefined) return unknownFact(subject, grant);
    const path = real(grant.value);
    const seen = describeFacts(subject, grant).replace(/\.$/, path === grant.value ? '' : `, a link to ${path}`);
    const exposure = exposureOf(grant.value) ?? exposureOf(path);
    const isNamed = paths?.value.some((folder) => isWithin(path, real(folder)) && isWithin(real(folder), path));
    // A service account's own home can be approved by name.
    if (exposure && !(isNamed && /^\/home\/./.test(path))) return fail(`${seen}, which exposes ${exposure}.`, grant);
    if (!paths) return undecided(`${seen}.`, INPUT.inBaseline('paths'), grant);
    if (paths.value.some((folder) => isWithin(path, real(folder))))
      return pass(`${seen}, which is approved.`, grant, paths);
    if (path.startsWith('~') && !paths.value.some((folder) => folder.startsWith('~'))) {
      return undecided(
        `${seen}, and whose home that is, is not known.`,
        INPUT.inBaseline('the path, written with ~,'),
        grant,
        paths,
      );
    }
    return fail(`${seen}, which is outside the approved paths.`, grant, paths);
  });
}

/** For a subject whose view is limited: the view, and every mount in it. */
export function judgeMountView(subject: Confinement, scope: FileScope): Verdict {
  const { fileView, mounts } = subject;
  const view = pass(
    describeFacts(subject, fileView).replace(/\.$/, mounts.length > 0 ? '.' : ', with no path of the host mounted.'),
    fileView,
  );
  return allOf([view, ...judgeGrants(subject, mounts, scope)]);
}

/** A breach, unless a profile or a sandbox that we cannot look into may still hold the server in. */
export function unlessHiddenSandbox(subject: Confinement, breach: Verdict, { target }: Deployment): Verdict {
  const means = target.settings.declare?.fileConfinement;
  const { mandatoryAccess } = subject;
  const isInDoubt = mandatoryAccess.value === undefined && ('pid' in subject || means === 'mac');
  if (mandatoryAccess.value || isInDoubt) {
    return undecided(
      `${breach.message} A profile may limit that: ${mandatoryAccess.evidence.summary}.`,
      INPUT.attestation,
      ...breach.evidence,
      mandatoryAccess,
    );
  }
  return means === 'other'
    ? undecided(
        `${breach.message} Another sandbox is declared, which the scanner cannot see.`,
        INPUT.attestation,
        ...breach.evidence,
      )
    : breach;
}
