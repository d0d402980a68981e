/** Files that the product updates lose nothing: not to a parallel run, a dead one, an edit or their size. */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { parse as parseJsonc } from 'jsonc-parser';
import { describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { CHECKS } from '../checks/index.ts';
import { editedText } from '../src/cli/editing/document.ts';
import { editJson } from '../src/cli/editing/json.ts';
import { updateFile } from '../src/cli/output/locked-update.ts';
import { appendAttestation } from '../src/cli/review/attestations-file.ts';
import { parseDocument } from '../src/readers/document.ts';
import { scratchFile, scratchFolder, spawnTmaegis, tmaegis } from './support/cli.ts';
import { changingServer } from './support/governance.ts';
import { modernServer, sendResult } from './support/mock-server.ts';

const read = (path: string) => readFileSync(path, 'utf8');
const NAMES = ['a', 'b', 'c', 'd'];

describe('parallel runs', () => {
  test.each(['baseline.yaml', 'baseline.json'])('of baseline all reach %s', async (name) => {
    const [{ url }, file] = [await changingServer(), join(scratchFolder(), name)];
    const record = (server: string) =>
      tmaegis(['baseline', '--settings', scratchFile('settings.json', { name: server, url }), '-o', file]);
    const runs = await Promise.all(NAMES.map(record));
    expect(runs.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
    expect(
      parse(read(file))
        .servers.map((entry) => entry.name)
        .sort(),
    ).toEqual(NAMES);
    expect(readdirSync(dirname(file))).toEqual([name]);
  });

  test.each(['answers.yaml', 'answers.json'])('of a review all reach %s', async (name) => {
    const file = join(scratchFolder(), name);
    const answer = { answer: 'met', by: 'ops', date: '2026-01-05', expires: '2999-01-01', note: 'Seen.' };
    await Promise.all(
      NAMES.map((server) =>
        appendAttestation(file, { check: '5.5.1', assertion: 'id-random', server, ...answer }, CHECKS),
      ),
    );
    expect(
      parse(read(file))
        .attestations.map(({ server }) => server)
        .sort(),
    ).toEqual(NAMES);
  });

  test('wait for a run in another process, and keep what it wrote', async () => {
    const [{ url, requests }, file] = [await changingServer(), join(scratchFolder(), 'baseline.yaml')];
    let other: ReturnType<typeof spawnTmaegis>;
    await updateFile(file, async () => {
      other = spawnTmaegis(['baseline', '--url', url, '-o', file]);
      await vi.waitFor(() => expect(requests.some(({ message }) => message.params?.cursor)).toBe(true), 30_000);
      await sleep(300);
      return { text: 'servers:\n  - name: first\n' };
    });
    expect((await other.finished).code).toBe(0);
    expect(parse(read(file)).servers.map(({ name }) => name)).toEqual(['first', url.replace('http://', '')]);
  });

  test('are not held up by the lock of a run that was killed', async () => {
    const file = scratchFile('counter', '1');
    const folder = dirname(file);
    const { child, finished } = spawnTmaegis(['--version']);
    await finished;
    let lock = '';
    await updateFile(file, async () => ((lock = readdirSync(folder).find((name) => name.endsWith('.lock'))), {}));
    writeFileSync(join(folder, lock.replace(`.${process.pid}.`, `.${child.pid}.`)), '');
    await updateFile(file, async () => ({ text: `${read(file)}2` }));
    expect([read(file), readdirSync(folder)]).toEqual(['12', ['counter']]);
  });
});

test.skipIf(process.platform === 'win32')('a baseline can go to a pipe, which stays one', async () => {
  const [{ url }, pipe] = [await changingServer(), join(scratchFolder(), 'pipe')];
  execFileSync('mkfifo', [pipe]);
  const [{ code }, written] = await Promise.all([
    tmaegis(['baseline', '--url', url, '-o', pipe]),
    readFile(pipe, 'utf8'),
  ]);
  expect([code, parse(written).servers.length, statSync(pipe).isFIFO()]).toEqual([0, 1, true]);
});

test.each(['baseline.yaml', 'baseline.json'])('any text reads back from %s as it was written', (path) => {
  const unit = fc.constantFrom(
    ' ',
    '\n',
    '\r',
    '\t',
    '\u200b',
    '\u0085',
    '\u00a0',
    '#',
    ':',
    '-',
    '"',
    '\\',
    'some words, and more',
  );
  const file = { role: 'baseline', path, sha256: '' };
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 12 }), (text) => {
      const value = [{ description: text, [text]: [text] }];
      const written = editedText(parseDocument({ ...file, text: '' }), [{ path: ['servers'], value }]);
      expect(parseDocument({ ...file, text: written }).value).toEqual({ servers: value });
    }),
    { seed: 9, numRuns: 500 },
  );
});

