import { errored, halt, undecided, type Verdict } from '../../model/verdict.ts';
import type { Exchange } from '../../protocol/exchange.ts';

/** A probe, and the same request without the defect. */
export interface Comparison {
  control: Exchange;
  probe: Exchange;
}

/** Halts with an error unless an answer of some kind came. */
export function requireAnswer(...exchanges: Exchange[]): void {
  const lost = exchanges.find((exchange) => exchange.is('unanswered'));
  if (lost) halt(errored(`${lost.description}.`, lost));
}

/** Halts with an error unless a base request, or a control built from the operator's input, was served. */
export function requireServed(control: Exchange): void {
  if (!control.isServed) halt(errored(describeControl(control), control));
}

export function describeControl({ label, outcome }: Exchange): string {
  return `The control, ${label}, got ${outcome}.`;
}

export const CLEARER_ANSWER = 'an answer from the server itself, past any gateway';

/** For a reply that is neither what the assertion wants nor what it forbids. No reply at all is an error. */
export function unclear(probe: Exchange, ...others: Exchange[]): Verdict {
  requireAnswer(probe);
  if (probe.is('throttled')) return errored(`${probe.description}, which speaks of a rate limit.`, probe);
  return undecided(`${probe.description}.`, 'a plain result or refusal from the server itself', ...others, probe);
}

/** Halts unless a control that was built from the operator's input succeeded. */
export function requireSuccess(control: Exchange): void {
  requireServed(control);
  if (control.is('tool-error', 'throttled'))
    halt(errored(`The control, ${control.description}. Check its arguments.`, control));
  if (!control.is('completed'))
    halt(undecided(`The control, ${control.description}.`, 'a tool that answers at once', control));
}

/** For a reply that neither serves a request nor says that the server has no such thing. */
export function doubtAbout(control: Exchange, what: string): Verdict {
  const message = `${control.description}, which does not show whether the server serves ${what}.`;
  return control.is('unanswered') ? errored(message, control) : undecided(message, CLEARER_ANSWER, control);
}
