/**
 * A token can expire, a session can be lost, a quota can run out and a firewall can shut us out in the middle of a
 * scan. From then on every probe is refused, and none of those refusals says anything about its defect. So a refusal
 * counts only if a request that was sent after it was served.
 */

import { type Scan, source } from '../../define/source.ts';
import { errored, halt, type Verdict } from '../../model/verdict.ts';
import type { Call } from '../../protocol/call.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { isValidId } from '../../protocol/message.ts';
import { NOT_REFUSED } from '../../protocol/replies.ts';
import { Retries, SHORTEST_BAN_MS } from '../../protocol/retry.ts';
import { CODE, hasKnownCode } from '../../protocol/revisions.ts';
import type { Session } from '../../protocol/session.ts';

/** Any answer but a result or a stream that stays open may owe to something other than the probe's defect. */
function needsControl(exchange: Exchange): boolean {
  const { request, response, isStream, verb, status = 0 } = exchange;
  if (verb === 'DELETE' && status < 300) return false;
  const isOpenStream = isStream && status < 300 && !response && (!request || isValidId(request.id));
  return !isOpenStream && !exchange.is('unanswered', ...NOT_REFUSED);
}

class Refusals {
  /** The session of the base request, from the moment that it was served. */
  #shared: Session | undefined;
  /** By the session in which their control goes. */
  readonly #unconfirmed = new Map<Session, { waiting: Exchange[]; work: Promise<void> }>();
  /** Refused stdio handshakes. A control for each would take a start of the server, so any later result serves. */
  #awaitingAnyResult: Exchange[] = [];

  constructor(
    private readonly scan: Scan,
    readonly retries: Retries,
  ) {}

  /** From here on, each refusal is followed by a control: its own session's, or else that of this one. */
  watch(shared: Session): void {
    this.#shared = shared;
    const { control } = shared;
    // Held, or it would queue behind the very requests that wait for it.
    const healthCheck = control && { ...control, note: 'after a failure', needsNoControl: true, isHealthCheck: true };
    this.retries.checkHealth = healthCheck && (() => shared.hold(healthCheck).done);
    this.scan.afterProbes(async () => {
      for (const refusal of this.#awaitingAnyResult.splice(0)) this.#queue(refusal, shared);
      while (this.#unconfirmed.size > 0) await Promise.all([...this.#unconfirmed.values()].map(({ work }) => work));
    });
  }

  /** Sees every exchange as it ends. */
  notice(exchange: Exchange): void {
    if (!this.#shared) return;
    if (exchange.result)
      this.#awaitingAnyResult = this.#awaitingAnyResult.filter(({ endedAt }) => endedAt > exchange.sentAt);
    if (!exchange.origin || !needsControl(exchange)) return;
    const { session } = exchange.origin;
    if (session?.control && !session.isClosing) this.#queue(exchange, session);
    else if (session?.transport.name === 'stdio') this.#awaitingAnyResult.push(exchange);
    else this.#queue(exchange, this.#shared);
  }

  /**
   * For probes of one tool, prompt or resource, whose own quota the base request would not show. Unless each refusal
   * names the params as its cause, the request without the defect goes again. Halts if that is no longer served.
   */
  async confirm(probes: Exchange[], session: Session, control: Call): Promise<void> {
    const vague = probes.filter((probe) => needsControl(probe) && probe.error?.code !== CODE.invalidParams);
    if (vague.length === 0) return;
    const doubt = await this.#follow(vague, session, control);
    if (doubt) halt(doubt);
  }

  /** One control at a time goes out in a session, and it speaks for all refusals before it. */
  #queue(refusal: Exchange, session: Session): void {
    const { control } = session;
    if (!control) return;
    const drain = async (waiting: Exchange[]): Promise<void> => {
      while (waiting.length > 0) await this.#follow(waiting, session, control);
      this.#unconfirmed.delete(session);
    };
    const queued = this.#unconfirmed.get(session);
    const waiting = queued?.waiting ?? [];
    waiting.push(refusal);
    const work = queued?.work ?? drain(waiting);
    this.#unconfirmed.set(session, { waiting, work });
    // The refused request may have to go again.
    for (const needed of [session, refusal.origin?.session]) needed?.keepOpenFor(work);
  }

  /** Sends the control, takes the refusals before it from `waiting`, and voids those that it does not bear out. */
  async #follow(waiting: Exchange[], session: Session, control: Call): Promise<Verdict | undefined> {
    const sendControl = (maxWaitMs?: number): Promise<Exchange> =>
      session.send({ ...control, note: 'after a refusal', needsNoControl: true, maxWaitMs });
    const known = waiting.length;
    const isBare = waiting.every(({ response }) => !response);
    const first = await sendControl(isBare ? SHORTEST_BAN_MS : undefined);
    const refusals = waiting.splice(0, Math.max(known, waiting.filter(({ endedAt }) => endedAt < first.sentAt).length));
    if (!first.is('completed')) return this.#void(refusals, stoppedServing(first));

    const doubtful = refusals.filter((refusal) => this.#mayOweToBan(refusal));
    if (doubtful.length === 0) return undefined;
    const repeats = await Promise.all(doubtful.map(async ({ origin }) => origin?.repeat?.()));
    const second = await sendControl();
    if (!second.is('completed')) return this.#void(doubtful, stoppedServing(second));
    const doubts = doubtful.map((refusal, index) => {
      const repeat = repeats[index];
      if (repeat?.is('unanswered'))
        return this.#void([refusal], errored(`${refusal.description}, and no answer to a second try.`, repeat));
      if (repeat?.outcome === refusal.outcome) return undefined;
      const doubt = repeat
        ? errored(`${refusal.description}, and later ${repeat.outcome}.`, repeat)
        : errored(`${refusal.description} just before the server held us off.`, first);
      return this.#void([refusal], doubt);
    });
    return doubts.find(Boolean);
  }

  /** A ban may begin and end between two served requests, and so may a session. Such a refusal has to come again. */
  #mayOweToBan(exchange: Exchange): boolean {
    const { status, response, origin: { session, repeat } = {} } = exchange;
    if (status === 404 && session && session.reopenedAt >= exchange.sentAt) return true;
    if (this.retries.interruptedAt >= exchange.sentAt) return !hasKnownCode(exchange);
    // That is how a firewall answers.
    return status === 403 && !response && repeat !== undefined && session !== undefined;
  }

  #void(refusals: Exchange[], verdict: Verdict): Verdict {
    this.retries.interruptedAt = Date.now();
    for (const { evidence } of refusals) this.scan.distrust(evidence, verdict);
    return verdict;
  }
}

function stoppedServing(control: Exchange): Verdict {
  const outcome = control.result?.isError ? 'a tool error' : control.outcome;
  return errored(`The server stopped serving us during the scan: ${control.label} got ${outcome}.`, control);
}

/** One for all connections of a scan. */
export const refusals = source({ collect: (_, scan) => new Refusals(scan, new Retries(scan.endsAt)) });
