import { checkServerIdentity, createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { isLoopback } from '../settings/addresses.ts';
import type { Credentials } from '../settings/credentials.ts';

const PROXY_VARIABLES = ['https_proxy', 'HTTPS_PROXY', 'http_proxy', 'HTTP_PROXY'];

export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

// Parsing the built-in CAs is slow, and a fleet often shares one private CA.
const contexts = new Map<string, SecureContext>();

export function secureContextFor(ca: string | undefined, client?: Credentials['clientCertificate']): SecureContext {
  const key = [ca, client?.cert, client?.key].join();
  const context = contexts.get(key) ?? createSecureContext({ ca: ca && [...rootCertificates, ca], ...client });
  contexts.set(key, context);
  return context;
}

/** Kept-alive connections to one origin, through the proxy that the environment names. */
export function createDispatcher(url: URL, ca?: string, client?: Credentials['clientCertificate']): Dispatcher {
  const isPlain = url.protocol === 'http:';
  const tls = isPlain
    ? {}
    : {
        secureContext: secureContextFor(ca, client),
        // A probe's foreign Host header must not change the name that the certificate is checked against.
        checkServerIdentity: (_: string, certificate: Parameters<typeof checkServerIdentity>[1]) =>
          checkServerIdentity(hostOf(url), certificate),
      };
  // Each flight has its own deadline.
  const options = { connect: { ...tls, timeout: 0 }, headersTimeout: 0, bodyTimeout: 0 };
  // Through a proxy, a token meant for loopback would cross the network in the clear.
  const isDirect = (isPlain && isLoopback(url)) || !PROXY_VARIABLES.some((name) => process.env[name]);
  return isDirect ? new Agent(options) : new EnvHttpProxyAgent({ ...options, requestTls: tls });
}
