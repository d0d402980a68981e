/** What a person signs for when they attest how a server is confined. */

import { dirname, isAbsolute, relative } from 'node:path';
import type { Subject } from '../../define/source.ts';
import { canonicalJson, digestOf } from '../../model/json.ts';
import { type Fact, restated } from '../../readers/confinement/model.ts';
import type { Workload } from '../../readers/manifests/model.ts';
import { showCommand } from '../../settings/shown-command.ts';
import type { Launch } from '../clients/launch.ts';

const MAX_SHOWN = 6;

function valuesOf(facts: Fact<string>[]): string[] {
  return facts.map(({ value }) => value ?? '').sort();
}

/** The same wherever the manifest lies. The summary has the path as it is written. */
function mountOf({ value, evidence: { file = '.', summary } }: Fact<string>): string {
  if (value === undefined) return summary;
  const wasRelative = isAbsolute(value) && !summary.endsWith(` ${value}`);
  return wasRelative ? relative(dirname(file), value).replaceAll('\\', '/') : value;
}

/** It leaves out all that may hold a secret. */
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
    workload.mounts.map(mountOf).sort(),
  ]);
}

/** Each workload with its image, its hardening and its network, in any order. */
function subjectOfWorkloads(workloads: Workload[]): Subject {
  const shown = workloads.slice(0, MAX_SHOWN).map(({ label, image, evidence }) => {
    return image ? restated(image, undefined, `${label} runs ${image.value}`).evidence : evidence;
  });
  return { digest: digestOf(workloads.map(reviewedOf).sort()), evidence: shown };
}

/** Outside a container, the command is what confines the server. It counts as reports show it, without secrets. */
function subjectOfLaunch({ words: [program = '', ...args], block, evidence }: Launch): Subject {
  return { digest: digestOf([showCommand(program, args), block?.sandboxEnabled === true]), evidence: [evidence] };
}

export function subjectOfDeployment(workloads?: Workload[], launch?: Launch): Subject | undefined {
  const [written, started] = [workloads && subjectOfWorkloads(workloads), launch && subjectOfLaunch(launch)];
  if (!written || !started) return written ?? started;
  return { digest: digestOf([written.digest, started.digest]), evidence: [...started.evidence, ...written.evidence] };
}
