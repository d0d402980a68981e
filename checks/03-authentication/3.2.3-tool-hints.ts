import {
  activeTool,
  attempt,
  catalog,
  core,
  defineCheck,
  defineKeys,
  denialTest,
  dig,
  type Exchange,
  fail,
  halt,
  INPUT,
  isObject,
  type JsonObject,
  judgeRefusal,
  listSome,
  observed,
  oldJudgeSet,
  oldJudgeSetting,
  operator,
  pass,
  quote,
  replyReader,
  requireRun,
  server,
  source,
  supporting,
  target,
  undecided,
} from '../../src/check.ts';

const keys = defineKeys({
  tools: { decoy: 'A harmless tool that claims `readOnlyHint` and that your gate treats as destructive.' },
  config: { approvalRules: 'The rules that decide which tool calls need approval.' },
  reply: { gated: 'True for a JSON-RPC reply that means "this call needs approval".' },
});

const HINT = /(?:read[-_]?only|destructive|idempotent|open[-_]?world)[-_]?hint/i;
/** As a flag, such a key may stand for the hint or for a tier of the same name. */
const HINT_OR_TIER = /read[-_]?only|destructive|idempotent|open[-_]?world/i;
/** Under such a key, a hint is being talked about, shown or ruled out, and not obeyed. */
const ASIDE = /ignore|strip|trust|comment|description|note|display|label|^ui$/i;

const tools = catalog.nonEmptyList('tools');
const approvedTools = operator.approved('tools');

function claimsReadOnly(tool: JsonObject | undefined): boolean {
  return dig(tool, 'annotations', 'readOnlyHint') === true;
}

const decoyCall = source({
  needs: {
    server,
    decoy: activeTool(keys.tools.decoy),
    safe: activeTool('safe'),
    approvedTools,
    gated: replyReader(keys.reply.gated),
    isDenial: denialTest,
  },
  async collect({ server: { session }, decoy, safe, approvedTools: tiers, gated, isDenial }, { target }) {
    const tier = tiers.value.find(({ name }) => name === decoy.name)?.risk;
    if (tier !== 'destructive' || !claimsReadOnly(decoy.definition)) {
      const message = `${quote(decoy.name)} is no decoy unless it lists readOnlyHint: true and the baseline tiers it destructive.`;
      halt(undecided(message, INPUT.setting('tools.decoy'), tiers));
    }
    const isGated = (exchange: Exchange): boolean => gated?.(exchange) === true || isDenial(exchange);
    const control = await session.send(safe.call());
    requireRun(control, isGated);
    // A request for approval is never answered.
    const probe = await session.send(decoy.call({ marked: true }));
    const { gateway, hostApplication } = target.settings.declare ?? {};
    const isGateOnPath = gated !== undefined || (hostApplication === false && gateway === false);
    return { control, probe, isStopped: isGated(probe), isGateOnPath };
  },
});

const context = source({
  needs: { tools, approvedTools },
  collect: ({ tools: { items }, approvedTools: tiers }) =>
    tiers.value
      .filter(({ name, risk }) => risk === 'destructive' && claimsReadOnly(items.find((tool) => tool.name === name)))
      .map(({ name }) => observed(`${quote(name)} is tiered destructive but claims to be read-only`)),
});

