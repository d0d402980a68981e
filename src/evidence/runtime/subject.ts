/** What a person signs for when they attest how a server is confined. */

import { dirname, isAbsolute, relative } from 'node:path';
import type { Subject } from '../../define/source.ts';
import { canonicalJson, digestOf } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { sandboxOptionsIn } from '../../readers/commands/sandboxes.ts';
import { type Confinement, type Fact, restated } from '../../readers/confinement/model.ts';
import type { Workload, Written } from '../../readers/manifests/model.ts';
import { Secrets } from '../../secrets/secrets.ts';
import { showCommand } from '../../settings/shown-command.ts';
import type { Launch } from '../clients/launch.ts';
import { withoutSecrets } from '../operator/config.ts';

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

/** By the rules alone, so that the digest is the same in every run. */
function sandboxingOf(words: string[] = []): string[] {
  const rules = new Secrets();
  // As NAME=VALUE, the rules see a secret in `--setenv NAME VALUE`.
  return sandboxOptionsIn(words).map(([flag = '', ...values]) => {
    const written = flag === '--setenv' ? [flag, values.join('=')] : [flag, ...values];
    return written.map((word) => rules.redact(word, 'echo')).join(' ');
  });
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
    // A resolver that is not known is just what gets attested, and the summary says whose it is.
    resolvers.map(({ value, evidence }) => value ?? evidence.summary).sort(),
    valuesOf(openings),
    workload.mounts.map(mountOf).sort(),
    workload.programs.value ?? null,
    (workload.rules ?? []).map((rule) => canonicalJson(rule ?? null)).sort(),
    ...sandboxingOf(workload.command?.value),
    ...(workload.unread ?? []).map(({ summary }) => summary).sort(),
  ]);
}

function citeImage({ label, image, evidence }: Workload): Evidence {
  return image ? restated(image, undefined, `${label} runs ${image.value}`).evidence : evidence;
}

export function subjectOfImages(workloads: Workload[]): Subject | undefined {
  const withImage = workloads.filter(({ image }) => image);
  if (withImage.length === 0) return undefined;
  const images = new Set(withImage.map(({ image }) => image?.value ?? ''));
  return { digest: digestOf([...images].sort()), evidence: withImage.slice(0, MAX_SHOWN).map(citeImage) };
}

/**
 * Each workload with its image, its hardening and its network, and the objects beside them that no reader knows, in
 * any order.
 */
function subjectOfWorkloads(workloads: Workload[], extensions: Written<unknown>[]): Subject {
  const shown = workloads.slice(0, MAX_SHOWN).map(citeImage);
  const unread = extensions.map((extension) => canonicalJson(withoutSecrets(extension)));
  return {
    digest: digestOf([...workloads.map(reviewedOf), ...unread].sort()),
    evidence: [...shown, ...extensions.slice(0, MAX_SHOWN).map(({ evidence }) => evidence)],
  };
}

/**
 * Outside a container, the command is what confines the server.
 * Only a sandbox's own options count with their values.
 */
function subjectOfLaunch({ words, block, evidence }: Launch): Subject {
  const [program = '', ...args] = words;
  const reviewed = [showCommand(program, args), block?.sandboxEnabled === true, ...sandboxingOf(words)];
  return { digest: digestOf(reviewed), evidence: [evidence] };
}

/** What stays the same over a restart. */
export function subjectOfProcess(running: Confinement): Subject {
  const { account, capabilities, readOnlyRoot, noNewPrivileges, seccomp, mandatoryAccess, fileView, egress } = running;
  const facts = [account, capabilities, readOnlyRoot, noNewPrivileges, seccomp, mandatoryAccess, fileView, egress];
  return {
    digest: digestOf([canonicalJson(facts.map(({ value }) => value ?? null)), valuesOf(running.mounts)]),
    evidence: [account.evidence, fileView.evidence],
  };
}

/** The neighbours that these workloads may connect to, such as their proxy. */
export function subjectOfWaysOut(own: Workload[], neighbours: Workload[]): Subject | undefined {
  const peers = own.flatMap(({ egress }) => (Array.isArray(egress.value) ? valuesOf(egress.value) : []));
  // Compose names a service, and Kubernetes its labels: `app=squid`.
  const names = peers.flatMap((peer) => peer.match(/[\w.-]+(?=,|$)/g) ?? []);
  const reached = neighbours.filter(({ name }) => names.some((peer) => name.includes(peer)));
  // A proxy's list of hosts stands in its ConfigMap.
  const settings = reached.flatMap(({ mountedSettings = [] }) => mountedSettings);
  return reached.length > 0 ? subjectOfWorkloads(reached, settings) : undefined;
}

export function subjectOfDeployment(
  workloads: Workload[] | undefined,
  extensions: Written<unknown>[],
  launch?: Launch,
): Subject | undefined {
  const [written, started] = [
    workloads && subjectOfWorkloads(workloads, extensions),
    launch && subjectOfLaunch(launch),
  ];
  if (!written || !started) return written ?? started;
  return { digest: digestOf([written.digest, started.digest]), evidence: [...started.evidence, ...written.evidence] };
}
