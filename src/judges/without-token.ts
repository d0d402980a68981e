/** How a probe with no token is judged, where something else may be the credential. */
import { attempt, source, target } from '../define/source.ts';
import { anonymousRequest, isEndedByPeer } from '../evidence/auth/admission.ts';
import { fail, pass, undecided } from '../model/verdict.ts';
import { isSecretName } from '../secrets/literals.ts';
import { judgeRefusal, type RefusalRule } from './refusal.ts';

const NOTHING_ELSE_PASSES: RefusalRule = { passesIf: () => false };

/** `rule.failsIf` says whether the probe got in. The rule also judges one that neither got in nor was shut out. */
export const withoutTokenJudge = source({
  needs: { anonymous: attempt(anonymousRequest), target },
  collect({ anonymous, target: { endpoint } }): typeof judgeRefusal {
    const hasKeyInQuery = endpoint?.kind === 'http' && [...endpoint.url.searchParams.keys()].some(isSecretName);
    return ({ control, probe }, rule = NOTHING_ELSE_PASSES) => {
      const seen = probe.description;
      if (probe.status === 401 && !probe.isServed) return pass(`${seen}.`, control, probe);
      if (anonymous.value?.isRefusedByTls && isEndedByPeer(probe)) {
        return pass(`${probe.label} and no client certificate was refused in the TLS handshake.`, control, probe);
      }
      const gotIn = rule.failsIf ? rule.failsIf(probe) : probe.is('completed');
      if (!gotIn) return judgeRefusal({ control, probe }, rule);
      if (!hasKeyInQuery) return anonymous.halted ?? fail(`${seen}.`, control, probe);
      return undecided(`${seen}, but the URL's query may be what let it in.`, 'a URL that holds no credential', probe);
    };
  },
});
