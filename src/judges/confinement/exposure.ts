/** Assertions about who can reach the server over the network, shared by several checks. */

import type { Assertion } from '../../define/check.ts';
import { optional } from '../../define/source.ts';
import { mapped } from '../../evidence/operator/config.ts';
import { type Deployment, deployment } from '../../evidence/runtime/deployment.ts';
import { PROCESS_RIGHTS } from '../../evidence/runtime/process.ts';
import { isText } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { allOf, fail, INPUT, pass, undecided, type Verdict } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import type { ConfigValue } from '../../readers/config.ts';
import { type Opening, reachOfAddress, withoutPort } from '../../readers/confinement/model.ts';
import { isUnresolved } from '../../readers/manifests/model.ts';
import { asDeployed, describeFacts, judgeServerWorkload, nothingToJudge, unknownFact } from './deployment.ts';

/** Something that has ways in: a workload or the running process. */
interface Reachable {
  label: string;
  openings: Opening[];
  evidence: Evidence;
}

const needs = { deployment, bind: optional(mapped('bindAddress')) };

/** Undefined unless the process listens on the network that we are on. */
function listeningProcess({
  process: { value: running },
  workloads,
  target: { endpoint },
}: Deployment): Reachable | undefined {
  const all = running?.listeners.value?.filter(({ isInOtherNetwork }) => !isInOtherNetwork) ?? [];
  const port =
    endpoint?.kind === 'http'
      ? Number(endpoint.url.port || (endpoint.url.protocol === 'https:' ? 443 : 80))
      : undefined;
  // Its other listeners may be for metrics or debugging.
  const listeners = all.some((listener) => listener.port === port)
    ? all.filter((listener) => listener.port === port)
    : all;
  const openings = listeners.map(({ address, evidence }) => ({ value: reachOfAddress(address), evidence }));
  // A wide bind may be a container's, seen from inside, or stand behind a unit's address filter. The manifests know.
  const isWide = openings.some(({ value }) => value !== 'loopback');
  if (!running || openings.length === 0 || (isWide && isFenced(workloads.value))) return undefined;
  return { label: running.label, openings, evidence: running.listeners.evidence };
}

function isFenced(workloads: Deployment['workloads']['value']): boolean {
  return (
    workloads?.some(
      ({ kind, image, egress }) => kind !== 'dockerfile' && (kind !== 'systemd' || image || egress.value !== 'open'),
    ) ?? false
  );
}

function judgeReach(
  evidence: Deployment,
  bind: ConfigValue | undefined,
  judge: (subject: Reachable) => Verdict,
): Verdict {
  const live = listeningProcess(evidence);
  const { process, workloads, target } = evidence;
  if (live) return judge(live);
  const written = workloads.value && asDeployed(judgeServerWorkload(workloads.value, target, judge), evidence);
  if (written && written.status !== 'undecided') return written;
  if (bind && isText(bind.value) && !isUnresolved(bind.value) && !isFenced(workloads.value)) {
    const address = withoutPort(bind.value);
    const opening = {
      value: reachOfAddress(address),
      evidence: { ...bind.evidence, summary: `it binds to ${quote(bind.value)}` },
    };
    const configured = judge({ label: 'The config', openings: [opening], evidence: bind.evidence });
    // The bind address can be observed, so a config can fail it but not pass it.
    if (configured.status === 'non-compliant') return configured;
  }
  if (written) return written;
  if (!process.value) return nothingToJudge(evidence);
  const { label, listeners } = process.value;
  if (listeners.value === undefined) return unknownFact({ label }, listeners, PROCESS_RIGHTS);
  return undecided(`${label} has no listener on this machine's own network.`, INPUT.manifest, listeners);
}

function judgeLoopback(subject: Reachable): Verdict {
  const { openings } = subject;
  const wide = openings.filter(({ value }) => value === 'every-address' || value === 'one-address');
  const local = openings.filter(({ value }) => value === 'loopback');
  const unclear = openings.filter(({ value }) => value === undefined || value === 'cluster');
  if (wide.length > 0) return fail(describeFacts(subject, ...wide), ...wide);
  if (unclear.length > 0) return allOf(unclear.map((opening) => unknownFact(subject, opening)));
  if (local.length > 0) return pass(describeFacts(subject, ...local), ...local);
  return undecided(`${subject.label} publishes no port.`, INPUT.pid, subject);
}

/** For a server that is known to be local: spread it, and add that condition to its `needs`. */
export const bindsToLoopback: Assertion<typeof needs> = {
  expects: 'A local server listens, or is published, only on loopback.',
  needs,
  judge: ({ deployment: evidence, bind }) => judgeReach(evidence, bind, judgeLoopback),
};

function judgeWaysIn(subject: Reachable): Verdict {
  const { openings } = subject;
  const direct = openings.filter(({ value }) => value === 'every-address');
  if (direct.length > 0) return fail(describeFacts(subject, ...direct), ...direct);
  const unclear = openings.filter(({ value }) => value !== 'loopback' && value !== 'peer');
  if (unclear.length > 0) return undecided(describeFacts(subject, ...unclear), INPUT.attestation, ...unclear);
  // The gateway must get in somehow, so a single way in is the gateway's.
  const ways = new Set(openings.map(({ value, evidence }) => (value === 'peer' ? evidence.summary : value)));
  if (ways.size === 1) return pass(`${describeFacts(subject, ...openings)} There is no other way in.`, ...openings);
  if (ways.size === 0)
    return undecided(`${subject.label} shows no way in, not even for a gateway.`, INPUT.attestation, subject);
  return undecided(
    `${describeFacts(subject, ...openings)} Not all of these can be the gateway.`,
    INPUT.attestation,
    ...openings,
  );
}

/** Where a gateway is required. It passes only with `declare.gateway: true`, and fails when that is false. */
export const standsBehindGateway: Assertion<typeof needs> = {
  expects: 'Only the gateway can reach the server.',
  needs,
  attestable: true,
  judge({ deployment: evidence, bind }) {
    const { settings, citeSetting } = evidence.target;
    const hasGateway = settings.declare?.gateway;
    const declared = citeSetting(['declare', 'gateway'], `declare.gateway is ${hasGateway}`);
    if (hasGateway === false) return fail('Declared: no gateway stands before the server.', declared);
    const verdict = judgeReach(evidence, bind, judgeWaysIn);
    if (verdict.status !== 'compliant') return verdict;
    return hasGateway
      ? pass(verdict.message, ...verdict.evidence, declared)
      : undecided(
          `${verdict.message} Nothing says that a gateway stands there.`,
          INPUT.setting('declare.gateway'),
          ...verdict.evidence,
        );
  },
};

/** Where a gateway is optional: a published port goes around nothing until one is declared. */
export const onlyGatewayReaches: Assertion<typeof needs> = {
  ...standsBehindGateway,
  judge(gathered) {
    const verdict = standsBehindGateway.judge(gathered);
    if (verdict.status !== 'non-compliant' || gathered.deployment.target.settings.declare?.gateway) return verdict;
    const message = `${verdict.message} That is a breach only if the server relies on a gateway.`;
    return undecided(message, INPUT.setting('declare.gateway'), ...verdict.evidence);
  },
};
