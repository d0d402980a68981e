/** Assertions about who can reach the server over the network, shared by several checks. */

import { isIP } from 'node:net';
import type { Assertion } from '../../define/check.ts';
import { type Gathered, optional } from '../../define/source.ts';
import { mapped, type Setting } from '../../evidence/operator/config.ts';
import { citeDeclared } from '../../evidence/operator/declarations.ts';
import { type Deployment, deployment, PROCESS_RIGHTS } from '../../evidence/runtime/deployment.ts';
import { asDeclared, INPUT, lacks, undecided, type Verdict } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import { type Opening, reachOfAddress, restated, withoutPort } from '../../readers/confinement/model.ts';
import type { Workload } from '../../readers/manifests/model.ts';
import { portOf } from '../../readers/urls.ts';
import { SHARED_SETTINGS } from '../../settings/keys/config.ts';
import { asOnlyProcess, type Judge, nothingToJudge, withUnread } from './deployment.ts';
import { failOn, inDoubt, passOn, restingOn, undecidedOn } from './facts.ts';
import { asDeployed, judgeServerWorkload } from './workloads.ts';

/** A workload, the running process or a config: whatever shows ways in. */
type Reachable = Pick<Workload, 'label' | 'openings' | 'evidence' | 'unread'>;

const GATEWAY = INPUT.setting('declare.gateway');
const needs = { deployment, bind: optional(mapped(SHARED_SETTINGS.bindAddress)) };

/** Undefined unless the process listens on the network that we are on. */
function listeningProcess({ process, workloads, target: { endpoint } }: Deployment): Reachable | undefined {
  const running = process.value;
  const all = running?.listeners.value?.filter(({ isInOtherNetwork }) => !isInOtherNetwork) ?? [];
  // Its other listeners may be for metrics or debugging.
  const ours = all.filter(({ port }) => endpoint?.kind === 'http' && port === portOf(endpoint.url));
  const openings = ours.length > 0 ? ours : all;
  // A wide bind may be a container's, seen from inside, or stand behind a unit's address filter. The manifests know.
  const isWide = openings.some(({ value }) => value !== 'loopback');
  if (!running || openings.length === 0 || (isWide && hasOwnNetwork(workloads.value))) return undefined;
  return { label: running.label, openings, evidence: running.listeners.evidence };
}

/** Whether the manifests put the server in a container, or in a unit that filters addresses. */
function hasOwnNetwork(workloads: Workload[] = []): boolean {
  return workloads.some(
    ({ kind, image, egress }) => kind !== 'dockerfile' && (kind !== 'systemd' || image || egress.value !== 'open'),
  );
}

/** A name may stand for any address, so it is no opening. A config never passes, so leaving it out hides nothing. */
function openingsIn(bind: Setting<(string | undefined)[]>): Opening[] {
  return (bind.value ?? []).flatMap((written) => {
    if (written === undefined) return [];
    const address = withoutPort(written);
    const reach = reachOfAddress(address);
    const isName = reach === 'one-address' && !isIP(address.replace(/^\[|\]$/g, ''));
    return isName ? [] : [restated(bind, reach, `it binds to ${quote(written)}`)];
  });
}

function judgeReach({ deployment: evidence, bind }: Gathered<typeof needs>, judge: Judge<Reachable>): Verdict {
  const live = listeningProcess(evidence);
  const { process, workloads } = evidence;
  if (live) return asOnlyProcess(judge(live));
  const written = workloads.value && asDeployed(judgeServerWorkload(evidence, withUnread(judge)), evidence);
  if (written && written.status !== 'undecided') return written;
  if (bind && !hasOwnNetwork(workloads.value)) {
    const configured = judge({ label: 'The config', openings: openingsIn(bind), evidence: bind.evidence });
    // The bind address can be observed, so a config can fail it but not pass it.
    if (configured.status === 'non-compliant') return configured;
  }
  if (written) return written;
  if (!process.value) return nothingToJudge(evidence);
  const { label, listeners } = process.value;
  if (listeners.value === undefined) return undecidedOn({ label }, listeners, PROCESS_RIGHTS);
  return undecided(`${label} has no listener on this machine's own network.`, INPUT.manifest, listeners);
}

function judgeLoopback(subject: Reachable): Verdict {
  const { openings } = subject;
  const wide = openings.filter(({ value }) => value === 'every-address' || value === 'one-address');
  const local = openings.filter(({ value }) => value === 'loopback');
  const unclear = openings.filter(({ value }) => value === undefined || value === 'cluster');
  if (wide.length > 0) return failOn(subject, wide);
  if (unclear.length > 0) return undecidedOn(subject, unclear);
  if (local.length > 0) return passOn(subject, local);
  return undecided(`${subject.label} publishes no port.`, INPUT.pid, subject);
}

/** For a server that is known to be local: spread it, and add that condition to its `needs`. */
export const bindsToLoopback: Assertion<typeof needs> = {
  expects: 'A local server listens, or is published, only on loopback.',
  needs,
  judge: (gathered) => judgeReach(gathered, judgeLoopback),
};

function judgeWaysIn(subject: Reachable): Verdict {
  const { label, openings } = subject;
  if (!openings[0]) return undecided(`${label} shows no way in, not even for a gateway.`, INPUT.attestation, subject);
  const direct = openings.filter(({ value }) => value === 'every-address');
  if (direct.length > 0) return failOn(subject, direct);
  const unclear = openings.filter(({ value }) => value !== 'loopback' && value !== 'gateway');
  if (unclear.length > 0) {
    return undecidedOn(subject, unclear, INPUT.attestation, 'Nothing shows that only a gateway comes that way.');
  }
  // The gateway must get in somehow, so a single way in is the gateway's.
  const ways = new Set(openings.map(({ value, evidence }) => (value === 'gateway' ? evidence.summary : value)));
  if (ways.size === 1) return passOn(subject, openings, 'There is no other way in.');
  return undecidedOn(subject, openings, INPUT.attestation, 'Not all of these can be the gateway.');
}

/** Where a gateway is required. It passes only with `declare.gateway: true`, and fails when that is false. */
export const standsBehindGateway: Assertion<typeof needs> = {
  expects: 'Only the gateway can reach the server.',
  needs,
  attestable: true,
  judge(gathered) {
    const { target } = gathered.deployment;
    const hasGateway = target.settings.declare?.gateway;
    const declared = citeDeclared(target, 'gateway');
    if (hasGateway === false) return asDeclared(lacks('Declared: no gateway stands before the server.', declared));
    const verdict = judgeReach(gathered, judgeWaysIn);
    if (verdict.status !== 'compliant') return verdict;
    if (hasGateway) return restingOn(verdict, declared);
    return inDoubt(verdict, 'Nothing says that a gateway stands there.', GATEWAY);
  },
};

/** Where a gateway is optional: a published port goes around nothing until one is declared. */
export const onlyGatewayReaches: Assertion<typeof needs> = {
  ...standsBehindGateway,
  judge(gathered) {
    const verdict = standsBehindGateway.judge(gathered);
    if (verdict.status !== 'non-compliant' || gathered.deployment.target.settings.declare?.gateway) return verdict;
    return inDoubt(verdict, 'That is a breach only if the server relies on a gateway.', GATEWAY);
  },
};
