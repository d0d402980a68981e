/** What limits the verdict: waivers, attestations, what was not examined, and notes. */
import type { ComponentChildren, VNode } from 'preact';
import type { Report, ServerReport } from '../../model/report.ts';
import {
  type CheckOverview,
  type Group,
  isFleet,
  namesOf,
  nextInputs,
  notesOf,
  openIn,
  rowIdsOf,
  type Sighting,
  signedFor,
} from '../overview.ts';
import { describeGain, describeNeeds } from '../phrases.ts';
import { CheckLink, Facts, Section, ServerNames, Table } from './parts.tsx';

export function Exceptions({ report, checks }: { report: Report; checks: CheckOverview[] }): VNode {
  const serversOf = (items: readonly { server: ServerReport }[]): ComponentChildren =>
    isFleet(report) && <ServerNames names={namesOf(items)} total={report.servers.length} />;
  const about = (same: Sighting[], id: string): Record<string, ComponentChildren> => ({
    Check: <CheckLink id={id} />,
    Assertions: rowIdsOf(same).join(', '),
    Servers: serversOf(same),
  });
  const waiver = (same: Group<Sighting>): Record<string, ComponentChildren> => {
    const { reason, owner, expires } = same[0].row.waiver ?? {};
    return { ...about(same, same[0].result.id), Reason: reason, Owner: owner, Expires: <time>{expires}</time> };
  };
  const attestation = (same: Group<Sighting>): Record<string, ComponentChildren> => {
    const { answer, by, date, expires, note } = same[0].row.attestation ?? {};
    const dates = { On: <time>{date}</time>, Expires: <time>{expires}</time> };
    return { ...about(same, same[0].result.id), Answer: answer, Note: note, By: by, ...dates };
  };
  const open = checks
    .filter((check) => check.open > 0)
    .map((check) => ({ ...about(openIn(check), check.rule.id), Needs: describeNeeds(check) }));
  const notes = notesOf(report.servers).map((same) => ({ Note: same[0].note, Servers: serversOf(same) }));
  const next = nextInputs(checks).map((gain) => (
    <div>
      <code>{gain.input}</code> for {describeGain(gain)}
    </div>
  ));
  return (
    <>
      <Section id="not-examined" title="Not examined">
        <Facts facts={{ 'Left out': report.selection.leftOut.join(', '), 'Add next': next.length > 0 && next }} />
        <TableOr rows={open} none="No assertion of a selected check was left undecided." />
      </Section>
      <Section id="waivers" title="Waivers">
        <TableOr rows={signedFor(checks, 'waiver').map(waiver)} none="No waiver applies." />
      </Section>
      <Section id="attestations" title="Attestations">
        <TableOr rows={signedFor(checks, 'attestation').map(attestation)} none="No result rests on an attestation." />
      </Section>
      {notes.length > 0 && (
        <Section id="notes" title="Notes">
          <Table rows={notes} />
        </Section>
      )}
    </>
  );
}

function TableOr({ rows, none }: { rows: Record<string, ComponentChildren>[]; none: string }): VNode {
  return rows.length > 0 ? <Table rows={rows} /> : <p>{none}</p>;
}
