import { constants } from 'node:crypto';
import { isIP } from 'node:net';
import type { ConnectionOptions, PeerCertificate } from 'node:tls';
import {
  type Evidence,
  hostOf,
  isOutOfDescriptors,
  observed,
  portOf,
  rethrowIfOutOfDescriptors,
  type Scan,
} from '../../../src/check.ts';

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

/** Shakes hands and hangs up. Nothing is sent on the connection, so the certificate need not verify. */
export async function handshake(url: URL, options: ConnectionOptions, patience: Patience): Promise<Handshake> {
  const { connect } = await import('node:tls');
  const [host, port] = [hostOf(url), portOf(url)];
  const label = options.maxVersion ? `handshake offering only ${options.maxVersion}` : 'TLS handshake';
  const cite = (seen: string): Evidence => ({ ...observed(`${label} → ${seen}`), at: new Date().toISOString() });
  const signal = AbortSignal.any([patience.signal, AbortSignal.timeout(patience.timeoutMs)]);
  const stop = new AbortController();
  return new Promise<Handshake>((resolve, reject) => {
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
    socket.on('error', (error: NodeJS.ErrnoException) => {
      const { code = 'an error' } = error;
      if (isOutOfDescriptors(error)) return reject(error);
      // With keys agreed, the version was accepted; what is missing is a client certificate.
      if (hasKeys && options.maxVersion) resolve({ outcome: 'accepted', evidence: cite(`keys agreed, then ${code}`) });
      else resolve({ outcome: isConnected ? causeOf(code) : 'unanswered', evidence: cite(code) });
    });
  })
    .catch((error: NodeJS.ErrnoException): Handshake => {
      rethrowIfOutOfDescriptors(error);
      return { outcome: 'local', evidence: cite(`not sent (${error.code})`) };
    })
    .finally(() => stop.abort());
}

/** An alert, a reset, or a hello in another version came from the server. Any other error may be our own. */
function causeOf(code: string): Handshake['outcome'] {
  return /_ALERT_|^ECONNRESET$|^EPIPE$|^ERR_SSL_UNSUPPORTED_PROTOCOL$/.test(code) ? 'refused' : 'local';
}
