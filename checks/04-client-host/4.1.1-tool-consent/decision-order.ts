/** Whether each tool run in the host's log follows a decision for it. */

import {
  count,
  defineKeys,
  fail,
  INPUT,
  logs,
  noRecords,
  passIfAllRead,
  source,
  target,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

export const keys = defineKeys({
  declare: { wholeHostLog: "`true`: the host log goes back to each tool's first use." },
  hostLog: {
    toolAdded: 'True for the record of a tool that the host sees for the first time.',
    manifestShown: "True if the tool's definition was shown.",
    allowlistEntry: 'The allowlist entry that matched.',
  },
});

const MAX_TOOLS = 50_000;
const FIRST_SEEN = logs.defineEvent(keys.hostLog.toolAdded, 'tool added, tool discovered, tool registered');

type Standing = 'new' | 'approved' | 'denied';

/** The last word on each tool. Two servers can share a tool name. */
class Standings {
  isFull = false;
  readonly #byTool = new Map<unknown, Map<unknown, Standing>>();
  #size = 0;

  set(record: logs.LogRecord, standing: Standing): void {
    const tool = logs.keyOf(record.get(logs.FIELD.tool));
    const byServer = this.#byTool.get(tool) ?? new Map<unknown, Standing>();
    const server = logs.serverOf(record);
    if (!byServer.has(server)) {
      this.isFull = this.#size >= MAX_TOOLS;
      if (this.isFull) return;
      this.#size += 1;
    }
    this.#byTool.set(tool, byServer.set(server, standing));
  }

  /** Where either record names no server, the tool's name must do, but for one server only. */
  get(record: logs.LogRecord): Standing | undefined {
    const byServer = this.#byTool.get(logs.keyOf(record.get(logs.FIELD.tool)));
    const server = logs.serverOf(record);
    const anyServer = server === undefined && byServer?.size === 1 ? [...byServer.values()][0] : undefined;
    const unclaimed = byServer?.get(undefined);
    if (byServer && unclaimed && !byServer.has(server)) {
      byServer.delete(undefined);
      byServer.set(server, unclaimed);
    }
    return byServer?.get(server) ?? anyServer;
  }
}

/** A run may carry its own decision. A bare "allow" there may be the host's, so it must name the user. */
function isApproval(record: logs.LogRecord, isRun: boolean): boolean {
  const decision = record.word(logs.FIELD.decision);
  if (!logs.saysYes(decision)) return logs.isAllowlistMatch(record);
  return isRun && !decision.startsWith('user') ? logs.isByUser(record) : logs.isNotAutomatic(record);
}

class Runs {
  readonly breaches = new logs.Tally();
  readonly unexplained = new logs.Tally();

  judge(log: logs.ReadLog, runs: number): Verdict {
    const { breaches, unexplained } = this;
    if (runs === 0) return noRecords(log, 'tool run', log.mappingOf(logs.HOST.run.filter));
    const of = `Of ${count(runs, 'tool run')}`;
    if (breaches.count > 0) return fail(`${of}, ${breaches.description}.`, ...breaches.examples);
    if (unexplained.count === 0) return passIfAllRead(log, `Each tool run follows an approval (${runs} judged).`);
    const message = `${of}, ${unexplained.description}. The approval may be older than the log.`;
    return undecided(
      message,
      `older files of the host log, or ${INPUT.setting('declare.wholeHostLog')}`,
      ...unexplained.examples,
    );
  }
}

/** Both for a log that is declared whole and for one that is not, since servers that share it may differ in that. */
const verdicts = logs.foldRecords(logs.hostLog, {
  start() {
    const standings = new Standings();
    const [ifWhole, ifPartial] = [new Runs(), new Runs()];
    let runs = 0;
    return {
      add(record) {
        const isRun = logs.isToolRun(record);
        if (!record.has(logs.FIELD.tool)) {
          if (isRun) for (const { unexplained } of [ifWhole, ifPartial]) unexplained.add(record, 'no tool name');
        } else if (isRun || record.is(logs.HOST.consent)) {
          if (isApproval(record, isRun)) standings.set(record, 'approved');
          else if (logs.saysNo(record.word(logs.FIELD.decision))) standings.set(record, 'denied');
        } else if (record.is(FIRST_SEEN) && !standings.get(record)) standings.set(record, 'new');
        if (!isRun) return;

        runs += 1;
        const standing = record.has(logs.FIELD.tool) ? standings.get(record) : 'approved';
        if (standing === 'approved') return;
        const flaw = standing === 'denied' ? 'a denial that was not lifted' : 'no approval before it';
        (standing || !standings.isFull ? ifWhole.breaches : ifWhole.unexplained).add(record, flaw);
        (standing ? ifPartial.breaches : ifPartial.unexplained).add(record, flaw);
      },
      finish: (log) => ({ ifWhole: ifWhole.judge(log, runs), ifPartial: ifPartial.judge(log, runs) }),
    };
  },
});

export const decisionOrder = source({
  needs: { verdicts, target },
  collect: ({ verdicts: { ifWhole, ifPartial }, target: { settings } }) =>
    keys.givenIn(settings).declare.wholeHostLog ? ifWhole : ifPartial,
});
