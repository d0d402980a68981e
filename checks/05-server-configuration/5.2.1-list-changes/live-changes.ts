/** Makes the server change a list several times in quick succession, and listens for what it announces. */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ActiveTool,
  dig,
  type Exchange,
  errored,
  halt,
  mcp,
  parseJson,
  probes,
  requireAnswer,
  requireSuccess,
  type Scan,
  type Server,
  undecided,
} from '../../../src/check.ts';

export const CHANGES = 5;
/** Far enough apart that a server cannot take the calls for one batch. */
const STAGGER_MS = 10;
const POLL_MS = 25;
const MAX_WAIT_MS = 12_000;
const MAX_HEARD = 1000;

type Heard = Pick<mcp.Received, 'method' | 'at'>;

export interface LiveChanges {
  calls: [Exchange, ...Exchange[]];
  /** When each call was answered, in order. */
  changedAt: number[];
  /** When the notifications of each type arrived, in order. */
  arrivals: Map<string, number[]>;
}

export const CHANGING_LISTS = ['tools', 'prompts', 'resources'];
const LIST_CHANGES = new Set<unknown>(CHANGING_LISTS.map((kind) => `notifications/${kind}/list_changed`));

export function isListChange(method: unknown): method is string {
  return LIST_CHANGES.has(method);
}

/** Where this era and transport deliver notifications. A legacy stdio server simply writes them. */
async function openStream(live: Server, session: mcp.Session): Promise<mcp.PendingRequest | undefined> {
  const { endpoint, http } = live.connector;
  if (live.era === 'modern') {
    const stream = await probes.listen(session);
    if (probes.isAcknowledged(stream.exchange)) return stream;
    requireAnswer(stream.exchange);
    halt(undecided(`${stream.exchange.description}.`, 'a subscription that the server acknowledges', stream.exchange));
  }
  if (live.transport === 'http+sse') halt(undecided('We do not time the 2024 event stream.', 'Streamable HTTP'));
  if (endpoint.kind === 'stdio') return undefined;
  const headers = { ...session.headers, accept: 'text/event-stream' };
  const stream = http.open({ verb: 'GET', url: endpoint.url, as: 'token', headers, isHeld: true });
  await stream.until(({ status }) => status !== undefined);
  return stream;
}

function byType(heard: Heard[]): Map<string, number[]> {
  const arrivals = new Map<string, number[]>();
  for (const { method, at } of heard.filter((one) => isListChange(one.method)).sort((a, b) => a.at - b.at)) {
    arrivals.set(method, [...(arrivals.get(method) ?? []), at]);
  }
  return arrivals;
}

export function watchChanges(live: Server, tool: ActiveTool, intervalMs: number, scan: Scan): Promise<LiveChanges> {
  const written: Heard[] = [];
  const onLine = (line: string): void => {
    const method = line.includes('list_changed') && dig(parseJson(line), 'method');
    if (isListChange(method) && written.length < MAX_HEARD) written.push({ method, at: Date.now() });
  };

  const watch = async (session: mcp.Session): Promise<LiveChanges> => {
    const stream = await openStream(live, session);
    const wasOpen = stream?.exchange.isOpen;
    try {
      const changedAt: number[] = [];
      const change = async (_: unknown, index: number): Promise<Exchange> => {
        await sleep(index * STAGGER_MS);
        const call = await session.send(tool.call());
        changedAt.push(Date.now());
        return call;
      };
      const calls = (await Promise.all(Array.from({ length: CHANGES - 1 }, change))) as LiveChanges['calls'];
      for (const call of calls) requireSuccess(call);

      const heard = (): Heard[] => (stream ? [stream.exchange, ...calls].flatMap(({ messages }) => messages) : written);
      const arrivals = (): Map<string, number[]> => byType(heard().filter(({ at }) => at >= calls[0].sentAt));
      const listenUntil = async (isEnough: () => boolean, intervals: number): Promise<void> => {
        const giveUpAt = Date.now() + Math.min(intervals * intervalMs, MAX_WAIT_MS);
        do await sleep(POLL_MS);
        while (!isEnough() && Date.now() < giveUpAt && !scan.signal.aborted);
      };
      // Any debounce merges a burst, however short it is. A change just after a notification shows the interval.
      await listenUntil(() => arrivals().size > 0, 1.5);
      const last = await change(undefined, 0);
      requireSuccess(last);
      calls.push(last);
      const hasGap = (): boolean => [...arrivals().values()].some((times) => times.length > 1);
      await listenUntil(hasGap, 3);
      if (wasOpen && !stream?.exchange.isOpen && !hasGap()) {
        halt(errored('The stream ended while we listened, so notifications may have been lost.', ...calls));
      }
      return { calls, changedAt, arrivals: arrivals() };
    } finally {
      if (stream?.exchange.request) await session.cancel(stream);
      stream?.end();
    }
  };
  return probes.inOwnSession(live, watch, { onLine });
}
