/** Assertions with their evidence. */
import type { VNode } from 'preact';
import type { Evidence } from '../../model/report.ts';
import { alike, type Group, groupBy, type Occurrence, serversOf } from '../overview.ts';
import { describeSignatures, placeOf } from '../phrases.ts';
import { Badge, Each, Facts, fleetServers, type OverviewProps, ServerNames } from './parts.tsx';

/** In a fleet: how many servers' evidence stands under one observation, and how many versions of a pass are shown. */
const MAX_SERVERS_CITED = 3;
const MAX_VERSIONS_SHOWN = 5;

export function EvidenceList({ evidence }: { evidence: Evidence[] }): VNode {
  return (
    <ul class="evidence">
      {evidence.map((item) => (
        <li>
          {item.file && <b>{placeOf(item)} </b>}
          {item.summary}
          {(item.at ?? item.requestId) && (
            <small>{[item.at, item.requestId && `id ${item.requestId}`].filter(Boolean).join(' · ')}</small>
          )}
        </li>
      ))}
    </ul>
  );
}

function EvidenceByServer({ same }: { same: Group }): VNode {
  const shown = same.slice(0, same.length > MAX_SERVERS_CITED ? 1 : MAX_SERVERS_CITED);
  return (
    <>
      {shown.map(({ server, assertion }) => (
        <>
          {same.length > 1 && <small>From {server.name}</small>}
          <EvidenceList evidence={assertion.evidence} />
        </>
      ))}
      {shown.length < same.length && <small>The JSON and CSV reports hold the evidence of each server.</small>}
    </>
  );
}

function Observation({ same, overview }: { same: Group } & OverviewProps): VNode {
  const [{ assertion }] = same;
  return (
    <div class={`assertion ${assertion.status}`}>
      <h4>
        <code>{assertion.id}</code> <Badge status={assertion.status} /> {!assertion.core && <small>supporting</small>}
      </h4>
      <Facts
        facts={{
          Servers: fleetServers(same, overview),
          Expected: assertion.expected,
          Observed: assertion.message,
          Needs: assertion.decidedBy,
          Digest: assertion.digest && <code class="digest">{assertion.digest}</code>,
          Signed: describeSignatures(assertion).join(' '),
          Evidence: assertion.evidence.length > 0 && <EvidenceByServer same={same} />,
        }}
      />
    </div>
  );
}

/** Hundreds of servers may each pass in words of their own. Findings and errors are all shown. */
export function Assertions({ occurrences, overview }: { occurrences: Occurrence[] } & OverviewProps): VNode[] {
  return groupBy(alike(occurrences), ([{ assertion }]) => `${assertion.id} ${assertion.status}`).map((versions) => {
    const { id, status } = versions[0][0].assertion;
    const limit = status === 'non-compliant' || status === 'error' ? Infinity : MAX_VERSIONS_SHOWN;
    const others = serversOf(versions.slice(limit).flat());
    return (
      <>
        <Each of={versions.slice(0, limit)} show={(same) => <Observation same={same} overview={overview} />} />
        {others.length > 0 && (
          <div class={`assertion ${status}`}>
            <code>{id}</code> is also {status} on <ServerNames names={others} overview={overview} />
          </div>
        )}
      </>
    );
  });
}
