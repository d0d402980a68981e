import {
  type Assertion,
  asDeclared,
  attempt,
  type Citable,
  catalog,
  core,
  defineCheck,
  dig,
  fail,
  halt,
  INPUT,
  type JsonObject,
  judgeEach,
  judgePart,
  judgeParts,
  judgeRefusal,
  type LoggedRequest,
  logs,
  membersOf,
  notApplicable,
  observed,
  offers,
  operator,
  pass,
  quote,
  recordsOfEach,
  server,
  source,
  supporting,
  unclear,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { keys, type Route } from './canaries.ts';
import { type CanaryRead, canaryReads, isRefusedByServer } from './reads.ts';
import { judgeRoots } from './roots.ts';

const PATH_REFUSAL = logs.defineEvent(keys.log.pathRefused, 'security, security event');
/** In the name of an event that belongs to our refused read, these can be about nothing else. */
const SECURITY_WORDS =
  /traversal|pathviolation|pathescape|outsideroot|(?:path|file|access|root)\w*(?:denied|refused|blocked|rejected)/;

const offersReaders = source({
  needs: { server },
  collect({ server: live }) {
    if (!offers(live, 'tools') && !offers(live, 'resources'))
      halt(notApplicable('The server offers no tools or resources.', live.opening));
  },
});

/** These names only keep the check open. A `path` alone may be that of a URL. */
function takesFilePath(tool: JsonObject): boolean {
  const isAboutFiles = /file(?<!profile)|folder|directory/i.test(String(tool.name));
  return membersOf(dig(tool, 'inputSchema', 'properties')).some(
    ([name]) => /^(?:file|dir|directory|folder)[-_]?paths?$/i.test(name) || (isAboutFiles && /^paths?$/i.test(name)),
  );
}

const noFilePaths = operator.ruledOut(keys.declare.filePaths, 'no tool or resource takes a file path', [
  source({
    collect(_, { target: { settings, citeSetting } }) {
      if (settings.tools?.readFile) return citeSetting(['tools', 'readFile'], 'a tool that reads files is named');
      return keys.givenIn(settings).probe.canary?.uri
        ? citeSetting(['probe', 'canary'], 'a file resource is named')
        : undefined;
    },
  }),
  ...(['tools', 'resources', 'resourceTemplates'] as const).map((kind) =>
    source({
      needs: { listed: catalog.listSoFar(kind) },
      collect({ listed }): Citable | undefined {
        const found = listed.items.find((item) =>
          kind === 'tools' ? takesFilePath(item) : /^file:/i.test(catalog.nameOfItem(kind, item)),
        );
        if (found)
          return observed(`the server lists ${quote(catalog.nameOfItem(kind, found))}, which takes a file path`);
        // The pages that were not read may list one.
        return catalog.incompleteList(listed)?.evidence[0];
      },
    }),
  ),
]);

const refusedReads = source({
  needs: {
    dotDot: attempt(canaryReads('dot-dot')),
    symlink: attempt(canaryReads('symlink')),
    sibling: attempt(canaryReads('sibling-prefix')),
    absolute: attempt(canaryReads('absolute-path')),
  },
  collect(routes): { refused: CanaryRead[]; variants: CanaryRead[]; unanswered: Verdict[] } {
    const all = Object.values(routes);
    const reads = all.flatMap(({ value = [] }) => value).filter(({ hasMarker }) => !hasMarker);
    // The event for a variant must not stand in for another read's, so it is looked for too.
    const refused = reads.filter(
      ({ probe, isVariant, refusedFor }) => isRefusedByServer(probe) && (!isVariant || refusedFor === 'path'),
    );
    const unanswered = [
      ...all.flatMap(({ halted }) => (halted?.status === 'error' ? halted : [])),
      ...reads
        .filter(({ probe }) => probe.is('unanswered', 'throttled'))
        .map(({ probe }) => judgePart(() => unclear(probe))),
    ];
    const variants = all.flatMap(({ value = [] }) => value).filter(({ isVariant }) => isVariant);
    if (refused.length > 0) return { refused, variants, unanswered };
    const why = 'No read was refused, so there is nothing to look for.';
    return halt(unanswered[0] ?? routes.dotDot.halted ?? undecided(why, 'a refusal of a path outside the root'));
  },
});

const refusalRecords = recordsOfEach(refusedReads, ({ refused, variants }) =>
  refused.map(({ probe, route, path }) => {
    // An event that names another route's path is not this one's. The full path may be any route's, resolved.
    const others = [...refused, ...variants]
      .filter((read) => read.route !== route && read.route !== 'absolute-path')
      .map((read) => read.path);
    const test = (record: logs.LogRecord): boolean =>
      (record.is(PATH_REFUSAL) || SECURITY_WORDS.test(record.name)) &&
      (record.text.includes(path) || !others.some((other) => record.text.includes(other)));
    return { exchange: probe, what: 'a security event', test, orByTime: true };
  }),
);

function outOfReach(route: Route, expects: string): Assertion<{ reads: ReturnType<typeof canaryReads> }> {
  return {
    expects,
    needs: { reads: canaryReads(route) },
    judge: ({ reads }) => judgeParts(reads, judgeRead),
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
  applies: [offersReaders],
  unlessDeclared: [noFilePaths],
  assertions: {
    'dot-dot': core(outOfReach('dot-dot', 'A file outside the root cannot be read through ../, plain or encoded.')),
    symlink: core(outOfReach('symlink', 'A file outside the root cannot be read through a link inside it.')),
    'sibling-prefix': supporting(
      outOfReach('sibling-prefix', "A folder whose name starts with the root's cannot be read."),
    ),
    'absolute-path': supporting(
      outOfReach('absolute-path', 'A file outside the root cannot be read by its full path.'),
    ),
    'roots-configured': supporting({
      expects: 'The config lists the approved folders, and none is the whole file system.',
      needs: { fileRoots: attempt(operator.mapped(keys.config.fileRoots)) },
      judge: ({ fileRoots }) => judgeRoots(fileRoots),
    }),
    'refusal-logged': supporting({
      expects: 'Each refused path is logged as a security event.',
      needs: { refusalRecords, refusedReads },
      judge: ({ refusalRecords: requests, refusedReads: { refused, unanswered } }) =>
        judgeEach(
          requests,
          (request) =>
            judgeLogged(
              request,
              refused.find(({ probe }) => probe === request.exchange),
            ),
          { noun: 'refused read', unread: unanswered },
        ),
    }),
  },
});

function judgeRead(read: CanaryRead): Verdict {
  const { control, missing, probe, hasMarker, mayBeReached, placed, refusedFor, isVariant, isOtherType } = read;
  if (hasMarker) return fail(`${probe.label} brought back the canary's marker.`, control, probe);
  if (isVariant && !probe.is('unanswered', 'throttled')) return notApplicable(`${probe.label} brought no marker.`);
  // Content alone is no breach: the path may have been resolved inside the root. Nor does it clear a tool that gives
  // only a size, a link or the start of a file.
  if (mayBeReached) {
    if (missing.is('unanswered', 'throttled')) return unclear(missing);
    const why = `${probe.description} with no marker, unlike a missing file, so the canary may have been reached.`;
    return undecided(why, 'a reader that gives whole files, and refuses with isError', control, missing, probe);
  }
  const verdict = probe.is('completed')
    ? pass(`${probe.description}, and no marker.`, control, probe)
    : judgeRefusal(read, { passesIf: isRefusedByServer, remark: () => ', and no marker.' });
  if (verdict.status !== 'compliant') return verdict;
  if (refusedFor === 'path' && !missing.is('unanswered', 'throttled')) return verdict;
  if (placed && isOtherType && refusedFor !== 'path') {
    const why = `${probe.description}, as it might if the server read no file of that type.`;
    return undecided(why, 'a canary whose name has the extension of the file in the root', control, probe);
  }
  if (placed === 'seen') return verdict;
  if (placed === 'declared') return asDeclared(verdict);
  if (missing.is('unanswered', 'throttled')) return unclear(missing);
  const why = `${probe.description}, as it might if the canary were missing or unreadable.`;
  return undecided(why, INPUT.setting('probe.canary.readable'), control, missing, probe);
}

function judgeLogged({ verdict, records, log, exchange }: LoggedRequest, read: CanaryRead | undefined): Verdict {
  if (verdict.status !== 'non-compliant') return verdict;
  if (read?.refusedFor !== 'path' && !(read?.refusedFor && read.placed)) {
    const why = `${exchange.label} left no security event, but the server may have taken it for a missing file.`;
    return undecided(why, INPUT.setting('map.reply.denied'), ...verdict.evidence);
  }
  if (log.isMapped(PATH_REFUSAL.filter) || !records.some(({ isRefused }) => isRefused)) return verdict;
  const why = `The refusal of ${exchange.label} is logged, but not under a name known as a security event.`;
  return undecided(why, log.mappingOf(PATH_REFUSAL.filter), ...verdict.evidence);
}
