import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CHECK_STATUSES } from '../../src/model/report.ts';
import { FORMAT_NAMES } from '../../src/report/formats.ts';
import { scratchFile, scratchFolder, spawnTmaegis } from '../support/cli.ts';
import { occurrences, readCsv, readSarif, unwrapped } from './readers.ts';
import {
  assertion,
  deadServer,
  fleetOf,
  mixedServer,
  rendered,
  reportOf,
  reportWith,
  result,
  WAIVER,
} from './sample.ts';

const mixed = reportOf([mixedServer()]);
const withError = reportOf([mixedServer('orders', [result('10.2', [assertion('burst', 'error')])])]);

function tally(statuses: string[]) {
  return Object.fromEntries(CHECK_STATUSES.map((status) => [status, statuses.filter((own) => own === status).length]));
}

function countsIn(text: string, pattern: RegExp) {
  return {
    ...tally([]),
    ...Object.fromEntries([...text.matchAll(pattern)].map(([, amount, status]) => [status, Number(amount)])),
  };
}

test.each([
  ['one server', withError],
  ['a fleet', fleetOf(30)],
])('the counts of %s agree across all formats', async (_, report) => {
  const { summary } = report;
  const text = Object.fromEntries(
    await Promise.all(FORMAT_NAMES.map(async (name) => [name, await rendered(report, name)])),
  );
  const inSentence = (output: string) =>
    countsIn(/Results\W+\d+ [^:]+:([^.]+)/.exec(unwrapped(output))[1], /(\d+) ([a-z-]+)/g);
  const csvChecks = new Map(readCsv(text.csv).map((line) => [`${line.server} ${line.rule_id}`, line.check_status]));

  expect(JSON.parse(text.json)).toEqual(report);
  expect(inSentence(text.text)).toEqual(summary);
  expect(inSentence(text.md)).toEqual(summary);
  expect(countsIn(/<ul class="tiles">.*?<\/ul>/.exec(text.html)[0], /<b>(\d+)<\/b> ([a-z-]+)/g)).toEqual(summary);
  expect(tally([...csvChecks.values()])).toEqual(summary);
  expect(tally([...text.junit.matchAll(/>Status: ([a-z-]+)/g)].map(([, status]) => status))).toEqual(summary);

  const sarif = readSarif(text.sarif);
  const failing = new Set(sarif.results.map(({ ruleId, properties }) => `${properties.server} ${ruleId}`));
  const waived = occurrences(text.junit, '>Status: non-compliant (waived)');
  expect(sarif.properties.summary).toEqual(summary);
  expect(failing.size + waived).toBe(summary['non-compliant']);
  expect(occurrences(text.junit, '<failure ')).toBe(failing.size);
  expect(text.junit).toContain(
    `<testsuites name="tmaegis" tests="${csvChecks.size - report.servers.filter((own) => own.notes.length > 0 || own.problem).length}" failures="${failing.size}" errors="${summary.error}"`,
  );
});

describe.each(FORMAT_NAMES)('%s', (format) => {
  test('shows waivers, attestations and notes', async () => {
    const text = unwrapped(await rendered(mixed, format));
    for (const part of [...Object.values(WAIVER), 'security', 'expired on 2026-01-01']) expect(text).toContain(part);
  });

  test('says why a server was not reached', async () => {
    expect(await rendered(reportOf([deadServer('down')]), format)).toContain('The connection was refused.');
  });

  test('names the servers of an interrupted scan that finished none', async () => {
    expect(await rendered(reportOf([], { unfinished: ['billing'] }), format)).toContain('billing');
  });
});

