import type { FoundSecret } from '../evidence/secrets/found.ts';
import { type Citable, fail, pass, undecided, type Verdict } from '../model/verdict.ts';
import { count, listSome } from '../model/words.ts';
import { describeSecret, isConfirmed } from '../secrets/find.ts';
import { judgeSet, type Several } from './items.ts';

export interface SecretSearch {
  found: FoundSecret[];
  /** What a pass cites. */
  searched?: Citable[];
  /** How many places were searched, if `searched` does not name each. */
  judged?: number;
  exempt?: Several<string>[];
  unread?: Verdict[];
}

/** The part of a set that some searches account for. */
export function coverageOf(searches: SecretSearch[]): Required<Omit<SecretSearch, 'found'>> {
  return {
    searched: searches.flatMap(({ searched = [] }) => searched),
    judged: searches.reduce((sum, { judged, searched = [] }) => sum + (judged ?? searched.length), 0),
    exempt: searches.flatMap(({ exempt = [] }) => exempt),
    unread: searches.flatMap(({ unread = [] }) => unread),
  };
}

/** `where` completes "2 secrets in …", and `noun` is one of the things that were searched. */
export function judgeSecrets(searches: SecretSearch[], where: string, noun = 'place'): Verdict {
  const found = searches.flatMap((search) => search.found);
  const { searched, ...coverage } = coverageOf(searches);
  const distinct = [...new Map(found.map((secret) => [JSON.stringify(secret.evidence), secret])).values()];
  const confirmed = distinct.filter(isConfirmed);
  const list = (secrets: FoundSecret[]): string => listSome([...new Set(secrets.map(describeSecret))]);
  const breach = fail(`${count(confirmed.length, 'secret')} in ${where}: ${list(confirmed)}.`, ...confirmed);
  const unsure = `${count(distinct.length, 'value')} in ${where} may be secret: ${list(distinct)}.`;
  const doubt = undecided(unsure, 'a reference in its place, or a waiver if it is no secret', ...distinct);
  return judgeSet({
    ...coverage,
    noun,
    verdicts: distinct.length === 0 ? [] : [confirmed.length > 0 ? breach : doubt],
    ifClean: pass(`No secret stands in ${where}.`, ...searched),
  });
}