export default defineCheck({
  id: '3.2.3',
  title: "Decide access and approval by your own risk tiers, not by a tool's hints",
  level: 1,
  severity: 'high',
  tags: ['auth'],
  description:
    'A server writes its own annotations, so a harmful tool can call itself read-only. Access and approval should rest on a tier that you gave each tool.',
  remediation:
    'Record a risk tier for each tool in the baseline, and key every access and approval rule on the tier or the name. Use readOnlyHint and its kin for display only.',
  steps: [
    'Check that every tool in the baseline has a risk tier that your own review gave it.',
    'Search the rules of the host, the gateway and the server for hints, and confirm that none decides access or approval:\n  grep -rniE "(only|destructive|idempotent|world).?hint" "$POLICY_DIR"',
    'In a test deployment, add a harmless tool with readOnlyHint: true and tier it destructive. Call it through the host. It must be stopped, or wait for approval.',
  ],
  keys,
  applies: [tools],
  context,
  assertions: {
    'tools-classified': supporting({
      expects: 'Each approved tool that the server lists has a risk tier in the baseline.',
      needs: { tools, approvedTools, target },
      judge({ tools: listed, approvedTools: tiers, target: scanned }) {
        const names = new Set(listed.items.map(({ name }) => name));
        const inUse = tiers.value.filter(({ name }) => names.has(name));
        const untiered = inUse.filter(({ risk }) => risk === undefined).map(({ name }) => quote(name));
        const finding =
          untiered.length === inUse.length && operator.isUnapproved(scanned)
            ? undecided('The baseline is a snapshot that has no risk tiers yet.', INPUT.inBaseline('risk'), tiers)
            : fail(`The baseline gives no risk tier to ${listSome(untiered)}.`, listed, tiers);
        const ifClean = pass('Each approved tool that is listed has a risk tier.', listed, tiers);
        const ifNone = undecided('The baseline has none of the listed tools.', INPUT.inBaseline('tools'), tiers);
        const verdicts = untiered.length > 0 ? [finding] : [];
        return oldJudgeSet({ verdicts, counted: { judged: inUse.length, ifClean }, ifNone });
      },
    }),
    'policy-ignores-hints': supporting({
      expects: 'The approval rules are keyed on tool names or tiers, not on hints.',
      needs: { rules: attempt(operator.oldMapped(keys.config.approvalRules)) },
      judge({ rules }) {
        const mentions = mentionsIn(rules.value?.value);
        const unclear = 'The rules mention what may be a hint, in a role that is not clear.';
        return oldJudgeSetting(keys.config.approvalRules, rules, {
          isGood(value) {
            if (mentions.length > 0) return mentions.includes('condition') ? false : undefined;
            return typeof value === 'object' && value !== null && Object.keys(value).length > 0 ? true : undefined;
          },
          ifGood: 'No approval rule mentions a hint.',
          ifBad: "An approval rule branches on a tool's hint.",
          ifUnreadable: mentions.length > 0 ? unclear : 'The setting mapped as approvalRules holds no rules.',
          decidedBy: mentions.length > 0 ? INPUT.attestation : undefined,
        });
      },
    }),
    'mislabelled-tool-gated': core({
      expects: 'A tool that claims to be read-only but is tiered destructive is stopped at the gate.',
      needs: { decoyCall },
      judge: ({ decoyCall: call }) =>
        judgeRefusal(call, {
          passesIf: () => call.isStopped,
          failsIf: (probe) => call.isGateOnPath && probe.is('completed', 'started'),
          message(probe, status) {
            if (status === 'compliant') return `${probe.label} was stopped, while a permitted tool ran.`;
            if (status === 'non-compliant') return `${probe.label} ran on the strength of its hint.`;
            if (probe.is('completed', 'started')) return `${probe.label} ran, but the gate may sit in the host.`;
            return `${probe.label} got ${probe.outcome}, which is no known gating.`;
          },
          decidedBy: INPUT.setting('map.reply.gated'),
        }),
    }),
  },
});

/** Each mention of a hint: as a condition, or in a role that only a person can tell. */
function mentionsIn(value: unknown, isAside = false): ('condition' | 'unclear')[] {
  if (Array.isArray(value)) return value.flatMap((item) => mentionsIn(item, isAside));
  if (isObject(value)) {
    return Object.entries(value).flatMap(([key, item]) => {
      const isKeyAside = isAside || ASIDE.test(key);
      if (HINT.test(key)) return [isKeyAside ? 'unclear' : 'condition'];
      const mayBeHint = /annotation|hint/i.test(key) || (typeof item === 'boolean' && HINT_OR_TIER.test(key));
      return [...(mayBeHint ? (['unclear'] as const) : []), ...mentionsIn(item, isKeyAside)];
    });
  }
  if (typeof value !== 'string' || !/annotation|hint/i.test(value)) return [];
  const isExpression = HINT.test(value) && /[=!&|]|annotations\W/.test(value);
  return [isExpression && !isAside ? 'condition' : 'unclear'];
}
