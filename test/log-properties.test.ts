/** Whatever stands around a record changes nothing, and whatever stands beside it is accounted for. */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LogText } from '../src/readers/logs/decoding.ts';
import { Unwrapper } from '../src/readers/logs/unwrapper.ts';
import { jsonLines, scanWith, scratchFile } from './support/cli.ts';
import { asJson, asLogfmt, auditRecord, DOCUMENTS, TIME, WRAPPERS } from './support/log-shapes.ts';

const SEED = { seed: 12 };
const IDS = '7.1.2/id-on-every-record';

function read(bytes: Buffer, chunkSize = bytes.length) {
  const [text, unwrapper] = [new LogText(), new Unwrapper()];
  const take = (piece, line) => unwrapper.unwrap(piece, line);
  // The first chunk shows what kind of file it is.
  text.push(bytes.subarray(0, 64), take);
  for (let at = 64; at < bytes.length; at += chunkSize) text.push(bytes.subarray(at, at + chunkSize), take);
  text.end(take);
  return { records: unwrapper.entries.map(({ data }) => data), leftovers: unwrapper.leftovers };
}

const awkward = fc.string({ unit: fc.constantFrom('😀', ...'a"\\{}[],:=| é\n\t'.split('')), minLength: 1 });
const record = awkward.map((note) => ({ ...auditRecord('r-1'), note }));
/** These are known only by the record that follows them, so they do not stand before another prefix. */
const HEADERS = /^(?:docker logs -t|aws logs tail|stern|Python|Lambda)/;
const nesting = fc.array(fc.constantFrom(...Object.keys(WRAPPERS)), { maxLength: 4 });

function wrapIn(names: string[], line: string) {
  const fits = (name, inner) => !HEADERS.test(name) || /^(?:\{|\w+=)/.test(inner);
  return names.reduce((inner, name) => (fits(name, inner) ? WRAPPERS[name](inner) : inner), line);
}

test('a record comes out of any nesting as it went in', () => {
  fc.assert(
    fc.property(record, fc.constantFrom(asJson, asLogfmt), nesting, (written, format, names) => {
      const { records, leftovers } = read(Buffer.from(jsonLines([auditRecord(1), wrapIn(names, format(written))])));
      expect([records.slice(1), leftovers]).toEqual([[expect.objectContaining(written)], []]);
    }),
    { ...SEED, numRuns: 1000 },
  );
});

test('a document gives the same records in any encoding, wherever the chunks end', () => {
  const document = fc.constantFrom(...Object.values(DOCUMENTS));
  const encoding = fc.constantFrom('utf8', 'utf16le');
  fc.assert(
    fc.property(fc.array(record, { minLength: 1 }), document, encoding, fc.nat(30), (written, write, form, size) => {
      const { records, leftovers } = read(Buffer.from(`\uFEFF${write(written)}`, form), size + 1);
      expect([records, leftovers]).toEqual([written.map((item) => expect.objectContaining(item)), []]);
    }),
    { ...SEED, numRuns: 300 },
  );
});

const word = fc.stringMatching(/^zz[a-z]{1,6}$/);
const unknownObject = fc.dictionary(word, fc.oneof(word, fc.nat(), fc.constant('tools/call')), { minKeys: 2 });
const unknownLine = fc.oneof(
  unknownObject.map(asJson),
  unknownObject.map(asLogfmt),
  unknownObject.map((object) => asJson(object).slice(0, -2)),
  word.map((key) => asJson({ [key]: asJson(auditRecord(null)) })),
  word.map((start) => `${start} said ${asJson(auditRecord(null))}`),
  word.map((text) => `${TIME} ${text} deleted an order`),
  word.map((text) => `${TIME} stdout P {"${text}`),
  fc.array(word, { minLength: 1 }).map((words) => words.join(' ')),
);
/** The lines of a file, and how one more is written into it. */
const layout = fc.constantFrom(
  ...['containerd', 'docker compose logs', "Docker's json-file", 'CloudWatch', 'journald'].map(
    (name) => (lines: string[]) => jsonLines(lines.map((line) => WRAPPERS[name](line))),
  ),
  jsonLines,
  (lines: string[]) => `[\n${lines.join(',\n')}\n]\n`,
);

function scanWithLine(ids: unknown[], line: string, at: number, write) {
  const lines = ids.map((id) => asJson(auditRecord(id))).toSpliced(at, 0, line);
  return scanWith('7.1', { auditLog: scratchFile('audit.log', write(lines)) });
}

test('an unknown line holds back a pass, unless it is exempt for a stated reason', { timeout: 60_000 }, async () => {
  await fc.assert(
    fc.asyncProperty(unknownLine, fc.nat(3), layout, async (line, at, write) => {
      const result = await scanWithLine([1, 2, 3], line, at, write);
      for (const name of ['7.1.1/core-fields', IDS, '7.1.3/present']) {
        const { status, message } = result.assertion(name);
        // A record whose envelope has a time does have a timestamp.
        const isJudged = name === '7.1.3/present' && message.includes('Judged 4 of 4');
        if (status === 'compliant' && !isJudged) expect(message).toMatch(/1 exempt: (?:plain text|a half-written)/);
      }
      if (/[{=]|deleted/.test(line) && at < 3) expect(result.assertion(IDS).status).not.toBe('compliant');
    }),
    { ...SEED, numRuns: 120 },
  );
});

test('no line hides a breach', { timeout: 60_000 }, async () => {
  const anyLine = fc.oneof(unknownLine, awkward);
  await fc.assert(
    fc.asyncProperty(anyLine, fc.integer({ min: 1, max: 3 }), layout, async (line, at, write) => {
      expect((await scanWithLine([1, null, 3], line, at, write)).assertion(IDS).status).toBe('non-compliant');
    }),
    { ...SEED, numRuns: 120 },
  );
});
