/** The JSON report as a schema. A saved report may have been edited, so its text is made printable again. */
import * as z from 'zod';
import { CHECK_STATUSES, type Report, SEVERITIES } from '../../model/report.ts';
import { printable } from '../../model/words.ts';

const line = z.string().overwrite(printable);
// Only a rule's own text has several lines, and a CI runner would obey one that starts with `::error::`.
const lines = z.string().overwrite((text) =>
  text
    .split('\n')
    .map(printable)
    .join('\n')
    .replace(/^( *):(?=:)/gm, '$1\\:'),
);
const checkId = z.string().regex(/^\d{1,2}(?:\.\d{1,2}){1,2}$/, 'must be a check id, such as 7.1.2.');
const slug = z.string().regex(/^\w[\w.-]{0,99}$/, 'must be a short name of letters, digits and hyphens.');
const moment = z.iso.datetime({ offset: true, error: 'must be a time such as 2027-01-31T09:30:00Z.' });
const amount = z.int().nonnegative();
const level = z.literal([1, 2]);
const severity = z.enum(SEVERITIES);
const status = z.enum(CHECK_STATUSES);

const evidence = z
  .object({
    kind: z.enum(['exchange', 'file', 'attestation', 'observation']),
    summary: line,
    file: line.optional(),
    line: z.int().nonnegative().optional(),
    at: line.optional().describe('When it was seen, in ISO 8601.'),
    requestId: line.optional().describe("The JSON-RPC id of an exchange, to find it in the server's own logs."),
  })
  .meta({ id: 'evidence' });

const assertion = z.object({
  id: slug,
  status: status.exclude(['manual']),
  core: z.boolean().describe('The check cannot pass without this assertion.'),
  expected: line,
  message: line.describe('What was observed.'),
  evidence: z.array(evidence),
  items: z
    .object({ judged: amount, exempt: amount, unread: amount })
    .optional()
    .describe('For an assertion about a set: what became of its items.'),
  declared: z.literal(true).optional().describe("The status rests on the operator's declaration."),
  decidedBy: line.optional().describe('If undecided: the input that would decide it.'),
  attestable: z.boolean().optional().describe('If undecided: a person may sign it off.'),
  digest: line.optional().describe('An attestation counts only if it repeats this digest.'),
  attestation: z
    .object({ answer: z.enum(['met', 'unmet']), by: line, date: line, expires: line, note: line })
    .optional()
    .describe("Present when a person's word, not an observation, gave the status."),
  waiver: z
    .object({ reason: line, owner: line, expires: line })
    .optional()
    .describe('It lifts the assertion from the gate, and leaves its status as it is.'),
});

const result = z.object({
  id: checkId,
  ruleId: slug,
  title: line,
  level,
  severity,
  manual: z.boolean(),
  status,
  description: lines,
  remediation: lines.describe('The first paragraph is the fix in brief; indented paragraphs are examples.'),
  reference: line,
  tags: z.array(line),
  steps: z.array(lines).optional().describe('How a person checks it. Lines indented by two spaces are commands.'),
  reason: line.optional().describe('Why the whole recommendation does not apply.'),
  evidence: z.array(evidence).optional().describe('Facts beside the assertions. They decide nothing.'),
  assertions: z.array(assertion),
  cleared: z.array(slug).optional().describe('Assertions that appear only with a breach, were examined and had none.'),
});

export const serverSchema = z.object({
  name: line,
  endpoint: line.nullable(),
  transport: z.enum(['streamable-http', 'http+sse', 'stdio']).nullable(),
  revisions: z.array(line),
  software: line.optional().describe('The name and version that the server gave for itself.'),
  contact: z.enum(['answered', 'failed', 'not-tried']).describe('Whether the server served a base request.'),
  onPaper: z.literal(true).optional().describe('Found in a client config, and judged from files alone.'),
  problem: line.optional().describe('Why contact failed, and what to do.'),
  inputs: z.array(z.object({ role: line, path: line, sha256: line })),
  emptyInputs: z.array(line).optional().describe('Each named input that gave a selected check nothing.'),
  notes: z.array(line),
  results: z.array(result),
});

export const reportSchema = z.object({
  schemaVersion: z.literal(1),
  tool: z.object({ name: line, version: line }),
  benchmark: line,
  startedAt: moment,
  finishedAt: moment,
  selection: z.object({
    level,
    includeManual: z.boolean(),
    active: z.boolean(),
    leftOut: z.array(checkId).describe('The recommendations that were not selected.'),
    notRun: z
      .array(z.object({ level, manual: amount, automated: amount }))
      .optional()
      .describe('Their number by level.'),
  }),
  gate: z.object({
    failOn: severity,
    requireDecided: z.boolean().optional(),
    strict: z.boolean(),
    required: z.array(checkId).describe('Checks named by their full id, which must end decided.'),
  }),
  shard: z
    .object({
      index: z.int().min(1),
      total: z.int().min(1).max(99_999),
      fleet: line.describe('A digest of all server names in the inventory.'),
    })
    .refine(({ index, total }) => index <= total, 'its index is above its total.')
    .optional(),
  unfinished: z.array(line).optional().describe('After an interrupt: the servers whose scan did not finish.'),
  servers: z.array(serverSchema),
  summary: z.record(status, amount).describe('Results by status, over all servers.'),
  exitCode: z.literal([0, 1, 3, 130]),
  exitReason: line,
}) satisfies z.ZodType<Report>;
