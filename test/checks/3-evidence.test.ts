/** The judges of section 3, on plain evidence. */
import { expect, test } from 'vitest';
import { target } from '../../src/define/source.ts';
import { withoutTokenJudge } from '../../src/judges/without-token.ts';
import { errored, inFile, observed, undecided } from '../../src/model/verdict.ts';
import { found, MISSING, probeGot, reply, setTo, stated, testAssertion } from '../support/evidence.ts';

const SERVED = { result: {} };
const TLS_REFUSAL = { ...probeGot({ failure: 'broken' }), isRefusedByTls: true };
const REFUSED = probeGot({ status: 401 });
const LOST = errored('The control got no answer.');
const NONE = { tried: [], unread: [] };

const at = (...doors: object[]) => ({ tried: doors.map(found), unread: [] });
const inSession = (answer: Record<string, unknown>) => ({ ...probeGot(answer), isInner: true });

testAssertion('3.1.2/anonymous-refused', [
  ['401', { anonymous: at(REFUSED) }, 'compliant', /^the probe got HTTP 401\. Judged 1 of 1 probe\.$/],
  ['a refused handshake', { anonymous: at(TLS_REFUSAL) }, 'compliant', 'client certificate'],
  ['a result', { anonymous: at(probeGot(SERVED)) }, 'non-compliant', 'was served'],
  ['a result under 401', { anonymous: at(probeGot({ ...SERVED, status: 401 })) }, 'non-compliant'],
  ['403', { anonymous: at(probeGot({ status: 403 })) }, 'undecided', ', not 401.'],
  ['an error under 200', { anonymous: at(probeGot({ error: -32001 })) }, 'undecided'],
  ["404 in another caller's session", { anonymous: at(REFUSED, inSession({ status: 404 })) }, 'compliant'],
  ['500 there', { anonymous: at(REFUSED, inSession({ status: 500 })) }, 'undecided'],
  ['an unread door', { anonymous: { ...at(REFUSED), unread: [LOST] } }, 'error'],
  ['a result beside an unread door', { anonymous: { ...at(probeGot(SERVED)), unread: [LOST] } }, 'non-compliant'],
]);

const both = (sent: object) => ({ anonymous: at(sent), random: at(sent), forged: NONE });

testAssertion('3.3.1/token-required', [
  ['403', both(probeGot({ status: 403 })), 'compliant', 'the usual refusal is 401'],
  ['a refused handshake', both(TLS_REFUSAL), 'compliant'],
  ['a redirect', both(probeGot({ status: 302 })), 'undecided', 'no clear refusal'],
  ['a tool error', both(probeGot({ result: { isError: true } })), 'non-compliant'],
  ['a forged token that is served', { ...both(REFUSED), forged: at(probeGot(SERVED)) }, 'non-compliant'],
  [
    'one is served, one not sent',
    { ...both(probeGot(SERVED)), anonymous: { tried: [MISSING], unread: [] } },
    'non-compliant',
  ],
]);

testAssertion('3.3.1/wrong-audience-refused', [
  ['401', { sent: at(REFUSED) }, 'compliant'],
  ['403', { sent: at(probeGot({ status: 403 })) }, 'non-compliant', 'must be HTTP 401'],
  ['403 only in our own session', { sent: at(REFUSED, inSession({ status: 403 })) }, 'compliant'],
  ['an error under 200', { sent: at(probeGot({ error: -32001 })) }, 'non-compliant', 'must be HTTP 401'],
  ['a result under 403', { sent: at(probeGot({ ...SERVED, status: 403 })) }, 'non-compliant', 'was served'],
  ['500', { sent: at(probeGot({ status: 500 })) }, 'undecided', 'no clear refusal'],
]);

const tools = { items: [{ name: 'read_order' }], pages: [reply()], evidence: observed('the tools') };
const policy = (patterns: unknown[], fallback?: string) => ({
  tools,
  rules: found(setTo(patterns)),
  fallback: fallback ? found(setTo([fallback])) : MISSING,
});

