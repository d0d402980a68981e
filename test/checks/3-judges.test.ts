/** The judges of section 3, on plain evidence. */
import { inFile, observed, undecided } from '../../src/model/verdict.ts';
import { found, MISSING, probeGot, reply, stated, testAssertion } from '../support/evidence.ts';

const SERVED = { result: {} };
const TLS_REFUSAL = { ...probeGot({ failure: 'broken' }), isRefusedByTls: true };

testAssertion('3.1.2/anonymous-refused', [
  ['401', { anonymousRequest: probeGot({ status: 401 }) }, 'compliant', /^the probe got HTTP 401\.$/],
  ['a refused handshake', { anonymousRequest: TLS_REFUSAL }, 'compliant', 'client certificate'],
  ['a result', { anonymousRequest: probeGot(SERVED) }, 'non-compliant', 'was served'],
  ['a result under 401', { anonymousRequest: probeGot({ ...SERVED, status: 401 }) }, 'non-compliant'],
  ['403', { anonymousRequest: probeGot({ status: 403 }) }, 'undecided', ', not 401.'],
  ['an error under 200', { anonymousRequest: probeGot({ error: -32001 }) }, 'undecided'],
]);

const both = (sent: object) => ({ anonymous: found(sent), random: found(sent) });

testAssertion('3.3.1/token-required', [
  ['403', both(probeGot({ status: 403 })), 'compliant', 'the usual refusal is 401'],
  ['a refused handshake', both(TLS_REFUSAL), 'compliant'],
  ['a redirect', both(probeGot({ status: 302 })), 'undecided', 'no clear refusal'],
  ['a tool error', both(probeGot({ result: { isError: true } })), 'non-compliant'],
  ['one is served, one not sent', { anonymous: MISSING, random: found(probeGot(SERVED)) }, 'non-compliant'],
]);

testAssertion('3.3.1/wrong-audience-refused', [
  ['401', { sent: probeGot({ status: 401 }) }, 'compliant'],
  ['403', { sent: probeGot({ status: 403 }) }, 'non-compliant', 'must be HTTP 401'],
  ['an error under 200', { sent: probeGot({ error: -32001 }) }, 'non-compliant', 'must be HTTP 401'],
  ['a result under 403', { sent: probeGot({ ...SERVED, status: 403 }) }, 'non-compliant', 'was served'],
  ['500', { sent: probeGot({ status: 500 }) }, 'undecided', 'no clear refusal'],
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
  ['a doubt beside an unread part', inLaunch([secret('possible')], [GAP]), 'undecided', /not read\. 1 value /],
  ['a secret beside an unread part', inLaunch([secret('confirmed')], [GAP]), 'non-compliant'],
]);

const supplied = (supplies: object[], credentials?: string[], inConfig = []) => ({
  ...inLaunch([]),
  supplies,
  inConfig,
  target: { settings: { declare: { credentials } }, citeSetting: () => observed('declared') },
});
const apiKey = { name: 'API_KEY', ...launch };

testAssertion('3.1.1/credential-source', [
  ['a variable', supplied([apiKey]), 'compliant', /^The environment supplies API_KEY\.$/],
  ['one of two', supplied([apiKey], ['apiKey', 'DB_PASSWORD']), 'undecided', 'DB_PASSWORD'],
  ['a file of unknown origin', supplied([{ ...apiKey, doubt: GAP }, apiKey]), 'undecided'],
  ['none seen', supplied([]), 'undecided'],
  ['none declared', supplied([], []), 'not-applicable'],
  ['none declared, but one in the config', supplied([], [], [secret('confirmed')]), 'non-compliant'],
]);

const tools = { items: [{ name: 'read_order' }], evidence: observed('the tools') };
const policy = (patterns: string[], fallback?: string) => ({
  tools,
  rules: found(stated(patterns)),
  fallback: fallback ? found(stated(fallback)) : MISSING,
});

testAssertion('3.2.1/policy-covers-tools', [
  ['a default of deny', policy([], 'deny'), 'compliant'],
  ['wildcards', policy(['*d_*r'], 'allow'), 'compliant'],
  ['only the start of the name', policy(['read'], 'allow'), 'non-compliant'],
  ['parts that would overlap', policy(['read_o*order'], 'allow'), 'non-compliant'],
  ['an unknown default', policy([], 'maybe'), 'undecided'],
  ['no default', policy([]), 'undecided'],
]);

const rules = (value: unknown) => ({ rules: found(stated(value)) });

testAssertion('3.2.3/policy-ignores-hints', [
  ['tiers', rules([{ tier: 'high' }]), 'compliant'],
  ['a hint as a condition', rules([{ note: 'a hint' }, { readOnlyHint: true }]), 'non-compliant'],
  ['a hint that is ruled out', rules({ ignore: { readOnlyHint: true } }), 'undecided', 'not clear'],
  ['no rules', rules([]), 'undecided', 'holds no rules'],
  ['no mapping', { rules: MISSING }, 'undecided'],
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
  ['a result that the filter calls a denial', restricted(SERVED, 'denied'), 'compliant'],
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
const beside = (other: object, notFetched?: string) => ({
  metadata: { first, found: [first, other].filter(({ document }) => document), lookups: [first, other], notFetched },
});

testAssertion('3.3.2/prm-consistent', [
  ['an absent one', beside({ ...lookup({ status: 404 }), isAbsent: true }), 'compliant'],
  ['a refused one', beside(lookup({ status: 403 })), 'undecided'],
  ['an unanswered one', beside(lookup({ failure: 'timeout' })), 'error'],
  ['one on another origin', beside(first, 'https://other.test'), 'undecided'],
  ['a difference, and one not fetched', beside(lookup({}, { resource: 'b' }), 'https://other.test'), 'non-compliant'],
]);

const issuers = (listed: string[]) => ({ metadata: { issuers: listed, found: [first] }, allowed: stated(['a']) });

testAssertion('3.3.2/issuers-approved', [
  ['an approved one', issuers(['a']), 'compliant'],
  ['another too', issuers(['a', 'b']), 'non-compliant', '"b"'],
  ['none', issuers([]), 'undecided'],
]);
