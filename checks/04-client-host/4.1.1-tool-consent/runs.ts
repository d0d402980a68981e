/** Whether each tool run in the host's log follows an approval. */
import { dig, type Evidence, isText, logs } from '../../../src/check.ts';
import { keys } from './keys.ts';

const MAX_TOOLS = 50_000;
const FIRST_SEEN = logs.defineEvent(keys.hostLog.toolAdded, 'tool added, tool discovered, tool registered');
const CHANGES_LIST = /^(?:tools?(?:list)?|list|capabilit(?:y|ies))changed?$/;
const MAY_BE_CHANGE = /^tool(?:definition|schema|manifest)?(?:changed|updated|modified)$/;

/** A tool that is `new` may have been there from the start, and so on a list that was approved in advance. */
type Standing = 'new' | 'added' | 'approved' | 'denied' | 'outdated' | 'overruled' | 'unclear';

/** An allowlist goes by the name, so it also matches a tool that is new, has changed or was denied. */
const AFTER_MATCH: Partial<Record<Standing, Standing>> = {
  added: 'outdated',
  outdated: 'outdated',
  denied: 'overruled',
  overruled: 'overruled',
  unclear: 'unclear',
};

interface Decisions {
  latest: Standing;
  /** Each named user's own, since the last decision or change that holds for everyone. */
  byUser?: Map<unknown, Standing>;
  /** Before those, it was approved for everyone. */
  isListed?: boolean;
  address?: unknown;
}

/** The latest decision on each tool. Where a host has several users, one's answer does not replace another's. */
class Standings {
  readonly #known = new logs.PerServer<Decisions>({ latest: 'unclear' });
  #personal = 0;

