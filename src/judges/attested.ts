/** Assertions that only a person can decide. */

import type { Assertion } from '../define/check.ts';
import type { Source } from '../define/source.ts';
import { baselineFile } from '../evidence/operator/baseline.ts';
import { INPUT, inFile, undecided, type Verdict } from '../model/verdict.ts';
import type { Baseline } from '../settings/baseline.ts';

/** An assertion that only an attestation can decide. */
export function signedOff(expects: string): Assertion {
  return {
    expects,
    needs: {},
    attestable: true,
    judge: () => undecided('No scan can see this; a person must confirm it.', INPUT.attestation),
  };
}

/** A snapshot is not an approval: this stays undecided until an attestation repeats the entry's digest. */
export function awaitingApproval({ file, entry, digest, lineOf }: Baseline): Verdict {
  if (!entry) return undecided('The baseline has no entry for this server.', INPUT.baseline);
  const message = 'The baseline is only a snapshot until someone attests it.';
  return { ...undecided(message, INPUT.attestation, inFile(file, lineOf([]), "this server's entry")), digest };
}

/** As `signedOff`, but the signature holds only while this server's baseline entry stays as it is. */
export function baselineSignedOff(expects: string): Assertion<{ baseline: Source<Baseline> }> {
  return {
    expects,
    needs: { baseline: baselineFile },
    attestable: true,
    judge: ({ baseline }) => awaitingApproval(baseline),
  };
}
