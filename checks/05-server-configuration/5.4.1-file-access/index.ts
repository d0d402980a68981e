import { posix } from 'node:path';
import {
  type Assertion,
  attempt,
  type ConfigValue,
  catalog,
  core,
  count,
  defineCheck,
  fail,
  halt,
  INPUT,
  isText,
  judgeEach,
  logs,
  mcp,
  notApplicable,
  offers,
  operator,
  pass,
  quote,
  recordsOfEach,
  requireAnswer,
  server,
  source,
  supporting,
  unclear,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import type { Route } from './canary-paths.ts';
import { type CanaryRead, canaryReads } from './canary-reads.ts';
import { keys } from './keys.ts';

/** The file system turned the read away, so the server's own check may never have come into it. */
const FROM_THE_SYSTEM = /ENOENT|EACCES|no such file|not found|not exist|cannot find|permission denied/i;
/** Some frameworks give one text for every failure, a missing file included, so a refusal must say why. */
const ABOUT_THE_PATH =
  /outside|escap|travers|not (?:allowed|permitted|within|in(?:side)? |under)|denied|forbidden|(?:invalid|illegal|unsafe) path/i;
const PATH_REFUSAL = logs.defineEvent(keys.log.pathRefused, 'security, security event');
const SECURITY_WORDS =
  /traversal|pathviolation|pathescape|outsideroot|(?:path|file|access|root)\w*(?:denied|refused|blocked|rejected)/;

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

function isSecurityEvent(record: logs.LogRecord): boolean {
  return record.is(PATH_REFUSAL) || SECURITY_WORDS.test(record.name);
}

const refusalTrails = recordsOfEach(refusedReads, (reads) =>
  reads.map(({ probe }) => ({ exchange: probe, what: 'a security event', test: isSecurityEvent, orByTime: true })),
);

function outOfReach(route: Route, expects: string): Assertion<{ reads: ReturnType<typeof canaryReads> }> {
  return {
    expects,
    needs: { reads: canaryReads(route) },
    judge: ({ reads }) => judgeEach(reads.filter(counts), judgeRead),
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
    'roots-configured': supporting({
      expects: 'The config lists the approved folders, and none is the whole file system.',
      needs: { roots: operator.mapped(keys.config.fileRoots) },
      judge: ({ roots }) => judgeRoots(roots),
    }),
    'refusal-logged': supporting({
      expects: 'Each refused path is logged as a security event.',
      needs: { trails: refusalTrails },
      judge: ({ trails }) =>
        judgeEach(trails, ({ verdict, records, log, exchange }) =>
          verdict.status === 'non-compliant' &&
          !log.isMapped(PATH_REFUSAL.filter) &&
          records.some(({ isRefused }) => isRefused)
            ? undecided(
                `The refusal of ${exchange.label} is logged, but not under a name known as a security event.`,
                log.mappingOf(PATH_REFUSAL.filter),
                ...verdict.evidence,
              )
            : verdict,
        ),
    }),
  },
});

function counts({ isVariant, hasMarker, probe }: CanaryRead): boolean {
  return !isVariant || hasMarker || probe.is('unanswered') || probe.is('throttled');
}

function isRefusedForPath({ probe, isPlaced }: CanaryRead): boolean {
  const complaint = mcp.complaintOf(probe);
  return !FROM_THE_SYSTEM.test(complaint) && (isPlaced || ABOUT_THE_PATH.test(complaint));
}

function judgeRead(read: CanaryRead): Verdict {
  const { control, probe, hasMarker, isPlaced } = read;
  if (hasMarker) return fail(`${probe.label} brought back the canary's marker.`, control, probe);
  requireAnswer(probe);
  // A firewall's block is not the server's own check.
  const isRefused = probe.isRefusal || (probe.status === 403 && probe.error !== undefined);
  if (!isRefused && !probe.is('completed')) return unclear(probe, control);
  if (!isPlaced && !(isRefused && isRefusedForPath(read))) {
    const why = `${probe.description}, as it would if the canary were missing or unreadable.`;
    return undecided(why, INPUT.setting('probe.canary.readable'), control, probe);
  }
  return pass(`${probe.description}, and no marker.`, control, probe);
}

function judgeRoots(setting: ConfigValue): Verdict {
  const roots = [setting.value ?? []].flat().filter((root) => root !== '');
  if (roots.length === 0) return fail('No approved folder is set.', setting);
  if (!roots.every(isText))
    return undecided('The mapped setting is not a list of paths.', INPUT.setting('map.config.fileRoots'), setting);
  const everything = roots.find((root) =>
    /^[/*]+$/.test(
      posix.normalize(
        root
          .trim()
          .replaceAll('\\', '/')
          .replace(/^file:\/\//i, '')
          .replace(/^\/?[a-z]:/i, '/'),
      ),
    ),
  );
  return everything
    ? fail(`The root ${quote(everything)} is the whole file system.`, setting)
    : pass(`The config approves ${count(roots.length, 'folder')}.`, setting);
}
