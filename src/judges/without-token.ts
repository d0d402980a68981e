/** How a probe with no token is judged, where something else may be the credential. */
import { attempt, source, target } from '../define/source.ts';
import { anonymousRequest, isEndedByPeer } from '../evidence/auth/admission.ts';
import type { Comparison } from '../evidence/server/answers.ts';
import { fail, pass, undecided, type Verdict } from '../model/verdict.ts';
import { isSecretName } from '../secrets/literals.ts';

/** Undefined if the probe neither got in nor was shut out. */
export type JudgeWithoutToken = (comparison: Comparison, gotIn: boolean) => Verdict | undefined;

export const withoutTokenJudge = source({
  needs: { anonymous: attempt(anonymousRequest), target },
  collect({ anonymous, target: { endpoint } }): JudgeWithoutToken {
    const hasKeyInQuery = endpoint?.kind === 'http' && [...endpoint.url.searchParams.keys()].some(isSecretName);
    return ({ control, probe }, gotIn) => {
      const seen = probe.description;
      if (probe.status === 401) return pass(`${seen}.`, control, probe);
      if (anonymous.value?.isRefusedByTls && isEndedByPeer(probe)) {
        return pass(`${probe.label} and no client certificate was refused in the TLS handshake.`, control, probe);
      }
      if (!gotIn) return undefined;
      if (!hasKeyInQuery) return anonymous.halted ?? fail(`${seen}.`, control, probe);
      return undecided(`${seen}, but the URL's query may be what let it in.`, 'a URL that holds no credential', probe);
    };
  },
});
