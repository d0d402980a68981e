/** The active probes of 5.2.3: whether one caller's stream or `requestState` is open to another. */
import { dig, halt, INPUT, isObject, isText, type JsonObject, source, undecided } from '../../src/check.ts';
import { unlessRuledOut } from '../../src/evidence/declarations.ts';
import { twoIdentities } from '../../src/evidence/identities.ts';
import { inOwnSession } from '../../src/evidence/own-session.ts';
import { requireAnswer } from '../../src/evidence/probes.ts';
import { httpServer, modernEra } from '../../src/evidence/server.ts';
import { type ActiveTool, activeTool } from '../../src/evidence/tools.ts';
import { type Call, newId } from '../../src/protocol/call.ts';
import type { Exchange } from '../../src/protocol/exchange.ts';
import type { Session } from '../../src/protocol/session.ts';
import { requireSuccess, succeeded, told } from './replies.ts';

const TRIES_TO_OVERLAP = 3;

export interface Stream {
  exchange: Exchange;
  /** When its first own progress came, and its answer. */
  progressAt?: number;
  endedAt: number;
  hasForeignProgress: boolean;
}

function streamTogether(tool: ActiveTool, first: Session, second: Session): Promise<[Stream, Stream]> {
  const [id, firstToken, secondToken] = [newId(), newId(), newId()];
  const stream = async (session: Session, own: string, foreign: string, note: string): Promise<Stream> => {
    const exchange = await session.send(tool.call({ id, meta: { progressToken: own }, note }));
    const firstWith = (token: string): number | undefined =>
      exchange.messages.find(({ message }) => dig(message, 'params', 'progressToken') === token)?.at;
    return {
      exchange,
      progressAt: firstWith(own),
      endedAt: Date.now(),
      hasForeignProgress: firstWith(foreign) !== undefined,
    };
  };
  return Promise.all([
    stream(first, firstToken, secondToken, 'by the first identity'),
    stream(second, secondToken, firstToken, 'by the second identity, with the same id'),
  ]);
}

/** Each was still open when the other had an event that could have gone astray. */
export function overlapped([first, second]: [Stream, Stream]): boolean {
  return (first.progressAt ?? Infinity) < second.endedAt && (second.progressAt ?? Infinity) < first.endedAt;
}

export const parallelStreams = source({
  needs: { tool: activeTool('streaming'), twoIdentities, httpServer },
  announce: ({ settings: { tools }, credentials }) =>
    tools?.streaming &&
    credentials.tokens.otherToken &&
    `call ${tools.streaming.name} as two identities at once (5.2.3)`,
  async collect({ tool, httpServer: live }): Promise<[Stream, Stream]> {
    if (live.transport === 'http+sse') halt(undecided('We do not compare 2024 event streams.', 'Streamable HTTP'));
    const compare = async (first: Session, second: Session): Promise<[Stream, Stream]> => {
      for (let tries = 1; ; tries += 1) {
        const streams = await streamTogether(tool, first, second);
        const isWorthRetrying = streams.every(
          (one) => one.progressAt && !one.hasForeignProgress && succeeded(one.exchange),
        );
        if (!isWorthRetrying || overlapped(streams) || tries === TRIES_TO_OVERLAP) return streams;
      }
    };
    return inOwnSession(live, (first) => inOwnSession(live, (second) => compare(first, second), { as: 'otherToken' }));
  },
});

function asksForInput({ result }: Exchange): boolean {
  return result?.resultType === 'input_required' && isText(result.requestState);
}

function declining({ result }: Exchange): JsonObject {
  const questions = isObject(result?.inputRequests) ? Object.keys(result.inputRequests) : [];
  return Object.fromEntries(questions.map((key) => [key, { action: 'decline' }]));
}

export const borrowedState = source({
  needs: {
    modernEra,
    isUsed: unlessRuledOut('requestState', 'the server issues no requestState'),
    tool: activeTool('inputRequired'),
    twoIdentities,
    httpServer,
  },
  async collect({ tool, httpServer: { session } }, { secrets }) {
    const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
    const send = (changes: Partial<Call>): Promise<Exchange> => session.send(tool.call({ capabilities, ...changes }));
    const asked = await send({ note: 'by the first identity' });
    if (!asksForInput(asked)) {
      if (asked.result?.resultType !== 'input_required') requireSuccess(asked);
      halt(
        undecided(`${told(asked)}, with no requestState.`, `another ${INPUT.setting('tools.inputRequired')}`, asked),
      );
    }
    const requestState = String(asked.result?.requestState);
    secrets.shorten(requestState);
    const inputResponses = tool.inputResponses ?? declining(asked);

    const params = { inputResponses, requestState };
    const probe = await send({
      as: 'otherToken',
      params,
      note: "by the second identity, with the first's requestState",
    });

    // Unless the answers alone leave the call unfinished, finishing it would owe nothing to the borrowed state.
    // It goes second, so that it also shows that this identity was still being served.
    const control = await send({
      as: 'otherToken',
      params: { inputResponses },
      note: 'by the second identity, with no state',
    });
    requireAnswer(control);
    if (!asksForInput(control)) {
      halt(
        undecided(
          `${told(control)}, not a request for input.`,
          'a tool that both identities may call, and that needs its state',
          control,
        ),
      );
    }
    return {
      control,
      probe,
      byOwner: await send({ params, note: 'by the first identity, with its own requestState' }),
    };
  },
});
