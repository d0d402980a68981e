import type { Exchange } from '../protocol/exchange.ts';
import { holdsCredential } from '../settings/credentials.ts';
import type { Target } from '../settings/target.ts';

/** Why a server served no request, and what the operator can do about it. */
export function explainNoContact(exchange: Exchange, target: Target): string {
  return `${exchange.label} got ${exchange.outcome}. ${adviceFor(exchange, target)}`;
}

function adviceFor({ status = 0, failure, headers }: Exchange, { credentials, endpoint }: Target): string {
  if (status === 401 || status === 403) {
    return holdsCredential(credentials)
      ? 'The server refused the credential: check that it is current and meant for this server.'
      : 'The server wants a credential: set TMAEGIS_TOKEN, sign in with --login, or name a token in the settings.';
  }
  if (failure?.kind === 'timeout') return 'Check that the server is up, or raise --timeout.';
  if (failure?.kind === 'limit') return 'The scanner reads no further than its limits.';
  if (endpoint?.kind === 'stdio') return 'Check that the command starts an MCP server on stdio.';
  if (/CERT|SELF_SIGNED|UNABLE_TO/.test(failure?.code ?? '')) {
    return 'Nothing is sent unless the certificate verifies; for a private CA, use --ca.';
  }
  if (failure) return 'Check the URL, and that the server is up.';
  if (status === 429) return 'The server is limiting our requests: try again later.';
  if (status >= 300 && status < 400) return 'Only 307 and 308 on the same origin are followed: scan the final URL.';
  if (/html/i.test(headers['content-type'] ?? ''))
    return 'That is a web page, perhaps a login: check the URL and the token.';
  return 'Check that the URL is the MCP endpoint.';
}
