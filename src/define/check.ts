import { BENCHMARK } from '../model/product.ts';
import type { Evidence, Level, Severity } from '../model/report.ts';
import type { Verdict } from '../model/verdict.ts';
import type { KeyDefinitions } from '../settings/key-groups.ts';
import type { Declaration } from './declaration.ts';
import type { Gathered, Needs, Source } from './source.ts';

export interface Assertion<N extends Needs = Needs> {
  /** What a compliant server does, in one sentence. */
  expects: string;
  /** If some of these halt, the first of them settles the assertion, and `judge` does not run. */
  needs: N;
  /** Pure: it reads the evidence and nothing else. */
  judge(this: void, gathered: Gathered<N>): Verdict;
  /** Any of these makes it not applicable, unless the scan sees otherwise. */
  unlessDeclared?: Declaration[];
  /** A person may sign it off although the check is Automated. Every assertion of a Manual check can be. */
  attestable?: boolean;
  /** Its attestation approves a recorded baseline for every check. */
  approvesBaseline?: true;
}

export interface WeightedAssertion extends Assertion {
  basis: 'core' | 'supporting' | 'fail-only';
}

/** The check cannot pass without this assertion. */
export function core<N extends Needs>(assertion: Assertion<N>): WeightedAssertion {
  return { ...assertion, basis: 'core' };
}

/** This assertion can fail the check; left undecided, it shows as "not examined". */
export function supporting<N extends Needs>(assertion: Assertion<N>): WeightedAssertion {
  return { ...assertion, basis: 'supporting' };
}

/** This assertion appears only when it finds a breach, or its probe goes unanswered. */
export function failOnly<N extends Needs>(assertion: Assertion<N>): WeightedAssertion {
  return { ...assertion, basis: 'fail-only' };
}

/** The `needs` and the `judge` of an assertion whose source, such as `everyRecord`, already holds its verdict. */
export function verdictOf(
  judged: Source<Verdict | { verdict: Verdict }>,
  conditions: Needs = {},
): Omit<Assertion, 'expects'> {
  const judge = (gathered: Gathered<Needs>): Verdict => {
    const value = gathered.judged as Verdict | { verdict: Verdict };
    return 'verdict' in value ? value.verdict : value;
  };
  return { needs: { ...conditions, judged }, judge };
}

interface CheckDefinition {
  id: string;
  title: string;
  officialTitle?: string;
  level: Level;
  severity: Severity;
  /** Added to the tags that every rule has. */
  tags?: string[];
  description: string;
  /** The first paragraph is the fix in brief. Later ones may hold examples, indented by two spaces. */
  remediation: string;
  /** Makes the recommendation Manual. Lines indented by two spaces are commands. */
  steps?: string[];
  /** The settings keys that only this check reads, from `defineKeys`. */
  keys?: { definitions: KeyDefinitions };
  /** If one of these halts as not applicable, so does the whole check, and none of its probes is sent. */
  applies?: Source<unknown>[];
  /** Any of these makes the whole check not applicable, unless the scan sees otherwise. */
  unlessDeclared?: Declaration[];
  /** Facts to show beside the assertions. They decide nothing. */
  context?: Source<Evidence[]>;
  assertions: Record<string, WeightedAssertion>;
}

export interface Check extends CheckDefinition {
  ruleId: string;
  manual: boolean;
  reference: string;
  tags: string[];
}

export function defineCheck(definition: CheckDefinition): Check {
  return {
    ...definition,
    ruleId: `TMA-MCP-${definition.id}`,
    manual: definition.steps !== undefined,
    reference: `${BENCHMARK} - ${definition.id}`,
    tags: ['ai', 'mcp', 'mcp-server', ...(definition.tags ?? [])].sort(),
  };
}
