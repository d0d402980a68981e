import type { Exchange } from './exchange.ts';
import { isRateLimited } from './rate-limit.ts';
import { hiccupOf, isGatewayError } from './retry.ts';

/** No usable answer came, retries included: a timeout, a reset, a rate limit, or a gateway that reached nothing. */
export function isUnanswered(exchange: Exchange): boolean {
  const { failure, status = 0 } = exchange;
  return failure !== undefined || isRateLimited(exchange) || isGatewayError(status) || hiccupOf(status) === 'reset';
}
