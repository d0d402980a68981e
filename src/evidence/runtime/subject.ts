/** What a person signs for when they attest how a server is confined. */

import type { Subject } from '../../define/source.ts';
import { canonicalJson, digestOf } from '../../model/json.ts';
import { type Fact, restated } from '../../readers/confinement/model.ts';
import type { Workload } from '../../readers/manifests/model.ts';

const MAX_SHOWN = 6;

function valuesOf(facts: Fact<string>[]): string[] {
  return facts.map(({ value }) => value ?? '').sort();
}

/** It leaves out the mounts, whose paths depend on where the manifest lies, and all that may hold a secret. */
function reviewedOf(workload: Workload): string {
  const { kind, name, container, image, account, capabilities, egress, resolvers, openings } = workload;
  const { readOnlyRoot, noNewPrivileges, seccomp, mandatoryAccess, fileView } = workload;
  return canonicalJson([
    [kind, name, container ?? '', image?.value ?? ''],
    [account, readOnlyRoot, noNewPrivileges, seccomp, mandatoryAccess, fileView].map(({ value }) => value ?? null),
    capabilities.value?.toSorted() ?? null,
    Array.isArray(egress.value) ? valuesOf(egress.value) : (egress.value ?? null),
    valuesOf(resolvers),
    valuesOf(openings),
  ]);
}

/** Each workload with its image, its hardening and its network, in any order. */
export function subjectOfWorkloads(workloads: Workload[]): Subject {
  const shown = workloads.slice(0, MAX_SHOWN).map(({ label, image, evidence }) => {
    return image ? restated(image, undefined, `${label} runs ${image.value}`).evidence : evidence;
  });
  return { digest: digestOf(workloads.map(reviewedOf).sort()), evidence: shown };
}
