import {
  type ConnectionOptions,
  checkServerIdentity,
  createSecureContext,
  rootCertificates,
  type SecureContext,
} from 'node:tls';
import type { Credentials } from '../settings/credentials.ts';

type Trust = Pick<Credentials, 'ca' | 'clientCertificate'>;

// Parsing the built-in CAs is slow, and a fleet often shares one private CA.
const contexts = new Map<string, SecureContext>();

export function secureContextFor(ca: Trust['ca'], client?: Trust['clientCertificate']): SecureContext {
  const key = [ca, client?.cert, client?.key].join();
  const context = contexts.get(key) ?? createSecureContext({ ca: ca && [...rootCertificates, ca], ...client });
  contexts.set(key, context);
  return context;
}

export function tlsOptionsFor(host: string, { ca, clientCertificate }: Trust): ConnectionOptions {
  return {
    // Left out, NODE_TLS_REJECT_UNAUTHORIZED would decide.
    rejectUnauthorized: true,
    secureContext: secureContextFor(ca, clientCertificate),
    // A probe's foreign Host header must not change the name that the certificate is checked against.
    checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate),
  };
}
