/** Whether a tool that is new, or differs from the baseline, is approved in advance. */
import {
  catalog,
  clients,
  fail,
  INPUT,
  judgeSet,
  listSome,
  logs,
  pass,
  quote,
  source,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { unreviewedMatches } from './runs.ts';

export const allowlistOfClient = source({
  needs: {
    view: clients.givenConfigs,
    entry: clients.serverEntry,
    approvals: clients.autoApprovals,
    drift: catalog.listDrift('tools'),
  },
  collect({ view, entry, approvals, drift: { added, changed, cited } }): Verdict {
    const names = [...added, ...changed];
    const applying = approvals.filter(({ covers }) => names.some(covers));
    const loose = listSome(names.filter((name) => applying.some(({ covers }) => covers(name))).map(quote));
    const unseen = undecided("The given files do not show the client's allowlist.", INPUT.attestation, entry);
    return judgeSet({
      noun: 'new or changed tool',
      judged: names.length,
      verdicts: loose ? [fail(`New or changed, yet approved in advance: ${loose}.`, ...applying, ...cited)] : [],
      ifClean: pass('The allowlist has no new or changed tool.', entry, ...cited),
      unread: names.length === 0 || (entry.config.client && clients.showsAllowlist(view)) ? [] : [unseen],
      ifNone: undecided('No tool is new or changed, so none is seen held.', INPUT.attestation, ...cited),
    });
  },
});

export const matchedInLog = source({
  needs: { matches: unreviewedMatches, drift: catalog.listDrift('tools'), ours: logs.namesOfThisServer },
  collect({ matches, drift: { added, changed, cited }, ours }): Verdict[] {
    const byBareName = new Map([...matches].map(([tool, byServer]) => [logs.bareToolName(tool, ours), byServer]));
    return [...added, ...changed].flatMap((name) => {
      const byServer = matches.get(name) ?? byBareName.get(name) ?? [];
      const [, match] = [...byServer].find(([server, found]) => found && ours.has(server)) ?? [];
      if (!match) return [];
      const seen = `The host let ${quote(name)} through by its allowlist`;
      return added.includes(name)
        ? fail(`${seen}, though it is new.`, match, ...cited)
        : undecided(`${seen}, perhaps before it changed.`, INPUT.attestation, match, ...cited);
    });
  },
});
