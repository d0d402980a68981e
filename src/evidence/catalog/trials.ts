/** Read-only probes that go to every item of a list. */
import { haltedBy } from '../../define/source.ts';
import { errored, halt, INPUT, undecided, type Verdict } from '../../model/verdict.ts';
import { listSome, quote } from '../../model/words.ts';
import type { Call } from '../../protocol/call.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { type Comparison, requireAnswer } from '../server/answers.ts';
import type { Server } from '../server/server.ts';

/** Prompts, or shapes of a URI, for one server. docs/active-probes.md states it. */
export const MAX_PROBED = 50;

/** A request without the defect, and its answer. `doubt` is why it cannot vouch for a refusal. */
export type Control =
  { call: Call; exchange: Exchange; doubt?: undefined } | { call?: undefined; exchange?: undefined; doubt: Verdict };

/** A probe that was sent whether or not its control was served: a result is a breach all the same. */
export interface Trial {
  probe: Exchange;
  control?: Exchange;
  /** Why a refusal would say nothing about the defect. */
  doubt?: Verdict;
}

/** Sends a read, and keeps of its content only that there was some: there are many, and each may be large. */
export async function sendRead({ session }: Pick<Server, 'session'>, call: Call): Promise<Exchange> {
  const exchange = await session.send(call);
  for (const content of [exchange.result?.contents, exchange.result?.messages]) {
    if (Array.isArray(content) && content.length > 0) content.splice(0, Infinity, {});
  }
  return exchange;
}

/** A control from the settings has to be served. One that we chose may be refused, which leaves its probes open. */
export function controlOf(call: Call, exchange: Exchange, isNamed: boolean, decidedBy: string): Control {
  if (exchange.is('completed')) return { call, exchange };
  // Content that is larger than we read is no fault of the server.
  const isLost = isNamed ? !exchange.isServed : exchange.is('unanswered') && exchange.failure?.kind !== 'limit';
  const why = `The control, ${exchange.description}.`;
  return { doubt: isLost ? errored(why, exchange) : undecided(why, decidedBy, exchange) };
}

/** Sets probes beside their control, once it has borne out their refusals. */
export async function trialsOf(live: Server, probes: Exchange[], control: Control): Promise<Trial[]> {
  let { doubt } = control;
  try {
    if (control.call) await live.confirmRefusals(probes, control.call);
  } catch (error) {
    doubt = haltedBy(error).halted;
  }
  return probes.map((probe) => ({ probe, control: control.exchange, doubt }));
}

/** Halts unless the probe got a result, or a refusal that its control bears out. */
export function compared({ probe, control = probe, doubt }: Trial): Comparison {
  requireAnswer(probe);
  if (doubt && !probe.is('completed')) halt(doubt);
  return { control, probe };
}

/** The items past the limit, as the `unread` of a set. */
export function notProbed(
  names: readonly string[],
  limit: string,
  decidedBy: string = INPUT.attestation,
): { reason: Verdict; count: number } {
  const why = `A scan tries up to ${limit}, which leaves out ${listSome(names.map(quote))}.`;
  return { reason: undecided(why, decidedBy), count: names.length };
}
