import { isOutOfDescriptors } from '../../model/errors.ts';
import { dig } from '../../model/json.ts';
import { quote } from '../../model/words.ts';
import { challengesIn, missingScopes } from '../../protocol/challenge.ts';
import type { Exchange, Failure } from '../../protocol/exchange.ts';
import { adviceOnRoute, NOT_THE_SERVER } from '../../protocol/failure.ts';
import { isRateLimited } from '../../protocol/replies.ts';
import { holdsCredential } from '../../settings/credentials.ts';
import type { Target } from '../../settings/target.ts';
import { payloadOf } from '../auth/identities.ts';

const CHECK_COMMAND =
  'Check that the command starts an MCP server on stdio, and pass any variable that it needs with --env.';

/** Why a server served no request, and what the operator can do about it. */
export function explainNoContact(exchange: Exchange, target: Target): string {
  return `${exchange.description}. ${adviceFor(exchange, target)}${quoteStderr(exchange.failure?.stderr)}`;
}

/** A sentence to append, or nothing. */
export function quoteStderr(lines: string[] = []): string {
  return lines.length > 0 ? ` Its stderr ended with: ${lines.map((line) => `"${line}"`).join(' ')}` : '';
}

function howToAuthenticate(exchange: Exchange, { credentials }: Target): string {
  if (!holdsCredential(credentials)) {
    const schemes = challengesIn(exchange).map(({ scheme }) => scheme);
    return schemes.length === 0 || schemes.includes('bearer')
      ? 'The server wants a credential: set TMAEGIS_TOKEN, sign in with --login, or add signIn to the settings for client credentials.'
      : 'The server wants a credential that is not a bearer token: name it under headers in the settings.';
  }
  const scope = missingScopes(exchange)?.join(' ');
  if (scope !== undefined) {
    return `The token lacks a scope${scope ? `: the server asks for ${quote(scope)}` : ''}. Get one that has it.`;
  }
  const expiry = dig(payloadOf(credentials.tokens.token ?? ''), 'exp');
  return typeof expiry === 'number' && expiry * 1000 <= exchange.sentAt
    ? 'The token has expired: get a new one, or sign in with --login.'
    : 'The server refused the credential: check that it is current and meant for this server.';
}

function adviceOnFailure(failure: Failure, { endpoint }: Target): string {
  if (failure.kind === 'limit') return 'The scanner reads no further than its limits.';
  if (isOutOfDescriptors(failure)) return NOT_THE_SERVER;
  if (failure.code?.endsWith('CERTIFICATE_REQUIRED'))
    return 'The server wants mutual TLS: set clientCertificate in the settings.';
  const onRoute = endpoint?.kind === 'http' ? adviceOnRoute(failure, endpoint.url) : undefined;
  if (failure.kind === 'timeout') {
    const limit = failure.message.includes('deadline') ? 'deadline in the settings' : '--timeout';
    return `Check that the server is up, or raise ${limit}.${onRoute ? ` ${onRoute}` : ''}`;
  }
  return endpoint?.kind === 'stdio' ? CHECK_COMMAND : (onRoute ?? 'Check the URL, and that the server is up.');
}

function adviceFor(exchange: Exchange, target: Target): string {
  const { status = 0, failure, headers } = exchange;
  if (status === 401 || status === 403) return howToAuthenticate(exchange, target);
  if (failure) return adviceOnFailure(failure, target);
  if (target.endpoint?.kind === 'stdio') return CHECK_COMMAND;
  if (status === 407)
    return 'That is a proxy on the way, which wants a password: name both in HTTPS_PROXY or HTTP_PROXY.';
  if (isRateLimited(exchange)) return 'The server is limiting our requests: try again later.';
  if (status >= 500) return 'The server, or a gateway before it, is failing: see its log, and try again.';
  if (status >= 300 && status < 400) return 'Only 307 and 308 on the same origin are followed: scan the final URL.';
  if (/html/i.test(headers['content-type'] ?? ''))
    return 'That is a web page, perhaps a login: check the URL and the token.';
  return 'Check that the URL is the MCP endpoint.';
}
