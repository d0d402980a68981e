/** What the accepted tokens say, and whether they are meant for this server. */
import type { Attempt } from '../define/source.ts';
import { audiencesOf, type Claims, READABLE_CLAIMS } from '../evidence/auth/claims.ts';
import { canonicalUri, isThisServer } from '../evidence/auth/names.ts';
import { fail, INPUT, pass, undecided, type Verdict } from '../model/verdict.ts';
import { listSome, quote } from '../model/words.ts';
import { parseHttpUrl } from '../readers/urls.ts';
import type { Target } from '../settings/target.ts';
import { judgeEach } from './items.ts';

/** A flaw in any token that the server accepts is a flaw of the server. */
export function judgeClaims(accepted: readonly Attempt<Claims>[], judge: (claims: Claims) => Verdict): Verdict {
  return judgeEach(accepted, ({ value, halted }) => halted ?? judge(value), { noun: 'accepted token', unread: [] });
}

export function judgeAudience({ values, isJwt, cited }: Claims, scanned: Target): Verdict {
  const audiences = audiencesOf(values);
  const ours = audiences.find((name) => isThisServer(name, scanned));
  if (ours) return pass(`The accepted token is for ${quote(ours)}.`, ...cited);
  if (audiences.length === 0 && isJwt) return fail('The server accepted a JWT that names no audience.', ...cited);
  if (audiences.length === 0)
    return undecided('The token is opaque, and its audience is not stated.', READABLE_CLAIMS, ...cited);
  const named = `The accepted token is for ${listSome(audiences.map(quote))}`;
  const canonical = canonicalUri(scanned);
  if (!canonical) return undecided(`${named}, which is not the scanned URL.`, INPUT.inBaseline('resource'), ...cited);
  return audiences.every((name) => parseHttpUrl(name))
    ? fail(`${named}, not for ${quote(canonical)}.`, ...cited)
    : undecided(`${named}, which may be an alias of this server.`, INPUT.inBaseline('resourceAliases'), ...cited);
}
