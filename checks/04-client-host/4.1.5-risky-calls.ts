import {
  allOf,
  catalog,
  clients,
  core,
  defineCheck,
  digestOf,
  fail,
  failOnly,
  INPUT,
  isText,
  judgeSet,
  lacks,
  listSome,
  logs,
  notApplicable,
  operator,
  optional,
  pass,
  quote,
  signedOff,
  source,
  supporting,
  undecided,
  unreadLines,
} from '../../src/check.ts';

const riskyTools = source({
  needs: { tools: operator.approved('tools') },
  collect: ({ tools }) => ({
    names: tools.value.filter(({ risk }) => risk === 'destructive').map(({ name }) => name),
    evidence: tools.evidence,
  }),
  subject: ({ names, evidence }) => ({
    digest: digestOf(names.toSorted()),
    evidence: [{ ...evidence, summary: `the destructive tools: ${listSome(names.map(quote), 20) || 'none'}` }],
  }),
});

const MAX_REFUSERS = 50_000;

type Confirmation = 'given' | 'refused' | 'standing' | 'unclear' | 'none';

function confirmationIn(record: logs.LogRecord, isRun: boolean): Confirmation {
  const { answer, by } = logs.decisionOf(record);
  const isKnown = isRun || record.is(logs.HOST.consent);
  if (isKnown && logs.isAllowlistMatch(record)) return 'standing';
  if (answer === 'no') return by === 'user' ? 'refused' : 'none';
  if (answer === 'waiting' || by === 'automatic' || (answer === 'absent' && isRun)) return 'none';
  if (!isKnown || answer !== 'yes' || by !== 'user') return 'unclear';
  return /always|session/.test(record.word(logs.FIELD.decision)) ? 'standing' : 'given';
}

/** Hosts put the server's name before a tool's, as in `orders.pay`. */
function endsInOneOf(names: string[], tool: unknown): boolean {
  return isText(tool) && names.some((name) => tool.endsWith(name) && /[_./:-]/.test(tool.at(-name.length - 1) ?? ''));
}

/** Each run of a risky tool needs a confirmation of its own. */
const unconfirmedRuns = logs.foldRecords(logs.hostLog, {
  needs: { riskyTools, names: logs.namesOfThisServer },
  pick(record) {
    const isCall = record.is(logs.HOST.run);
    const passage = isCall ? logs.passageOf(record) : undefined;
    if (passage === 'stopped' || !record.has(logs.FIELD.tool)) return undefined;
    if (!isCall && !record.is(logs.HOST.consent) && !logs.mayBeDecision(record, logs.HOST.consent)) return undefined;
    return {
      file: record.file,
      line: record.line,
      server: logs.serverOf(record),
      address: logs.addressOf(record),
      tool: logs.keyOf(record.get(logs.FIELD.tool)),
      user: logs.keyOf(record.get(logs.FIELD.caller)),
      passage,
      ms: record.instant?.ms,
      hasDecision: record.has(logs.FIELD.decision),
      confirmation: confirmationIn(record, isCall),
    };
  },
  start({ riskyTools: risky, names }) {
    /** For each tool, the confirmations that no run has used up, and the users whose last answer was no. */
    const unused = new Map(
      risky.names.map((name) => [
        logs.keyOf(name),
        {
          given: 0,
          unclear: 0,
          refusers: new Set<unknown>(),
          address: undefined as unknown,
          givers: new Set<unknown>(),
        },
      ]),
    );
    const [allowlisted, unconfirmed] = [new logs.Tally(), new logs.Tally()];
    const chronology = new logs.Chronology();
    let doubts = 0;
    let hasSeenDecision = false;
    return {
      add(event) {
        // Until the log has shown a decision, the one for this run may be older than the log.
        hasSeenDecision ||= event.hasDecision;
        const tool = logs.bareToolName(event.tool, names);
        const open = unused.get(tool);
        const isEarly = chronology.add(event.file, event.ms, event.hasDecision, [event.server, tool]);
        if (!open || !names.has(event.server)) {
          const mayBeRisky = names.mayHave(event.server) && (open || endsInOneOf(risky.names, event.tool));
          if (mayBeRisky && (event.passage || event.confirmation === 'standing')) doubts += 1;
          return;
        }
        if (event.confirmation === 'standing') allowlisted.add(event, 'a standing approval');
        else if (event.confirmation === 'refused') {
          if (open.refusers.size < MAX_REFUSERS) open.refusers.add(event.user);
          else doubts += 1;
        } else if (event.confirmation !== 'none') open[event.confirmation] += 1;
        if (event.confirmation === 'given') {
          open.refusers.delete(event.user);
          open.address = event.address;
          if (open.givers.size < MAX_REFUSERS) open.givers.add(event.user);
        }
        if (!event.passage) return;
        // The confirmation that is left may be for another call than the one that this user refused.
        if (isEarly || open.refusers.has(event.user) || logs.areApart(open.address, event.address)) doubts += 1;
        else if (
          open.given > 0 &&
          event.user !== undefined &&
          !open.givers.has(event.user) &&
          !open.givers.has(undefined)
        )
          doubts += 1;
        if (open.given > 0) open.given -= 1;
        else if (open.unclear > 0 || event.passage === 'unknown' || !hasSeenDecision) doubts += 1;
        else unconfirmed.add(event, 'a run without confirmation');
        open.unclear = Math.max(0, open.unclear - 1);
      },
      finish: (log) => ({
        breaches: chronology.hidesOrder ? [allowlisted] : [allowlisted, unconfirmed],
        isUnclear: doubts > 0 || chronology.hidesOrder || unreadLines(log).length > 0,
      }),
    };
  },
});

