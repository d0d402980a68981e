/** The requests of 5.1.3. A prompt's messages are never looked at. */

import {
  type Comparison,
  catalog,
  defineKeys,
  type Exchange,
  halt,
  INPUT,
  isObject,
  isText,
  type JsonObject,
  mcp,
  notApplicable,
  quote,
  requireAnswer,
  requireServed,
  type Source,
  server,
  source,
  undecided,
} from '../../../src/check.ts';

export const keys = defineKeys({
  probe: {
    prompt: ({ keys, text, textValues }) =>
      keys({
        name: text,
        arguments: textValues.optional().describe('Valid values.'),
        invalidArguments: textValues.optional().describe('Values that the prompt must refuse, laid over those.'),
      }).describe('A prompt that is harmless to get. Default: a listed one, with placeholder values.'),
  },
});

const MAX_PROMPTS_TRIED = 3;
/** It passes for text, a number and an id alike. */
const PLACEHOLDER = '1';
const A_PROMPT = INPUT.setting('probe.prompt');

interface Sample {
  name: string;
  values: JsonObject;
  declared: string[];
  required: string[];
  control: Exchange;
  /** The same request with some of its params changed. */
  compare(this: void, params: JsonObject, note: string): Promise<Comparison>;
}

function parametersOf(prompt: JsonObject | undefined): Pick<Sample, 'declared' | 'required'> {
  const entries = Array.isArray(prompt?.arguments) ? prompt.arguments.filter(isObject) : [];
  const namesOf = (some: JsonObject[]): string[] => some.map(({ name }) => name).filter(isText);
  return { declared: namesOf(entries), required: namesOf(entries.filter(({ required }) => required === true)) };
}

/** The prompts that can decide the most assertions come first. */
function candidatesIn({ items }: catalog.List): { name: string; arguments: JsonObject }[] {
  const rank = ({ required, declared }: Pick<Sample, 'declared' | 'required'>): number =>
    required.length > 0 ? 0 : declared.length > 0 ? 1 : 2;
  return items
    .flatMap((prompt) => (isText(prompt.name) ? { name: prompt.name, ...parametersOf(prompt) } : []))
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MAX_PROMPTS_TRIED)
    .map(({ name, required }) => ({ name, arguments: Object.fromEntries(required.map((key) => [key, PLACEHOLDER])) }));
}

/** A prompt that the server served: the control of every assertion. */
export const sample = source({
  needs: { server, prompts: catalog.listSoFar('prompts') },
  async collect({ server: { session, confirmRefusals }, prompts }, { target }): Promise<Sample> {
    const named = keys.givenIn(target.settings).probe.prompt;
    const refused: Exchange[] = [];
    for (const { name, arguments: values = {} } of named ? [named] : candidatesIn(prompts)) {
      const call = { method: 'prompts/get', params: { name, arguments: values } };
      const control = await session.send({ ...call, marked: true, note: `of ${quote(name)}` });
      if (named) requireServed(control);
      else if (control.failure?.kind !== 'limit') requireAnswer(control);
      if (control.is('completed')) {
        const compare: Sample['compare'] = async (params, note) => {
          const probe = await session.send({ ...call, params: { ...call.params, ...params }, note });
          await confirmRefusals([probe], call);
          return { control, probe };
        };
        return { name, values, control, compare, ...parametersOf(prompts.items.find((item) => item.name === name)) };
      }
      refused.push(control);
    }
    const why = refused[0] ? `The control, ${refused[0].description}.` : 'No prompt has a name to ask for.';
    return halt(catalog.incompleteList(prompts) ?? undecided(why, A_PROMPT, ...refused));
  },
});

/** The first argument of that kind in the sample; not applicable if no prompt at all has one. */
function firstArgument(kind: 'required' | 'declared'): Source<string> {
  const anyHasOne = source({
    needs: { prompts: catalog.listSoFar('prompts') },
    collect({ prompts }) {
      if (prompts.items.some((prompt) => parametersOf(prompt)[kind].length > 0)) return;
      halt(catalog.incompleteList(prompts) ?? notApplicable(`No prompt has a ${kind} argument.`, prompts));
    },
  });
  return source({
    needs: { anyHasOne, sample },
    collect: ({ sample: { name, control, [kind]: names } }) =>
      names[0] ??
      halt(undecided(`The prompt that was served, ${quote(name)}, has no ${kind} argument.`, A_PROMPT, control)),
  });
}

export const withoutArgument = source({
  needs: { dropped: firstArgument('required'), sample },
  collect({ dropped, sample: { name, values, compare } }) {
    const { [dropped]: _, ...rest } = values;
    return compare({ arguments: rest }, `of ${quote(name)} without ${quote(dropped)}`);
  },
});

export const unknownPrompt = source({
  needs: { sample },
  collect: ({ sample: { compare } }) => compare({ name: mcp.madeUpName() }, 'of a made-up name'),
});

export const invalidValue = source({
  needs: { changed: firstArgument('declared'), sample },
  collect({ changed, sample: { name, values, compare } }, { target }) {
    const named = keys.givenIn(target.settings).probe.prompt?.invalidArguments;
    const note = named ? 'with invalid values' : `with an object for ${quote(changed)}`;
    const invalid = named ?? { [changed]: { tmaegis: [] } };
    return compare({ arguments: { ...values, ...invalid } }, `of ${quote(name)} ${note}`);
  },
});
