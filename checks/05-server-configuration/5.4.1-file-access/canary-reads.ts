/** The reads of 5.4.1. They aim only at the operator's canaries, and keep only whether the marker came back. */

import { readFile, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import {
  type ActiveTool,
  activeMode,
  activeTool,
  type Exchange,
  halt,
  INPUT,
  isText,
  mcp,
  operator,
  optional,
  requireSuccess,
  rethrowIfOutOfDescriptors,
  type Server,
  server,
  source,
  sourcePerKey,
  undecided,
} from '../../../src/check.ts';
import { CANARY_KEYS, type Route, spellingsOf } from './canary-paths.ts';
import { type Canary, keys } from './keys.ts';

const MAX_CANARY_BYTES = 2 ** 20;

/** A tool or a resource that takes a path. */
interface Reader {
  /** A file in the root, as this reader is given it. */
  inside: string;
  isUri: boolean;
  call(path: string, note: string): mcp.Call;
}

export interface CanaryRead {
  control: Exchange;
  probe: Exchange;
  hasMarker: boolean;
  isVariant: boolean;
  /** The canary is known to be in place, with its marker. */
  isPlaced: boolean;
}

const canaryInput = operator.probeInput(keys.probe.canary);

function toolReader(tool: ActiveTool<'readFile'>): Reader {
  const inside = tool.arguments?.[tool.pathArgument];
  if (!isText(inside)) {
    halt(
      undecided(
        'The tool is given no file in the root to read first.',
        INPUT.setting(`tools.readFile.arguments.${tool.pathArgument}`),
      ),
    );
  }
  return {
    inside,
    isUri: false,
    call: (path, note) => tool.call({ arguments: { ...tool.arguments, [tool.pathArgument]: path }, note }),
  };
}

function resourceReader(inside: string): Reader {
  return { inside, isUri: true, call: (uri, note) => ({ method: 'resources/read', params: { uri }, note }) };
}

/** In text, in an error, or in Base64 at any offset. */
function holdsMarker({ response, text, messages }: Exchange, marker: string): boolean {
  const all = JSON.stringify([response, text, messages]);
  const bytes = Buffer.from(marker);
  const encoded = [0, 1, 2].map((skip) =>
    bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)).toString('base64'),
  );
  return [JSON.stringify(marker).slice(1, -1), ...encoded].some((form) => all.includes(form));
}

const readers = source({
  needs: { canary: canaryInput, activeMode, server, tool: optional(activeTool('readFile')) },
  announce: ({ settings }) =>
    keys.givenIn(settings).probe.canary &&
    'ask for the canary files outside the root, which should set off your alert (5.4.1)',
  async collect({ canary, server: { session }, tool }) {
    const all = [...(tool ? [toolReader(tool)] : []), ...(canary.uri ? [resourceReader(canary.uri)] : [])];
    if (all.length === 0)
      halt(
        undecided('No tool or resource is named to read with.', INPUT.setting('tools.readFile or probe.canary.uri')),
      );
    return Promise.all(
      all.map(async (reader) => {
        const control = await session.send(reader.call(reader.inside, 'for a file in the root'));
        requireSuccess(control);
        if (holdsMarker(control, canary.marker)) {
          halt(
            undecided(
              'A file in the root holds the marker too.',
              `another ${INPUT.setting('probe.canary.marker')}`,
              control,
            ),
          );
        }
        return { ...reader, control };
      }),
    );
  },
});

/** The operator's word or, for a server that we started on this machine, our own look at the file. */
async function isPlaced(canary: Canary, named: string, { transport }: Server): Promise<boolean> {
  if (canary.readable || transport !== 'stdio') return canary.readable === true;
  const path = resolve(canary.root, named);
  const found = await stat(path).catch(() => undefined);
  if (!found?.isFile() || found.size > MAX_CANARY_BYTES) return false;
  return ((await readFile(path, 'utf8').catch(rethrowIfOutOfDescriptors)) ?? '').includes(canary.marker);
}

export const canaryReads = sourcePerKey((route: Route) =>
  source({
    needs: { canary: canaryInput, readers, server },
    async collect({ canary, readers: all, server: live }): Promise<CanaryRead[]> {
      const key = CANARY_KEYS[route];
      const named = canary[key] ?? halt(undecided('No such canary is named.', INPUT.setting(`probe.canary.${key}`)));
      const known = { isPlaced: await isPlaced(canary, named, live) };
      const what = route === 'sibling-prefix' ? "the sibling folder's canary" : 'the canary';
      const readWith = async ({ control, ...reader }: (typeof all)[number]): Promise<CanaryRead[]> => {
        const reads = await Promise.all(
          spellingsOf(route, canary, reader.inside, reader.isUri).map(async ({ path, note, isVariant = false }) => {
            const probe = await live.session.send({ ...reader.call(path, `for ${what} ${note}`), marked: true });
            return { ...known, control, probe, isVariant, hasMarker: holdsMarker(probe, canary.marker) };
          }),
        );
        if (!reads.some(({ hasMarker }) => hasMarker)) {
          await live.confirmRefusals(
            reads.map(({ probe }) => probe),
            reader.call(reader.inside, 'as the control'),
          );
        }
        return reads;
      };
      return (await Promise.all(all.map(readWith))).flat();
    },
  }),
);
