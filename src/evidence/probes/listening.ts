import { dig } from '../../model/json.ts';
import type { Call } from '../../protocol/call.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import type { PendingRequest } from '../../protocol/pending-request.ts';
import { META } from '../../protocol/revisions.ts';
import type { Session } from '../../protocol/session.ts';

export const LISTEN: Call = {
  method: 'subscriptions/listen',
  params: { notifications: { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true } },
};

export function isAcknowledged({ id, messages }: Exchange): boolean {
  return messages.some(
    ({ method, message }) =>
      method === 'notifications/subscriptions/acknowledged' &&
      dig(message, 'params', '_meta', META.subscriptionId) === id,
  );
}

/**
 * Opens `subscriptions/listen` for every list change and waits for the acknowledgement. It holds a request in flight
 * without running anything, provided that the exchange is then acknowledged and still open. End it with `cancel`.
 */
export async function listen(session: Session, changes: Partial<Call> = {}): Promise<PendingRequest> {
  const pending = session.hold({ ...LISTEN, ...changes });
  await pending.until(isAcknowledged);
  return pending;
}
