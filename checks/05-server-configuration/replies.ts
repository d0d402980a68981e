/** How the checks of this section read a reply. */
import { dig, errored, fail, halt, isText, pass, undecided, type Verdict } from '../../src/check.ts';
import {
  type Comparison,
  isBesideThePoint,
  isUnanswered,
  requireAnswer,
  requireServed,
} from '../../src/evidence/probes.ts';
import { succeeded } from '../../src/evidence/refusals.ts';
import type { Exchange } from '../../src/protocol/exchange.ts';
import { LIMITER_WORDS } from '../../src/protocol/rate-limit.ts';
import { CODE } from '../../src/protocol/revisions.ts';

const ABOUT_THE_ENVELOPE: unknown[] = [CODE.headerMismatch, CODE.missingCapability, CODE.unsupportedVersion];

export { succeeded };

export function isToolError({ result }: Exchange): boolean {
  return result?.isError === true;
}

/** A limit on one tool comes as a tool error, and may let the very next call through. */
export function isThrottled(exchange: Exchange): boolean {
  return isToolError(exchange) && LIMITER_WORDS.test(complaintOf(exchange));
}

/** A JSON-RPC error or a tool error that can be about what the request asked for. */
export function isRefusal(exchange: Exchange): boolean {
  const { error } = exchange;
  if (isUnanswered(exchange) || isBesideThePoint(exchange) || ABOUT_THE_ENVELOPE.includes(error?.code)) return false;
  return (error !== undefined || isToolError(exchange)) && !isThrottled(exchange);
}

/** "tools/call of echo got HTTP 200 with a result that has isError". */
export function told(exchange: Exchange): string {
  const kind = exchange.result?.resultType;
  const detail = kind === 'input_required' ? ' that asks for input' : kind === 'task' ? ' that is a task' : '';
  return `${exchange.label} got ${exchange.outcome}${isToolError(exchange) ? ' that has isError' : detail}`;
}

/** For a reply that is neither what the row wants nor what it forbids. No reply at all is an error. */
export function unclear(probe: Exchange, ...others: Exchange[]): Verdict {
  requireAnswer(probe);
  if (isThrottled(probe)) return errored(`${told(probe)}, which speaks of a rate limit.`, probe);
  return undecided(`${told(probe)}.`, 'a plain result or refusal from the server itself', ...others, probe);
}

/** For rows where any refusal will do. */
export function judgeRefusal({ control, probe }: Comparison, isTurnedAway = isRefusal): Verdict {
  if (isTurnedAway(probe)) return pass(`${told(probe)}.`, control, probe);
  return succeeded(probe) ? fail(`${told(probe)}.`, control, probe) : unclear(probe, control);
}

/** Halts unless a control that was built from the operator's input succeeded. */
export function requireSuccess(control: Exchange): void {
  requireServed(control);
  if (isToolError(control)) halt(errored(`The control, ${told(control)}. Check its arguments.`, control));
  if (!succeeded(control)) halt(undecided(`The control, ${told(control)}.`, 'a tool that answers at once', control));
}

/** The words of an error or a tool error, to be classified and never cited. */
export function complaintOf({ error, result }: Exchange): string {
  const blocks = [result?.content].flat().map((block) => dig(block, 'text'));
  return [error?.message, ...blocks].filter(isText).join('\n').slice(0, 4096);
}