describe('SARIF', () => {
  const sarifOf = async (report, env = {}) => readSarif(await rendered(report, 'sarif', [], env));
  const placeOf = ({ locations: [{ physicalLocation }] }) =>
    `${physicalLocation.artifactLocation.uri}:${physicalLocation.region.startLine}`;

  test('has a result for each unwaived finding, and what code scanning requires of a rule', async () => {
    const { results, tool, invocations } = await sarifOf(mixed);
    expect(results.map(({ ruleId, level }) => `${ruleId} ${level}`)).toEqual([
      'TMA-MCP-2.2 note',
      'TMA-MCP-10.1 error',
      'TMA-MCP-10.1 error',
    ]);
    expect(tool.driver.rules.at(-1)).toMatchObject({
      shortDescription: { text: 'Title of 10.1' },
      fullDescription: { text: 'Why 10.1 matters.' },
      help: { text: expect.stringContaining('Remedy for 10.1.') },
      properties: { 'security-severity': '8.0', tags: expect.arrayContaining(['security']) },
    });
    expect(invocations[0].executionSuccessful).toBe(true);
  });

  test('a scan that cannot be trusted is not a successful execution', async () => {
    for (const report of [withError, reportOf([deadServer('down')]), reportOf([], { unfinished: ['a'] })]) {
      expect((await sarifOf(report)).invocations[0].executionSuccessful).toBe(false);
    }
  });

  test('a fingerprint depends on the server and the assertion, not on the wording or a loopback port', async () => {
    const printOf = async (name: string, id: string, message: string) =>
      (await sarifOf(reportWith([assertion(id, 'non-compliant', { message })], { name }))).results[0]
        .partialFingerprints;
    const first = await printOf('127.0.0.1:4001/mcp', 'a', 'One.');
    expect(await printOf('127.0.0.1:4002/mcp', 'a', 'Another.')).toEqual(first);
    expect(await printOf('127.0.0.1:4001/mcp', 'b', 'One.')).not.toEqual(first);
    expect(await printOf('billing', 'a', 'One.')).not.toEqual(first);
  });

  test('a URL-only scan is anchored to the workflow that ran it', async () => {
    const { results } = await sarifOf(mixed, {
      GITHUB_WORKFLOW_REF: 'owner/name/.github/workflows/mcp.yml@refs/heads/main',
    });
    expect(placeOf(results[0])).toBe('.github/workflows/mcp.yml:1');
  });

  test("paths start at the repository's root, follow links, and never leave it", async () => {
    const root = scratchFolder();
    mkdirSync(join(root, '.git'));
    for (const name of ['deploy/my pod.yaml', 'deploy/server.json', 'deploy/audit.log', 'go.mod'])
      scratchFile(name, '', root);
    symlinkSync('my pod.yaml', join(root, 'deploy/link.yaml'));
    const citing = (id: string, file: string) =>
      assertion(id, 'non-compliant', { evidence: [{ kind: 'file', summary: 's', file, line: 7 }] });
    const assertions = [
      citing('a', 'link.yaml'),
      citing('b', scratchFile('outside.json', '')),
      citing('c', 'audit.log'),
    ];
    const placesWith = async (inputs: string[][]) => {
      const report = reportWith(assertions, { inputs: inputs.map(([role, path]) => ({ role, path, sha256: '0' })) });
      const { finished } = spawnTmaegis(
        ['report', scratchFile('r.json', report), '-f', 'sarif'],
        {},
        join(root, 'deploy'),
      );
      return readSarif((await finished).stdout).results.map(placeOf);
    };
    const log = ['audit log', 'audit.log'];
    expect(await placesWith([log, ['server config', 'server.json']])).toEqual([
      'deploy/my%20pod.yaml:7',
      'deploy/server.json:1',
      'deploy/server.json:1',
    ]);
    expect(await placesWith([log])).toEqual(['deploy/my%20pod.yaml:7', 'go.mod:1', 'go.mod:1']);
  });
});

describe('JUnit', () => {
  test('every case has a name of its own, and a class that Jenkins splits once', async () => {
    const cases = [...(await rendered(fleetOf(9), 'junit')).matchAll(/<testcase classname="([^"]*)" name="([^"]*)"/g)];
    expect(new Set(cases.map(([whole]) => whole)).size).toBe(cases.length);
    for (const [, classname] of cases) expect(classname).toMatch(/^tmaegis\.[^.]+$/);
  });

  test('errors and undecided checks are visible in the message and in the text', async () => {
    const xml = await rendered(withError, 'junit');
    expect(xml).toMatch(/<error message="error: Seen at burst.">[^<]*Observed: Seen at burst./);
    expect(xml).toMatch(/<skipped message="undecided: Seen at drift.">[^<]*Needs: --baseline/);
  });

  test('a waiver does not hide an error beside it', async () => {
    const report = reportWith([assertion('a', 'non-compliant', { waiver: WAIVER }), assertion('b', 'error')]);
    expect(await rendered(report, 'junit')).toContain('failures="0" errors="1" skipped="0"');
  });
});

test('Markdown stays within the limit of a job summary', async () => {
  const assertions = Array.from({ length: 20 }, (_, index) =>
    assertion(`r${index}`, 'non-compliant', { message: 'long '.repeat(300) }),
  );
  const results = Array.from({ length: 50 }, (_, index) => result(`4.${index}`, assertions));
  const text = await rendered(reportOf([mixedServer('orders', results)]), 'md');
  expect(Buffer.byteLength(text)).toBeLessThan(2 ** 20);
  expect(text).toMatch(/Exit 1.*does not fit a job summary/s);
});

describe('HTML', () => {
  test('states its scope, and has the findings before the other checks', async () => {
    const html = await rendered(mixed, 'html');
    for (const part of [
      'orders.example/mcp',
      '2026-07-28',
      '2027-01-04 09:00:00 UTC',
      'tmaegis 0.1.0',
      'ab'.repeat(32),
    ]) {
      expect(html).toContain(part);
    }
    expect(html).toContain('<dt>Left out</dt><dd>9.1</dd>');
    expect(html).toContain('probe of served → HTTP 200');
    expect([...html.matchAll(/ id="check-([\d.]+)"/g)].slice(0, 4).map(([, id]) => id)).toEqual([
      '10.1',
      '2.2',
      '7.1.2',
      '1.1',
    ]);
  });

  test("a fleet's matrix has a cell for each server and check", async () => {
    const matrix = /<div class="matrix".*?<\/table>/s.exec(await rendered(fleetOf(300), 'html'))[0];
    expect(occurrences(matrix, '<th scope="row">')).toBe(300);
    expect(occurrences(matrix, '</td>')).toBe(300 * 9);
    expect(occurrences(matrix, '<td class="non-compliant">')).toBe(fleetOf(300).summary['non-compliant']);
  });
});
