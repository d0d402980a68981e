import type { FoundSecret } from '../evidence/secrets/found.ts';
import { type Citable, fail, pass, undecided, type Verdict } from '../model/verdict.ts';
import { count, listSome } from '../model/words.ts';
import { describeSecret, isConfirmed } from '../secrets/find.ts';
import { oldJudgeSet } from './old-items.ts';

export interface SecretSearch {
  found: FoundSecret[];
  /** What a pass cites. */
  searched?: Citable[];
  unread?: Verdict[];
}

/** `where` completes "2 secrets in …". */
export function judgeSecrets(searches: SecretSearch[], where: string): Verdict {
  const found = searches.flatMap((search) => search.found);
  const searched = searches.flatMap((search) => search.searched ?? []);
  const unread = searches.flatMap((search) => search.unread ?? []);
  const distinct = [...new Map(found.map((secret) => [JSON.stringify(secret.evidence), secret])).values()];
  const confirmed = distinct.filter(isConfirmed);
  const list = (secrets: FoundSecret[]): string => listSome([...new Set(secrets.map(describeSecret))]);
  const breach = fail(`${count(confirmed.length, 'secret')} in ${where}: ${list(confirmed)}.`, ...confirmed);
  const unsure = `${count(distinct.length, 'value')} in ${where} may be secret: ${list(distinct)}.`;
  const doubt = undecided(unsure, 'a reference in its place, or a waiver if it is no secret', ...distinct);
  return oldJudgeSet({
    verdicts: confirmed.length > 0 ? [breach] : [],
    counted: { judged: searched.length, ifClean: pass(`No secret stands in ${where}.`, ...searched) },
    unread: distinct.length > 0 ? [doubt, ...unread] : unread,
  });
}