test('a server that offers what no entry can hold costs the others nothing', async () => {
  const odd = await modernServer(
    (request, response) =>
      request.message.method === 'server/discover' &&
      sendResult(request, response, { supportedVersions: ['2026-07-28', '01/02/2025'], capabilities: {} }),
  );
  const servers = [
    { name: 'odd', url: odd.url },
    { name: 'plain', url: (await changingServer()).url },
  ];
  const { code, stdout, stderr } = await tmaegis(['baseline', '--inventory', scratchFile('fleet.json', { servers })]);
  expect([code, parse(stdout).servers.length, stderr]).toEqual([
    3,
    1,
    expect.stringMatching(/odd: not recorded.*revisions/),
  ]);
});

describe('a JSON file', () => {
  test('keeps its comments and its indentation', () => {
    const before = '{\n\t"a": 1, // One.\n\t"gone": [2],\n\t"list": [\n\t\t3 // Three.\n\t],\n\t"last": {}\n}';
    const edits = [
      { path: ['a'], value: { b: 1 } },
      { path: ['gone'], value: undefined },
      { path: ['list', 1], value: 4 },
      { path: ['last', 'c'], value: null },
    ];
    expect(editJson(before, edits)).toBe(
      '{\n\t"a": {\n\t\t"b": 1\n\t}, // One.\n\t"list": [\n\t\t3, // Three.\n\t\t4\n\t],\n\t"last": {\n\t\t"c": null\n\t}\n}',
    );
  });

  test('takes any edits in any layout, and plain JSON stays plain', () => {
    const key = fc.constantFrom('a', 'b', 'c', 'd', '"e"');
    const value = fc.constantFrom(1, 'x,}', null, [], { a: [1] });
    const gap = fc.constantFrom('', ' ', '\n  ', ' /* , */ ', ' // ,}\n');
    const changes = fc.dictionary(key, fc.option(value, { nil: undefined }));
    fc.assert(
      fc.property(
        fc.dictionary(key, value),
        changes,
        fc.infiniteStream(gap),
        fc.boolean(),
        (old, wanted, gaps, endsInComma) => {
          const spaced = (token: string) => gaps.next().value + token + gaps.next().value;
          const members = Object.entries(old).map((pair) => pair.map((part) => spaced(JSON.stringify(part))).join(':'));
          const allowTrailingComma = endsInComma && members.length > 0;
          const before = `{"in":{${members.join(',')}${spaced(allowTrailingComma ? ',' : '')}}}`;
          const after = editJson(
            before,
            Object.entries(wanted).map(([name, to]) => ({ path: ['in', name], value: to })),
          );
          const errors = [];
          expect([parseJsonc(after, errors, { allowTrailingComma }), errors]).toEqual([
            { in: { ...old, ...wanted } },
            [],
          ]);
        },
      ),
      { seed: 9, numRuns: 500 },
    );
  });

  test('takes a change to each of 3,000 tools', async () => {
    const tools = (description: string) =>
      Array.from({ length: 3000 }, (_, index) => ({ name: `t${1000 + index}`, description }));
    const [{ url, offer }, file] = [
      await changingServer({ pages: [tools('Old.')] }),
      join(scratchFolder(), 'baseline.json'),
    ];
    await tmaegis(['baseline', '--url', url, '-o', file]);
    offer.pages = [tools('New.')];
    expect((await tmaegis(['baseline', '--url', url, '-o', file])).code).toBe(0);
    expect(JSON.parse(read(file)).servers[0].tools.map(({ definition }) => definition)).toEqual(tools('New.'));
  });
});