testAssertion('3.2.1/policy-covers-tools', [
  ['a default of deny', policy([], 'deny'), 'compliant', 'Judged 1 of 1 tool'],
  ['wildcards', policy(['*d_*r'], 'allow'), 'compliant'],
  ['only the start of the name', policy(['read'], 'allow'), 'non-compliant'],
  ['parts that would overlap', policy(['read_o*order'], 'allow'), 'non-compliant'],
  ['a rule that cannot be read', policy(['read', undefined], 'allow'), 'undecided'],
  ['no default', policy([]), 'undecided'],
  ['a list that was cut short', { ...policy([], 'deny'), tools: { ...tools, problem: 'a page failed' } }, 'error'],
]);

const document = { evidence: observed('the metadata'), document: { authorization_servers: ['a'] } };
const issuers = (listed: unknown[], unanswered = []) => ({
  metadata: {
    issuers: listed.filter((issuer) => typeof issuer === 'string'),
    found: [{ ...document, document: { authorization_servers: listed } }],
    unanswered,
  },
  allowed: stated(['a']),
});

testAssertion('3.3.2/issuers-approved', [
  ['an approved one', issuers(['a']), 'compliant'],
  ['another too', issuers(['a', 'b'], [LOST]), 'non-compliant', '"b"'],
  ['an entry that is no text', issuers(['a', { issuer: 'b' }]), 'undecided'],
  ['a path that went unanswered', issuers(['a'], [LOST]), 'error'],
  ['none', issuers([]), 'undecided'],
]);

const inventory = (noDownstream: string[], items: object[], downstream?: object[]) => ({
  baseline: { entry: { noDownstream, downstream }, file: 'baseline.yaml', lineOf: () => 1 },
  tools: { ...tools, items },
});

testAssertion('3.3.3/inventory-complete', [
  ['each tool', inventory(['read_order'], tools.items), 'compliant'],
  ['a missing tool', inventory([], tools.items), 'non-compliant'],
  [
    'an identity left to fill in',
    inventory([], tools.items, [{ tools: ['read_order'], identity: 'TBD' }]),
    'undecided',
  ],
  ['no tools', inventory([], []), 'not-applicable'],
]);

const uses = (...identities: string[]) => ({
  sharing: { uses: identities.map((identity) => ({ identity, users: ['a'] })), inventory: stated([]) },
});

testAssertion('3.3.3/identities-distinct', [
  ['an identity of its own', uses('reader'), 'compliant'],
  ['one left to fill in', uses('reader', 'TODO'), 'undecided'],
  ['no identity', uses(), 'not-applicable'],
]);

const launch = { evidence: inFile('.mcp.json', 3, 'the launch command') };
const secret = (certainty: string) => ({ rule: 'a rule', certainty, evidence: inFile('.mcp.json', 4, 'a secret') });
const GAP = undecided('A part was not read.', 'that part');
const inLaunch = (secrets: object[], unread = [], value = ['notes']) => ({
  launch: { found: secrets, all: [{ ...launch, value }], unread },
});

testAssertion('3.1.1/no-secret-in-launch', [
  ['nothing', inLaunch([]), 'compliant'],
  ['an unread part', inLaunch([], [GAP]), 'undecided'],
  ['a script', inLaunch([], [], ['sh', 'start.sh']), 'undecided', 'hides its real arguments'],
  ['a doubt before an unread part', inLaunch([secret('possible')], [GAP]), 'undecided', /not read\. 1 value /],
  ['a secret beside an unread part', inLaunch([secret('confirmed')], [GAP]), 'non-compliant'],
]);

const supplied = (supplies: object[], credentials?: string[], inConfig = []) => ({
  ...inLaunch([]),
  supplies,
  inConfig,
  target: { settings: { declare: { credentials } } },
});
const apiKey = { name: 'API_KEY', ...launch };

testAssertion('3.1.1/credential-source', [
  ['a variable', supplied([apiKey]), 'compliant', /^The environment supplies API_KEY\./],
  ['one of two', supplied([apiKey], ['apiKey', 'DB_PASSWORD']), 'undecided', 'DB_PASSWORD'],
  ['a file of unknown origin', supplied([{ ...apiKey, doubt: GAP }, apiKey]), 'undecided'],
  ['none seen', supplied([]), 'undecided'],
  ['a value in the config that may be one', supplied([apiKey], [], [secret('possible')]), 'undecided'],
  ['none declared, but one in the config', supplied([], [], [secret('confirmed')]), 'non-compliant'],
]);

