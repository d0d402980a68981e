import { constants } from 'node:crypto';
import { once } from 'node:events';
import { isIP } from 'node:net';
import { type ConnectionOptions, connect, type PeerCertificate, type TLSSocket } from 'node:tls';
import { type Evidence, hostOf, observed, portOf, rethrowIfOutOfDescriptors } from '../../../src/check.ts';

export interface Handshake {
  /** `local`: our own TLS library gave up, which says nothing about the server. */
  outcome: 'accepted' | 'refused' | 'local' | 'unanswered';
  protocol?: string;
  certificate?: PeerCertificate;
  /** Why the chain or the host name does not verify. */
  distrust?: string;
  evidence: Evidence;
}

/** Everything that our OpenSSL has. At its default security level it would not offer these versions at all. */
export function offeringOnly(version: 'TLSv1' | 'TLSv1.1'): ConnectionOptions {
  return {
    minVersion: version,
    maxVersion: version,
    ciphers: 'ALL:@SECLEVEL=0',
    minDHSize: 512,
    secureOptions: constants.SSL_OP_LEGACY_SERVER_CONNECT,
  };
}

/** Shakes hands and hangs up. Nothing is sent on the connection, so the certificate need not verify. */
export async function handshake(url: URL, options: ConnectionOptions, signal: AbortSignal): Promise<Handshake> {
  const [host, port] = [hostOf(url), portOf(url)];
  const label = options.maxVersion ? `handshake offering only ${options.maxVersion}` : 'TLS handshake';
  const cite = (seen: string): Evidence => ({ ...observed(`${label} → ${seen}`), at: new Date().toISOString() });
  let socket: TLSSocket | undefined;
  let [isConnected, hasKeys] = [false, false];
  try {
    signal.throwIfAborted();
    socket = connect({ host, port, servername: isIP(host) ? '' : host, rejectUnauthorized: false, ...options });
    socket.on('connect', () => (isConnected = true)).on('keylog', () => (hasKeys = true));
    socket.on('error', () => {});
    await once(socket, 'secureConnect', { signal });
    const protocol = socket.getProtocol() ?? undefined;
    const distrust = socket.authorized ? undefined : String(socket.authorizationError);
    const certificate = socket.getPeerCertificate();
    return { outcome: 'accepted', protocol, certificate, distrust, evidence: cite(`completed as ${protocol}`) };
  } catch (error) {
    if (signal.aborted) return { outcome: 'unanswered', evidence: cite('no answer in time') };
    rethrowIfOutOfDescriptors(error);
    const { code = 'an error' } = error as NodeJS.ErrnoException;
    if (!socket) return { outcome: 'local', evidence: cite(`not sent (${code})`) };
    // With keys agreed, the version was accepted; what is missing is a client certificate.
    if (hasKeys && options.maxVersion) return { outcome: 'accepted', evidence: cite(`keys agreed, then ${code}`) };
    // An alert, a reset, or a hello in another version came from the server. Any other error may be our own.
    const cause = /_ALERT_|^ECONNRESET$|^EPIPE$|^ERR_SSL_UNSUPPORTED_PROTOCOL$/.test(code) ? 'refused' : 'local';
    return { outcome: isConnected ? cause : 'unanswered', evidence: cite(code) };
  } finally {
    socket?.destroy();
  }
}
