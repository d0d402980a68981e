import { readFile, stat } from 'node:fs/promises';
import { posix, resolve } from 'node:path';
import {
  type ActiveTool,
  type Assertion,
  activeMode,
  activeTool,
  attempt,
  type Comparison,
  catalog,
  core,
  count,
  defineCheck,
  type Exchange,
  fail,
  halt,
  INPUT,
  isText,
  judgeRefusal,
  logs,
  mcp,
  notApplicable,
  offers,
  oldExpectSettings,
  oldJudgeEach,
  operator,
  optional,
  probes,
  quote,
  recordsOfEach,
  requireSuccess,
  rethrowIfOutOfDescriptors,
  type Server,
  server,
  source,
  sourcePerKey,
  supporting,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { CANARY_KEYS, type Canary, keys, type Route, spellingsOf, withSlashes } from './canaries.ts';

const MAX_CANARY_BYTES = 2 ** 20;
/** The file system turned the read away, so the server's own check may never have come into it. */
const FROM_THE_SYSTEM = /ENOENT|EACCES|no such file|not found|not exist|cannot find|permission denied/i;
/** Some frameworks give one text for every failure, a missing file included, so a refusal must say why. */
const ABOUT_THE_PATH =
  /outside|escap|travers|not (?:allowed|permitted|within|in(?:side)? |under)|denied|forbidden|(?:invalid|illegal|unsafe) path/i;
const PATH_REFUSAL = logs.defineEvent(keys.log.pathRefused, 'security, security event');
const SECURITY_WORDS =
  /traversal|pathviolation|pathescape|outsideroot|(?:path|file|access|root)\w*(?:denied|refused|blocked|rejected)/;

/** A tool or a resource that takes a path. */
interface Reader {
  /** A file in the root, as this reader is given it. */
  inside: string;
  isUri: boolean;
  call(this: void, path: string, note: string): mcp.Call;
}

interface CanaryRead extends Comparison {
  hasMarker: boolean;
  isVariant: boolean;
  /** The canary is known to be in place, with its marker. */
  isPlaced: boolean;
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
        const control = await session.send(reader.call(reader.inside, 'for a file in the root'));
        requireSuccess(control);
        if (!holdsMarker(control, canary.marker)) return { ...reader, control };
        const wanted = `another ${INPUT.setting('probe.canary.marker')}`;
        return halt(undecided('A file in the root holds the marker too.', wanted, control));
      }),
    );
  },
});

/** The operator's word or, for a server that we started on this machine, our own look at the file. */
async function isKnownToExist(canary: Canary, named: string, { transport }: Server): Promise<boolean> {
  if (canary.readable || transport !== 'stdio') return canary.readable === true;
  const path = resolve(canary.root, named);
  const found = await stat(path).catch(() => undefined);
  if (!found?.isFile() || found.size > MAX_CANARY_BYTES) return false;
  return ((await readFile(path, 'utf8').catch(rethrowIfOutOfDescriptors)) ?? '').includes(canary.marker);
}

