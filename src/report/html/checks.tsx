/** Every check with its assertions and their evidence, findings first. */
import type { VNode } from 'preact';
import { count } from '../../words.ts';
import { type Evidence, SEVERITIES } from '../model.ts';
import {
  alike,
  bySection,
  type CheckOverview,
  type Group,
  groupBy,
  namesOf,
  type Sighting,
  sightingsOf,
  WORST_FIRST,
  withFindings,
} from '../overview.ts';
import { describeRule, describeSignatures, placeOf } from '../phrases.ts';
import { sectionOf, statusLabel } from '../results.ts';
import { joinCommands } from '../wrap.ts';
import { anchorOf, Badge, Facts, Prose, Section, ServerNames } from './parts.tsx';

/** In a fleet: how many servers' evidence stands under one observation, and how many kinds of pass are spelled out. */
const MAX_WITNESSES = 3;
const MAX_UNEVENTFUL_VERSIONS = 5;

/** The number of servers, or undefined for the report of a single one. */
type FleetSize = number | undefined;

function EvidenceList({ evidence }: { evidence: Evidence[] }): VNode {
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
function Assertions({ check, fleet }: { check: CheckOverview; fleet: FleetSize }): VNode {
  const kinds = groupBy(alike(sightingsOf([check])), ([{ row }]) => `${row.id} ${row.status}`);
  return (
    <>
      {kinds.map((versions) => {
        const { id, status } = versions[0][0].row;
        const limit = status === 'non-compliant' || status === 'error' ? Infinity : MAX_UNEVENTFUL_VERSIONS;
        const others = namesOf(versions.slice(limit).flat());
        return (
          <>
            {versions.slice(0, limit).map((same) => (
              <Observation same={same} fleet={fleet} />
            ))}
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

function Check({ check, fleet }: { check: CheckOverview; fleet: FleetSize }): VNode {
  const { rule, summary, worst } = check;
  const present = WORST_FIRST.filter((status) => summary[status] > 0);
  const isExempt =
    !fleet && worst === 'not-applicable' && new Set(rule.assertions.map(({ message }) => message)).size === 1;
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
        {isExempt ? (
          <Facts
            facts={{ Reason: rule.reason, Evidence: <EvidenceList evidence={rule.assertions[0]?.evidence ?? []} /> }}
          />
        ) : (
          <Assertions check={check} fleet={fleet} />
        )}
        {!fleet && rule.evidence && <Facts facts={{ Context: <EvidenceList evidence={rule.evidence} /> }} />}
        {worst === 'non-compliant' && (
          <div class="advice">
            <h4>Fix</h4>
            <Prose text={rule.remediation} />
          </div>
        )}
        {rule.steps && worst !== 'not-applicable' && (
          <div class="advice">
            <h4>How a person checks it</h4>
            <ol>
              {joinCommands(rule.steps).map((step) => (
                <li>
                  <Prose text={step} />
                </li>
              ))}
            </ol>
          </div>
        )}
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
          {group.checks.map((check) => (
            <Check check={check} fleet={fleet} />
          ))}
        </div>
      ))}
    </Section>
  );
}
