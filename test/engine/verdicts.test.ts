import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { applyGate } from '../../src/model/gate.ts';
import { rollUp } from '../../src/model/results.ts';

const SEEDED = { seed: 20_260_728, numRuns: 500 };
const assertion = fc.record({
  status: fc.constantFrom('compliant', 'non-compliant', 'undecided', 'not-applicable', 'error'),
  core: fc.boolean(),
});
const assertions = fc.array(assertion, { maxLength: 6 });

describe('the roll-up', () => {
  test('passes exactly when an assertion passes, none fails or errs, and no core assertion is open', () => {
    fc.assert(
      fc.property(assertions, fc.boolean(), (all, isManual) => {
        const blocks = ({ status, core }) =>
          ['non-compliant', 'error'].includes(status) || (core && status === 'undecided');
        const deserves = all.some(({ status }) => status === 'compliant') && !all.some(blocks);
        expect(rollUp(all, isManual) === 'compliant').toBe(deserves);
      }),
      SEEDED,
    );
  });

  test('is non-compliant as soon as one assertion is, in any order', () => {
    fc.assert(
      fc.property(assertions, assertion, fc.boolean(), (all, more, isManual) => {
        expect(rollUp([...all, { ...more, status: 'non-compliant' }], isManual)).toBe('non-compliant');
        expect(rollUp(all.toReversed(), isManual)).toBe(rollUp(all, isManual));
      }),
      SEEDED,
    );
  });
});

describe('the gate', () => {
  const waiver = { reason: 'accepted', owner: 'platform', expires: '2999-01-01' };
  const check = (id, assertions, severity = 'high') => ({
    id,
    severity,
    status: rollUp(assertions, false),
    assertions,
  });
  const is = (status, more = {}) => ({ status, core: true, ...more });
  const passing = check('1.1', [is('compliant')]);
  const exitOf = (results, gate = {}, contact = 'answered') =>
    applyGate({
      servers: [{ name: 'one', contact, results }],
      gate: { failOn: 'low', strict: false, required: [], ...gate },
    }).exitCode;

  test.each([
    ['a pass', [passing], {}, 0],
    ['a finding', [passing, check('2.4', [is('non-compliant')], 'low')], {}, 1],
    ['a finding below --fail-on', [check('2.4', [is('non-compliant')], 'medium')], { failOn: 'high' }, 0],
    ['a finding at --fail-on', [check('2.4', [is('non-compliant')], 'medium')], { failOn: 'medium' }, 1],
    ['a waived finding', [check('2.4', [is('non-compliant', { waiver })])], {}, 0],
    ['a finding beside a waived one', [check('2.4', [is('non-compliant', { waiver }), is('non-compliant')])], {}, 1],
    ['an error beside a finding', [check('2.4', [is('non-compliant'), is('error')])], {}, 3],
    ['an undecided check', [passing, check('2.4', [is('undecided')])], {}, 0],
    ['an undecided check under --strict', [passing, check('2.4', [is('undecided')])], { strict: true }, 1],
    [
      'an assertion not examined under --strict',
      [check('2.4', [is('compliant'), is('undecided', { core: false })])],
      { strict: true },
      1,
    ],
    ['an undecided check that was named', [passing, check('2.4', [is('undecided')])], { required: ['2.4'] }, 3],
    [
      'an undecided check under --require-decided',
      [passing, check('2.4', [is('undecided')])],
      { requireDecided: true },
      1,
    ],
    [
      'a waived one under --require-decided',
      [passing, check('2.4', [is('undecided', { waiver })])],
      { requireDecided: true },
      0,
    ],
    [
      'an assertion not examined under --require-decided',
      [check('2.4', [is('compliant'), is('undecided', { core: false })])],
      { requireDecided: true },
      0,
    ],
    ['not applicable beside undecided', [check('2.2', [is('not-applicable')]), check('2.4', [is('undecided')])], {}, 3],
    ['nothing decided', [check('2.4', [is('undecided')])], {}, 3],
    ['not applicable on a server that answered', [check('2.4', [is('not-applicable')])], {}, 0],
  ])('%s', (_, results, gate, code) => {
    expect(exitOf(results, gate)).toBe(code);
  });

  test('a server that never answered is not trusted, whatever the files decided', () => {
    expect(exitOf([passing], {}, 'failed')).toBe(3);
    expect(exitOf([check('2.4', [is('not-applicable')])], {}, 'not-tried')).toBe(3);
  });

  const gateOf = (...servers) => applyGate({ servers, gate: { failOn: 'low', strict: false, required: [] } });
  const decided = { name: 'orders', contact: 'answered', results: [passing] };

  test('one server carries no other through the gate', () => {
    const unseen = { name: 'billing', contact: 'not-tried', results: [check('1.1', [is('undecided')])] };
    expect(gateOf(decided, unseen)).toMatchObject({ exitCode: 3, exitReason: expect.stringContaining('for billing') });
  });

  test('an entry of a client config needs one decided assertion, unless nothing selected applies to it', () => {
    const entry = (...statuses) => ({
      name: 'notes',
      contact: 'not-tried',
      onPaper: true,
      results: [
        check(
          '3.1.1',
          statuses.map((status) => is(status)),
        ),
      ],
    });
    expect(gateOf(decided, entry('compliant', 'undecided')).exitCode).toBe(0);
    expect(gateOf(decided, entry('undecided')).exitCode).toBe(3);
    expect(gateOf(decided, entry('not-applicable')).exitCode).toBe(0);
    expect(gateOf(entry('not-applicable')).exitCode).toBe(3);
  });

  test('an input that gave nothing outweighs a finding', () => {
    const results = [check('2.4', [is('non-compliant')])];
    const outcome = gateOf({ ...decided, results, emptyInputs: ['audit.log has no record'] });
    expect(outcome).toMatchObject({ exitCode: 3, exitReason: 'The scan cannot be trusted: audit.log has no record.' });
  });

  test('asks for --url only where no endpoint is known', () => {
    const reasonWith = (endpoint) =>
      applyGate({
        servers: [{ endpoint, contact: 'not-tried', results: [check('5.3.1', [is('not-applicable')])] }],
        gate: { failOn: 'low', strict: false, required: [] },
      }).exitReason;
    expect(reasonWith(null)).toContain('--url');
    expect(reasonWith('http://localhost/mcp')).not.toContain('--url');
  });

  test('never exits 0 with an error or an unwaived finding', () => {
    fc.assert(
      fc.property(
        fc.array(assertions, { maxLength: 4 }),
        fc.constantFrom('error', 'non-compliant'),
        (others, status) => {
          expect(exitOf([...others.map((all) => check('1.1', all)), check('2.4', [is(status)], 'low')])).not.toBe(0);
        },
      ),
      SEEDED,
    );
  });
});
