/** The resource and the prompt that a scan reads where any one will do. */
import { source } from '../../define/source.ts';
import { isText, type JsonObject } from '../../model/json.ts';
import { INPUT, undecided } from '../../model/verdict.ts';
import type { Call } from '../../protocol/call.ts';
import { readCall } from '../probes/base-request.ts';
import { server } from '../server/server.ts';
import { incompleteList, type List, listSoFar } from './lists.ts';
import { simplestPromptCall } from './prompts.ts';
import { type Control, controlOf, sendRead } from './trials.ts';

export const A_RESOURCE = INPUT.setting('probe.resource');

export function smallestFirst({ items }: List): string[] {
  const sizeOf = ({ size }: JsonObject): number => (typeof size === 'number' ? size : Number.MAX_SAFE_INTEGER);
  return items
    .toSorted((a, b) => sizeOf(a) - sizeOf(b))
    .map(({ uri }) => uri)
    .filter(isText);
}

/** The operator's resource, or else the smallest listed one. */
const harmlessResource = source({
  needs: { resources: listSoFar('resources') },
  collect({ resources }, { target }) {
    const named = target.settings.probe?.resource;
    return { resources, uri: named ?? smallestFirst(resources)[0], isNamed: named !== undefined };
  },
});

export const realResource = source({
  needs: { server, harmlessResource },
  async collect({ server: live, harmlessResource: { resources, uri, isNamed } }): Promise<Control> {
    if (uri === undefined) {
      const none = undecided('No resource is listed to serve as a control.', A_RESOURCE, resources);
      return { doubt: incompleteList(resources) ?? none };
    }
    const call = readCall(uri, 'of a real resource');
    return controlOf(call, await sendRead(live, call), isNamed, A_RESOURCE);
  },
});

/** Not yet sent: one for a resource and one for a prompt, as far as there are any. */
export const sampleReads = source({
  needs: { harmlessResource, prompts: listSoFar('prompts') },
  collect: ({ harmlessResource: { uri }, prompts }): Call[] =>
    [uri === undefined ? undefined : readCall(uri), simplestPromptCall(prompts)].filter((call) => call !== undefined),
});
