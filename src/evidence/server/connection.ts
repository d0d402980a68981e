/** How the server is reached, and what the operator can do when it is not. */
import { type Scan, source } from '../../define/source.ts';
import { isOutOfDescriptors } from '../../model/errors.ts';
import { dig } from '../../model/json.ts';
import { errored, halt, INPUT, undecided } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import { challengesIn, missingScopes } from '../../protocol/challenge.ts';
import type { Connector } from '../../protocol/connector.ts';
import type { Exchange, Failure } from '../../protocol/exchange.ts';
import { adviceOnRoute, NOT_THE_SERVER } from '../../protocol/failure.ts';
import { isRateLimited } from '../../protocol/replies.ts';
import type { ConnectionContext } from '../../protocol/transport.ts';
import { holdsCredential } from '../../settings/credentials.ts';
import type { Endpoint, Target } from '../../settings/target.ts';
import { payloadOf } from '../auth/identities.ts';
import { refusals } from './refusal-controls.ts';

const DEFAULT_TIMEOUT_SECONDS = 10;
const CHECK_COMMAND =
  'Check that the command starts an MCP server on stdio, and pass any variable that it needs with --env.';

/** Milliseconds per request. */
export function timeoutOf({ settings }: Target): number {
  return (settings.timeout ?? DEFAULT_TIMEOUT_SECONDS) * 1000;
}

export interface Connection {
  connector: Connector;
  /** Every exchange that has ended so far. */
  exchanges: readonly Exchange[];
}

/** Ends the scan of a server that served nothing, with what to do about it. */
export function giveUp(scan: Scan, problem: string, ...exchanges: Exchange[]): never {
  Object.assign(scan.facts, { contact: 'failed', problem });
  return halt(errored('The server served no request.', ...exchanges));
}

/** A source of the `start` phase may set this, to follow every process that the scan starts. */
export const processHook = source({ phase: 'start', collect: (): Pick<ConnectionContext, 'watchProcess'> => ({}) });

/** The means to reach the server. Checks want `server`, which has also seen it serve a request. */
export const connection = source({
  async collect(_, scan): Promise<Connection> {
    const { endpoint, isConfigOnly } = scan.target;
    if (isConfigOnly)
      halt(undecided('A server from a client config is judged from its files and not contacted.', INPUT.url));
    if (!endpoint) halt(undecided('No endpoint is known, so nothing was probed.', INPUT.url));
    if (endpoint.kind === 'stdio' && !endpoint.mayLaunch) {
      giveUp(scan, 'The server is a command found in a file, so it was not started. Review it, then add --launch.');
    }
    const signInProblem = await scan.target.credentials.signIn?.(scan.endsAt);
    if (signInProblem) giveUp(scan, signInProblem);
    return connect(endpoint, scan);
  },
});

/** Connects to any endpoint under this scan's rules, and closes it all when the scan ends. */
export async function connect(
  endpoint: Endpoint,
  scan: Scan,
  credentials = scan.target.credentials,
): Promise<Connection> {
  const { settings, active, allowPlaintextToken } = scan.target;
  const named = [endpoint.kind === 'http' ? endpoint.url : undefined, settings.probe?.backendUrl];
  const exchanges: Exchange[] = [];
  // Loaded here, so that a scan of files alone does not pay for the HTTP client.
  const { Connector } = await import('../../protocol/connector.ts');
  const { watcher, hook } = await scan.gather({ watcher: refusals, hook: processHook });
  const connector = new Connector(endpoint, {
    timeoutMs: timeoutOf(scan.target),
    signal: scan.signal,
    retries: watcher.retries,
    credentials,
    secrets: scan.secrets,
    trustedOrigins: named.flatMap((url) => (url ? [new URL(url).origin] : [])),
    allowPlaintextToken,
    callableTools: active ? Object.values(settings.tools ?? {}).map(({ name }) => name) : [],
    watchProcess: hook.watchProcess,
    record(exchange) {
      exchanges.push(exchange);
      watcher.notice(exchange);
      const { failure } = exchange;
      // Before contact is made, the same goes into the server's problem.
      if (failure?.stderr && scan.facts.contact === 'answered')
        scan.note(`A run of the server failed during the scan: ${failure.message}.${quoteStderr(failure.stderr)}`);
      scan.trace(() => `${exchange.evidence.summary} in ${Math.max(0, Date.now() - exchange.sentAt)} ms`);
    },
  });
  scan.onEnd(() => connector.close());
  return { connector, exchanges };
}

/** Why a server served no request, and what the operator can do about it. */
export function explainNoContact(exchange: Exchange, target: Target): string {
  return `${exchange.description}. ${adviceFor(exchange, target)}${quoteStderr(exchange.failure?.stderr)}`;
}

/** A sentence to append, or nothing. */
function quoteStderr(lines: string[] = []): string {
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