const tiers = (approved: object[]) => ({ tools, approvedTools: stated(approved), target: { settings: {} } });

testAssertion('3.2.3/tools-classified', [
  ['a tier', tiers([{ name: 'read_order', risk: 'read' }]), 'compliant'],
  ['only other tools', tiers([{ name: 'other', risk: 'read' }]), 'undecided', 'none of the listed'],
]);

const restricted = (answer: Record<string, unknown>, outcome: string) => ({ call: { ...probeGot(answer), outcome } });
const CHALLENGE = { status: 403, headers: { 'www-authenticate': 'Bearer error="insufficient_scope", scope="export"' } };

testAssertion('3.2.1/low-privilege-denied', [
  ['a 403', restricted({ status: 403 }, 'denied'), 'compliant', 'was denied'],
  ['a tool error that the filter calls a denial', restricted({ result: { isError: true } }, 'denied'), 'compliant'],
  ['a completed result that it calls one', restricted(SERVED, 'denied'), 'undecided'],
  ['a task', restricted({ result: { resultType: 'task' } }, 'ran'), 'non-compliant', /^the probe ran\.$/],
]);

testAssertion('3.3.4/scope-challenge', [
  ['a challenge', restricted(CHALLENGE, 'denied'), 'compliant'],
  ['a bare 403', restricted({ status: 403 }, 'denied'), 'non-compliant', 'no insufficient_scope'],
  ['a run', restricted(SERVED, 'ran'), 'non-compliant', /^the probe ran\.$/],
]);

const decoy = (answer: Record<string, unknown>, seen = {}) => ({
  decoyCall: { ...probeGot(answer), isStopped: false, isGateOnPath: true, ...seen },
});

testAssertion('3.2.3/mislabelled-tool-gated', [
  ['a denial', decoy({ status: 403 }, { isStopped: true }), 'compliant'],
  [
    'a denial that a hint explains',
    decoy({ status: 403 }, { isStopped: true, admitsHarm: true }),
    'undecided',
    'destructiveHint',
  ],
  ['a run', decoy(SERVED), 'non-compliant'],
  ['a run that a gate in the host would not see', decoy(SERVED, { isGateOnPath: false }), 'undecided', 'the host'],
  ['a tool error', decoy({ result: { isError: true } }), 'undecided', 'no known gating'],
  ["a limiter's 403", decoy({ status: 403, headers: { 'retry-after': '1' } }, { isStopped: true }), 'error'],
]);

function lookup(answer: Record<string, unknown>, document?: object) {
  const exchange = reply(answer);
  return { url: new URL('https://mcp.test/metadata'), exchange, evidence: exchange.evidence, document };
}

const first = lookup({}, { resource: 'a' });
const beside = (other: object, notFetched?: string, unanswered = []) => ({
  metadata: {
    first,
    found: [first, other].filter(({ document }) => document),
    lookups: [first, other],
    deadLinks: [],
    notFetched,
    unanswered,
  },
});

testAssertion('3.3.2/prm-consistent', [
  ['an absent one', beside({ ...lookup({ status: 404 }), isAbsent: true }), 'compliant'],
  ['a refused one', beside(lookup({ status: 403 })), 'undecided'],
  ['an unanswered one', beside(lookup({ failure: 'timeout' }), undefined, [LOST]), 'error'],
  ['one on another origin', beside(first, 'https://other.test'), 'undecided'],
  ['a difference, and one not fetched', beside(lookup({}, { resource: 'b' }), 'https://other.test'), 'non-compliant'],
]);

test.each([
  [{ status: 401 }, 'compliant'],
  [{ status: 401, ...SERVED }, 'non-compliant'],
])('a probe without a token that gets %j is %s', async (answer, status) => {
  const outcomeOf = (need) => ({ isFailed: false, value: need === target ? {} : found(REFUSED) });
  const { value: judge } = await withoutTokenJudge.collect({ outcomeOf });
  expect(judge(probeGot(answer)).status).toBe(status);
});
