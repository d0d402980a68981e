import type { FoundSecret } from '../evidence/secrets/found.ts';
import type { Evidence } from '../model/report.ts';
import { allOf, fail, pass, undecided, type Verdict } from '../model/verdict.ts';
import { count, listSome } from '../model/words.ts';
import { describeSecret } from '../secrets/find.ts';

/** `where` completes "2 secrets in …". A pass cites what was searched, so there must be something. */
export function judgeSecrets(
  found: FoundSecret[],
  where: string,
  searched: Evidence[],
  doubts: Verdict[] = [],
): Verdict {
  const distinct = [...new Map(found.map((secret) => [JSON.stringify(secret.evidence), secret])).values()];
  const confirmed = distinct.filter(({ certainty }) => certainty === 'confirmed');
  const list = (secrets: FoundSecret[]): string => listSome([...new Set(secrets.map(describeSecret))]);
  if (confirmed.length > 0)
    return fail(`${count(confirmed.length, 'secret')} in ${where}: ${list(confirmed)}.`, ...confirmed);
  const unsure = `${count(distinct.length, 'value')} in ${where} may be secret: ${list(distinct)}.`;
  return allOf([
    ...(distinct.length > 0
      ? [undecided(unsure, 'a reference in its place, or a waiver if it is no secret', ...distinct)]
      : []),
    ...doubts,
    pass(`No secret stands in ${where}.`, ...searched),
  ]);
}
