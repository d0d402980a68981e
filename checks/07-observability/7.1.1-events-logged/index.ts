import {
  type Attempt,
  allOf,
  attempt,
  core,
  defineCheck,
  expectSettings,
  failOnly,
  INPUT,
  judgeParts,
  type LoggedRequest,
  notApplicable,
  offers,
  pass,
  requireAnswer,
  type Server,
  server,
  supporting,
  taskEras,
  undecided,
  type Verdict,
  verdictOf,
} from '../../../src/check.ts';
import { sensitiveCalls } from './arguments.ts';
import { coreFields, EVENT_KINDS, earlierToolCalls, eventKinds, keys } from './log-content.ts';
import {
  judgeDiscovery,
  loggedBadToken,
  loggedDiscovery,
  loggedReads,
  loggedSideEffects,
  loggedToolCall,
} from './marked-requests.ts';

export default defineCheck({
  id: '7.1.1',
  title: 'Log lifecycle events and every invocation, centrally',
  level: 1,
  severity: 'high',
  tags: ['logging'],
  description:
    'After an incident, the audit log is the only account of who asked the server for what. A call that left no record cannot be investigated, and a log kept on the server can be rewritten by whoever broke in.',
  remediation: `Write one JSON record for each discovery, tool call, resource read, prompt, authentication failure, elicitation, approval, denial and task change. Give each a timestamp, an event type, the server's identity and a correlation id, and add the protocol version, client info and client capabilities to requests. Leave out the arguments of sensitive tools. Ship the log to a central store that is write-once or signed.

If the file also holds ordinary application logs, select the audit records with map.log.audit in the settings.`,
  keys,
  assertions: {
    'core-fields': core({
      expects: 'Every record is structured, with a timestamp, an event type, a server identity and a correlation id.',
      ...verdictOf(coreFields),
    }),
    'discovery-logged': supporting({
      expects: "Discovery is logged with the protocol version and the client's capabilities, name and version.",
      needs: { logged: loggedDiscovery },
      judge: ({ logged }) => judgeDiscovery(logged),
    }),
    'reads-logged': supporting({
      expects: 'resources/read and prompts/get are logged.',
      needs: { logged: loggedReads },
      judge: ({ logged }) => judgeParts(logged, judgeServedCall),
    }),
    'tool-call-logged': core({
      expects: "tools/call is logged with the tool's name.",
      attestable: true,
      needs: { earlier: earlierToolCalls, logged: loggedToolCall, live: attempt(server), reads: attempt(loggedReads) },
      judge({ earlier: { verdict, log }, logged, live, reads }) {
        const ours = logged && judgeServedCall(logged);
        if (ours && ours.status !== 'undecided') return ours;
        // Several records may be about one call, so one without the name is no breach.
        if (verdict.status === 'compliant') return verdict;
        if (live.value && !offers(live.value, 'tools')) return judgeWithoutTools(live.value, reads);
        const decidedBy = `a log with a tool call, or ${INPUT.tool('safe')}`;
        return ours ?? undecided(verdict.message, decidedBy, ...log.searched);
      },
    }),
    'auth-logged': supporting({
      expects: 'A request with an invalid token leaves an authentication event.',
      ...verdictOf(loggedBadToken),
    }),
    'other-events': supporting({
      expects: 'Elicitations, approvals, denials and task changes are logged, where they are in use.',
      attestable: true,
      needs: { kinds: eventKinds, caused: loggedSideEffects, tasks: attempt(taskEras) },
      judge({ kinds: { found, searched }, caused = [], tasks }) {
        const absent = caused.map(({ verdict }) => verdict).filter(({ status }) => status === 'non-compliant');
        if (absent.length > 0) return allOf(absent);
        const inUse = EVENT_KINDS.filter((kind) => kind !== 'task' || tasks.halted?.status !== 'not-applicable');
        const unseen = inUse.filter((kind) => !found.has(kind)).join(' or ');
        return unseen
          ? undecided(`The audit log shows no ${unseen}; none may have occurred.`, INPUT.attestation, ...searched)
          : pass(`The audit log has records of each kind: ${inUse.join(', ')}.`, ...found.values());
      },
    }),
    'arguments-withheld': failOnly({
      expects: 'Calls of the tools that the baseline marks sensitive are logged without their full arguments.',
      ...verdictOf(sensitiveCalls),
    }),
    'central-store': core(
      expectSettings({
        expects: 'The log is shipped to a central store, which is write-once or keeps signed batches.',
        attestable: true,
        keys: [keys.config.logShipping, keys.config.logProtection],
        isGood: (isSafe) => isSafe,
      }),
    ),
  },
});

/** A server need not log a request that it turned away as an invocation. */
function judgeServedCall({ exchange, verdict }: LoggedRequest): Verdict {
  requireAnswer(exchange);
  if (verdict.status !== 'non-compliant' || exchange.isServed) return verdict;
  return undecided(`${exchange.description}, and no record.`, 'a request that is served', exchange);
}

/** Reads are then the server's only invocations, and the check must not pass until one is seen in the log. */
function judgeWithoutTools({ opening }: Server, reads: Attempt<LoggedRequest[]>): Verdict {
  const logged = reads.halted ?? judgeParts(reads.value, judgeServedCall);
  if (logged.status !== 'undecided') return notApplicable('The server offers no tools.', opening);
  return { ...logged, message: `The server offers no tools, and no read is seen to be logged. ${logged.message}` };
}
