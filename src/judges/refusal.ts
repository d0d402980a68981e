/** How the checks of this section read a reply. */

import { type Comparison, isThrottled, isToolError, told, unclear } from '../evidence/server/answers.ts';
import { fail, pass, type Verdict } from '../model/verdict.ts';
import type { Exchange } from '../protocol/exchange.ts';
import { isUnanswered, isUnrelatedError, succeeded } from '../protocol/replies.ts';
import { CODE } from '../protocol/revisions.ts';

const ABOUT_THE_ENVELOPE: unknown[] = [CODE.headerMismatch, CODE.missingCapability, CODE.unsupportedVersion];

/** A JSON-RPC error or a tool error that can be about what the request asked for. */
export function isRefusal(exchange: Exchange): boolean {
  const { error } = exchange;
  if (isUnanswered(exchange) || isUnrelatedError(exchange) || ABOUT_THE_ENVELOPE.includes(error?.code)) return false;
  return (error !== undefined || isToolError(exchange)) && !isThrottled(exchange);
}

/** For rows where any refusal will do. */
export function judgeRefusal({ control, probe }: Comparison, isTurnedAway = isRefusal): Verdict {
  if (isTurnedAway(probe)) return pass(`${told(probe)}.`, control, probe);
  return succeeded(probe) ? fail(`${told(probe)}.`, control, probe) : unclear(probe, control);
}
