/** What limits the verdict: waivers, attestations, what was not examined, and notes. */
import type { VNode } from 'preact';
import { idsOf, type Occurrence } from '../overview.ts';
import { describeNeeds } from '../phrases.ts';
import { CheckLink, Facts, fleetServers, type OverviewProps, Section, Table, type Values } from './parts.tsx';

export function Exceptions({ overview }: OverviewProps): VNode {
  const about = (same: Occurrence[], id: string): Values => ({
    Check: <CheckLink id={id} />,
    Assertions: idsOf(same).join(', '),
    Servers: fleetServers(same, overview),
  });
  const waivers = overview.signed('waiver').map((same) => {
    const { reason, owner, expires } = same[0].assertion.waiver ?? {};
    return { ...about(same, same[0].result.id), Reason: reason, Owner: owner, Expires: <time>{expires}</time> };
  });
  const attestations = overview.signed('attestation').map((same) => {
    const { answer, by, date, expires, note } = same[0].assertion.attestation ?? {};
    const dates = { On: <time>{date}</time>, Expires: <time>{expires}</time> };
    return { ...about(same, same[0].result.id), Answer: answer, Note: note, By: by, ...dates };
  });
  const open = overview
    .incomplete()
    .map((check) => ({ ...about(check.open(), check.rule.id), Needs: describeNeeds(check) }));
  const notes = overview.notes().map((same) => ({ Note: same[0].note, Servers: fleetServers(same, overview) }));
  const leftOut = overview.report.selection.leftOut.join(', ');
  const next = overview.nextInputs().map(({ input, gain }) => (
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
