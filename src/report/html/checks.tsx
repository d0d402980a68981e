/** Every check, findings first, behind filters. */
import type { VNode } from 'preact';
import { SEVERITIES } from '../../model/report.ts';
import { sectionOf, statusLabel } from '../../model/results.ts';
import { count } from '../../model/words.ts';
import { bySection, type CheckOverview, idsOf, statusesIn, WORST_FIRST } from '../overview.ts';
import { describeRule } from '../phrases.ts';
import { joinCommands } from '../wrap.ts';
import { Assertions, EvidenceList } from './assertions.tsx';
import { Badge, Each, Facts, type OverviewProps, Section } from './parts.tsx';

type CheckProps = OverviewProps & { check: CheckOverview };

/** A rule's own text: lines indented by two spaces are commands or examples. */
function Prose({ text }: { text: string }): VNode[] {
  return (text.match(/(?:^ {2}.*\n?)+|^.+/gm) ?? []).map((block) =>
    block.startsWith('  ') ? <pre>{block.replace(/^ {2}/gm, '').trimEnd()}</pre> : <p>{block}</p>,
  );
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
function Finding({ check, overview }: CheckProps): VNode {
  const failed = check.occurrences(({ status }) => status === 'non-compliant');
  const others = check.occurrences(({ status }) => status !== 'non-compliant');
  return (
    <>
      <Assertions occurrences={failed} overview={overview} />
      <div class="advice">
        <h4>Fix</h4>
        <Prose text={check.rule.remediation} />
      </div>
      {others.length > 0 && (
        <details>
          <summary>{overview.isFleet ? 'Other results' : count(idsOf(others).length, 'other assertion')}</summary>
          <Assertions occurrences={others} overview={overview} />
        </details>
      )}
    </>
  );
}

function Results({ check, overview }: CheckProps): VNode {
  if (check.worst === 'non-compliant') return <Finding check={check} overview={overview} />;
  const occurrences = check.occurrences();
  const first = occurrences[0]?.assertion;
  const hasOneReason =
    check.worst === 'not-applicable' && occurrences.every(({ assertion }) => assertion.message === first?.message);
  if (!first || !hasOneReason) return <Assertions occurrences={occurrences} overview={overview} />;
  const { message, evidence } = first;
  return <Facts facts={{ Reason: message, Evidence: evidence.length > 0 && <EvidenceList evidence={evidence} /> }} />;
}

function Check({ check, overview }: CheckProps): VNode {
  const { rule, summary, worst } = check;
  const present = statusesIn(summary);
  return (
    <details
      id={`check-${rule.id}`}
      class={`check ${worst}`}
      open={!overview.isFleet && worst === 'non-compliant'}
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
            <Badge status={status} label={overview.isFleet ? `${summary[status]} ${status}` : statusLabel(rule)} />
          ))}
        </span>
      </summary>
      <div class="body">
        <p>{rule.description}</p>
        <small>{`${rule.ruleId}, ${describeRule(rule)}. ${rule.reference}`}</small>
        <Results check={check} overview={overview} />
        {!overview.isFleet && rule.evidence && <Facts facts={{ Context: <EvidenceList evidence={rule.evidence} /> }} />}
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

export function Checks({ overview }: OverviewProps): VNode {
  const { checks } = overview;
  const statuses = WORST_FIRST.filter((status) => checks.some(({ summary }) => summary[status] > 0));
  return (
    <Section id="checks" title="Checks">
      <p class="filters">
        <Filter name="status" options={statuses.map((status) => [status, status])} />
        <Filter name="severity" options={SEVERITIES.toReversed().map((severity) => [severity, severity])} />
        <Filter name="section" options={bySection(checks).map(({ number, title }) => [number, `${number} ${title}`])} />
      </p>
      {overview.findingsFirst().map(({ number, title, checks: own }) => (
        <div class="group">
          <h3>{number ? `${number} ${title}` : `${title}: ${count(own.length, 'check')}`}</h3>
          <Each of={own} show={(check) => <Check check={check} overview={overview} />} />
        </div>
      ))}
    </Section>
  );
}
