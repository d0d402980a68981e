/**
 * A token can expire, a session can be lost and a firewall can shut us out in the middle of a scan. From then on
 * every probe is refused, and none of those refusals says anything about its defect.
 */
import { errored, type Scan } from '../check.ts';
import type { Exchange } from '../protocol/exchange.ts';
import { isRateLimited } from '../protocol/rate-limit.ts';
import type { Session } from '../protocol/session.ts';

/** Sends the base request again after each phase, and voids that phase's refusals unless it is still served. */
export function watchForLockout(session: Session, method: string, exchanges: readonly Exchange[], scan: Scan): void {
  let confirmed = exchanges.length;
  scan.afterProbes(async () => {
    const refused = exchanges.slice(confirmed).filter(({ result, failure }) => !result && !failure);
    confirmed = exchanges.length;
    if (refused.length === 0) return;
    // Reading files may have outlasted the server's deadline.
    const again = await session.send({ method, note: 'after the probes', outlivesScan: true });
    // A limiter that says what it is was not mistaken for a refusal.
    if (again.result || isRateLimited(again)) return;
    const why = `The server stopped serving us during the scan: ${again.label} got ${again.outcome}.`;
    for (const { evidence } of refused) scan.distrust(evidence, errored(why, again));
  });
}
