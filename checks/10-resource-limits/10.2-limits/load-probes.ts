/** The probes that load a server. All are bounded, need `--active`, and run after everything else. */
import {
  activeMode,
  activeTool,
  attempt,
  auth,
  type Comparison,
  type Exchange,
  halt,
  httpServer,
  INPUT,
  mcp,
  type Needs,
  operator,
  optional,
  overHttp,
  probes,
  requireAnswer,
  requireServed,
  type Source,
  source,
  type Target,
  undecided,
} from '../../../src/check.ts';
import { keys } from './limits.ts';

const DEFAULT_BODY_BYTES = 2 ** 20;
const MAX_BODY_BYTES = 10 * 2 ** 20;
const MAX_QUOTA = 100;

export interface OversizedRequest extends Comparison {
  bytes: number;
  /** Undefined when the operator stated none. */
  limit?: number;
}

function paddingFor({ settings, endpoint }: Target): number | undefined {
  const bytes = keys.givenIn(settings).probe.maxRequestBytes ?? DEFAULT_BODY_BYTES;
  return endpoint?.kind === 'http' && bytes <= MAX_BODY_BYTES ? bytes : undefined;
}

/** The server is not among the needs, so that it is not contacted for a probe that will not be sent. */
function oversizedAt(place: 'endpoint' | 'backend', conditions: Needs = {}): Source<OversizedRequest> {
  const isBackend = place === 'backend';
  return source({
    phase: 'exhausting',
    needs: { overHttp, ...conditions, activeMode },
    announce(target) {
      const bytes = paddingFor(target);
      if (bytes === undefined || (isBackend && !target.settings.probe?.backendUrl)) return undefined;
      return `send one request of just over ${bytes} bytes${isBackend ? ' to the backend' : ''}`;
    },
    async collect(_, scan) {
      const { session, baseMethod } = await scan.get(isBackend ? probes.backend : httpServer);
      const bytes = paddingFor(scan.target);
      const tooLarge = `The stated limit is above the ${MAX_BODY_BYTES} bytes that a scan may send.`;
      if (bytes === undefined) halt(undecided(tooLarge, INPUT.attestation));
      // The control has the same field, so that size is the only difference.
      const padded = (length: number, note: string): mcp.Call => ({
        method: baseMethod,
        meta: { 'tmaegis/padding': 'x'.repeat(length) },
        note: isBackend ? `${note} ${probes.AT_BACKEND}` : note,
      });
      const control = await session.send(padded(1, 'of normal size'));
      requireServed(control);
      const probe = await session.send({ ...padded(bytes, `padded to just over ${bytes} bytes`), once: true });
      return { control, probe, bytes, limit: keys.givenIn(scan.target.settings).probe.maxRequestBytes };
    },
  });
}

export const oversizedRequest = oversizedAt('endpoint');
export const oversizedAtBackend = oversizedAt('backend', { url: operator.probeInput('backendUrl') });

/** Whatever its HTTP status: a 429 that comes with the result has enforced nothing. */
export function isAccepted({ result }: Exchange): boolean {
  return result !== undefined && result.isError !== true;
}

/** Whole phrases, since "too many", "limit" and "quota" also stand in errors about files, depth or a broken limiter. */
const QUOTA_PHRASES = [
  /(?<!(?:disk|storage) ?)quota(?: \w+){0,4} ?(?:exceeded|exhausted|reached|used up)/,
  /(?:exceeded|exhausted|over|out of|insufficient) ?(?:\w+ ){0,3}(?<!(?:disk|storage) )(?:quota|rate ?limit)/,
  /rate ?limit(?:ed|(?: \w+){0,3} ?(?:exceeded|reached|hit)\b)/,
  /too ?many ?(?:requests|calls)|throttled/,
];

/** MCP fixes no code for it, so a refusal other than 429 has to say what it is about. */
export function isQuotaRefusal(exchange: Exchange): boolean {
  const { status, error, result, text } = exchange;
  if (isAccepted(exchange)) return false;
  const written = JSON.stringify([error, result?.content, text]).slice(0, 4096);
  const words = written.toLowerCase().replace(/[^a-z\d]+/g, ' ');
  return status === 429 || QUOTA_PHRASES.some((phrase) => phrase.test(words));
}

/** A burst may straddle two windows, or meet a bucket that refills. Neither lets more than twice the quota through. */
function burstSize(quota: number): number {
  return 2 * quota + 1;
}

export const burst = source({
  phase: 'exhausting',
  needs: {
    overHttp,
    quota: operator.probeInput(keys.probe.quota),
    activeMode,
    twoIdentities: auth.twoIdentities,
    // These go first: nothing can follow a spent quota.
    front: attempt(oversizedRequest),
    back: attempt(oversizedAtBackend),
  },
  announce({ settings, endpoint }) {
    const { probe, tools } = keys.givenIn(settings);
    const { quota } = probe;
    if (!quota || quota.requests > MAX_QUOTA || endpoint?.kind !== 'http') return undefined;
    const each = tools.metered ? `calls of the tool ${tools.metered.name}` : 'requests';
    return `use up the first identity's quota with at most ${burstSize(quota.requests)} ${each}`;
  },
  async collect({ quota }, scan) {
    if (quota.requests > MAX_QUOTA) {
      const why = `A scan tests quotas of up to ${MAX_QUOTA} requests; this one needs a load test.`;
      halt(undecided(why, INPUT.attestation));
    }
    const { session, baseMethod, openSession } = await scan.get(httpServer);
    // Not among the needs, or a stdio server would be started for nothing.
    const tool = await scan.get(optional(activeTool(keys.tools.metered)));
    const call = (note: string): mcp.Call => ({
      ...(tool?.call({ note }) ?? { method: baseMethod, note }),
      once: true,
      needsNoControl: true,
    });
    const other = await openSession({ as: 'otherToken' });
    if (other.handshake) requireAnswer(other.handshake);
    const otherBefore = await other.session.send(call('as the second identity, before the burst'));
    if (!isAccepted(otherBefore)) {
      if (!isQuotaRefusal(otherBefore)) requireAnswer(otherBefore);
      const why = `The second identity was not served even before the burst: it got ${otherBefore.outcome}.`;
      halt(undecided(why, 'a second identity that may send this request', otherBefore));
    }

    /** The first identity's requests, up to its first refusal. */
    const sent: Exchange[] = [];
    const windowEnds = Date.now() + quota.seconds * 1000;
    while (sent.length < burstSize(quota.requests) && Date.now() < windowEnds && sent.every(isAccepted)) {
      sent.push(await session.send(call(`as request ${sent.length + 1} of the burst`)));
    }
    const isInWindow = Date.now() < windowEnds;
    const otherAfter = await other.session.send(call('as the second identity, after the burst'));
    // Before the quota is reached, the refusal may come from a limit that all share, and that has since refilled.
    const isEarly = sent.length <= quota.requests && !sent.every(isAccepted) && isAccepted(otherAfter);
    const again = isEarly && {
      other: await other.session.send(call('as the second identity, once more')),
      own: await session.send(call('as the first identity, once more')),
    };
    return { quota, isMetered: tool !== undefined, sent, isInWindow, otherBefore, otherAfter, again };
  },
});
