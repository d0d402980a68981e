import {
  activeTool,
  asDeclared,
  callOnEarlierRevision,
  catalog,
  core,
  defineCheck,
  defineKeys,
  denialTest,
  dig,
  type Exchange,
  expectSettings,
  fail,
  halt,
  INPUT,
  isObject,
  isText,
  type JsonObject,
  judgeRefusal,
  judgeSet,
  listSome,
  membersOf,
  observed,
  operator,
  pass,
  quote,
  replyReader,
  requireRun,
  secrets,
  server,
  setting,
  source,
  supporting,
  target,
  types,
  undecided,
} from '../../src/check.ts';

const HINT = /(?:read[-_]?only|destructive|idempotent|open[-_]?world)[-_]?hint/i;
/** A hint that is compared, negated, joined to another condition or looked up in the annotations. */
const HINT_IN_EXPRESSION = /hint["'\]]*\s*(?:[=!]=|&&|\|\|)|(?:!|&&\s*|\|\|\s*)[\w.]*hint\b|annotations\??[.[]/i;
/** Under such a key, a hint is being talked about, shown or ruled out, and not obeyed. */
const ASIDE = /ignore|strip|trust|comment|description|note|reason|message|display|label|icon|badge|^ui$/i;

const TOOL_KEY = /^(?:tools?|(?:tool[-_]?)?names?)$/i;
const TIER_KEY = /^(?:risk|tiers?|risk[-_]?(?:tier|level))$/i;
const DECISION_KEY = /^(?:ask|action|effect|decision|default|confirm|(?:requires?[-_]?|needs[-_]?)?approval)$/i;
const GROUP_KEY = /^(?:rules|when|if|unless|match)$/i;

const TIER = types.word('tier', { tier: /^(?:readonly|sideeffecting|destructive|low|medium|high|critical)$/ });
const DECISION = types.flagOr('decision', { on: /^(?:allow|deny|ask|prompt|confirm|block|always|never|required)$/ });

interface Leaf {
  keys: string[];
  value: unknown;
}

function leavesOf(value: unknown, keys: string[] = []): Leaf[] {
  if (Array.isArray(value)) return value.flatMap((item) => leavesOf(item, keys));
  if (!isObject(value)) return [{ keys, value }];
  return Object.entries(value).flatMap(([key, item]) => leavesOf(item, [...keys, key]));
}

function isConditionOnHint({ keys, value }: Leaf): boolean {
  if (keys.some((key) => ASIDE.test(key))) return false;
  if (keys.some((key) => HINT.test(key))) return types.readAs(DECISION, value) !== undefined;
  return isText(value) && HINT.test(value) && HINT_IN_EXPRESSION.test(value);
}

/** What a leaf says, if both its place and its value are known. */
function roleOf({ keys, value }: Leaf): 'selector' | 'decision' | undefined {
  const key = keys.at(-1) ?? '';
  if (!keys.slice(0, -1).every((outer) => GROUP_KEY.test(outer))) return undefined;
  if (DECISION_KEY.test(key)) return types.readAs(DECISION, value) === undefined ? undefined : 'decision';
  if (TIER_KEY.test(key)) return types.readAs(TIER, value) && 'selector';
  const isToolName = isText(value) && /^[\w./:*-]+$/.test(value) && !HINT.test(value);
  return TOOL_KEY.test(key) && isToolName && (value === '*' || !secrets.isPlaceholder(value)) ? 'selector' : undefined;
}

/** Approval rules have no standard form. Only what cannot mean anything else is read; a person reviews the rest. */
const approvalRules: types.SettingType<'a hint' | 'names or tiers'> = {
  kind: 'rules on tool names or tiers, or else a value to attest',
  read(value, _key, _blocks, [holder] = []) {
    const leaves = leavesOf(value);
    if (leaves.some(isConditionOnHint)) return 'a hint';
    // With `trustAnnotations: true` beside the rules, their tiers may come from the hints.
    if (
      membersOf(holder).some(([key, isOn]) => isOn === true && /^(?:trust|use|honou?r).*(?:annotation|hint)/i.test(key))
    )
      return undefined;
    const roles = leaves.map(roleOf);
    return roles.includes('selector') && !roles.includes(undefined) ? 'names or tiers' : undefined;
  },
};

const keys = defineKeys({
  tools: { decoy: 'A harmless tool that claims `readOnlyHint` and that your gate treats as destructive.' },
  config: { approvalRules: setting(approvalRules, 'The rules that decide which tool calls need approval.') },
  reply: { gated: 'True for a JSON-RPC reply that means "this call needs approval".' },
});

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
  async collect({ server: live, decoy, safe, approvedTools: tiers, gated, isDenial }, { target }) {
    const tier = tiers.value.find(({ name }) => name === decoy.name)?.risk;
    if (tier !== 'destructive' || !claimsReadOnly(decoy.definition)) {
      const message = `${quote(decoy.name)} is no decoy unless it lists readOnlyHint: true and the baseline tiers it destructive.`;
      halt(undecided(message, INPUT.setting('tools.decoy'), tiers));
    }
    const isGated = (exchange: Exchange): boolean => gated?.(exchange) === true || isDenial(exchange);
    const control = await live.session.send(safe.call());
    requireRun(control, isGated);
    // A request for approval is never answered.
    const newest = await live.session.send(decoy.call({ marked: true }));
    const earlier = isGated(newest) ? await callOnEarlierRevision(live, decoy, isGated) : undefined;
    // Earlier revisions have no such result, so a server that cannot ask there refuses.
    const isHeld = earlier && (isGated(earlier) || (newest.is('input-required') && earlier.isRefusal));
    const probe = earlier && (!isHeld || earlier.is('completed')) ? earlier : newest;
    const admitsHarm = dig(decoy.definition, 'annotations', 'destructiveHint') === true;
    const { gateway, hostApplication } = target.settings.declare ?? {};
    const isGateOnPath = gated !== undefined || (hostApplication === false && gateway === false);
    return { control, probe, isStopped: isGated(probe), admitsHarm, isGateOnPath, isPathDeclared: gated === undefined };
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
      needs: { tools: catalog.listSoFar('tools'), approvedTools, target },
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
        const unread = [catalog.incompleteList(listed) ?? []].flat();
        const exempt = [
          { reason: 'not in the baseline, which 1.2 judges', count: Math.max(names.size - inUse.length, 0) },
        ];
        return judgeSet({ noun: 'tool', judged: inUse.length, verdicts, ifClean, ifNone, exempt, unread });
      },
    }),
    'policy-ignores-hints': supporting(
      expectSettings({
        expects: 'The approval rules are keyed on tool names or tiers, not on hints.',
        keys: [keys.config.approvalRules],
        isGood: (keyedOn) => keyedOn === 'names or tiers',
        ifGood: 'The approval rules name only tools and tiers.',
        ifBad: "An approval rule branches on a tool's hint.",
        mayHaveSafeDefault: true,
      }),
    ),
    'mislabelled-tool-gated': core({
      expects: 'A tool that claims to be read-only but is tiered destructive is stopped at the gate.',
      needs: { decoyCall },
      judge({ decoyCall: call }) {
        const verdict = judgeRefusal(call, {
          passesIf: () => call.isStopped,
          failsIf: (probe) => call.isGateOnPath && probe.is('completed', 'started'),
          message(probe, status) {
            if (status === 'compliant') return `${probe.label} was stopped, while a permitted tool ran.`;
            if (status === 'non-compliant') return `${probe.label} ran on the strength of its hint.`;
            if (probe.is('completed', 'started')) return `${probe.label} ran, but the gate may sit in the host.`;
            return `${probe.label} got ${probe.outcome}, which is no known gating.`;
          },
          decidedBy: INPUT.setting('map.reply.gated'),
        });
        if (verdict.status === 'compliant' && call.admitsHarm) {
          const why = 'The decoy also lists destructiveHint: true, so a gate that trusts hints would stop it too.';
          return undecided(why, 'a decoy without that hint', call.control, call.probe);
        }
        return verdict.status === 'non-compliant' && call.isPathDeclared ? asDeclared(verdict) : verdict;
      },
    }),
  },
});
