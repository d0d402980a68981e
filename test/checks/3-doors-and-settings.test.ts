/** The judges of section 3 that go over doors, settings and sets, on plain evidence. */
import { errored, observed } from '../../src/model/verdict.ts';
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

const inventory = (noDownstream: string[], items: object[]) => ({
  baseline: { entry: { noDownstream }, file: 'baseline.yaml', lineOf: () => 1 },
  tools: { ...tools, items },
});

testAssertion('3.3.3/inventory-complete', [
  ['each tool', inventory(['read_order'], tools.items), 'compliant'],
  ['a missing tool', inventory([], tools.items), 'non-compliant'],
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
