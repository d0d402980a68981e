/** Every assertion about a set says how many items it rests on, and is held back by one that was not read. */
import { appendFileSync } from 'node:fs';
import { beforeAll, expect, test, vi } from 'vitest';
import * as items from '../../../src/judges/items.ts';
import { undecided } from '../../../src/model/verdict.ts';
import { ALL_IDS, scanExample } from '../../support/example.ts';

/** They begin with "each" or "every", but judge a fixed group of settings. */
const NOT_ABOUT_SETS = ['7.2.2/baselines-and-rules'];

let clean;
let counted: string[];

beforeAll(async () => {
  clean = await scanExample(ALL_IDS);
  counted = clean.assertionsThatAre('compliant').filter((name) => clean.assertion(name).items);
});

const stillPassing = (result, names: string[]) =>
  names.filter((name) => result.assertion(name)?.status === 'compliant');

test('a pass that speaks of all items of a kind has counted them, and at least one', () => {
  const general = clean
    .assertionsThatAre('compliant')
    .filter((name) => /^(?:each|every|all|no)\b/i.test(clean.assertion(name).expected));
  expect(general.filter((name) => !counted.includes(name))).toEqual(NOT_ABOUT_SETS);
  expect(counted.filter((name) => clean.assertion(name).items.judged === 0)).toEqual([]);
  expect(counted.filter((name) => !/Judged \d+ of \d+/.test(clean.assertion(name).message))).toEqual([]);
});

test('one more item that was not read holds back every such pass', async () => {
  const { judgeEach, judgeSet, judgeList } = items;
  const withUnread = (set) => ({ ...set, unread: [...set.unread, undecided('One item was not read.', 'that item')] });
  vi.spyOn(items, 'judgeSet').mockImplementation((set) => judgeSet(withUnread(set)));
  vi.spyOn(items, 'judgeEach').mockImplementation((all, judge, options) => judgeEach(all, judge, withUnread(options)));
  vi.spyOn(items, 'judgeList').mockImplementation((kind, listed, ...more) => {
    return judgeList(kind, { ...listed, problem: 'a page is missing' }, ...more);
  });
  expect(counted.length).toBeGreaterThan(60);
  expect(stillPassing(await scanExample(ALL_IDS), counted)).toEqual([]);
});

test.for(['auditLog', 'hostLog'])('a record that is cut short in the %s holds back every pass over it', async (key) => {
  let name;
  const result = await scanExample(ALL_IDS, ({ settings }) => {
    const [file] = settings[key];
    name = file.split('/').at(-1);
    appendFileSync(file, '{"timestamp":"2026-01-01T00:00:00Z","event":"requ\n');
  });
  const overLog = counted.filter((id) =>
    clean.assertion(id).evidence.some(({ file, line }) => file?.endsWith(name) && !line),
  );
  expect(overLog.length).toBeGreaterThan(8);
  expect(stillPassing(result, overLog)).toEqual([]);
});

test('a list whose last page is missing holds back every pass over it', async () => {
  const endless = () => ({
    middleware: {
      async edge({ message }, next) {
        if (!message?.method?.endsWith('/list')) return next();
        if (message.params?.cursor)
          return Response.json({ jsonrpc: '2.0', id: message.id, error: { code: -32602, message: 'No such page' } });
        const reply = await next();
        if (!reply.ok) return reply;
        const { result, ...rest } = await reply.json();
        return Response.json({ ...rest, result: result && { ...result, nextCursor: 'next' } });
      },
    },
  });
  const isOverList = (name) =>
    /Judged \d+ of \d+ (?:listed )?(?:tool|prompt|resource|template|schema)s?\b(?! (?:call|run|record))/.test(
      clean.assertion(name).message,
    );
  const overList = counted.filter(isOverList);
  expect(overList.length).toBeGreaterThan(8);
  expect(stillPassing(await scanExample(ALL_IDS, undefined, { parts: [endless] }), overList)).toEqual([]);
});
