import type { AssertionResult, Evidence, ServerReport } from '../model/report.ts';
import { clip, printable } from '../model/words.ts';
import type { Secrets } from '../secrets/secrets.ts';

const MAX_TEXT_LENGTH = 1500;

function pathsOf({ inputs, results }: ServerReport): Set<string> {
  const paths = new Set(inputs.map(({ path }) => path));
  for (const result of results) {
    for (const { evidence = [] } of [result, ...result.assertions]) {
      for (const { file } of evidence) if (file) paths.add(file);
    }
  }
  return paths;
}

/** The one door to the reporters: all text from a server or a file loses its secrets and control characters here. */
export function redactServer(server: ServerReport, secrets: Secrets): ServerReport {
  // First, since the messages name these files too.
  const paths = pathsOf(server);
  for (const path of paths) secrets.spare(path);
  const shownPaths = new Map([...paths].map((path) => [path, printable(secrets.redact(path, 'name'))]));
  const clean = (text: string): string => clip(secrets.show(text), MAX_TEXT_LENGTH);
  const cleanOptional = (text: string | undefined): string | undefined => text && clean(text);
  // Many assertions cite the same exchange.
  const cleaned = new Map<Evidence, Evidence>();
  const cleanEvidence = (evidence: Evidence): Evidence => {
    const { kind, summary, file, line, at, requestId } = evidence;
    const result = cleaned.get(evidence) ?? {
      kind,
      summary: clean(summary),
      file: file && shownPaths.get(file),
      line,
      at,
      requestId,
    };
    cleaned.set(evidence, result);
    return result;
  };
  const cleanAssertion = (assertion: AssertionResult): AssertionResult => {
    const { id, status, core, expected, items, declared, digest, attestable, waiver, attestation } = assertion;
    return {
      id,
      status,
      core,
      expected,
      message: clean(assertion.message),
      evidence: assertion.evidence.map(cleanEvidence),
      items,
      declared,
      decidedBy: cleanOptional(assertion.decidedBy),
      digest,
      attestable,
      waiver: waiver && { ...waiver, reason: clean(waiver.reason), owner: clean(waiver.owner) },
      attestation: attestation && { ...attestation, by: clean(attestation.by), note: clean(attestation.note) },
    };
  };
  return {
    ...server,
    name: clean(server.name),
    endpoint: server.endpoint && clean(server.endpoint),
    revisions: server.revisions.map(clean),
    software: cleanOptional(server.software),
    problem: cleanOptional(server.problem),
    inputs: server.inputs.map((input) => ({ ...input, path: shownPaths.get(input.path) ?? '' })),
    emptyInputs: server.emptyInputs?.map(clean),
    notes: server.notes.map(clean),
    results: server.results.map((result) => ({
      ...result,
      reason: cleanOptional(result.reason),
      evidence: result.evidence?.map(cleanEvidence),
      assertions: result.assertions.map(cleanAssertion),
    })),
  };
}
