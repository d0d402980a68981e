/** The result model. It is the JSON report, and the only thing that reporters and the gate read. */

export const CHECK_STATUSES = ['compliant', 'non-compliant', 'undecided', 'manual', 'not-applicable', 'error'] as const;
export const LEVELS = [1, 2] as const;
export const SEVERITIES = ['low', 'medium', 'high'] as const;

export type CheckStatus = (typeof CHECK_STATUSES)[number];
export type AssertionStatus = Exclude<CheckStatus, 'manual'>;
export type Severity = (typeof SEVERITIES)[number];
export type Level = (typeof LEVELS)[number];
export type TransportName = 'streamable-http' | 'http+sse' | 'stdio';
export type Format = 'text' | 'json' | 'sarif' | 'junit' | 'html' | 'md' | 'csv';
export type Summary = Record<CheckStatus, number>;

export interface Evidence {
  kind: 'exchange' | 'file' | 'attestation' | 'observation';
  summary: string;
  file?: string;
  line?: number;
  /** When it was seen, in ISO 8601. */
  at?: string;
  /** The JSON-RPC id of an exchange, to find it in the server's own logs. */
  requestId?: string;
}

export interface WaiverRecord {
  reason: string;
  owner: string;
  /** The last day on which it holds, in UTC. */
  expires: string;
}

export interface AttestationRecord {
  answer: 'met' | 'unmet';
  by: string;
  date: string;
  expires: string;
  note: string;
}

/** Every item of a set is one of these. */
export interface ItemCounts {
  judged: number;
  /** Left out for a reason that the message gives. */
  exempt: number;
  unread: number;
}

export interface AssertionResult {
  id: string;
  status: AssertionStatus;
  /** The check cannot pass without this assertion. */
  core: boolean;
  expected: string;
  /** What was observed. */
  message: string;
  evidence: Evidence[];
  /** For an assertion about a set. */
  items?: ItemCounts;
  /** The status rests on the operator's declaration. */
  declared?: true;
  /** For an undecided assertion: the input that would decide it. */
  decidedBy?: string;
  /** For an undecided assertion: a person may sign it off. */
  attestable?: boolean;
  /** An attestation for this assertion counts only if it repeats this digest. */
  digest?: string;
  /** Present when a person's word, not an observation, gave the status. */
  attestation?: AttestationRecord;
  waiver?: WaiverRecord;
}

export interface CheckResult {
  id: string;
  ruleId: string;
  title: string;
  level: Level;
  severity: Severity;
  manual: boolean;
  status: CheckStatus;
  description: string;
  /** The first paragraph is the fix in brief; indented paragraphs are examples. */
  remediation: string;
  reference: string;
  tags: string[];
  /** How a person checks a Manual recommendation. Lines indented by two spaces are commands. */
  steps?: string[];
  /** Why the whole recommendation does not apply. */
  reason?: string;
  /** Facts worth knowing beside the assertions. They decide nothing. */
  evidence?: Evidence[];
  assertions: AssertionResult[];
  /** Assertions that appear only with a breach, and that were examined and had none. It tells a fix from a lost input. */
  cleared?: string[];
}

export interface InputFile {
  role: string;
  path: string;
  sha256: string;
}

export interface ServerReport {
  name: string;
  endpoint: string | null;
  transport: TransportName | null;
  revisions: string[];
  /** The name and version that the server gave for itself. */
  software?: string;
  /** Whether the server served a base request. `not-tried`: no check had to ask, or there is no one to ask. */
  contact: 'answered' | 'failed' | 'not-tried';
  /** Found in a client config, and judged from files alone. The code calls this `isConfigOnly`. */
  onPaper?: true;
  /** Why contact failed, and what to do. */
  problem?: string;
  inputs: InputFile[];
  /** Each named input that gave a selected check nothing, in a sentence. */
  emptyInputs?: string[];
  /** Expired and unused waivers, lapsed attestations, unparsed log lines and the like. */
  notes: string[];
  results: CheckResult[];
}

export interface GateOptions {
  failOn: Severity;
  /** Absent in reports of 0.1.0. */
  requireDecided?: boolean;
  strict: boolean;
  /** Checks named by their full id, which must end decided. */
  required: string[];
}

/** How many recommendations of one level were not selected. */
export interface NotRun {
  level: Level;
  manual: number;
  automated: number;
}

export interface Shard {
  /** From 1. */
  index: number;
  total: number;
  /** A digest of all server names in the inventory, so that shards of different fleets are not merged. */
  fleet: string;
}

export interface Report {
  schemaVersion: 1;
  tool: { name: string; version: string };
  benchmark: string;
  startedAt: string;
  finishedAt: string;
  /** `leftOut` holds the ids of the recommendations that were not selected. Reports of 0.1.0 lack `notRun`. */
  selection: { level: Level; includeManual: boolean; active: boolean; leftOut: string[]; notRun?: NotRun[] };
  gate: GateOptions;
  shard?: Shard;
  /** After Ctrl-C: the servers whose scan did not finish. */
  unfinished?: string[];
  servers: ServerReport[];
  summary: Summary;
  exitCode: 0 | 1 | 3 | 130;
  exitReason: string;
}
