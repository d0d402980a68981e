/** How far the verdict reaches: what was not examined, what people signed, and what was scanned from which files. */
import type { VNode } from 'preact';
import type { ServerReport } from '../../model/report.ts';
import { count } from '../../model/words.ts';
import { groupBy, idsOf, type Occurrence } from '../overview.ts';
import { describeProtocol } from '../phrases.ts';
import { CheckLink, Facts, fleetServers, type OverviewProps, Section, Table, type Values } from './parts.tsx';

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

export function Exceptions({ overview }: OverviewProps): VNode {
  const about = (same: Occurrence[], id: string): Values => ({
    Check: <CheckLink id={id} />,
    Assertions: idsOf(same).join(', '),
    Servers: fleetServers(same, overview),
  });
  const waivers = overview.signed('waiver').map(([, same]) => {
    const { reason, owner, expires } = same[0].assertion.waiver ?? {};
    return { ...about(same, same[0].result.id), Reason: reason, Owner: owner, Expires: <time>{expires}</time> };
  });
  const attestations = overview.signed('attestation').map(([, same]) => {
    const { answer, by, date, expires, note } = same[0].assertion.attestation ?? {};
    const dates = { On: <time>{date}</time>, Expires: <time>{expires}</time> };
    return { ...about(same, same[0].result.id), Answer: answer, Note: note, By: by, ...dates };
  });
  const open = overview.incomplete().map((check) => ({ ...about(check.open(), check.rule.id), Needs: check.needs() }));
  const notes = overview.notes().map(([Note, same]) => ({ Note, Servers: fleetServers(same, overview) }));
  const leftOut = overview.report.selection.leftOut.join(', ');
  const next = overview.nextInputs().map(([input, gain]) => (
    <div>
      <code>{input}</code> for {gain}
    </div>
  ));
  return (
    <>
      <Section id="not-examined" title="Not examined">
        <Facts facts={{ 'Left out': leftOut, 'Add next': next.length > 0 && next }} />
        <Table rows={open} none="No assertion of a selected check was left undecided." />
      </Section>
      <Section id="waivers" title="Waivers">
        <Table rows={waivers} none="No waiver applies." />
      </Section>
      <Section id="attestations" title="Attestations">
        <Table rows={attestations} none="No result rests on an attestation." />
      </Section>
      {notes.length > 0 && (
        <Section id="notes" title="Notes">
          <Table rows={notes} />
        </Section>
      )}
    </>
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
          Gate: `fails on ${gate.failOn} severity and above${gate.strict ? ', and on anything not examined' : gate.requireDecided ? ', and on any undecided check' : ''}`,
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
