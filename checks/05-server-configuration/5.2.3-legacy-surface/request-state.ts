/** A second identity tries to finish the first one's call with its `requestState`. */
import {
  activeTool,
  auth,
  connection,
  defineKeys,
  type Exchange,
  halt,
  httpServer,
  INPUT,
  isText,
  type JsonObject,
  mcp,
  membersOf,
  modernEra,
  operator,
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

function asksForInput({ result }: Exchange): boolean {
  return result?.resultType === 'input_required' && isText(result.requestState);
}

export const borrowedState = source({
  needs: {
    modernEra,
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
    const declined = membersOf(asked.result?.inputRequests).map(([question]) => [question, { action: 'decline' }]);
    const inputResponses: JsonObject = tool.inputResponses ?? Object.fromEntries(declined);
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

export const noRequestState = operator.ruledOut(keys.declare.requestState, 'the server issues no requestState', [
  source({
    collect: (_, { target: { settings, citeSetting } }) =>
      keys.givenIn(settings).tools.inputRequired &&
      citeSetting(['tools', 'inputRequired'], 'tools.inputRequired names a tool that issues one'),
  }),
  source({ phase: 'after', needs: { connection }, collect: (given) => given.connection.exchanges.find(asksForInput) }),
]);
