import { type Scan, source } from '../../define/source.ts';
import { errored, halt, INPUT, undecided } from '../../model/verdict.ts';
import type { Connector } from '../../protocol/connector.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import type { Endpoint, Target } from '../../settings/target.ts';
import { quoteStderr } from './contact-problem.ts';
import { refusals } from './refusal-controls.ts';

const DEFAULT_TIMEOUT_SECONDS = 10;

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
  const watcher = await scan.get(refusals);
  const connector = new Connector(endpoint, {
    timeoutMs: timeoutOf(scan.target),
    signal: scan.signal,
    retries: watcher.retries,
    credentials,
    secrets: scan.secrets,
    trustedOrigins: named.flatMap((url) => (url ? [new URL(url).origin] : [])),
    allowPlaintextToken,
    callableTools: active ? Object.values(settings.tools ?? {}).map(({ name }) => name) : [],
    record(exchange) {
      exchanges.push(exchange);
      watcher.notice(exchange);
      const { failure } = exchange;
      // Before contact is made, the same goes into the server's problem.
      if (failure?.stderr && scan.facts.contact === 'answered')
        scan.note(`A run of the server failed during the scan: ${failure.message}.${quoteStderr(failure.stderr)}`);
      scan.trace(() => `${exchange.evidence.summary} in ${Date.now() - exchange.sentAt} ms`);
    },
  });
  scan.onEnd(() => connector.close());
  return { connector, exchanges };
}
