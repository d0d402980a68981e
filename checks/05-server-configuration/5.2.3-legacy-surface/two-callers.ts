/** The active probes of 5.2.3: whether one caller's stream or `requestState` is open to another. */
import {
  type ActiveTool,
  activeTool,
  asSecondIdentity,
  auth,
  defineKeys,
  dig,
  type Exchange,
  halt,
  httpServer,
  INPUT,
  isObject,
  isText,
  type JsonObject,
  mcp,
  modernEra,
  operator,
  probes,
  requireAnswer,
  requireSuccess,
  source,
  undecided,
} from '../../../src/check.ts';

export const keys = defineKeys({
  tools: {
    inputRequired: ({ tool, values }) =>
      tool({
        inputResponses: values
          .optional()
          .describe('The answers that complete the call. Default: decline each question.'),
      }).describe('A harmless tool that answers `input_required` with a `requestState`.'),
  },
  declare: { requestState: '`false`: the server never issues a `requestState`.' },
});

const TRIES_TO_OVERLAP = 3;

export interface Stream {
  exchange: Exchange;
  /** When the first progress came that was its own, and the first that was the other's. */
  progressAt?: number;
  foreignProgressAt?: number;
  endedAt: number;
}

function streamTogether(tool: ActiveTool, first: mcp.Session, second: mcp.Session): Promise<[Stream, Stream]> {
  const [id, firstToken, secondToken] = [mcp.newId(), mcp.newId(), mcp.newId()];
  const stream = async (session: mcp.Session, own: string, foreign: string, note: string): Promise<Stream> => {
    const exchange = await session.send(tool.call({ id, meta: { progressToken: own }, note }));
    const firstWith = (token: string): number | undefined =>
      exchange.messages.find(({ message }) => dig(message, 'params', 'progressToken') === token)?.at;
    return { exchange, progressAt: firstWith(own), foreignProgressAt: firstWith(foreign), endedAt: Date.now() };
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
  needs: { tool: activeTool('streaming'), twoIdentities: auth.twoIdentities, httpServer },
  announce: ({ settings: { tools }, credentials }) =>
    tools?.streaming &&
    credentials.tokens.otherToken &&
    `call ${tools.streaming.name} as two identities at once (5.2.3)`,
  async collect({ tool, httpServer: live }): Promise<[Stream, Stream]> {
    if (live.transport === 'http+sse') halt(undecided('We do not compare 2024 event streams.', 'Streamable HTTP'));
    const compare = async (first: mcp.Session, second: mcp.Session): Promise<[Stream, Stream]> => {
      for (let tries = 1; ; tries += 1) {
        const streams = await streamTogether(tool, first, second);
        const isWorthRetrying = streams.every(
          (one) => one.progressAt && !one.foreignProgressAt && one.exchange.is('completed'),
        );
        if (!isWorthRetrying || overlapped(streams) || tries === TRIES_TO_OVERLAP) return streams;
      }
    };
    return probes.inOwnSession(live, (first) => asSecondIdentity(live, (second) => compare(first, second)));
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
    isUsed: operator.unlessRuledOut(keys.declare.requestState, 'the server issues no requestState'),
    tool: activeTool(keys.tools.inputRequired),
    twoIdentities: auth.twoIdentities,
    httpServer,
  },
  async collect({ tool, httpServer: { session } }, { secrets }) {
    const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
    const send = (as: mcp.Identity, note: string, params?: JsonObject): Promise<Exchange> =>
      session.send(tool.call({ capabilities, as, params, note }));
    const asked = await send('token', 'by the first identity');
    if (!asksForInput(asked)) {
      if (asked.result?.resultType !== 'input_required') requireSuccess(asked);
      const wanted = `another ${INPUT.setting('tools.inputRequired')}`;
      halt(undecided(`${asked.description}, with no requestState.`, wanted, asked));
    }
    const requestState = String(asked.result?.requestState);
    secrets.shorten(requestState);
    const inputResponses = tool.inputResponses ?? declining(asked);
    const params = { inputResponses, requestState };
    const probe = await send('otherToken', "by the second identity, with the first's requestState", params);

    // Unless the answers alone leave the call unfinished, finishing it would owe nothing to the borrowed state.
    // It goes second, so that it also shows that this identity was still being served.
    const control = await send('otherToken', 'by the second identity, with no state', { inputResponses });
    requireAnswer(control);
    if (!asksForInput(control)) {
      const wanted = 'a tool that both identities may call, and that needs its state';
      halt(undecided(`${control.description}, not a request for input.`, wanted, control));
    }
    return { control, probe, byOwner: await send('token', 'by the first identity, with its own requestState', params) };
  },
});