export default defineCheck({
  id: '4.1.5',
  title: 'Let a person refuse any call, and confirm risky ones',
  level: 2,
  severity: 'low',
  tags: ['host'],
  description:
    'A model can be talked into any call that its tools allow. For calls that cannot be undone, a person who sees the inputs beforehand is the last check; prompts for routine reads only teach that person to click through.',
  remediation:
    "Give every tool a risk tier of your own in the baseline; do not take it from the server's annotations. Have the host or gateway hold each destructive call, and each chain of calls that adds up to one, until a person confirms it. Keep such tools off every allowlist. Let routine reads run unprompted, and log them.",
  steps: [
    'Test at the host, gateway or policy engine that enforces confirmation. A direct call to the server skips that gate.',
    'Class a harmless tool as high-impact there. It must be harmless, since it will run unless the gate stops it.',
    'Have the model call it. The call must wait for a person, show its inputs, and not run if you refuse (risky-held).',
    "Have the model call a routine read. It must run without a prompt and appear in the gate's log (read-logged).",
    'Confirm that the host shows which tools the model has and when one is called, that any call can be refused, and that a chain of small steps with a high total impact also waits (deny-and-display).',
    `Let the scanner compare the risk tiers with the tool list, the client's allowlist and the host's log:
  tmaegis scan --settings "$SETTINGS" --baseline "$BASELINE" --check 4.1.5`,
  ],
  applies: [logs.toolsInScope],
  unlessDeclared: [operator.noHost],
  assertions: {
    classification: supporting({
      expects: 'Every listed tool has a risk tier in the baseline.',
      needs: { tools: operator.approved('tools'), listed: catalog.listSoFar('tools') },
      judge({ tools, listed }) {
        const classed = new Set(tools.value.filter(({ risk }) => risk !== undefined).map(({ name }) => name));
        if (classed.size === 0 && listed.items.length > 0)
          return undecided('The baseline gives no tool a risk tier.', INPUT.inBaseline('risk'), tools);
        const names = listed.items.map((tool) => catalog.nameOfItem('tools', tool));
        const lacking = names.filter((name) => !classed.has(name));
        return judgeSet({
          noun: 'tool',
          judged: names.length,
          verdicts:
            lacking.length > 0 ? [lacks(`No risk tier for ${listSome(lacking.map(quote))}.`, listed, tools)] : [],
          ifClean: pass('Each listed tool has a risk tier.', listed, tools),
          unread: [catalog.incompleteList(listed) ?? []].flat(),
          ifNone: notApplicable('The server has no tools.', listed),
        });
      },
    }),
    'risky-held': core(signedOff('A call of a high-impact tool waits for a person to confirm it.', riskyTools)),
    'read-logged': core(signedOff('A routine read runs without a prompt, and the enforcement point logs it.')),
    'risky-not-auto-approved': failOnly({
      expects: 'No destructive tool is approved in advance, or runs unconfirmed.',
      needs: { riskyTools, approvals: optional(clients.autoApprovals), runs: optional(unconfirmedRuns) },
      judge({ riskyTools: { names, evidence }, approvals, runs }) {
        const applying = approvals?.filter(({ covers }) => names.some(covers)) ?? [];
        const loose = names.filter((name) => applying.some(({ covers }) => covers(name)));
        const breaches = runs?.breaches.filter(({ count }) => count > 0) ?? [];
        const verdicts = [
          loose.length > 0 && fail(`Destructive, yet approved in advance: ${listSome(loose.map(quote))}.`, ...applying),
          ...breaches.map(({ description, examples }) =>
            fail(`Of the host's records of destructive tools, ${description}.`, ...examples),
          ),
        ].flatMap((verdict) => verdict || []);
        if (verdicts.length > 0) return allOf(verdicts);
        return runs?.isUnclear || !(runs || approvals)
          ? undecided('It is not clear that each destructive tool is confirmed.', 'a fuller host log')
          : notApplicable('No destructive tool escapes confirmation.', evidence);
      },
    }),
    'deny-and-display': core(
      signedOff(
        'Any call can be refused; the host shows the tools, each call and its inputs; chains of steps are confirmed too.',
      ),
    ),
  },
});
