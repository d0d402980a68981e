/** What was scanned, when, how, and from which files. */
import type { VNode } from 'preact';
import type { ServerReport } from '../../model/report.ts';
import { count } from '../../model/words.ts';
import { groupBy } from '../overview.ts';
import { describeProtocol } from '../phrases.ts';
import { Facts, fleetServers, type OverviewProps, Section, Table, type Values } from './parts.tsx';

const CONTACT: Record<ServerReport['contact'], string> = {
  answered: 'answered',
  failed: 'served no request',
  'not-tried': 'not contacted',
};

export function showTime(moment: string): string {
  return `${new Date(moment).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}

function factsOf(server: ServerReport): Values {
  return {
    Server: server.name,
    Endpoint: server.endpoint,
    Protocol: describeProtocol(server),
    'Calls itself': server.software,
    Contact: CONTACT[server.contact],
  };
}

function FoldedTable({ rows, noun }: { rows: Values[]; noun: string }): VNode {
  return (
    <details open={rows.length <= 12}>
      <summary>{count(rows.length, noun)}</summary>
      <Table rows={rows} />
    </details>
  );
}

export function Scope({ overview }: OverviewProps): VNode {
  const { report, server: only } = overview;
  const { tool, selection, gate, servers, unfinished } = report;
  const inputs = servers.flatMap((server) => server.inputs.map((input) => ({ server, input })));
  const files = groupBy(inputs, ({ input }) => `${input.sha256} ${input.path}`).map((same) => ({
    File: same[0].input.path,
    Role: same[0].input.role,
    Servers: fleetServers(same, overview),
    'SHA-256': <code class="digest">{same[0].input.sha256}</code>,
  }));
  const kinds = selection.includeManual ? 'automated and manual' : 'automated';
  return (
    <Section id="scope" title="Scope">
      <Facts
        facts={{
          ...(only && factsOf(only)),
          Unfinished: unfinished?.join(', '),
          Benchmark: report.benchmark,
          Selection: `level ${selection.level}, ${kinds}; ${selection.active ? 'active probes allowed' : 'no active probes'}`,
          Gate: `fails on ${gate.failOn} severity and above${gate.strict ? ', and on anything not examined' : ''}`,
          Started: showTime(report.startedAt),
          Finished: showTime(report.finishedAt),
          Scanner: `${tool.name} ${tool.version}`,
        }}
      />
      {!only && <FoldedTable rows={servers.map(factsOf)} noun="server" />}
      {files.length > 0 ? <FoldedTable rows={files} noun="input file" /> : <p>No file served as evidence.</p>}
    </Section>
  );
}
