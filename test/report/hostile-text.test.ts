import { expect, test } from 'vitest';
import { FORMAT_NAMES } from '../../src/report/formats.ts';
import { scratchFile, tmaegis } from '../support/cli.ts';
import { PAYLOADS, scanHostileServer, TOKEN } from './hostile.ts';
import { readCsv, readSarif } from './readers.ts';
import { assertion, rendered, reportOf, reportWith, result, server } from './sample.ts';

function stringsIn(value: unknown): string[] {
  return typeof value === 'object' && value ? Object.values(value).flatMap(stringsIn) : [String(value)];
}

function tagsIn(markup: string) {
  return new Set([...markup.matchAll(/<\/?([a-z][\w-]*)/gi)].map(([, name]) => name));
}

const EXPECT_INERT = {
  text: (text: string) => expect(text).not.toContain('\r'),
  json: (text: string) => expect(JSON.parse(text).servers).not.toEqual([]),
  sarif(text: string) {
    const { results, invocations } = readSarif(text);
    const messages = [...results, ...invocations[0].toolExecutionNotifications].map(({ message }) => message);
    expect(stringsIn(messages).join().replace(/\\./g, '')).not.toMatch(/[[<]/);
  },
  junit(text: string) {
    expect(['testsuites', 'testsuite', 'testcase', 'failure', 'error', 'skipped', 'system-out']).toEqual(
      expect.arrayContaining([...tagsIn(text)]),
    );
    expect(text).not.toMatch(/]]>|\[\[|&(?!(?:amp|lt|gt|quot|apos);)/);
  },
  html(text: string) {
    expect([...tagsIn(text)].filter((tag) => ['script', 'img', 'link', 'iframe'].includes(tag))).toEqual([]);
    expect(text).not.toMatch(/href="[^#]/);
    expect(text.split('</style>')).toHaveLength(2);
  },
  md: (text: string) =>
    expect(text.replace(/\\.|<\/?(?:details|summary)>/g, '')).not.toMatch(/[<[]|:\/\/|www\.|@\w|&nbsp;/),
  csv(text: string) {
    const cells = readCsv(text).flatMap((line) => Object.values(line));
    expect(cells.filter((cell) => /(?:^|;)\s*[=+@-]/.test(cell))).toEqual([]);
  },
};

function expectInert(format: string, text: string) {
  expect(text.replace(/^\ufeff|\r?\n/g, '')).not.toMatch(/[\p{Cc}\p{Cf}\p{Cs}\uffff\ufffd]/u);
  expect(text).not.toMatch(/^\s*::|##\w*\[/m);
  EXPECT_INERT[format](text);
}

test("a server's name and errors are valid, inert and free of our token in every format", async () => {
  const { code, stdout, stderr, files } = await scanHostileServer();
  expect(code).toBe(1);
  expect(stdout).toBe(files.text);
  expect(stderr).not.toContain(TOKEN);
  for (const format of FORMAT_NAMES) {
    expect(files[format], format).toMatch(/=1\+1|alert\(1\)|evil\.example|planted|piped/);
    expect(files[format], format).not.toContain(TOKEN.slice(7));
    expectInert(format, files[format]);
  }
});

/** Every payload in every field of text. */
function editedReport() {
  const servers = PAYLOADS.map((text) => {
    const evidence = [{ kind: 'file', summary: text, file: text, at: text, requestId: text }];
    const said = { expected: text, message: text, evidence, digest: text };
    const assertions = [
      assertion('found', 'non-compliant', said),
      assertion('waived', 'non-compliant', { ...said, waiver: { reason: text, owner: text, expires: text } }),
      assertion('open', 'undecided', { ...said, decidedBy: `--${text}` }),
      assertion('broken', 'error', said),
      assertion('signed', 'compliant', {
        ...said,
        attestation: { answer: 'met', by: text, date: text, expires: text, note: text },
      }),
    ];
    const rule = { title: text, description: text, remediation: text, reference: text, tags: [text], evidence };
    const results = [result('2.4', assertions, { ...rule, manual: true, steps: [text, `  ${text}`] })];
    const inputs = [{ role: text, path: text, sha256: text }];
    return server(text, results, { endpoint: text, software: text, revisions: [text], notes: [text], inputs });
  });
  return [reportOf(servers), ...servers.map((only) => reportOf([{ ...only, contact: 'failed', problem: only.name }]))];
}

test.each(FORMAT_NAMES)('a saved report that was edited is as inert in %s', async (format) => {
  for (const report of editedReport()) expectInert(format, await rendered(report, format));
});

test('and so is its difference from another', async () => {
  const older = scratchFile('old.json', reportWith([assertion('found', 'compliant')]));
  for (const report of editedReport()) {
    const { stdout } = await tmaegis(['diff', older, scratchFile('new.json', report)]);
    expect(stdout).toContain('New findings');
    expectInert('text', stdout);
  }
});
