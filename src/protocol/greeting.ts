import { isText } from '../json.ts';
import type { Connector } from './connector.ts';
import type { Exchange } from './exchange.ts';
import { isRateLimited } from './rate-limit.ts';
import { LEGACY_REVISIONS, MODERN } from './revisions.ts';
import type { Session } from './session.ts';

const [NEWEST_LEGACY] = LEGACY_REVISIONS;
/** Some legacy stdio servers never answer a method that they do not know. */
const STDIO_PATIENCE_MS = 2000;

/** How a server answered the opening of each era. */
export interface Greeting {
  /** In the server's newest era; undefined if it accepted neither opening. */
  session?: Session;
  discover: Exchange;
  /** Always tried: `supportedVersions` does not reveal a legacy side. */
  initialize: Exchange;
}

export function offersModern({ result }: Exchange): boolean {
  return Array.isArray(result?.supportedVersions) && result.supportedVersions.includes(MODERN);
}

export function agreedRevision({ result }: Exchange): string | undefined {
  return isText(result?.protocolVersion) ? result.protocolVersion : undefined;
}

/** No usable answer came: a timeout, a reset, a rate limit after retries, or a gateway that reached nothing. */
export function isUnanswered(exchange: Exchange): boolean {
  const { failure, status = 0 } = exchange;
  return failure !== undefined || isRateLimited(exchange) || (status >= 502 && status <= 504);
}

export function greet(connector: Connector): Promise<Greeting> {
  return connector.endpoint.kind === 'http' ? greetOverHttp(connector) : greetOverStdio(connector);
}

async function greetOverHttp(connector: Connector): Promise<Greeting> {
  const [modern, legacy] = await Promise.all([connector.open('streamable-http'), connector.open('streamable-http')]);
  const [discover, initialize] = await Promise.all([
    modern.send({ method: 'server/discover', marked: true }),
    legacy.offer(NEWEST_LEGACY, { marked: true }),
  ]);
  if (offersModern(discover)) return { session: modern, discover, initialize };
  // Without an answer to `server/discover`, a modern server would be graded as a legacy one.
  if (isUnanswered(discover)) return { discover, initialize };
  if (agreedRevision(initialize)) return legacy.confirm().then(() => ({ session: legacy, discover, initialize }));
  if (initialize.error || ![400, 404, 405].includes(initialize.status ?? 0)) return { discover, initialize };

  const streamed = await connector.open('http+sse');
  const handshake = await streamed.initialize(NEWEST_LEGACY, { marked: true });
  return agreedRevision(handshake) ? { session: streamed, discover, initialize: handshake } : { discover, initialize };
}

async function greetOverStdio(connector: Connector): Promise<Greeting> {
  const modern = await connector.open('stdio');
  const discovery = modern.hold({ method: 'server/discover', marked: true });
  const discover = discovery.exchange;
  // A server that is only slow to start still answers `server/discover` before the second process is up.
  if (!(await discovery.staysOpenFor(STDIO_PATIENCE_MS)) && !offersModern(discover)) await modern.close();

  const legacy = await connector.open('stdio');
  const initialize = await legacy.initialize(NEWEST_LEGACY, { marked: true });
  if (!initialize.failure) await discovery.staysOpenFor(STDIO_PATIENCE_MS / 4);
  discovery.end(initialize.failure);
  const session = offersModern(discover) ? modern : agreedRevision(initialize) ? legacy : undefined;
  for (const unused of [modern, legacy]) if (unused !== session) void unused.close();
  return { session, discover, initialize };
}