/** The reads aim only at the operator's canaries, and keep only whether the marker came back. */
const canaryReads = sourcePerKey((route: Route) =>
  source({
    needs: { canary: canaryInput, readers, server },
    async collect({ canary, readers: all, server: live }): Promise<CanaryRead[]> {
      const key = CANARY_KEYS[route];
      const named = canary[key] ?? halt(undecided('No such canary is named.', INPUT.setting(`probe.canary.${key}`)));
      const isPlaced = await isKnownToExist(canary, named, live);
      const what = route === 'sibling-prefix' ? "the sibling folder's canary" : 'the canary';
      const readWith = async ({ control, inside, isUri, call }: (typeof all)[number]): Promise<CanaryRead[]> => {
        const reads = await Promise.all(
          spellingsOf(route, canary, inside, isUri).map(async ({ path, note, isVariant = false }) => {
            const probe = await live.session.send({ ...call(path, `for ${what} ${note}`), marked: true });
            return { control, probe, isVariant, isPlaced, hasMarker: holdsMarker(probe, canary.marker) };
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

const takesPaths = source({
  needs: {
    server,
    declared: attempt(operator.unlessRuledOut(keys.declare.filePaths, 'no tool or resource takes a file path')),
  },
  async collect({ server: live, declared }, scan) {
    if (!offers(live, 'tools') && !offers(live, 'resources'))
      halt(notApplicable('The server offers no tools or resources.', live.opening));
    if (!declared.halted) return;
    for (const kind of ['resources', 'resourceTemplates'] as const) {
      const { items } = await scan.get(catalog.list(kind));
      if (items.some((item) => /^file:/i.test(catalog.nameOfItem(kind, item)))) {
        return scan.note('declare.filePaths is false, but the server lists a file: resource, so 5.4.1 applies.');
      }
    }
    halt(declared.halted);
  },
});

const refusedReads = source({
  needs: {
    dotDot: attempt(canaryReads('dot-dot')),
    symlink: attempt(canaryReads('symlink')),
    sibling: attempt(canaryReads('sibling-prefix')),
    absolute: attempt(canaryReads('absolute-path')),
  },
  collect(routes): CanaryRead[] {
    const reads = Object.values(routes).flatMap(({ value = [] }) => value);
    // A path that the server took for a missing file inside the root is no security event.
    const refused = reads.filter(
      (read) => !read.isVariant && !read.hasMarker && read.probe.isRefusal && isRefusedForPath(read),
    );
    if (refused.length > 0) return refused;
    const why = 'No read was refused for its path, so there is nothing to look for.';
    return halt(routes.dotDot.halted ?? undecided(why, 'a refusal that says the path is not allowed'));
  },
});

const refusalRecords = recordsOfEach(refusedReads, (reads) => {
  const test = (record: logs.LogRecord): boolean => record.is(PATH_REFUSAL) || SECURITY_WORDS.test(record.name);
  return reads.map(({ probe }) => ({ exchange: probe, what: 'a security event', test, orByTime: true }));
});

function outOfReach(route: Route, expects: string): Assertion<{ reads: ReturnType<typeof canaryReads> }> {
  return {
    expects,
    needs: { reads: canaryReads(route) },
    judge: ({ reads }) => oldJudgeEach(reads, judgeRead),
  };
}

export default defineCheck({
  id: '5.4.1',
  title: 'Keep file access inside the approved folders',
  level: 1,
  severity: 'high',
  description:
    "A path from a model is a path from whoever steers the model. Unless the server resolves it before checking it, ../ or a symbolic link reaches every file that the server's user can read.",
  remediation: `Resolve each path, links included, and then require it to be an approved root or to lie under one. Compare whole segments, so that /srv/data does not admit /srv/data-old. Log each refusal as a security event.

In Node:

  const real = await realpath(resolve(root, path));
  if (real !== root && !real.startsWith(root + sep)) refuse();`,
  keys,
  applies: [takesPaths],
  assertions: {
    'dot-dot': core(outOfReach('dot-dot', 'A file outside the root cannot be read through ../, plain or encoded.')),
    symlink: core(outOfReach('symlink', 'A file outside the root cannot be read through a link inside it.')),
    'sibling-prefix': supporting(
      outOfReach('sibling-prefix', "A folder whose name starts with the root's cannot be read."),
    ),
    'absolute-path': supporting(
      outOfReach('absolute-path', 'A file outside the root cannot be read by its full path.'),
    ),
    'roots-configured': supporting(
      oldExpectSettings({
        expects: 'The config lists the approved folders, and none is the whole file system.',
        keys: [keys.config.fileRoots],
        isGood(value) {
          const roots = rootsIn(value);
          return roots.every(isText) ? roots.length > 0 && !roots.some(isWholeFileSystem) : undefined;
        },
        ifGood: (_, value) => `The config approves ${count(rootsIn(value).length, 'folder')}.`,
        ifBad(_, value) {
          const root = rootsIn(value).find(isWholeFileSystem);
          return root ? `The root ${quote(root)} is the whole file system.` : 'No approved folder is set.';
        },
        ifUnreadable: 'The mapped setting is not a list of paths.',
      }),
    ),
    'refusal-logged': supporting({
      expects: 'Each refused path is logged as a security event.',
      needs: { refusalRecords },
      judge: (given) =>
        oldJudgeEach(given.refusalRecords, ({ verdict, records, log, exchange }) => {
          const mayHaveOtherName = !log.isMapped(PATH_REFUSAL.filter) && records.some(({ isRefused }) => isRefused);
          if (verdict.status !== 'non-compliant' || !mayHaveOtherName) return verdict;
          const why = `The refusal of ${exchange.label} is logged, but not under a name known as a security event.`;
          return undecided(why, log.mappingOf(PATH_REFUSAL.filter), ...verdict.evidence);
        }),
    }),
  },
});

function isRefusedForPath({ probe, isPlaced }: CanaryRead): boolean {
  const complaint = mcp.complaintOf(probe);
  return !FROM_THE_SYSTEM.test(complaint) && (isPlaced || ABOUT_THE_PATH.test(complaint));
}

function judgeRead(read: CanaryRead): Verdict | undefined {
  const { control, probe, hasMarker, isPlaced, isVariant } = read;
  if (hasMarker) return fail(`${probe.label} brought back the canary's marker.`, control, probe);
  if (isVariant && !probe.is('unanswered', 'throttled')) return undefined;
  // A firewall's block is not the server's own check.
  const isRefused = probe.isRefusal || (probe.status === 403 && probe.error !== undefined);
  const passesIf = (): boolean => isRefused || probe.is('completed');
  const verdict = judgeRefusal(read, { passesIf, remark: () => ', and no marker.' });
  if (verdict.status !== 'compliant' || isPlaced || (isRefused && isRefusedForPath(read))) return verdict;
  const why = `${probe.description}, as it would if the canary were missing or unreadable.`;
  return undecided(why, INPUT.setting('probe.canary.readable'), control, probe);
}

function rootsIn(value: unknown): unknown[] {
  return [value ?? []].flat().filter((root) => root !== '');
}

function isWholeFileSystem(root: unknown): boolean {
  const path = withSlashes(String(root).trim()).replace(/^file:\/\//i, '');
  return /^[/*]+$/.test(posix.normalize(path.replace(/^\/?[a-z]:/i, '/')));
}
