/** Assertions with their evidence. */
import type { VNode } from 'preact';
import type { Evidence } from '../../model/report.ts';
import { alike, type Group, groupBy, namesOf, type Sighting } from '../overview.ts';
import { describeSignatures, placeOf } from '../phrases.ts';
import { Badge, Facts, ServerNames } from './parts.tsx';
import { Each } from './pieces.tsx';

/** In a fleet: how many servers' evidence stands under one observation, and how many kinds of pass are spelled out. */
const MAX_WITNESSES = 3;
const MAX_UNEVENTFUL_VERSIONS = 5;

/** The number of servers, or undefined for the report of a single one. */
export type FleetSize = number | undefined;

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

function Witnesses({ same }: { same: Group<Sighting> }): VNode {
  const shown = same.slice(0, same.length > MAX_WITNESSES ? 1 : MAX_WITNESSES);
  return (
    <>
      {shown.map(({ server, row }) => (
        <>
          {same.length > 1 && <small>From {server.name}</small>}
          <EvidenceList evidence={row.evidence} />
        </>
      ))}
      {shown.length < same.length && <small>The JSON and CSV reports hold the evidence of each server.</small>}
    </>
  );
}

function Observation({ same, fleet }: { same: Group<Sighting>; fleet: FleetSize }): VNode {
  const [{ row }] = same;
  return (
    <div class={`assertion ${row.status}`}>
      <h4>
        <code>{row.id}</code> <Badge status={row.status} /> {!row.core && <small>supporting</small>}
      </h4>
      <Facts
        facts={{
          Servers: fleet && <ServerNames names={namesOf(same)} total={fleet} />,
          Expected: row.expected,
          Observed: row.message,
          Needs: row.decidedBy,
          Digest: row.digest && <code class="digest">{row.digest}</code>,
          Signed: describeSignatures(row).join(' '),
          Evidence: row.evidence.length > 0 && <Witnesses same={same} />,
        }}
      />
    </div>
  );
}

/** Hundreds of servers may each pass in words of their own. Findings and errors are all shown. */
export function Assertions({ sightings, fleet }: { sightings: Sighting[]; fleet: FleetSize }): VNode {
  const kinds = groupBy(alike(sightings), ([{ row }]) => `${row.id} ${row.status}`);
  return (
    <>
      {kinds.map((versions) => {
        const { id, status } = versions[0][0].row;
        const limit = status === 'non-compliant' || status === 'error' ? Infinity : MAX_UNEVENTFUL_VERSIONS;
        const others = namesOf(versions.slice(limit).flat());
        return (
          <>
            <Each of={versions.slice(0, limit)} show={(same) => <Observation same={same} fleet={fleet} />} />
            {others.length > 0 && (
              <div class={`assertion ${status}`}>
                <code>{id}</code> is also {status} on <ServerNames names={others} total={fleet ?? 1} />
              </div>
            )}
          </>
        );
      })}
    </>
  );
}
