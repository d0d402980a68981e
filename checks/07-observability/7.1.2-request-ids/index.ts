import {
  attempt,
  auth,
  core,
  declaredKeys,
  defineCheck,
  type Exchange,
  everyRecord,
  fail,
  failOnly,
  INPUT,
  judgeMarker,
  judgeParts,
  judgeRefusal,
  type LoggedRequest,
  loggedOpening,
  logs,
  mcp,
  operator,
  pass,
  type RefusalRule,
  source,
  supporting,
  type Target,
  target,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { badIds, type Collision, collision, reusedId } from './id-probes.ts';

const ANSWER_ABOUT_ID = 'an answer that is about the id';
const INTERNAL_ERROR = -32603;

const BAD_ID: RefusalRule = {
  passesIf: isRefusalOfId,
  failsIf: ({ isServed, error, status = 0 }) => isServed || (!error && status < 300),
  remark: ({ isServed }, status) =>
    status === 'non-compliant' && !isServed ? ': it was swallowed, not refused.' : undefined,
  decidedBy: ANSWER_ABOUT_ID,
};

const NAMES_A_READ = /^(?:resources?read|prompts?get)$/;

const requestIds = everyRecord(logs.auditLog, {
  noun: 'request record',
  where: (record) => record.isRequest,
  lookalikes: {
    event: { filter: logs.FIELD.isRequest },
    isOne: (record) =>
      (record.is(logs.HOST.run) || NAMES_A_READ.test(record.name)) &&
      !record.has(logs.FIELD.id) &&
      !record.wasTurnedAway,
  },
  isAboutRequests: true,
  has: {
    // A `request_id` or an `id` may be another id, so it can show a gap but pass nothing.
    id: logs.FIELD.id,
    'JSON-RPC id': {
      field: logs.FIELD.rpcId,
      isMet: (record) => (record.has(logs.FIELD.id) ? record.has(logs.FIELD.rpcId) : undefined),
    },
  },
  passes: 'has a non-null id',
});

export default defineCheck({
  id: '7.1.2',
  title: 'Request ids are valid, unique in flight, and logged',
  officialTitle: 'Ensure non-null JSON-RPC request IDs are enforced and included in audit logs',
  level: 1,
  severity: 'high',
  tags: ['logging'],
  description:
    'The request id ties a response and its audit records to one request. A null or colliding id lets a request go untraced, or sends its answer to the wrong caller.',
  remediation: `Answer HTTP 400 with error -32600 to an id that is not a string or an integer, and to one that the same sender still has in flight. Free an id once it is answered, and write it to every audit record, under a plain name such as jsonrpc_id.

Where the sender is known only by its credential, clients that share one can collide by chance and must then pick random ids. If that cost is too high, waive the assertion in-flight-id alone.`,
  context: source({ collect: (_, { target: { config } }) => declaredKeys(config, '7.1.2') }),
  assertions: {
    'null-id': core({
      expects: 'A request whose id is null is refused.',
      needs: { badIds },
      judge: ({ badIds: { nullId } }) => judgeRefusal(nullId, BAD_ID),
    }),
    'null-id-code': supporting({
      expects: 'That refusal is error -32600, with status 400 on HTTP.',
      needs: { badIds },
      judge({ badIds: { nullId } }) {
        const { control, probe } = nullId;
        if (judgeRefusal(nullId, BAD_ID).status === 'non-compliant' || isAboutSomethingElse(probe)) {
          return undecided('There was no refusal to look at.', 'a pass of null-id', probe);
        }
        return isProperRefusal(probe)
          ? pass(`The null id got ${probe.outcome}.`, control, probe)
          : fail(`The null id got ${probe.outcome}, not the refusal that is required.`, control, probe);
      },
    }),
    'id-type': supporting({
      expects: 'The ids true, {} and 1.5 each get a JSON-RPC error.',
      needs: { badIds },
      judge: ({ badIds: { illTyped } }) =>
        judgeParts(illTyped, (comparison) => {
          const verdict = judgeRefusal(comparison, BAD_ID);
          const { probe } = comparison;
          if (verdict.status !== 'compliant' || probe.error) return verdict;
          return undecided(`${probe.description}.`, 'a refusal in JSON-RPC form', probe);
        }),
    }),
    'in-flight-id': core({
      expects: 'An id that the same sender still has in flight is refused with -32600, and status 400 on HTTP.',
      needs: { collision, target },
      judge: (evidence) => judgeCollision(evidence.collision, evidence.target),
    }),
    'id-reuse': supporting({
      expects: 'An id may be used again once its request is answered.',
      needs: { reusedId },
      judge({ reusedId: { control, probe } }) {
        const seen = `${probe.description}.`;
        if (probe.isServed) return pass(seen, control, probe);
        if (probe.error?.code === mcp.CODE.invalidRequest) return fail(seen, control, probe);
        return undecided(seen, ANSWER_ABOUT_ID, control, probe);
      },
    }),
    'id-logged': supporting({
      expects: "The record of a marked request holds that request's id.",
      needs: { logged: loggedOpening },
      judge: ({ logged }) => judgeLoggedId(logged),
    }),
    'id-on-every-record': core({
      expects: 'Every request record in the audit log has a non-null id.',
      needs: { requestIds, logged: attempt(loggedOpening) },
      judge({ requestIds: { verdict, log }, logged }) {
        const ours = logged.value && judgeLoggedId(logged.value);
        const hasRecord = logged.value?.some(({ records }) => records.length > 0);
        if (verdict.status !== 'compliant' || !hasRecord || !ours || ours.status === 'compliant') return verdict;
        const why = "Each request record has an id, but that of the scan's own request is not the one that was sent.";
        return undecided(why, log.mappingOf(logs.FIELD.id), ...ours.evidence);
      },
    }),
    'config-marker': failOnly({
      expects: 'The config does not set cis_7_1_2 to false.',
      needs: { config: operator.serverConfig },
      judge: ({ config }) => judgeMarker(config, '7.1.2'),
    }),
  },
});

function isProperRefusal({ error, status = 400 }: Exchange): boolean {
  return error?.code === mcp.CODE.invalidRequest && status === 400;
}

/** A bare 403 may be a firewall's, and a 500 a crash after the request ran. */
function isRefusalOfId(probe: Exchange): boolean {
  const { isServed, error, status } = probe;
  if (isServed || isAboutSomethingElse(probe)) return false;
  if (!error) return status === 400 || status === 422;
  return error.code === mcp.CODE.invalidRequest || (error.code !== INTERNAL_ERROR && !mcp.hasUnrelatedStatus(probe));
}

function isAboutSomethingElse({ error, status = 0 }: Exchange): boolean {
  const isAboutHeaders = error?.code === mcp.CODE.headerMismatch || error?.code === mcp.CODE.unsupportedVersion;
  return isAboutHeaders || status === 401 || (status >= 300 && status < 400);
}

function judgeCollision({ held, control, probe, isStateless }: Collision, scanned: Target): Verdict {
  const seen = `While ${held.request?.method as string} was open, a second request with its id got ${probe.outcome}.`;
  const cited = [held, control, probe];
  if (isProperRefusal(probe)) return pass(seen, ...cited);
  if (isAboutSomethingElse(probe) || mcp.hasUnrelatedStatus(probe)) return undecided(seen, ANSWER_ABOUT_ID, ...cited);
  if (probe.isServed && isStateless) {
    const anonymous = 'With no session and no credential, it cannot tell one sender from another.';
    if (!auth.holdsCredential(scanned.credentials)) return undecided(`${seen} ${anonymous}`, INPUT.token, ...cited);
    if ((scanned.settings.declare?.replicas ?? 1) > 1) {
      return undecided(`${seen} The two may have reached different replicas.`, 'a scan of one replica', ...cited);
    }
  }
  const basis = "This rests on the benchmark's text; its audit does not test collisions.";
  return fail(`${seen} ${basis}`, ...cited);
}

/** A server need not log every method, but each request that it does log must have its id. */
function judgeLoggedId(logged: LoggedRequest[]): Verdict {
  const asRequests = logged.filter(({ records }) => records.some(({ isRequest }) => isRequest));
  if (asRequests.length > 0) return judgeParts(asRequests, judgeIdIn);
  const verdicts = logged.filter(({ records }) => records.length > 0).map(judgeIdIn);
  return verdicts.find(({ status }) => status === 'compliant') ?? verdicts[0] ?? (logged[0] as LoggedRequest).verdict;
}

function judgeIdIn({ exchange, records, log }: LoggedRequest): Verdict {
  const subject = `The record of ${exchange.label}`;
  const withId = records.find((record) => record.get(logs.FIELD.id) === exchange.id);
  if (withId) return pass(`${subject} holds its id.`, exchange, withId.cite('the id that was sent'));
  const elsewhere = records.find(({ text }) => text.includes(String(exchange.id)));
  const cited = [exchange, (elsewhere ?? (records[0] as logs.LogRecord)).cite('the record of that request')];
  if (!elsewhere) return fail(`${subject} lacks the id that was sent.`, ...cited);
  const where = log.isMapped(logs.FIELD.id) ? 'outside the mapped field' : 'only inside a longer text';
  return undecided(`${subject} holds its id ${where}.`, log.mappingOf(logs.FIELD.id), ...cited);
}
