import { dig, isText } from '../../model/json.ts';
import { errored, halt, undecided, type Verdict } from '../../model/verdict.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { LIMITER_WORDS } from '../../protocol/rate-limit.ts';
import { isServed, isUnanswered, succeeded } from '../../protocol/replies.ts';

/** A probe, and the same request without the defect. */
export interface Comparison {
  control: Exchange;
  probe: Exchange;
}

/** Halts with an error unless an answer of some kind came. */
export function requireAnswer(...exchanges: Exchange[]): void {
  const lost = exchanges.find(isUnanswered);
  if (lost) halt(errored(`${lost.label} got ${lost.outcome}.`, lost));
}

/** Halts with an error unless a base request, or a control built from the operator's input, was served. */
export function requireServed(control: Exchange): void {
  if (!isServed(control)) halt(errored(`The control, ${control.label}, got ${control.outcome}.`, control));
}

export const CLEARER_ANSWER = 'an answer from the server itself, past any gateway';

export function isToolError({ result }: Exchange): boolean {
  return result?.isError === true;
}

/** A limit on one tool comes as a tool error, and may let the very next call through. */
export function isThrottled(exchange: Exchange): boolean {
  return isToolError(exchange) && LIMITER_WORDS.test(complaintOf(exchange));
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
