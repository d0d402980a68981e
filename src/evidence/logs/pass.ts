/** One streaming pass over a log, for all the folds that the selected checks declare. */
import { type Gathered, type Needs, type Scan, type Source, source, sourcePerKey } from '../../define/source.ts';
import { UsageError } from '../../model/errors.ts';
import { type Fold, type Picker, Run } from './fold.ts';
import { followed } from './follow.ts';
import { auditLog, hostLog, type Log } from './log.ts';
import { readAll } from './reading.ts';
import type { LogRecord } from './record.ts';
import { type DeclaredFold, sharedPass } from './shared-pass.ts';

interface FoldDefinition<T, N extends Needs, Item> {
  needs?: N;
  /** A fold of the host log that has `needs` must have this too, so that servers can share the reading. */
  pick?: Picker<Item>;
  start(this: void, gathered: Gathered<N>, log: Log): Fold<T, Item>;
}

const FOLDS = new Map<Source<unknown>, DeclaredFold>();

/**
 * A source that folds the records of a log. Declare it in `needs`: only planned folds join the pass.
 * Its own `needs` cannot include another fold of the same log.
 */
export function foldRecords<T, N extends Needs = Record<never, never>, Item = LogRecord>(
  log: Source<Log>,
  { needs, pick, start }: FoldDefinition<T, N, Item>,
): Source<T> {
  if (log === hostLog && needs && !pick) throw new Error('a fold of the host log has needs and no pick');
  const folded: Source<T> = source({
    phase: 'after',
    needs: { ...needs, log },
    async collect(_, scan) {
      const finish = (await scan.get(passOver(log))).get(folded);
      if (!finish) throw new Error('a log fold was not declared in needs');
      return finish() as T;
    },
  });
  FOLDS.set(folded, {
    log,
    pick,
    isSameForAll: !needs,
    start: async (scan, opened) => new Run(start(await scan.gather(needs ?? ({} as N)), opened), pick),
  });
  return folded;
}

const passOver = sourcePerKey((wanted: Source<Log>) =>
  source({
    phase: 'after',
    needs: { log: wanted },
    async collect({ log }, scan) {
      const declared = [...FOLDS].filter(([, fold]) => fold.log === wanted);
      const shared =
        wanted === hostLog
          ? await sharedPass(
              log,
              declared.map(([, fold]) => fold),
              scan,
            )
          : undefined;
      const finishers = new Map<Source<unknown>, () => unknown>();
      const ownRuns = new Map<Source<unknown>, Run>();
      for (const [item, fold] of declared) {
        if (!scan.planned.has(item) || !(await isReady(item, scan))) continue;
        const finish = await shared?.finisherOf(fold, scan);
        if (finish) finishers.set(item, finish);
        else ownRuns.set(item, await fold.start(scan, log));
      }
      if (shared && ownRuns.size > 0) requireSecondReading(log);
      const learned = wanted === auditLog ? await scan.get(followed) : {};
      const { read, inputs, notes } =
        shared && ownRuns.size === 0 ? shared.reading : await readAll(log, learned, [...ownRuns.values()], scan);
      for (const input of inputs) scan.addInput(input);
      for (const note of notes) scan.note(note);
      for (const [item, run] of ownRuns) finishers.set(item, () => run.finish(read));
      return finishers;
    },
  }),
);

/** A fold whose needs halt has settled its assertions already. */
function isReady({ needs }: Source<unknown>, scan: Scan): Promise<boolean> {
  return Promise.all(needs.map((need) => scan.get(need))).then(Boolean, () => false);
}

function requireSecondReading({ files, role }: Log): void {
  const pipe = files.find(({ isPipe }) => isPipe);
  if (!pipe) return;
  throw UsageError.at(pipe.name, undefined, `the ${role} is too large to share from a pipe. Save it to a file.`);
}
