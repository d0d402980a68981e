/** What was scanned, when, how, and from which files. */
import type { VNode } from 'preact';
import type { Report, ServerReport } from '../../model/report.ts';
import { count } from '../../model/words.ts';
import { groupBy, isFleet, namesOf } from '../overview.ts';
import { describeProtocol } from '../phrases.ts';
import { Facts, Section, ServerNames, Table } from './parts.tsx';

const CONTACT: Record<ServerReport['contact'], string> = {
  answered: 'answered',
  failed: 'served no request',
  'not-tried': 'not contacted',
};

export function showTime(moment: string): string {
  return `${new Date(moment).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}

function factsOf(server: ServerReport): Record<string, string | null | undefined> {
  return {
    Server: server.name,
    Endpoint: server.endpoint,
    Protocol: describeProtocol(server),
    'Calls itself': server.software,
    Contact: CONTACT[server.contact],
  };
}

function Inputs({ report }: { report: Report }): VNode {
  const inputs = groupBy(
    report.servers.flatMap((server) => server.inputs.map((input) => ({ server, input }))),
    ({ input }) => `${input.sha256} ${input.path}`,
  );
  if (inputs.length === 0) return <p>No file served as evidence.</p>;
  const rows = inputs.map((same) => ({
    File: same[0].input.path,
    Role: same[0].input.role,
    Servers: isFleet(report) && <ServerNames names={namesOf(same)} total={report.servers.length} />,
    'SHA-256': <code class="digest">{same[0].input.sha256}</code>,
  }));
  return (
    <details open={rows.length <= 12}>
      <summary>{count(rows.length, 'input file')}</summary>
      <Table rows={rows} />
    </details>
  );
}

export function Scope({ report }: { report: Report }): VNode {
  const { tool, selection, gate, servers, unfinished } = report;
  const [only] = isFleet(report) ? [] : servers;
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
      {!only && (
        <details open={servers.length <= 12}>
          <summary>{count(servers.length, 'server')}</summary>
          <Table rows={servers.map(factsOf)} />
        </details>
      )}
      <Inputs report={report} />
    </Section>
  );
}
