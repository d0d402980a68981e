/** Every check, findings first, behind filters. */
import type { VNode } from 'preact';
import { SEVERITIES } from '../../model/report.ts';
import { sectionOf, statusLabel } from '../../model/results.ts';
import { count } from '../../model/words.ts';
import { bySection, type CheckOverview, rowIdsOf, sightingsOf, WORST_FIRST, withFindings } from '../overview.ts';
import { describeRule } from '../phrases.ts';
import { joinCommands } from '../wrap.ts';
import { Assertions, EvidenceList, type FleetSize } from './assertions.tsx';
import { anchorOf, Badge, Facts, Prose, Section } from './parts.tsx';
import { Each } from './pieces.tsx';

interface CheckProps {
  check: CheckOverview;
  fleet: FleetSize;
}

function Steps({ steps }: { steps: string[] }): VNode {
  return (
    <details>
      <summary>How a person checks it</summary>
      <ol class="advice">
        {joinCommands(steps).map((step) => (
          <li>
            <Prose text={step} />
          </li>
        ))}
      </ol>
    </details>
  );
}

/** The fix stands right under what failed, and the other assertions are folded away. */
function Finding({ check, fleet }: CheckProps): VNode {
  const failed = sightingsOf([check], ({ status }) => status === 'non-compliant');
  const others = sightingsOf([check], ({ status }) => status !== 'non-compliant');
  return (
    <>
      <Assertions sightings={failed} fleet={fleet} />
      <div class="advice">
        <h4>Fix</h4>
        <Prose text={check.rule.remediation} />
      </div>
      {others.length > 0 && (
        <details>
          <summary>{fleet ? 'Other results' : count(rowIdsOf(others).length, 'other assertion')}</summary>
          <Assertions sightings={others} fleet={fleet} />
        </details>
      )}
    </>
  );
}

function Results({ check, fleet }: CheckProps): VNode {
  if (check.worst === 'non-compliant') return <Finding check={check} fleet={fleet} />;
  const sightings = sightingsOf([check]);
  const [first] = sightings;
  const hasOneReason =
    check.worst === 'not-applicable' && sightings.every(({ row }) => row.message === first?.row.message);
  if (!first || !hasOneReason) return <Assertions sightings={sightings} fleet={fleet} />;
  const { message, evidence } = first.row;
  return <Facts facts={{ Reason: message, Evidence: evidence.length > 0 && <EvidenceList evidence={evidence} /> }} />;
}

function Check({ check, fleet }: CheckProps): VNode {
  const { rule, summary, worst } = check;
  const present = WORST_FIRST.filter((status) => summary[status] > 0);
  return (
    <details
      id={anchorOf(rule.id)}
      class={`check ${worst}`}
      open={!fleet && worst === 'non-compliant'}
      data-status={present.join(' ')}
      data-severity={rule.severity}
      data-section={sectionOf(rule.id).number}
    >
      <summary>
        <b>{rule.id}</b>
        <span class="title">{rule.title}</span>
        <span class="badges">
          <small>{rule.severity}</small>
          {present.map((status) => (
            <Badge status={status} label={fleet ? `${summary[status]} ${status}` : statusLabel(rule)} />
          ))}
        </span>
      </summary>
      <div class="body">
        <p>{rule.description}</p>
        <small>{`${rule.ruleId}, ${describeRule(rule)}. ${rule.reference}`}</small>
        <Results check={check} fleet={fleet} />
        {!fleet && rule.evidence && <Facts facts={{ Context: <EvidenceList evidence={rule.evidence} /> }} />}
        {rule.steps && worst !== 'not-applicable' && <Steps steps={rule.steps} />}
      </div>
    </details>
  );
}

/** The stylesheet does the filtering, by which option is checked, so the report needs no script. */
function Filter({ name, options }: { name: string; options: [value: string, label: string][] }): VNode {
  return (
    <label>
      {name}{' '}
      <select id={`filter-${name}`} autocomplete="off">
        <option value="all">all</option>
        {options.map(([value, label]) => (
          <option value={value}>{label}</option>
        ))}
      </select>
    </label>
  );
}

export function Checks({ checks, fleet }: { checks: CheckOverview[]; fleet: FleetSize }): VNode {
  const statuses = WORST_FIRST.filter((status) => checks.some(({ summary }) => summary[status] > 0));
  const findings = withFindings(checks);
  const groups = [
    { title: `Findings: ${count(findings.length, 'check')}`, checks: findings },
    ...bySection(checks.filter((check) => !findings.includes(check))).map((section) => ({
      ...section,
      title: `${section.number} ${section.title}`,
    })),
  ].filter((group) => group.checks.length > 0);
  return (
    <Section id="checks" title="Checks">
      <p class="filters">
        <Filter name="status" options={statuses.map((status) => [status, status])} />
        <Filter name="severity" options={SEVERITIES.toReversed().map((severity) => [severity, severity])} />
        <Filter name="section" options={bySection(checks).map(({ number, title }) => [number, `${number} ${title}`])} />
      </p>
      {groups.map((group) => (
        <div class="group">
          <h3>{group.title}</h3>
          <Each of={group.checks} show={(check) => <Check check={check} fleet={fleet} />} />
        </div>
      ))}
    </Section>
  );
}
