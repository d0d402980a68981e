/** Assertions that only a person can decide. */

import type { Assertion } from '../define/check.ts';
import { attempt, type Source } from '../define/source.ts';
import { baselineUnderReview } from '../evidence/operator/baseline.ts';
import { serverImages } from '../evidence/runtime/deployment.ts';
import { INPUT, undecided } from '../model/verdict.ts';

/** An assertion that only an attestation can decide. It is bound to each subject that the scan can see in `about`. */
export function signedOff(expects: string, ...about: Source<unknown>[]): Assertion {
  return {
    expects,
    needs: Object.fromEntries(about.map((subject, index) => [`subject${index}`, attempt(subject)])),
    attestable: true,
    judge: () => undecided('No scan can see this; a person must confirm it.', INPUT.attestation),
  };
}

/** Among the `needs` of an assertion about what the server's code does, it binds an attestation to the images. */
export const ofThisCode = attempt(serverImages);

/** As `signedOff`, about what the server's code does. */
export function codeSignedOff(expects: string): Assertion {
  return signedOff(expects, serverImages);
}

/** As `signedOff`, about this server's baseline entry, which has to be there. */
export function baselineSignedOff(expects: string): Assertion {
  return {
    expects,
    needs: { baseline: baselineUnderReview },
    attestable: true,
    judge: () => undecided('The baseline is only a snapshot until someone attests it.', INPUT.attestation),
  };
}
