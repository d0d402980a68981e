/** Reports built by hand, so that the tests of the formats do not depend on any check. */
import { applyGate } from '../../src/model/gate.ts';
import type { Report } from '../../src/model/report.ts';
import { rollUp } from '../../src/model/results.ts';
import { scratchFile, tmaegis } from '../support/cli.ts';

export const WAIVER = { reason: 'Clients share a credential', owner: 'platform', expires: '2999-06-30' };
export const COMMAND = `curl -sS "$MCP_URL" -H "Authorization: Bearer $TMAEGIS_OTHER_TOKEN" -d '{"jsonrpc":"2.0","id":1}'`;

export function assertion(id: string, status: string, more = {}) {
  const evidence = [{ kind: 'exchange', summary: `probe of ${id} → HTTP 200` }];
  return { id, status, core: true, expected: `Expectation of ${id}.`, message: `Seen at ${id}.`, evidence, ...more };
}

export function result(id: string, assertions: object[], { manual = false, ...more } = {}) {
  return {
    id,
    ruleId: `TMA-MCP-${id}`,
    title: `Title of ${id}`,
    level: 1,
    severity: 'high',
    manual,
    status: rollUp(assertions, manual),
    description: `Why ${id} matters.`,
    remediation: `Remedy for ${id}.\n\n  an example`,
    reference: `CIS MCP Server Benchmark v1.0.0 - ${id}`,
    tags: ['mcp'],
    assertions,
    ...more,
  };
}

export function server(name: string, results: object[], more = {}) {
  const facts = { transport: 'streamable-http', revisions: ['2026-07-28'], contact: 'answered' };
  return { name, endpoint: `https://${name}.example/mcp`, ...facts, inputs: [], notes: [], results, ...more };
}

export function reportOf(servers: object[], more = {}): Report {
  return applyGate({
    schemaVersion: 1,
    tool: { name: 'tmaegis', version: '0.1.0' },
    benchmark: 'CIS MCP Server Benchmark v1.0.0',
    startedAt: '2027-01-04T09:00:00.000Z',
    finishedAt: '2027-01-04T09:00:02.000Z',
    selection: { level: 2, includeManual: true, active: false, leftOut: ['9.1'] },
    gate: { failOn: 'low', strict: false, required: [] },
    servers,
    ...more,
  });
}

/** A report of one server with one check. */
export function reportWith(assertions: object[], more = {}) {
  return reportOf([server('orders', [result('2.4', assertions)], more)]);
}

/** Every status but `error`, a waiver, an attestation and a note. */
export function mixedServer(name = 'orders', extra: object[] = []) {
  const attestation = { answer: 'met', by: 'security', date: '2027-01-02', expires: '2999-01-01', note: 'Reviewed' };
  const open = (id: string, decidedBy: string, more = {}) => assertion(id, 'undecided', { decidedBy, ...more });
  const results = [
    result('1.1', [assertion('served', 'compliant'), open('logged', '--audit-log', { core: false })]),
    result('1.2', [open('drift', '--baseline')]),
    result('2.1', [assertion('stdio', 'not-applicable')], { reason: 'It runs over HTTP.' }),
    result('2.2', [assertion('old-tls', 'non-compliant')], { severity: 'low' }),
    result('3.1.2', [assertion('reviewed', 'compliant', { attestation })]),
    result('5.5.1', [open('other-identity', '--task-id')], {
      manual: true,
      steps: [`Read the task:\n  ${COMMAND}`, 'Judge.'],
    }),
    result('7.1.2', [assertion('in-flight-id', 'non-compliant', { waiver: WAIVER })]),
    result('7.1.3', [open('fields', '--audit-log')]),
    result('10.1', [assertion('cache-scope', 'non-compliant'), assertion('cache-ttl', 'non-compliant')]),
    ...extra,
  ];
  return server(name, results, {
    inputs: [{ role: 'waivers file', path: 'waivers.yaml', sha256: 'ab'.repeat(32) }],
    notes: ['The waiver for 2.2 (waivers.yaml:3) expired on 2026-01-01 and waives nothing.'],
  });
}

export function deadServer(name: string) {
  const results = ['1.1', '2.2', '10.1'].map((id) =>
    result(id, [assertion('probe', 'error', { message: 'Nothing was served.' })]),
  );
  return server(name, results, { contact: 'failed', problem: 'The connection was refused.' });
}

export function fleetOf(size: number) {
  const healthy = (name: string) => server(name, [result('2.2', [assertion('old-tls', 'compliant')])]);
  const kinds = [mixedServer, healthy, healthy];
  return reportOf([
    ...Array.from({ length: size - 1 }, (_, index) => kinds[index % 3](`s${index}`)),
    deadServer('down'),
  ]);
}

/** What `tmaegis report` prints for it. */
export async function rendered(report: Report, format: string, args: string[] = [], env = {}) {
  const { stdout, stderr } = await tmaegis(['report', scratchFile('report.json', report), '-f', format, ...args], env);
  if (stdout === '') throw new Error(stderr);
  return stdout;
}
