import {
  type Attempt,
  allOf,
  attempt,
  connection,
  core,
  count,
  defineCheck,
  type Exchange,
  errored,
  fail,
  INPUT,
  judgePart,
  noModel,
  ofThisCode,
  operator,
  overHttp,
  pass,
  requireAnswer,
  source,
  supporting,
  surelyOverStdio,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { keys, type Limit, limits } from './limits.ts';
import {
  burst,
  isAccepted,
  isQuotaRefusal,
  type OversizedRequest,
  oversizedAtBackend,
  oversizedRequest,
} from './load-probes.ts';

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
      needs: { oversizedRequest, proxy: limits.proxyBody, application: limits.body, ofThisCode },
      judge({ oversizedRequest: sent, proxy, application }) {
        const verdict = judgeOversized(sent);
        const lower = [proxy, application].find(({ bytes = Infinity }) => 2 * bytes < sent.bytes);
        if (verdict.status !== 'compliant' || sent.limit !== undefined || !lower) return verdict;
        const why = `${verdict.message} That does not show that the config's lower limit holds.`;
        return undecided(why, INPUT.setting('probe.maxRequestBytes'), ...verdict.evidence, ...lower.verdict.evidence);
      },
    }),
    'stdio-request-cap': core({
      expects: 'A stdio server, which has no HTTP 413 to show it, sets a limit on the size of a request.',
      needs: { surelyOverStdio, application: limits.body },
      judge: ({ application }) => application.verdict,
    }),
    'both-layers': supporting({
      expects: 'Both the proxy and the application limit the size of a request body.',
      needs: {
        proxy: limits.proxyBody,
        application: limits.body,
        front: attempt(oversizedRequest),
        back: attempt(oversizedAtBackend),
      },
      judge({ proxy, application, front, back }) {
        // Only stdio has no endpoint to send the large body to, and so no proxy.
        if (front.halted?.status === 'not-applicable') return application.verdict;
        return allOf([judgeProxy(proxy, front, back), judgeApplication(application, front, back)]);
      },
    }),
    'response-caps': core({
      expects: 'Whole responses and each streamed message have a size limit.',
      needs: {
        whole: limits.response,
        streamed: limits.streamMessage,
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
      unlessDeclared: [noModel],
      needs: { request: limits.requestTokens, workload: limits.workloadTokens },
      judge: ({ request, workload }) => allOf([request.verdict, workload.verdict]),
    }),
    'quotas-set': core({
      expects: 'Apart from the global limit, there is a quota per principal, and per tenant if there are any.',
      needs: {
        overHttp,
        principal: limits.principal,
        tenant: limits.tenant,
        tenants: attempt(operator.declared(keys.declare.tenants)),
      },
      judge: ({ principal, tenant, tenants }) =>
        allOf([principal.verdict, tenant.isMapped ? tenant.verdict : (tenants.halted ?? tenant.verdict)]),
    }),
    'quota-enforced': supporting({
      expects: 'A caller past its quota gets a clear error, while another caller is still served.',
      needs: { burst, principal: limits.principal, tenant: limits.tenant, ofThisCode },
      judge({ burst: { quota, isMetered, sent, isInWindow, otherBefore, otherAfter, again } }) {
        const last = sent.at(-1);
        const stated = `${count(quota.requests, 'request')} in ${quota.seconds} s`;
        if (!last || (isAccepted(last) && !isInWindow)) {
          const why = `The window passed after ${count(sent.length, 'request')}: the server is slow, or queues them in silence.`;
          return undecided(why, INPUT.attestation, ...sent.slice(-1));
        }
        if (isAccepted(last)) {
          const served = `All ${sent.length} requests were served, against a quota of ${stated}.`;
          if (isMetered) return fail(served, last);
          return undecided(`${served} It may count only tool calls.`, INPUT.tool('metered'), last);
        }

        const seen = `${last.label} got ${last.result ? 'a tool error' : last.outcome}`;
        if (!isQuotaRefusal(last)) {
          if (last.is('unanswered') || sent.length === 1) return errored(`${seen}.`, last);
          const why = `${seen}, which does not say that a quota ran out.`;
          return undecided(why, 'HTTP 429, or an error that names the quota', last);
        }
        if (again && !(isAccepted(again.other) && isQuotaRefusal(again.own))) {
          const why = `${seen}, before the quota of ${stated}. What followed fits a short limit that all callers share.`;
          return undecided(why, INPUT.attestation, last, again.other, again.own);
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
  if (probe.status === 413 && !probe.result) return pass(`${probe.label} got HTTP 413.`, control, probe);
  if (probe.result && stated !== undefined) return fail(`${seen} The stated limit is not enforced.`, control, probe);
  if (probe.result) {
    const why = `${seen} That shows only that any limit is above ${bytes} bytes.`;
    return undecided(why, INPUT.setting('probe.maxRequestBytes'), control, probe);
  }
  // A server that hangs up in mid-upload may be enforcing a limit, or may have crashed.
  if (probe.failure?.kind !== 'broken') requireAnswer(probe);
  return undecided(`${seen} That is not a clear refusal of its size.`, 'HTTP 413 for the large body', control, probe);
}

type Sent = Attempt<OversizedRequest>;

/** What the large body says against a limit in the config: it was served although it is larger, or it was lost. */
function against({ verdict, bytes: cap }: Limit, { value: sent, halted }: Sent): Verdict[] {
  if (!sent) return halted.status === 'error' ? [halted] : [];
  const { control, probe, bytes } = sent;
  if (probe.result && cap !== undefined && cap <= bytes) {
    return [fail(`${verdict.message} Yet ${probe.description}.`, control, probe, ...verdict.evidence)];
  }
  return [judgePart(() => judgeOversized(sent))].filter(({ status }) => status === 'error');
}

/** The scanned URL is known to lead through a proxy only where another one leads past it, or a reply has `Via`. */
function judgeProxy(proxy: Limit, front: Sent, back: Sent): Verdict {
  const isOnPath = back.value !== undefined || front.value?.control.headers.via !== undefined;
  if (isOnPath && proxy.isMapped) return allOf([proxy.verdict, ...against(proxy, front)]);
  if (!back.value) return proxy.verdict;
  return front.halted ?? judgePart(() => judgeOversized(front.value));
}

/** Its own limit may lie above the proxy's, so a large body that it serves is a breach only beside a lower limit. */
function judgeApplication(application: Limit, front: Sent, back: Sent): Verdict {
  const { value: atBackend } = back;
  if (atBackend?.probe.status === 413 && !atBackend.probe.result) return judgeOversized(atBackend);
  return allOf([application.verdict, ...against(application, back), ...against(application, front)]);
}

function largestStreamedMessage({ isStream, messages, responseBytes, bytes }: Exchange): number {
  if (!isStream) return 0;
  const sizes = [responseBytes, ...messages.map(({ message }) => Buffer.byteLength(JSON.stringify(message)))];
  return Math.min(bytes, Math.max(...sizes));
}

function judgeCap(
  { verdict, bytes: cap }: Limit,
  seen: readonly Exchange[],
  sizeOf: (reply: Exchange) => number,
): Verdict {
  const over = cap !== undefined && seen.find((reply) => sizeOf(reply) > cap);
  if (!over) return verdict;
  const message = `${verdict.message} Yet ${over.label} got ${sizeOf(over)} bytes in one piece.`;
  return fail(message, over, ...verdict.evidence);
}
