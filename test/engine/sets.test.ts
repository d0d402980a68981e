import { expect, test } from 'vitest';
import { judgeEach } from '../../src/judges/items.ts';
import { errored, fail, notApplicable, observed, pass, undecided } from '../../src/model/verdict.ts';

const GOOD = pass('It is fine.', observed('seen'));
const BAD = fail('It is not.');
const EXEMPT = notApplicable('it is a test hook');
const UNREAD = undecided('pod.yaml was not read.', 'a readable file');
const judged = (items, unread = []) => judgeEach(items, (verdict) => verdict, { noun: 'container', unread });

test.for([
  ['a pass says how many it rests on', judged([GOOD, GOOD]), 'compliant', 'It is fine. Judged 2 of 2 containers.'],
  [
    'an exempt item has its reason',
    judged([GOOD, EXEMPT]),
    'compliant',
    '1 of 2 containers; 1 exempt: it is a test hook.',
  ],
  ['an unread item holds a pass back', judged([GOOD], [UNREAD]), 'undecided', 'pod.yaml was not read. Judged 1 of 2'],
  ['so does one that is left open', judged([GOOD, UNREAD]), 'undecided', '1 unread'],
  ['an unanswered one is an error', judged([GOOD, errored('No answer.')]), 'error', 'No answer.'],
  ['an unread item hides no breach', judged([BAD], [UNREAD]), 'non-compliant', 'It is not.'],
  ['none is no pass', judged([]), 'undecided', 'There is no container'],
  ['nor are exempt ones alone', judged([EXEMPT]), 'not-applicable', 'test hook'],
  ['an unread one may be in scope', judged([EXEMPT], [UNREAD]), 'undecided', 'pod.yaml'],
])('%s', ([, verdict, status, message]) => {
  expect(verdict).toMatchObject({ status, message: expect.stringContaining(message) });
});

test('a check cannot pass an empty set', () => {
  expect(() => judgeEach([], () => GOOD, { noun: 'container', unread: [], ifNone: GOOD })).toThrow('rests on none');
});
