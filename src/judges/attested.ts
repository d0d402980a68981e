/** Assertions that only a person can decide. */

import type { Assertion } from '../define/check.ts';
import { baselineFile } from '../evidence/operator/baseline.ts';
import { INPUT, inFile, undecided } from '../model/verdict.ts';

/** An assertion that only an attestation can decide. */
export function signedOff(expects: string): Assertion {
  return {
    expects,
    needs: {},
    attestable: true,
    judge: () => undecided('No scan can see this; a person must confirm it.', INPUT.attestation),
  };
}

/** As `signedOff`, but the attestation must repeat the digest of this server's baseline entry. */
export function baselineSignedOff(expects: string): Assertion<{ baseline: typeof baselineFile }> {
  return {
    expects,
    needs: { baseline: baselineFile },
    attestable: true,
    judge({ baseline: { file, entry, digest, lineOf } }) {
      if (!entry) return undecided('The baseline has no entry for this server.', INPUT.baseline);
      const message = 'The baseline is only a snapshot until someone attests it.';
      return { ...undecided(message, INPUT.attestation, inFile(file, lineOf([]), "this server's entry")), digest };
    },
  };
}
