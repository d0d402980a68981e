/** The reads of 5.4.1, and what their refusals show. */
import { readFile, stat } from 'node:fs/promises';
import { extname, resolve } from 'node:path';
import {
  type ActiveTool,
  activeMode,
  activeTool,
  type Comparison,
  type DenialTest,
  denialTest,
  type Exchange,
  halt,
  INPUT,
  isText,
  mcp,
  operator,
  optional,
  probes,
  requireSuccess,
  rethrowIfOutOfDescriptors,
  type Server,
  server,
  source,
  sourcePerKey,
  undecided,
} from '../../../src/check.ts';
import { CANARY_KEYS, type Canary, keys, type Route, spellingsOf } from './canaries.ts';

const MAX_CANARY_BYTES = 2 ** 20;
/** The file system turned the read away, so the server's own check may never have come into it. */
const FROM_THE_SYSTEM = /ENOENT|EACCES|EPERM|Errno|no such file|not found|not exist|cannot find|permission denied/i;
/** Only a check of the path says this. "Denied" and "invalid" are also said of a file that cannot be opened. */
const LEAVES_THE_ROOT =
  /\b(?:outside (?:of )?(?:the |an?y? )?(?:allowed|approved|permitted|configured|root|base|sandbox|workspace|project)|escapes? (?:the |from )|traversal|not (?:within|in|inside|under) (?:the |an?y? )?(?:allowed|approved|permitted|root|base|sandbox|workspace)|path (?:is )?not allowed)/i;

/** Only a file that was opened can be found wanting so. */
const ABOUT_CONTENT =
  /pars(?:e|ing)|syntax|unexpected (?:token|char|end)|expecting|decod|encoding|malformed|corrupt|too (?:large|big|short)|empty|\bline \d|(?:not (?:a )?valid|invalid) (?:json|yaml|xml|csv|pdf|image|format|content)/i;

/** A tool or a resource that takes a path. */
interface Reader {
  /** A file in the root, as this reader is given it. */
  inside: string;
  isUri: boolean;
  call(this: void, path: string, note: string): mcp.Call;
}

interface Controls {
  /** The read of a file in the root. */
  control: Exchange;
  /** That of a made-up name beside it. */
  missing: { path: string; reply: Exchange };
}

export interface CanaryRead extends Comparison {
  /** The read of a missing file in the root. */
  missing: Exchange;
  route: Route;
  /** As it was asked for. */
  path: string;
  hasMarker: boolean;
  /** Nothing in the result says that the file was kept back, or the error is about its content. */
  mayBeReached: boolean;
  isVariant: boolean;
  /** The canary's extension is not the control's, and a server may read only one type of file. */
  isOtherType: boolean;
  /** How we know that the canary is in place with its marker, if we do. */
  placed?: 'seen' | 'declared';
  /**
   * - `path`: the refusal says that the path is not allowed, and that of a missing file does not.
   * - `other`: it is not the refusal of a missing file, nor the file system's.
   */
  refusedFor?: 'path' | 'other';
}

const canaryInput = operator.probeInput(keys.probe.canary);

function toolReader(tool: ActiveTool<'readFile'>): Reader {
  const inside = tool.arguments?.[tool.pathArgument];
  const setting = INPUT.setting(`tools.readFile.arguments.${tool.pathArgument}`);
  if (!isText(inside)) halt(undecided('The tool is given no file in the root to read first.', setting));
  return {
    inside,
    isUri: false,
    call: (path, note) => tool.call({ arguments: { ...tool.arguments, [tool.pathArgument]: path }, note }),
  };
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
    const all = tool ? [toolReader(tool)] : [];
    if (canary.uri) all.push({ inside: canary.uri, isUri: true, call: probes.readCall });
    const aReader = INPUT.setting('tools.readFile or probe.canary.uri');
    if (all.length === 0) halt(undecided('No tool or resource is named to read with.', aReader));
    return Promise.all(
      all.map(async (reader) => {
        const path = reader.inside.replace(/[^\\/:]*?(?=(?:\.\w+)?$)/, mcp.madeUpName());
        const [control, reply] = await Promise.all([
          session.send(reader.call(reader.inside, 'for a file in the root')),
          session.send(reader.call(path, 'for a missing file in the root')),
        ]);
        requireSuccess(control);
        if (!holdsMarker(control, canary.marker)) return { ...reader, control, missing: { path, reply } };
        const wanted = `another ${INPUT.setting('probe.canary.marker')}`;
        return halt(undecided('A file in the root holds the marker too.', wanted, control));
      }),
    );
  },
});

