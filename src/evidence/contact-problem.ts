import { dig } from '../json.ts';
import { bearerChallenge } from '../protocol/challenge.ts';
import type { Exchange } from '../protocol/exchange.ts';
import { isRateLimited } from '../protocol/rate-limit.ts';
import { holdsCredential } from '../settings/credentials.ts';
import type { Target } from '../settings/target.ts';
import { quote } from '../words.ts';
import { payloadOf } from './identities.ts';

/** Why a server served no request, and what the operator can do about it. */
export function explainNoContact(exchange: Exchange, target: Target): string {
  return `${exchange.label} got ${exchange.outcome}. ${adviceFor(exchange, target)}`;
}

function howToAuthenticate(exchange: Exchange, { credentials }: Target): string {
  const challenge = bearerChallenge(exchange);
  if (!holdsCredential(credentials)) {
    return challenge || exchange.headers['www-authenticate'] === undefined
      ? 'The server wants a credential: set TMAEGIS_TOKEN, sign in with --login, or add signIn to the settings for client credentials.'
      : 'The server wants a credential that is not a bearer token: name it under headers in the settings.';
  }
  const scope = challenge?.get('scope');
  if (challenge?.get('error') === 'insufficient_scope') {
    return `The token lacks a scope${scope ? `: the server asks for ${quote(scope)}` : ''}. Get one that has it.`;
  }
  const expiry = dig(payloadOf(credentials.tokens.token ?? ''), 'exp');
  return typeof expiry === 'number' && expiry * 1000 <= exchange.sentAt
    ? 'The token has expired: get a new one, or sign in with --login.'
    : 'The server refused the credential: check that it is current and meant for this server.';
}

function adviceFor(exchange: Exchange, target: Target): string {
  const { status = 0, failure, headers } = exchange;
  if (status === 401 || status === 403) return howToAuthenticate(exchange, target);
  if (failure?.kind === 'timeout') {
    const limit = failure.message.includes('deadline') ? 'deadline in the settings' : '--timeout';
    return `Check that the server is up, or raise ${limit}.`;
  }
  if (failure?.kind === 'limit') return 'The scanner reads no further than its limits.';
  if (target.endpoint?.kind === 'stdio') return 'Check that the command starts an MCP server on stdio.';
  if (failure?.code?.endsWith('CERTIFICATE_REQUIRED'))
    return 'The server wants mutual TLS: set clientCertificate in the settings.';
  if (/CERT|SELF_SIGNED|UNABLE_TO/.test(failure?.code ?? '')) {
    return 'Nothing is sent unless the certificate verifies; for a private CA, use --ca.';
  }
  if (failure) return 'Check the URL, and that the server is up.';
  if (isRateLimited(exchange)) return 'The server is limiting our requests: try again later.';
  if (status >= 300 && status < 400) return 'Only 307 and 308 on the same origin are followed: scan the final URL.';
  if (/html/i.test(headers['content-type'] ?? ''))
    return 'That is a web page, perhaps a login: check the URL and the token.';
  return 'Check that the URL is the MCP endpoint.';
}
