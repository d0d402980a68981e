/** Two identities call one tool at once, with one request id. */
import {
  type ActiveTool,
  activeTool,
  auth,
  dig,
  type Exchange,
  halt,
  httpServer,
  mcp,
  probes,
  source,
  undecided,
} from '../../../src/check.ts';

const TRIES_TO_OVERLAP = 3;

interface Stream {
  exchange: Exchange;
  /** When the first progress came that was its own, and the first that was the other's. */
  progressAt?: number;
  foreignProgressAt?: number;
  endedAt: number;
}

/** Calls the tool in both sessions at once, and again if the calls showed nothing only because they did not overlap. */
async function streamTogether(tool: ActiveTool, first: mcp.Session, second: mcp.Session): Promise<[Stream, Stream]> {
  for (let tries = 1; ; tries += 1) {
    const [id, firstToken, secondToken] = [mcp.newId(), mcp.newId(), mcp.newId()];
    const stream = async (session: mcp.Session, own: string, foreign: string, note: string): Promise<Stream> => {
      const exchange = await session.send(tool.call({ id, meta: { progressToken: own }, note }));
      const firstWith = (token: string): number | undefined =>
        exchange.messages.find(({ message }) => dig(message, 'params', 'progressToken') === token)?.at;
      return { exchange, progressAt: firstWith(own), foreignProgressAt: firstWith(foreign), endedAt: Date.now() };
    };
    const streams = await Promise.all([
      stream(first, firstToken, secondToken, 'by the first identity'),
      stream(second, secondToken, firstToken, 'by the second identity, with the same id'),
    ]);
    const isClean = streams.every((one) => one.progressAt && !one.foreignProgressAt && one.exchange.is('completed'));
    if (!isClean || overlapped(streams) || tries === TRIES_TO_OVERLAP) return streams;
  }
}

/** Each was still open when the other had an event that could have gone astray. */
export function overlapped([first, second]: [Stream, Stream]): boolean {
  return (first.progressAt ?? Infinity) < second.endedAt && (second.progressAt ?? Infinity) < first.endedAt;
}

export const parallelStreams = source({
  needs: { tool: activeTool('streaming'), twoIdentities: auth.twoIdentities, httpServer },
  announce: ({ settings: { tools }, credentials }) =>
    tools?.streaming &&
    credentials.tokens.otherToken &&
    `call ${tools.streaming.name} as two identities at once (5.2.3)`,
  collect({ tool, httpServer: live }): Promise<[Stream, Stream]> {
    if (live.transport === 'http+sse') halt(undecided('We do not compare 2024 event streams.', 'Streamable HTTP'));
    return probes.inNewSession(live, { as: 'token' }, (first) =>
      probes.inNewSession(live, { as: 'otherToken' }, (second) => streamTogether(tool, first, second)),
    );
  },
});