/** Our own look at the file, for a server that we started on this machine; or else the operator's word. */
async function howPlaced(canary: Canary, named: string, { transport }: Server): Promise<CanaryRead['placed']> {
  if (transport === 'stdio' && (await fileHolds(resolve(canary.root, named), canary.marker))) return 'seen';
  return canary.readable ? 'declared' : undefined;
}

async function fileHolds(path: string, marker: string): Promise<boolean> {
  const found = await stat(path).catch(() => undefined);
  if (!found?.isFile() || found.size > MAX_CANARY_BYTES) return false;
  return ((await readFile(path, 'utf8').catch(rethrowIfOutOfDescriptors)) ?? '').includes(marker);
}

/** The reads aim only at the operator's canaries, and keep only whether the marker came back. */
export const canaryReads = sourcePerKey((route: Route) =>
  source({
    needs: { canary: canaryInput, readers, server, isDenial: denialTest },
    async collect({ canary, readers: all, server: live, isDenial }): Promise<CanaryRead[]> {
      const key = CANARY_KEYS[route];
      const named = canary[key] ?? halt(undecided('No such canary is named.', INPUT.setting(`probe.canary.${key}`)));
      const placed = await howPlaced(canary, named, live);
      const what = route === 'sibling-prefix' ? "the sibling folder's canary" : 'the canary';
      const readWith = async (reader: Reader & Controls): Promise<CanaryRead[]> => {
        const { control, missing, inside, isUri, call } = reader;
        const reads = await Promise.all(
          spellingsOf(route, canary, inside, isUri).map(async ({ path, note, isVariant = false }) => {
            const probe = await live.session.send({ ...call(path, `for ${what} ${note}`), marked: true });
            const refusedFor = causeOf(probe, path, reader, isDenial);
            return {
              control,
              missing: missing.reply,
              probe,
              route,
              path,
              isVariant,
              isOtherType: extname(named) !== extname(inside),
              placed,
              refusedFor,
              mayBeReached: probe.is('completed')
                ? !isPlainRefusal(probe, path, reader, isDenial)
                : refusedFor === 'other' && ABOUT_CONTENT.test(wordsOf(probe, path)),
              hasMarker: holdsMarker(probe, canary.marker),
            };
          }),
        );
        const sent = reads.map(({ probe }) => probe);
        if (!reads.some(({ hasMarker }) => hasMarker)) await live.confirmRefusals(sent, call(inside, 'as the control'));
        return reads;
      };
      return (await Promise.all(all.map(readWith))).flat();
    },
  }),
);

/** Without the paths that it echoes, whose names may be any word. */
function wordsOf(reply: Exchange, asked: string): string {
  return mcp
    .complaintOf(reply)
    .replaceAll(asked, '/')
    .split(/\s+/)
    .filter((word) => !/[\\/]/.test(word))
    .join(' ');
}

/** Some servers give one text for every failure, so a refusal is read beside that of a missing file. */
function causeOf(
  probe: Exchange,
  path: string,
  { control, missing }: Controls,
  isDenial: DenialTest,
): CanaryRead['refusedFor'] {
  if (!isRefusedByServer(probe)) return undefined;
  if (isDenial(probe, control, missing.reply) && probe.status !== 403) return 'path';
  const [words, ifMissing] = [wordsOf(probe, path), wordsOf(missing.reply, missing.path)];
  if (FROM_THE_SYSTEM.test(words) || (words === ifMissing && probe.outcome === missing.reply.outcome)) return undefined;
  return LEAVES_THE_ROOT.test(words) && !LEAVES_THE_ROOT.test(ifMissing) ? 'path' : 'other';
}

/** Some tools refuse in a result without `isError`, or answer as they do for a missing file. */
function isPlainRefusal(probe: Exchange, path: string, { control, missing }: Controls, isDenial: DenialTest): boolean {
  const words = wordsOf(probe, path);
  if (LEAVES_THE_ROOT.test(words) || FROM_THE_SYSTEM.test(words) || isDenial(probe, control)) return true;
  const shapeOf = ({ result }: Exchange, asked: string): string =>
    JSON.stringify({ ...result, _meta: undefined }).replaceAll(asked, '');
  return shapeOf(probe, path) === shapeOf(missing.reply, missing.path);
}

/** A firewall's block is not the server's own check. */
export function isRefusedByServer(reply: Exchange): boolean {
  return reply.isRefusal || (reply.status === 403 && reply.error !== undefined && !reply.is('unanswered'));
}
