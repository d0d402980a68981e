/** The probes that load a server. All are bounded, need `--active`, and run after everything else. */
import {
  activeMode,
  activeTool,
  attempt,
  auth,
  type Comparison,
  defineKeys,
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
  requireServed,
  type Source,
  source,
  type Target,
  undecided,
} from '../../../src/check.ts';

export const keys = defineKeys({
  tools: { metered: 'A harmless, cheap tool that `probe.quota` counts. Default: a list request.' },
  declare: { tenants: 'Whether callers belong to tenants.' },
  probe: {
    maxRequestBytes: ({ positiveInteger }) =>
      positiveInteger.describe('The limit on request bodies. `--active` tests one of up to 10 MiB.'),
    quota: ({ keys, positiveInteger, seconds }) =>
      keys({ requests: positiveInteger, seconds }).describe(
        "The first identity's quota. `--active` uses it up, if it is 100 requests or fewer.",
      ),
  },
  config: {
    proxyBodyLimit: "The proxy's limit on request bodies.",
    bodyLimit: "The application's limit on request bodies.",
    responseLimit: 'The limit on a whole response, in bytes or with a unit.',
    streamMessageLimit: 'The limit on one streamed message, in bytes or with a unit.',
    requestTokenBudget: 'The model tokens that one request may spend.',
    workloadTokenBudget: 'The model tokens that one workload may spend.',
    principalQuota: 'The quota of each principal; not a global or per-address limit.',
    tenantQuota: 'The quota of each tenant.',
  },
});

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
    const otherBefore = await other.session.send(call('as the second identity, before the burst'));
    if (!isAccepted(otherBefore)) {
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
    return { quota, sent, isInWindow, otherBefore, otherAfter };
  },
});
