import {
  catalog,
  codeSignedOff,
  core,
  defineCheck,
  dig,
  type Exchange,
  isObject,
  isText,
  type JsonObject,
  judgeEach,
  judgeList,
  judgeParts,
  judgeRefusal,
  type LoggedRequest,
  loggedOpening,
  logs,
  mcp,
  notApplicable,
  quote,
  type RefusalRule,
  recordsOfEach,
  type Source,
  server,
  source,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const { PROMPT_VALUES, servedPrompts } = catalog;

type PromptTrials = catalog.Prompts<catalog.Trial[]>;

function withEachPrompt(spoil: (prompt: catalog.ServedPrompt) => mcp.Call[]): Source<PromptTrials> {
  return source({
    needs: { server, servedPrompts },
    async collect({ server: live, servedPrompts: served }) {
      const tryOut = async (prompt: catalog.ServedPrompt): Promise<catalog.Trial[]> => {
        const sent = await Promise.all(spoil(prompt).map((call) => catalog.sendRead(live, call)));
        return catalog.trialsOf(live, sent, prompt.control);
      };
      return { ...served, probed: await Promise.all(served.probed.map(tryOut)) };
    },
  });
}

const withoutArgument = withEachPrompt(({ name, required, values }) => {
  const withOneLess = required.map((dropped) => {
    const { [dropped]: _, ...rest } = values;
    return catalog.promptCall(name, rest, `without ${quote(dropped)}`);
  });
  // A client with no values may leave the whole member out, and a server may check only one that is there.
  const withNone = { ...catalog.promptCall(name, {}, 'with no arguments at all'), params: { name } };
  return required.length > 0 ? [...withOneLess, withNone] : [];
});

const invalidValue = withEachPrompt(({ name, declared, values, named }) => {
  const withValues = (invalid: JsonObject, defect: string): mcp.Call =>
    catalog.promptCall(name, { ...values, ...invalid }, defect);
  const given = Object.entries(named?.invalidArguments ?? {});
  return given.length > 0
    ? given.map(([key, value]) => withValues({ [key]: value }, `with an invalid ${quote(key)}`))
    : declared.map((key) => withValues({ [key]: { tmaegis: [] } }, `with an object for ${quote(key)}`));
});

const unknownPrompt = source({
  needs: { server, servedPrompts },
  async collect({ server: live, servedPrompts: { listed, probed } }): Promise<catalog.Trial[]> {
    const doubt =
      catalog.incompleteList(listed) ?? undecided('No prompt has a name to ask for.', PROMPT_VALUES, listed);
    const { values = {}, control = { doubt } } = probed.find((one) => !one.control.doubt) ?? probed[0] ?? {};
    const call = { ...catalog.promptCall(mcp.madeUpName(), values), note: 'of a made-up name' };
    return catalog.trialsOf(live, [await catalog.sendRead(live, call)], control);
  },
});

/** A prompt may have such a name, but a record holds it for other reasons too. */
const COMMON_IN_LOGS =
  /^(?:trace|debug|info|notice|warn(?:ing)?|error|audit|request|response|prompt|ok|success|served)$/i;

const usesInLog = recordsOfEach(servedPrompts, ({ probed }) =>
  probed.flatMap(({ name, control: { exchange } }) =>
    exchange
      ? {
          exchange,
          what: 'a record that names the prompt',
          test: (record) => record.get(logs.FIELD.prompt) === name || record.holds(name),
        }
      : [],
  ),
);

const INVALID_PARAMS: RefusalRule = {
  passesIf: ({ isRefusal, error }) => isRefusal && error?.code === mcp.CODE.invalidParams,
  failsIf: ({ isRefusal, kind }) => isRefusal || kind === 'completed',
  remark: ({ isRefusal }, status) => (isRefusal && status !== 'compliant' ? ', not -32602.' : '.'),
};

const NO_MESSAGES: RefusalRule = {
  passesIf: (probe) => probe.isRefusal && !hasMessages(probe),
  failsIf: (probe) => probe.is('completed') || hasMessages(probe),
};

export default defineCheck({
  id: '5.1.3',
  title: 'Declare prompt arguments and enforce them',
  level: 1,
  severity: 'medium',
  description:
    'Prompt arguments end up in text that a model obeys. Clients can show and check only the arguments that are declared, and a prompt that renders with a missing or ill-typed value hands the model instructions that nobody reviewed.',
  remediation:
    "Declare each argument with a name and a boolean required flag, and validate its value. Answer error -32602 for an unknown prompt or a missing required argument, and log each use with the prompt's name.",
  applies: [catalog.nonEmptyList('prompts')],
  assertions: {
    'arguments-declared': core({
      expects: 'Every prompt and each of its arguments has a name, and required is a boolean wherever it is given.',
      needs: { prompts: catalog.listSoFar('prompts') },
      judge: ({ prompts }) =>
        judgeList('prompts', prompts, prompts.items.flatMap(flawsOf), 'Each prompt declares its arguments properly'),
    }),
    'missing-argument': core({
      expects: 'For each prompt, prompts/get without a required argument gets error -32602.',
      // A prompt may take no value that a scan can be given.
      attestable: true,
      needs: { withoutArgument },
      judge: ({ withoutArgument: trials }) =>
        judgePrompts(trials, 'required', INVALID_PARAMS, 'Leaving out any required argument got error -32602.'),
    }),
    'unknown-prompt': supporting({
      expects: 'prompts/get of a prompt that does not exist gets error -32602.',
      needs: { unknownPrompt },
      judge: (given) =>
        judgeParts(given.unknownPrompt, (trial) => judgeRefusal(catalog.compared(trial), INVALID_PARAMS)),
    }),
    'argument-values': supporting({
      expects: 'For each prompt, prompts/get with an invalid value gets an error.',
      needs: { invalidValue },
      judge: ({ invalidValue: trials }) =>
        judgePrompts(trials, 'declared', NO_MESSAGES, 'Each invalid value got an error.'),
    }),
    'prompt-logged': supporting({
      expects: "Each use of a prompt is logged with the prompt's name.",
      needs: { usesInLog, servedPrompts, loggedOpening },
      judge: ({ loggedOpening: others, usesInLog: uses, servedPrompts: { listed, probed, pastLimit } }) =>
        judgeEach(uses, (use) => judgeLogged(use, others), {
          noun: 'prompt',
          unread: [...gapsIn(listed), ...probed.flatMap(({ control }) => control.doubt ?? []), notProbed(pastLimit)],
        }),
    }),
    'prompt-internals': supporting(
      codeSignedOff('Prompts take no undeclared parameter, and their logic runs only on prompts/get.'),
    ),
  },
});

function flawsOf({ name, arguments: declared = [] }: JsonObject, index: number): string[] {
  if (!isText(name)) return [`Prompt ${index + 1} has no name`];
  if (!Array.isArray(declared)) return [`The arguments of ${quote(name)} are not a list`];
  return declared.flatMap((entry: unknown) => {
    if (!isObject(entry) || !isText(entry.name)) return `An argument of ${quote(name)} has no name`;
    if (entry.required === undefined || typeof entry.required === 'boolean') return [];
    return `The argument ${quote(entry.name)} of ${quote(name)} has required: ${quote(entry.required)}`;
  });
}

function hasMessages({ result }: Exchange): boolean {
  return Array.isArray(result?.messages) && result.messages.length > 0;
}

function notProbed(prompts: catalog.Prompt[]): ReturnType<typeof catalog.notProbed> {
  const names = prompts.map(({ name }) => name);
  return catalog.notProbed(names, catalog.PROMPT_LIMIT, PROMPT_VALUES);
}

/** The rest of a list that broke off, and each prompt that cannot be asked for. */
function gapsIn(listed: catalog.List): Verdict[] {
  const unnamed = listed.items.filter(({ name }) => !isText(name));
  const cannotAsk = undecided('A prompt has no name to ask for.', 'a pass of arguments-declared', listed);
  return [catalog.incompleteList(listed) ?? [], unnamed.map(() => cannotAsk)].flat();
}

/** A prompt without an argument of that kind is exempt. */
function judgePrompts(
  { listed, probed, pastLimit }: PromptTrials,
  kind: 'required' | 'declared',
  rule: RefusalRule,
  allIsWell: string,
): Verdict {
  const message: RefusalRule['message'] = (_, status) => (status === 'compliant' ? allIsWell : undefined);
  const judgePrompt = (trials: catalog.Trial[]): Verdict =>
    trials.length === 0
      ? notApplicable(`no ${kind} argument`)
      : judgeParts(trials, (trial) => judgeRefusal(catalog.compared(trial), { ...rule, message }));
  const withNothingToTry = pastLimit.filter((prompt) => prompt[kind].length === 0).map(() => []);
  return judgeEach([...probed, ...withNothingToTry], judgePrompt, {
    noun: 'prompt',
    unread: [...gapsIn(listed), notProbed(pastLimit.filter((prompt) => prompt[kind].length > 0))],
    ifNone: notApplicable(`No prompt has a ${kind} argument.`, listed),
  });
}

/**
 * `others` are requests for no prompt.
 * What their records hold in the same place, such as the server's name, names none.
 */
function judgeLogged({ exchange, match, verdict, log }: LoggedRequest, others: LoggedRequest[]): Verdict {
  if (verdict.status !== 'compliant') return verdict;
  const name = String(dig(exchange.request, 'params', 'name'));
  const usual = others.flatMap(({ records }) => records.flatMap((record) => record.pathsOf(name).map(String)));
  const isOwnToIt = !COMMON_IN_LOGS.test(name) && match?.pathsOf(name).some((path) => !usual.includes(String(path)));
  if (match?.get(logs.FIELD.prompt) === name || isOwnToIt) {
    return { ...verdict, message: 'The audit log names the prompt for each prompts/get of ours.' };
  }
  const why = `The record of ${exchange.label} holds that word, which may not stand for the prompt.`;
  return undecided(why, log.mappingOf(logs.FIELD.prompt), ...verdict.evidence);
}
