import type { AssertionResult, Evidence, ServerReport } from '../report/model.ts';
import type { Secrets } from '../settings/secrets.ts';
import { clip, printable } from '../words.ts';

const MAX_TEXT_LENGTH = 1500;

/** The one door to the reporters: all text from a server or a file loses its secrets and control characters here. */
export function redactServer(server: ServerReport, secrets: Secrets): ServerReport {
  // Many rows share a message or an exchange.
  const cleaned = new Map<string, string>();
  const clean = (text: string): string => {
    const result = cleaned.get(text) ?? clip(printable(secrets.redact(text)), MAX_TEXT_LENGTH);
    cleaned.set(text, result);
    return result;
  };
  const cleanOptional = (text: string | undefined): string | undefined => text && clean(text);
  const cleanEvidence = (evidence: Evidence): Evidence => ({
    ...evidence,
    summary: clean(evidence.summary),
    file: cleanOptional(evidence.file),
  });
  const cleanRow = ({ waiver, attestation, ...row }: AssertionResult): AssertionResult => ({
    ...row,
    message: clean(row.message),
    decidedBy: cleanOptional(row.decidedBy),
    evidence: row.evidence.map(cleanEvidence),
    waiver: waiver && { ...waiver, reason: clean(waiver.reason), owner: clean(waiver.owner) },
    attestation: attestation && { ...attestation, by: clean(attestation.by), note: clean(attestation.note) },
  });
  return {
    ...server,
    name: clean(server.name),
    endpoint: server.endpoint && clean(server.endpoint),
    revisions: server.revisions.map(clean),
    software: cleanOptional(server.software),
    problem: cleanOptional(server.problem),
    inputs: server.inputs.map((input) => ({ ...input, path: clean(input.path) })),
    notes: server.notes.map(clean),
    results: server.results.map((result) => ({
      ...result,
      reason: cleanOptional(result.reason),
      evidence: result.evidence?.map(cleanEvidence),
      assertions: result.assertions.map(cleanRow),
    })),
  };
}