  get #isFull(): boolean {
    return this.#known.size + this.#personal >= MAX_TOOLS;
  }

  /** Past the limit, a decision may have been lost. */
  get(record: logs.LogRecord): Standing | undefined {
    if (this.#isFull) return 'unclear';
    const decisions = this.#decisionsOn(record);
    if (logs.areApart(logs.addressOf(record), decisions?.address)) return 'unclear';
    const own = decisions?.byUser?.get(logs.keyOf(record.get(logs.FIELD.caller)));
    // Another user may have approved it for everyone, or for themselves alone.
    const isAnothers = decisions?.byUser && decisions.latest === 'approved' && record.has(logs.FIELD.caller);
    return own ?? (isAnothers && !decisions.isListed ? 'unclear' : decisions?.latest);
  }

  /** The caller's own, or else anyone's. */
  lastOn(record: logs.LogRecord): Standing | undefined {
    const decisions = this.#decisionsOn(record);
    return decisions?.byUser?.get(logs.keyOf(record.get(logs.FIELD.caller))) ?? decisions?.latest;
  }

  isApprovedByAny(record: logs.LogRecord): boolean {
    const { latest, byUser } = this.#decisionsOn(record) ?? {};
    return latest === 'approved' || [...(byUser?.values() ?? [])].includes('approved');
  }

  set(record: logs.LogRecord, standing: Standing): void {
    if (this.#isFull) return;
    const isPersonal = record.has(logs.FIELD.caller) && logs.decisionOf(record).by === 'user';
    const { byUser: earlier, latest, isListed = latest === 'approved' && !earlier } = this.#decisionsOn(record) ?? {};
    this.#personal -= earlier?.size ?? 0;
    const byUser = isPersonal ? (earlier ?? new Map<unknown, Standing>()) : undefined;
    this.#personal += byUser?.set(logs.keyOf(record.get(logs.FIELD.caller)), standing).size ?? 0;
    const decisions = {
      latest: standing,
      byUser,
      isListed: isPersonal ? isListed : undefined,
      address: logs.addressOf(record),
    };
    this.#known.set(logs.keyOf(record.get(logs.FIELD.tool)), logs.serverOf(record), decisions);
  }

  /** For a record that announces several tools at once. */
  announce(record: logs.LogRecord): void {
    if (!CHANGES_LIST.test(record.name) && record.method !== 'notifications/tools/list_changed') return;
    const { added, changed, state } = record.data;
    if (state === 'approved' || this.#isFull) return;
    const names = [added, changed]
      .flatMap((list) => dig(list, 'tools') ?? list)
      .map((tool) => dig(tool, 'name') ?? tool);
    for (const name of names.filter(isText))
      this.#known.set(logs.keyOf(name), logs.serverOf(record), { latest: 'outdated' });
  }

  #decisionsOn(record: logs.LogRecord): Decisions | undefined {
    return this.#known.get(logs.keyOf(record.get(logs.FIELD.tool)), logs.serverOf(record));
  }
}

/** What a decision makes of a tool; undefined if nothing. A bare "allow" on a run may be the host's own. */
function standingAfter(record: logs.LogRecord, isRun: boolean): Standing | undefined {
  const { answer, by } = logs.decisionOf(record);
  if (answer === 'no') return 'denied';
  if (answer === 'waiting' || (answer === 'absent' && isRun)) return undefined;
  if (by === 'user' && answer === 'yes') return 'approved';
  if (logs.isAllowlistMatch(record) || (by === 'unnamed' && answer === 'yes' && !isRun)) return 'approved';
  return by === 'automatic' ? undefined : 'unclear';
}

function noteDecision(standings: Standings, record: logs.LogRecord, isRun: boolean): void {
  const isConsent = record.is(logs.HOST.consent);
  if (isRun || isConsent) {
    const decided = standingAfter(record, !isConsent);
    const isMatch = decided === 'approved' && logs.isAllowlistMatch(record);
    const standing = (isMatch && AFTER_MATCH[standings.lastOn(record) ?? 'new']) || decided;
    // An unknown word in a consent record may be a revocation.
    const keepsApproval = standing === 'unclear' && !isConsent && standings.get(record) === 'approved';
    if (standing && !keepsApproval) standings.set(record, standing);
  } else if (record.is(FIRST_SEEN)) {
    if (!standings.get(record)) standings.set(record, record.name === 'tooladded' ? 'added' : 'new');
  } else if (MAY_BE_CHANGE.test(record.name)) {
    if (standings.isApprovedByAny(record)) standings.set(record, 'outdated');
  } else if (!record.is(logs.HOST.run) && logs.mayBeDecision(record, logs.HOST.consent)) {
    if (logs.mayBeRefusal(record) || standings.get(record) !== 'approved') standings.set(record, 'unclear');
  }
}

function passageIn(record: logs.LogRecord): ReturnType<typeof logs.passageOf> | 'perhaps ran' {
  if (record.is(logs.HOST.run)) return logs.passageOf(record);
  const mayHaveRun = record.has(logs.FIELD.tool) && logs.mayBeRun(record) && logs.passageOf(record) === 'ran';
  return mayHaveRun ? 'perhaps ran' : 'stopped';
}

export const toolRuns = logs.foldRecords(logs.hostLog, {
  start() {
    const standings = new Standings();
    const [breaches, unclear, withoutHistory] = [new logs.Tally(), new logs.Tally(), new logs.Tally()];
    const chronology = new logs.Chronology();
    let judged = 0;
    return {
      add(record) {
        const passage = passageIn(record);
        const isRun = passage === 'ran' || passage === 'unknown';
        if (isRun) judged += 1;
        if (!record.has(logs.FIELD.tool))
          return isRun ? unclear.add(record, 'no tool name') : standings.announce(record);
        const subject = [logs.serverOf(record), logs.keyOf(record.get(logs.FIELD.tool))];
        const isEarly = chronology.add(record.file, record.instant?.ms, record.has(logs.FIELD.decision), subject);
        noteDecision(standings, record, isRun);
        if (passage === 'perhaps ran' && standings.get(record) !== 'approved') {
          judged += 1;
          unclear.add(record, 'no approval, and an event name that may be that of a run');
        }
        const standing = isRun ? standings.get(record) : 'approved';
        if (standing === 'approved')
          return isRun && isEarly ? unclear.add(record, 'an earlier time than its approval') : undefined;
        if (standing === 'unclear') unclear.add(record, 'a decision that is not understood');
        else if (standing === 'outdated') unclear.add(record, 'an approval that is older than the tool or its change');
        else if (standing === 'overruled') unclear.add(record, 'a denial that only an allowlist match has lifted');
        else if (passage === 'unknown') unclear.add(record, 'no approval, and an outcome that may be a refusal');
        else if (standing === 'denied') breaches.add(record, 'a denial that was not lifted');
        else (standing ? breaches : withoutHistory).add(record, 'no approval before it');
      },
      finish: (log) => ({ log, judged, breaches, unclear, withoutHistory, disorder: chronology.doubtAbout(log) }),
    };
  },
});

/** By tool and server: the allowlist matches of tools on which no person has decided. */
export const unreviewedMatches = logs.foldRecords(logs.hostLog, {
  start() {
    const byTool = new Map<unknown, Map<unknown, Evidence | undefined>>();
    return {
      add(record) {
        if (!record.is(logs.HOST.consent) || byTool.size >= MAX_TOOLS) return;
        const [tool, server] = [logs.keyOf(record.get(logs.FIELD.tool)), logs.serverOf(record)];
        const byServer = byTool.get(tool) ?? new Map<unknown, Evidence | undefined>();
        if (!logs.isAllowlistMatch(record)) byServer.set(server, undefined);
        else if (!byServer.has(server)) byServer.set(server, record.cite('an allowlist match'));
        byTool.set(tool, byServer);
      },
      finish: () => byTool,
    };
  },
});
