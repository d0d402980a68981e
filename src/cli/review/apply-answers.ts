import { attest } from '../../engine/attestations.ts';
import { redactServer } from '../../engine/redaction.ts';
import { applyWaivers } from '../../engine/waivers.ts';
import type { ServerReport } from '../../model/report.ts';
import { rollUp } from '../../model/results.ts';
import type { Target } from '../../settings/target.ts';
import { isAttestationsFile } from './attestations-file.ts';

const REVIEWED_FILE_NOTE = /^The (?:waiver|attestation)/;

/** The results under the target's present attestations. Scanning again would repeat the side effects of `--active`. */
export function applyAnswers(server: ServerReport, target: Target): ServerReport {
  const notes = [...target.notes, ...server.notes.filter((note) => !REVIEWED_FILE_NOTE.test(note))];
  const scan = { target, note: (text: string) => void notes.push(text) };
  const results = server.results.map((result) => {
    const assertions = result.assertions.map((assertion) => ({ ...attest(result.id, assertion, scan) }));
    return { ...result, assertions, status: rollUp(assertions, result.manual) };
  });
  notes.push(...applyWaivers(results, target));
  const inputs = [
    ...server.inputs.filter((input) => !isAttestationsFile(input)),
    ...target.inputs.filter(isAttestationsFile).map(({ role, path, sha256 }) => ({ role, path, sha256 })),
  ];
  const redacted = redactServer({ ...server, results, notes, inputs }, target.secrets);
  return { ...redacted, notes: [...new Set(redacted.notes)] };
}
