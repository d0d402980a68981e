/** Gets each listed prompt with values that it accepts. */
import { source } from '../../define/source.ts';
import { dig, isObject, isText, type JsonObject } from '../../model/json.ts';
import { errored, INPUT } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import type { Call } from '../../protocol/call.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { offers, type Server, server } from '../server/server.ts';
import { type List, listUnderReview } from './lists.ts';
import { type Control, controlOf, MAX_PROBED, sendRead } from './trials.ts';

/** Of all prompts together. Each costs up to two requests. */
const MAX_ARGUMENTS = 150;
/** It passes for text, a number and an id alike. */
const PLACEHOLDER = '1';
export const PROMPT_VALUES = INPUT.setting('probe.prompts');
export const PROMPT_LIMIT = `${MAX_PROBED} prompts with ${MAX_ARGUMENTS} arguments in all`;

/** What the settings say of a prompt. */
interface NamedPrompt {
  name: string;
  arguments?: JsonObject;
  invalidArguments?: JsonObject;
}

export interface Prompt {
  name: string;
  declared: string[];
  required: string[];
  named?: NamedPrompt;
}

export interface ServedPrompt extends Prompt {
  values: JsonObject;
  control: Control;
}

/** Each prompt that has a name is in one of the two lists. */
export interface Prompts<Probed> {
  listed: List;
  probed: Probed[];
  pastLimit: Prompt[];
}

function promptOf({ name, arguments: declared }: JsonObject): Prompt | undefined {
  const entries = Array.isArray(declared) ? declared.filter(isObject) : [];
  const namesOf = (some: JsonObject[]): string[] => [...new Set(some.map((entry) => entry.name).filter(isText))];
  const required = namesOf(entries.filter((entry) => entry.required === true));
  return isText(name) ? { name, declared: namesOf(entries), required } : undefined;
}

export function promptCall(name: string, values: JsonObject, defect = ''): Call {
  return { method: 'prompts/get', params: { name, arguments: values }, note: `of ${quote(name)} ${defect}`.trim() };
}

function placeholdersFor({ required }: Prompt): JsonObject {
  return Object.fromEntries(required.map((argument) => [argument, PLACEHOLDER]));
}

/** For the listed prompt that needs the fewest values. */
export function simplestPromptCall({ items }: List): Call | undefined {
  const [prompt] = items.flatMap((item) => promptOf(item) ?? []).sort((a, b) => a.required.length - b.required.length);
  return prompt && { ...promptCall(prompt.name, placeholdersFor(prompt)), note: undefined };
}

/** The values that a server suggests for an argument are ones that it accepts. */
function askForValues({ session }: Server, name: string, argument: string): Promise<Exchange> {
  const params = { ref: { type: 'ref/prompt', name }, argument: { name: argument, value: '' } };
  return session.send({ method: 'completion/complete', params, note: `for ${quote(argument)} of ${quote(name)}` });
}

async function serve(live: Server, prompt: Prompt): Promise<ServedPrompt> {
  const { name, required, named } = prompt;
  const getWith = async (values: JsonObject): Promise<ServedPrompt> => {
    const call = promptCall(name, values);
    const exchange = await sendRead(live, { ...call, marked: true });
    return { ...prompt, values, control: controlOf(call, exchange, named !== undefined, PROMPT_VALUES) };
  };
  if (named) return getWith(named.arguments ?? {});
  const first = await getWith(placeholdersFor(prompt));
  if (first.control.doubt?.status !== 'undecided' || !offers(live, 'completions')) return first;
  const answers = await Promise.all(required.map((argument) => askForValues(live, name, argument)));
  const lost = answers.find((answer) => answer.is('unanswered'));
  if (lost) return { ...first, control: { doubt: errored(`${lost.description}.`, lost) } };
  const suggested = answers.map(({ result }) => [dig(result, 'completion', 'values', 0)].find(isText));
  if (!suggested.some(Boolean)) return first;
  return getWith(Object.fromEntries(required.map((argument, index) => [argument, suggested[index] ?? PLACEHOLDER])));
}

/** Those that the settings name count towards no limit. */
async function servePrompts(live: Server, listed: List, namedPrompts: NamedPrompt[]): Promise<Prompts<ServedPrompt>> {
  const byName = new Map(listed.items.flatMap((item) => promptOf(item) ?? []).map((one) => [one.name, one]));
  for (const named of namedPrompts) {
    const { name } = named;
    byName.set(name, { name, declared: [], required: [], ...byName.get(name), named });
  }
  const [chosen, pastLimit]: [Prompt[], Prompt[]] = [[], []];
  const room = { prompts: MAX_PROBED, arguments: MAX_ARGUMENTS };
  // Those that can decide the most assertions come first.
  const rank = ({ required, declared }: Prompt): number => (required.length > 0 ? 0 : declared.length > 0 ? 1 : 2);
  for (const one of [...byName.values()].sort((a, b) => rank(a) - rank(b))) {
    const fits = room.prompts > 0 && room.arguments >= one.declared.length;
    (one.named || fits ? chosen : pastLimit).push(one);
    if (one.named || !fits) continue;
    room.prompts -= 1;
    room.arguments -= one.declared.length;
  }
  return { listed, probed: await Promise.all(chosen.map((one) => serve(live, one))), pastLimit };
}

/** The control of each prompt. Its messages are never looked at. */
export const servedPrompts = source({
  needs: { server, listed: listUnderReview('prompts') },
  collect({ server: live, listed }, { target }) {
    const { prompt = [], prompts = [] } = target.settings.probe ?? {};
    return servePrompts(live, listed, [prompt, prompts].flat());
  },
});
