import {
  catalog,
  clients,
  core,
  count,
  defineCheck,
  fail,
  failOnly,
  INPUT,
  listSome,
  logs,
  notApplicable,
  oldJudgeSet,
  operator,
  optional,
  pass,
  quote,
  signedOff,
  source,
  supporting,
  undecided,
} from '../../src/check.ts';

const riskyTools = source({
  needs: { tools: operator.approved('tools') },
  collect: ({ tools }) => tools.value.filter(({ risk }) => risk === 'destructive').map(({ name }) => name),
});

/** Each run of a risky tool needs a confirmation of its own. */
const unconfirmedRuns = logs.foldRecords(logs.hostLog, {
  needs: { riskyTools, names: logs.namesOfThisServer },
  pick(record) {
    const isRun = logs.isToolRun(record);
    if (!isRun && !record.is(logs.HOST.consent)) return undefined;
    return {
      file: record.file,
      line: record.line,
      server: logs.serverOf(record),
      tool: logs.keyOf(record.get(logs.FIELD.tool)),
      isRun,
      hasDecision: record.has(logs.FIELD.decision),
      isByAllowlist: logs.isAllowlistMatch(record),
      isConfirmed: logs.saysYes(record.word(logs.FIELD.decision)) && logs.isNotAutomatic(record),
    };
  },
  start(gathered) {
    const confirmations = new Map<unknown, number>(gathered.riskyTools.map((name) => [logs.keyOf(name), 0]));
    const breaches = new logs.Tally();
    let hasSeenDecision = false;
    return {
      add(event) {
        // Until the log has shown a decision, the one for this run may be older than the log.
        hasSeenDecision ||= event.hasDecision;
        let open = confirmations.get(event.tool);
        if (open === undefined || !gathered.names.has(event.server)) return;
        if (event.isByAllowlist) breaches.add(event, 'an approval by allowlist');
        else if (event.isConfirmed) open += 1;
        if (event.isRun && open === 0 && hasSeenDecision) breaches.add(event, 'a run without confirmation');
        confirmations.set(event.tool, event.isRun ? Math.max(0, open - 1) : open);
      },
      finish: () => breaches,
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
  applies: [operator.hostInScope, logs.toolsInScope],
  assertions: {
    classification: supporting({
      expects: 'Every listed tool has a risk tier in the baseline.',
      needs: { tools: operator.approved('tools'), listed: catalog.nonEmptyList('tools') },
      judge({ tools, listed }) {
        const classed = new Set(tools.value.filter(({ risk }) => risk !== undefined).map(({ name }) => name));
        if (classed.size === 0)
          return undecided('The baseline gives no tool a risk tier.', INPUT.inBaseline('risk'), tools);
        const names = listed.items.map((tool) => catalog.nameOfItem('tools', tool));
        const lacking = names.filter((name) => !classed.has(name));
        return lacking.length > 0
          ? fail(`No risk tier for ${listSome(lacking.map(quote))}.`, listed, tools)
          : pass(`Each listed tool has a risk tier (${count(names.length, 'tool')}).`, listed, tools);
      },
    }),
    'risky-held': core(signedOff('A call of a high-impact tool waits for a person to confirm it.')),
    'read-logged': core(signedOff('A routine read runs without a prompt, and the enforcement point logs it.')),
    'risky-not-auto-approved': failOnly({
      expects: 'No destructive tool is approved in advance, or runs unconfirmed.',
      needs: { riskyTools, approvals: optional(clients.autoApprovals), runs: optional(unconfirmedRuns) },
      judge({ riskyTools: risky, approvals = [], runs }) {
        const applying = approvals.filter(({ tool }) => tool === undefined || risky.includes(tool));
        const loose = risky.filter((name) => applying.some(({ tool = name }) => tool === name));
        const verdicts = [
          loose.length > 0 && fail(`Destructive, yet approved in advance: ${listSome(loose.map(quote))}.`, ...applying),
          runs?.count && fail(`Of the host's records of destructive tools, ${runs.description}.`, ...runs.examples),
        ].flatMap((verdict) => verdict || []);
        return oldJudgeSet({ verdicts, ifNone: notApplicable('No destructive tool escapes confirmation.') });
      },
    }),
    'deny-and-display': supporting(
      signedOff(
        'Any call can be refused; the host shows the tools, each call and its inputs; chains of steps are confirmed too.',
      ),
    ),
  },
});
