/** The one judge of a request that the server must turn away. */

import type { Assertion } from '../define/check.ts';
import type { Source } from '../define/source.ts';
import { type Comparison, requireAnswer, unclear } from '../evidence/server/answers.ts';
import { type Citable, fail, pass, undecided, type Verdict } from '../model/verdict.ts';
import type { Exchange } from '../protocol/exchange.ts';
import { judgeParts } from './items.ts';

/** A reply that fits neither test decides nothing. */
export interface RefusalRule {
  /**
   * The refusal that the recommendation asks for. Default: an error or a tool error about what was asked.
   * A completed result never passes, whatever this says of it.
   */
  passesIf?(this: void, probe: Exchange): boolean;
  /** Default: the request was completed. */
  failsIf?(this: void, probe: Exchange): boolean;
  /** What follows "tools/list got HTTP 400" in the message, in place of a full stop. */
  remark?(this: void, probe: Exchange, status: Verdict['status']): string | undefined;
  /** The whole message, where it does not start with what the probe got. */
  message?(this: void, probe: Exchange, status: Verdict['status']): string | undefined;
  /** Default: the control and the probe. */
  cites?: Citable[];
  /** What would decide it after an unclear reply. Default: a plain result or refusal. */
  decidedBy?: string;
}

export function judgeRefusal({ control, probe }: Comparison, rule: RefusalRule = {}): Verdict {
  const { passesIf = ({ isRefusal }) => isRefusal, failsIf = ({ kind }) => kind === 'completed', decidedBy } = rule;
  const seen = (status: Verdict['status']): string =>
    rule.message?.(probe, status) ?? probe.description + (rule.remark?.(probe, status) ?? '.');
  const { cites = [control, probe] } = rule;
  requireAnswer(probe);
  if (passesIf(probe)) {
    if (!probe.is('completed')) return pass(seen('compliant'), ...cites);
    // An error status beside a result is a guard that let the request through. Mere words of refusal may be true.
    if ((probe.status ?? 0) >= 400 && failsIf(probe))
      return fail(`${probe.description}: the request was completed, despite that status.`, ...cites);
    const why = `${probe.description}, which reads as a refusal but is a completed result.`;
    return undecided(why, 'a refusal that is an error, or a result with isError', ...cites);
  }
  if (failsIf(probe)) return fail(seen('non-compliant'), ...cites);
  return decidedBy ? undecided(seen('undecided'), decidedBy, ...cites) : unclear(probe, control);
}

interface ExpectedRefusal extends RefusalRule {
  expects: string;
  probe: Source<Comparison | Comparison[]>;
}

/** An assertion that holds when the probe, or each of several, is refused. */
export function expectRefusal({ expects, probe, ...rule }: ExpectedRefusal): Assertion<{ probe: typeof probe }> {
  return {
    expects,
    needs: { probe },
    judge: (sent) => judgeParts([sent.probe].flat(), (comparison) => judgeRefusal(comparison, rule)),
  };
}

/** The control differs in nothing else, so a refusal with another status is caused by the defect, and is wrong. */
export function withStatus(wanted: number, decidedBy: string): RefusalRule {
  return {
    passesIf: ({ status, isServed }) => status === wanted && !isServed,
    failsIf: ({ status = 0, error, isServed }) => isServed || (status < 500 && (status >= 400 || error !== undefined)),
    remark: ({ isServed }, status) =>
      status === 'non-compliant' && !isServed ? `. The refusal must be HTTP ${wanted}.` : undefined,
    decidedBy,
  };
}
