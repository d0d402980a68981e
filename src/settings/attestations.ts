import * as z from 'zod';
import { UsageError } from '../model/errors.ts';
import { daysFromNow } from '../readers/dates.ts';
import type { Document } from '../readers/document.ts';
import { type Placed, type Registry, resolveAssertion } from './assertion-reference.ts';
import { choice, date, keys, optionalKeys, text } from './fields.ts';
import { validate } from './validate.ts';

const attestationSchema = keys({
  check: text.describe('The id of the check.'),
  assertion: text.describe('The assertion that is signed off.'),
  server: text.describe('The server that it is about, by name or endpoint.'),
  answer: choice('met', 'unmet').describe('Whether the requirement holds.'),
  by: text.describe('Who says so.'),
  date: date.describe('When they said so.'),
  expires: date.describe('The last day on which it holds, in UTC.'),
  note: text.describe('What they looked at.'),
  digest: text.optional().describe('For an assertion that shows a digest: the digest of what was reviewed.'),
});

export const attestationsSchema = optionalKeys({ attestations: z.array(attestationSchema) });

export type AttestationEntry = z.output<typeof attestationSchema>;
export type Attestation = AttestationEntry & Placed;

export function readAttestations(document: Document, registry: Registry): Attestation[] {
  const { attestations = [] } = validate(document, attestationsSchema);
  return attestations.map((entry, index) => {
    const problem = problemWithDates(entry);
    if (problem) throw UsageError.at(document.path, document.lineOf(['attestations', index, 'date']), problem);
    return resolveAssertion(
      { ...entry, file: document.path, line: document.lineOf(['attestations', index]) },
      registry,
    );
  });
}

function problemWithDates({ date: signed, expires }: AttestationEntry): string | undefined {
  // The newest answer stands, so one from the future would outrank every correction. East of UTC, it is tomorrow.
  if (signed > daysFromNow(1)) return `the date ${signed} lies in the future. Give the day of the review.`;
  return expires < signed ? `the attestation is dated ${signed}, after it expires on ${expires}.` : undefined;
}
