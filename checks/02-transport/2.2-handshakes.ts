import { constants } from 'node:crypto';
import { isIP } from 'node:net';
import type { ConnectionOptions, PeerCertificate } from 'node:tls';
import { observed, type Scan } from '../../src/check.ts';
import type { Evidence } from '../../src/report/model.ts';

export type OldVersion = 'TLSv1' | 'TLSv1.1';

export interface Handshake {
  /** `local`: our own TLS library gave up, which says nothing about the server. */
  outcome: 'accepted' | 'refused' | 'local' | 'unanswered';
  protocol?: string;
  certificate?: PeerCertificate;
  /** Why the chain or the host name does not verify. */
  distrust?: string;
  evidence: Evidence;
}

interface Patience {
  timeoutMs: number;
  signal: Scan['signal'];
}

/** Everything that our OpenSSL has. At its default security level it would not offer these versions at all. */
export function offeringOnly(version: OldVersion): ConnectionOptions {
  return {
    minVersion: version,
    maxVersion: version,
    ciphers: 'ALL:@SECLEVEL=0',
    minDHSize: 512,
    secureOptions: constants.SSL_OP_LEGACY_SERVER_CONNECT,
  };
}

export function addressOf(url: URL): { host: string; port: number } {
  return {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port || (url.protocol === 'https:' ? 443 : 80)),
  };
}

/** Shakes hands and hangs up. Nothing is sent on the connection, so the certificate need not verify. */
export async function handshake(url: URL, options: ConnectionOptions, patience: Patience): Promise<Handshake> {
  const { connect } = await import('node:tls');
  const { host, port } = addressOf(url);
  const label = options.maxVersion ? `handshake offering only ${options.maxVersion}` : 'TLS handshake';
  const cite = (seen: string): Evidence => ({ ...observed(`${label} → ${seen}`), at: new Date().toISOString() });
  const signal = AbortSignal.any([patience.signal, AbortSignal.timeout(patience.timeoutMs)]);
  const stop = new AbortController();
  return new Promise<Handshake>((resolve) => {
    let [isConnected, hasKeys] = [false, false];
    const giveUp = (): void => resolve({ outcome: 'unanswered', evidence: cite('no answer in time') });
    if (signal.aborted) return giveUp();
    signal.addEventListener('abort', giveUp, { signal: stop.signal });
    const socket = connect({ host, port, servername: isIP(host) ? '' : host, rejectUnauthorized: false, ...options });
    stop.signal.addEventListener('abort', () => socket.destroy());
    socket.on('connect', () => (isConnected = true)).on('keylog', () => (hasKeys = true));
    socket.on('secureConnect', () => {
      const protocol = socket.getProtocol() ?? undefined;
      const distrust = socket.authorized ? undefined : String(socket.authorizationError);
      const certificate = socket.getPeerCertificate();
      resolve({ outcome: 'accepted', protocol, certificate, distrust, evidence: cite(`completed as ${protocol}`) });
    });
    socket.on('error', ({ code = 'an error' }: NodeJS.ErrnoException) => {
      // With keys agreed, the version was accepted; what is missing is a client certificate.
      if (hasKeys && options.maxVersion) resolve({ outcome: 'accepted', evidence: cite(`keys agreed, then ${code}`) });
      else resolve({ outcome: isConnected ? causeOf(code) : 'unanswered', evidence: cite(code) });
    });
  })
    .catch(({ code }: NodeJS.ErrnoException): Handshake => ({ outcome: 'local', evidence: cite(`not sent (${code})`) }))
    .finally(() => stop.abort());
}

/** An alert, a reset, or a hello in another version came from the server. Any other error may be our own. */
function causeOf(code: string): Handshake['outcome'] {
  return /_ALERT_|^ECONNRESET$|^EPIPE$|^ERR_SSL_UNSUPPORTED_PROTOCOL$/.test(code) ? 'refused' : 'local';
}

/** Whether the environment sends requests for this URL through a proxy, as the HTTP client reads it. */
export function isProxied(url: URL, env: NodeJS.ProcessEnv): boolean {
  if (!['https_proxy', 'HTTPS_PROXY', 'http_proxy', 'HTTP_PROXY'].some((name) => env[name])) return false;
  return !(env.no_proxy ?? env.NO_PROXY ?? '').split(/[,\s]+/).some((entry) => {
    const [, name = '', port] = /^(?:\*?\.)?(.*?)(?::(\d+))?$/.exec(entry.toLowerCase()) ?? [];
    const isHost = name !== '' && `.${url.hostname}`.endsWith(`.${name}`);
    return entry === '*' || (isHost && (port === undefined || Number(port) === addressOf(url).port));
  });
}
