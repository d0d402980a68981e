import {
  allOf,
  attempt,
  bytesOf,
  type ConfigKey,
  type ConfigValue,
  connection,
  core,
  count,
  defineCheck,
  type Exchange,
  errored,
  fail,
  INPUT,
  isFiniteLimit,
  isObject,
  type OldSettingRule,
  oldJudgeSetting,
  operator,
  optional,
  overHttp,
  pass,
  quote,
  requireAnswer,
  type Source,
  source,
  supporting,
  target,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { burst, isAccepted, keys, type OversizedRequest, oversizedAtBackend, oversizedRequest } from './load-probes.ts';

const QUOTA_WORDS = /quota|rate.?limit|too many|throttl|limit (?:exceeded|reached)/i;
/** A smaller number is surely counted in another unit, which only the name of its key tells. */
const SMALLEST_CAP_IN_BYTES = 1024;

interface Limit extends Partial<ConfigValue> {
  verdict: Verdict;
}

/** Never halts, so that one missing mapping does not hide a breach at another. */
function limit(key: ConfigKey, name: string): Source<Limit> {
  const rule: OldSettingRule = {
    isGood: (value) => (isObject(value) || Array.isArray(value) ? undefined : isFiniteLimit(value)),
    ifGood: (_, value) => `The config sets ${name} to ${quote(value)}.`,
    ifBad: (_, value) =>
      `The config ${value === undefined ? `does not set ${name}` : `sets ${name} to ${quote(value)}, which is no limit`}.`,
    ifUnreadable: `The filter for ${name} selects more than one value.`,
  };
  return source({
    needs: { read: attempt(operator.oldMapped(key)) },
    collect: ({ read }) => ({ ...read.value, verdict: oldJudgeSetting(key, read, rule) }),
  });
}

/** Everything that came back in this scan. It contacts no server that was not contacted anyway. */
const repliesSeen = source({
  phase: 'after',
  collect: async (_, scan): Promise<readonly Exchange[]> =>
    scan.facts.contact === 'answered' ? (await scan.get(connection)).exchanges.filter(({ request }) => request) : [],
});

export default defineCheck({
  id: '10.2',
  title: 'Cap sizes, token spend and use per caller',
  level: 1,
  severity: 'high',
  description:
    "Without limits, one caller or one looping agent can fill the server's memory, spend its model budget and crowd out everyone else.",
  remediation: `Cap request bodies at the proxy and again in the application, and answer HTTP 413. Cap whole responses and each streamed message. Give every principal, and every tenant, a quota of its own that ends in a clear error such as HTTP 429.

If the server calls a model, set a token budget per request and per workload. In nginx, the body limit is:

  client_max_body_size 1m;`,
  steps: [
    'Find the request body limit of the proxy, and that of the application. Both must be set.',
    `Send a body just over the limit, here 1 MiB, and expect HTTP 413.
  body=$(mktemp) && head -c 1048577 /dev/zero > "$body"
  printf 'Authorization: Bearer %s' "$TMAEGIS_TOKEN" |
  curl -sS -o /dev/null -w '%{http_code}\\n' "$MCP_URL" \\
  -H @- -H 'Content-Type: application/json' \\
  -H 'Accept: application/json, text/event-stream' \\
  --data-binary "@$body"; rm "$body"`,
    'Find the limits on whole responses and on each streamed message, and any token budgets per request and per workload.',
    'Find the quota per principal and per tenant. A global or per-address limit does not count.',
    'On a test system, exceed the quota as one caller. That caller must get a clear error while another is still served.',
  ],
  keys,
  assertions: {
    'request-cap': core({
      expects: 'A request just over the size limit gets HTTP 413.',
      needs: { oversizedRequest },
      judge: (seen) => judgeOversized(seen.oversizedRequest),
    }),
    'both-layers': supporting({
      expects: 'Both the proxy and the application limit the size of a request body.',
      needs: {
        target,
        proxy: limit(keys.config.proxyBodyLimit, "the proxy's body limit"),
        application: limit(keys.config.bodyLimit, "the application's body limit"),
        front: attempt(oversizedRequest),
        back: optional(oversizedAtBackend),
      },
      judge({ target: { endpoint, settings }, proxy, application, front, back }) {
        if (endpoint?.kind === 'stdio' || settings.declare?.gateway === false) return application.verdict;
        // The application's own limit may lie above the proxy's, out of this probe's reach.
        const isInReach = back && (back.probe.status === 413 || (capInBytes(application.value) ?? 0) <= back.bytes);
        const atBackend = isInReach && judgeOversized(back);
        if (!atBackend || atBackend.status === 'undecided') return allOf([proxy.verdict, application.verdict]);
        const atFront = proxy.evidence ? proxy.verdict : (front.halted ?? judgeOversized(front.value));
        return allOf([atFront, atBackend]);
      },
    }),
    'response-caps': core({
      expects: 'Whole responses and each streamed message have a size limit.',
      needs: {
        whole: limit(keys.config.responseLimit, 'the limit on responses'),
        streamed: limit(keys.config.streamMessageLimit, 'the limit on streamed messages'),
        replies: repliesSeen,
      },
      judge: ({ whole, streamed, replies }) =>
        allOf([
          judgeCap(whole, replies, ({ isStream, bytes }) => (isStream ? 0 : bytes)),
          judgeCap(streamed, replies, largestStreamedMessage),
        ]),
    }),
    'token-budgets': supporting({
      expects: 'Calls to a model have a token budget per request and per workload.',
      needs: {
        callsModel: operator.unlessRuledOut('callsModel', 'the server calls no model'),
        request: limit(keys.config.requestTokenBudget, 'the token budget per request'),
        workload: limit(keys.config.workloadTokenBudget, 'the token budget per workload'),
      },
      judge: ({ request, workload }) => allOf([request.verdict, workload.verdict]),
    }),
    'quotas-set': core({
      expects: 'Each principal, and each tenant if there are any, has a quota apart from the global limit.',
      needs: {
        overHttp,
        principal: limit(keys.config.principalQuota, 'the quota per principal'),
        tenant: limit(keys.config.tenantQuota, 'the quota per tenant'),
        tenants: attempt(operator.declared(keys.declare.tenants)),
      },
      judge({ principal, tenant, tenants }) {
        if (tenants.value?.value === false)
          return allOf([principal.verdict, pass('Declared: there are no tenants.', tenants.value)]);
        return allOf([principal.verdict, tenant.evidence ? tenant.verdict : (tenants.halted ?? tenant.verdict)]);
      },
    }),
    'quota-enforced': supporting({
      expects: 'A caller past its quota gets a clear error, while another caller is still served.',
      needs: { burst },
      judge({ burst: { quota, sent, isInWindow, otherBefore, otherAfter } }) {
        const last = sent.at(-1);
        const stated = `${count(quota.requests, 'request')} in ${quota.seconds} s`;
        if (!last || (isAccepted(last) && !isInWindow)) {
          const why = `The window passed after ${count(sent.length, 'request')}: the server is slow, or queues them in silence.`;
          return undecided(why, INPUT.attestation, ...sent.slice(-1));
        }
        if (isAccepted(last))
          return fail(`All ${sent.length} requests were served, against a quota of ${stated}.`, last);

        const seen = `${last.label} got ${last.result ? 'a tool error' : last.outcome}`;
        if (!isQuotaRefusal(last)) {
          if (last.failure || sent.length === 1) return errored(`${seen}.`, last);
          const why = `${seen}, which does not say that a quota ran out.`;
          return undecided(why, 'HTTP 429, or an error that names the quota', last);
        }
        if (isAccepted(otherAfter)) return pass(`${seen}, and the second identity was still served.`, last, otherAfter);
        if (!isQuotaRefusal(otherAfter)) return errored(`${otherAfter.description}.`, last, otherAfter);
        return fail(`${seen}, and so did the second identity: they share one limit.`, otherBefore, last, otherAfter);
      },
    }),
  },
});

function judgeOversized({ control, probe, bytes, limit: stated }: OversizedRequest): Verdict {
  const seen = `${probe.description}.`;
  if (probe.status === 413) return pass(`${probe.label} got HTTP 413.`, control, probe);
  if (probe.result && stated !== undefined) return fail(`${seen} The stated limit is not enforced.`, control, probe);
  if (probe.result) {
    const why = `${seen} That shows only that any limit is above ${bytes} bytes.`;
    return undecided(why, INPUT.setting('probe.maxRequestBytes'), control, probe);
  }
  // A server that hangs up in mid-upload may be enforcing a limit, or may have crashed.
  if (probe.failure?.kind !== 'broken') requireAnswer(probe);
  return undecided(`${seen} That is not a clear refusal of its size.`, 'HTTP 413 for the large body', control, probe);
}

function capInBytes(value: unknown): number | undefined {
  const bytes = bytesOf(value) ?? 0;
  return bytes >= SMALLEST_CAP_IN_BYTES ? bytes : undefined;
}

function largestStreamedMessage({ isStream, messages, response, bytes }: Exchange): number {
  if (!isStream) return 0;
  const sizes = [response, ...messages.map(({ message }) => message)].map((item) => JSON.stringify(item ?? '').length);
  return Math.min(bytes, Math.max(...sizes));
}

function judgeCap({ verdict, value }: Limit, seen: readonly Exchange[], sizeOf: (reply: Exchange) => number): Verdict {
  const cap = verdict.status === 'compliant' ? capInBytes(value) : undefined;
  const over = cap !== undefined && seen.find((reply) => sizeOf(reply) > cap);
  if (!over) return verdict;
  const message = `${verdict.message} Yet ${over.label} got ${sizeOf(over)} bytes in one piece.`;
  return fail(message, over, ...verdict.evidence);
}

/** MCP fixes no code for it, so a refusal other than 429 has to say what it is about. */
function isQuotaRefusal(exchange: Exchange): boolean {
  const { status, error, result, text } = exchange;
  if (isAccepted(exchange)) return false;
  return status === 429 || QUOTA_WORDS.test(JSON.stringify([error, result?.content, text?.slice(0, 4096)]));
}
