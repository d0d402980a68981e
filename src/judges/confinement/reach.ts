/** What a server is given that leads around its confinement. Each holds back a pass, and is no breach by itself. */

import type { Deployment } from '../../evidence/runtime/deployment.ts';
import { oncePer } from '../../model/lookup.ts';
import { INPUT, type Verdict } from '../../model/verdict.ts';
import { listSome } from '../../model/words.ts';
import { controlOf, isRuntimeSocket, RUNTIME_SOCKET } from '../../readers/confinement/host-paths.ts';
import { ALL_CAPABILITIES, type Confinement, type Fact } from '../../readers/confinement/model.ts';
import { undecidedOn } from './facts.ts';
import { serversIn } from './workloads.ts';

/** They mount, load code into the kernel, write to hardware, or open any file of a disk by its handle. */
const WAYS_OUT = ['SYS_ADMIN', 'SYS_MODULE', 'SYS_RAWIO', 'SYS_BOOT', 'DAC_READ_SEARCH', 'BPF'];

/** A source that is not known counts if it may be such a path, or if something lands where the runtime's socket belongs. */
function controlThrough({ value, mayBe = [] }: Fact<string>, { mountTargets = [] }: Confinement): string | undefined {
  if (value !== undefined) return controlOf(value);
  return mayBe.map(controlOf).find(Boolean) ?? (mountTargets.some(isRuntimeSocket) ? RUNTIME_SOCKET : undefined);
}

/** Through what it can act as the host itself: a mount, or the host's processes, which its limits do not bind. */
export function controlOfHost(subject: Confinement): Verdict[] {
  const { mounts, fileView } = subject;
  const mounted = mounts.flatMap((mount) => {
    const control = controlThrough(mount, subject);
    return control ? undecidedOn(subject, mount, INPUT.attestation, `With ${control}, it may take over the host.`) : [];
  });
  // A container's view is in doubt only where it may share those processes, or be privileged.
  return isContainer(subject) && !fileView.value ? [...mounted, undecidedOn(subject, fileView)] : mounted;
}

function isContainer(subject: Confinement): boolean {
  return 'image' in subject;
}

/** Outside a container, the whole bounding set is only what nobody narrowed. It gives nothing to an ordinary account. */
function isLeftWhole(subject: Confinement): boolean {
  const names = subject.capabilities.value ?? [];
  const isWhole = names.includes(ALL_CAPABILITIES) || ['SYS_ADMIN', 'SYS_MODULE'].every((name) => names.includes(name));
  return isWhole && !isContainer(subject);
}

function capabilitiesOut(subject: Confinement): Verdict[] {
  const { capabilities } = subject;
  const names = capabilities.value?.filter((name) => name === ALL_CAPABILITIES || WAYS_OUT.includes(name)) ?? [];
  if (names.length === 0) return [];
  const which = names.includes(ALL_CAPABILITIES) ? 'every capability' : listSome(names, 3);
  return [undecidedOn(subject, capabilities, INPUT.attestation, `With ${which}, it may get out of its sandbox.`)];
}

/** What undoes any limit, that on its network included. */
export function waysAroundSandbox(subject: Confinement): Verdict[] {
  return [...controlOfHost(subject), ...(isLeftWhole(subject) ? [] : capabilitiesOut(subject))];
}

const waysOfSidecars = oncePer((evidence: Deployment): Verdict[] => {
  const servers = new Set(serversIn(evidence));
  const sidecars = evidence.workloads.value?.filter((one) => !one.isInit && !one.isFragment && !servers.has(one));
  return sidecars?.flatMap(waysAroundSandbox) ?? [];
});

/** The containers of a pod share its network, so a sidecar's way out is the server's too. */
export function waysAroundNetwork(subject: Confinement, evidence: Deployment): Verdict[] {
  return [...waysAroundSandbox(subject), ...waysOfSidecars(evidence).slice(0, 1)];
}

/** Its mounts aside, which are judged as grants. */
export function waysAroundFiles(subject: Confinement): Verdict[] {
  const { account, capabilities, fileView } = subject;
  if (!capabilities.value && !capabilities.isDefault) return [undecidedOn(subject, capabilities)];
  const isRoot = account.value?.isRoot;
  if (isRoot && fileView.value === 'masked') {
    return [undecidedOn(subject, [fileView, account], INPUT.attestation, "Root can use the host's disks and sockets.")];
  }
  // An enforcing profile of its own binds root too.
  const isHarmless = isLeftWhole(subject) && (!isRoot || subject.mandatoryAccess.value);
  return isHarmless ? [] : capabilitiesOut(subject);
}
