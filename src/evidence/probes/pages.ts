/** A site that wants a cookie, or has a catch-all route, answers HTTP 200 with a page that is not the content. */
import { undecided, type Verdict } from '../../model/verdict.ts';
import type { Exchange } from '../../protocol/exchange.ts';

const NAMES_A_FILE = /[^/\s]\/[^/\s]+\.(?!html?\b|php\b|aspx?\b|jsp\b)[a-z][a-z\d]{1,4}(?:$|[?\s])/i;

export function isWebPage({ status = 0, headers }: Exchange): boolean {
  return status >= 200 && status < 300 && /^text\/html/i.test(headers['content-type'] ?? '');
}

/** Undefined unless a web page came where the URL names another kind of file. */
export function doubtAboutPage(fetched: Exchange, decidedBy: string): Verdict | undefined {
  if (!isWebPage(fetched) || !NAMES_A_FILE.test(fetched.label)) return undefined;
  return undecided(`${fetched.label} got a web page, which may be a login or an error page.`, decidedBy, fetched);
}
