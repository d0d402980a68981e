import type { Exchange } from './exchange.ts';
import { isRateLimited } from './rate-limit.ts';
import { hiccupOf, isGatewayError } from './retry.ts';

/** No usable answer came, retries included: a timeout, a reset, a rate limit, or a gateway that reached nothing. */
export function isUnanswered(exchange: Exchange): boolean {
  const { failure, status = 0 } = exchange;
  return failure !== undefined || isRateLimited(exchange) || isGatewayError(status) || hiccupOf(status) === 'reset';
}

/** A final result that is no tool error. A request for input and a task are not yet one. */
export function succeeded({ result }: Exchange): boolean {
  return result !== undefined && result.isError !== true && (result.resultType ?? 'complete') === 'complete';
}

/** A JSON-RPC result came back. HTTP 200 alone does not mean served. */
export function isServed(exchange: Exchange): boolean {
  return exchange.result !== undefined;
}

/** A status that says nothing about the defect: it is about the credential, the route or the server's health. */
export function isUnrelatedError({ status = 0 }: Exchange): boolean {
  return status === 401 || status === 403 || status >= 500 || (status >= 300 && status < 400);
}
