/** Certificates and keys as they are exported, checked before any connection and handed on as PEM. */
import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { UsageError } from '../model/errors.ts';
import { decoderFor, readBytes } from './files.ts';

const PEM_START = '-----BEGIN ';
const PEM_CERTIFICATE = /-----BEGIN (?:TRUSTED |X509 )?CERTIFICATE-----[^-]*(?:-----END [A-Z\d ]+-----)?/g;
/** In hex: a sequence of any length that starts with the version 3. */
const PKCS_12 = /^30(?:80|81..|82....|83......)020103/;

// Parsing a bundle of CAs is slow, and a fleet often shares one.
const parsed = new Map<string, string>();

function refuseArchive(bytes: Buffer, path: string, role: string): void {
  if (!PKCS_12.test(bytes.toString('hex', 0, 8))) return;
  const fix = 'Convert it: openssl pkcs12 -in FILE -nodes -out FILE.pem';
  throw UsageError.at(path, undefined, `the ${role} is a PKCS#12 archive, and PEM is wanted. ${fix}`);
}

/** DER is no text, so no byte is refused. */
function textOf(bytes: Buffer): string {
  return decoderFor(bytes, false).decode(bytes);
}

function asPem(certificate: string | Buffer): string | undefined {
  try {
    return new X509Certificate(certificate).toString();
  } catch {
    return undefined;
  }
}

function certificatesIn(bytes: Buffer, path: string, role: string): string {
  refuseArchive(bytes, path, role);
  const text = textOf(bytes);
  const blocks = [...text.matchAll(PEM_CERTIFICATE)];
  const damaged = blocks.find(([block]) => !asPem(block));
  if (damaged) {
    const line = text.slice(0, damaged.index).split('\n').length;
    throw UsageError.at(path, line, `this PEM certificate of the ${role} is damaged. Export it again.`);
  }
  // A block that parses stays as written, with any trust settings in it.
  const pem = blocks.length > 0 ? `${blocks.map(([block]) => block).join('\n')}\n` : asPem(bytes);
  if (!pem) throw UsageError.at(path, undefined, `the ${role} holds no certificate in PEM or DER. Export it as PEM.`);
  return pem;
}

export async function readCertificates(path: string, role: string): Promise<string> {
  const bytes = await readBytes(path, role);
  const content = bytes.toString('latin1');
  const pem = parsed.get(content) ?? certificatesIn(bytes, path, role);
  parsed.set(content, pem);
  return pem;
}

async function readKey(path: string): Promise<KeyObject> {
  const role = 'client key';
  const bytes = await readBytes(path, role);
  refuseArchive(bytes, path, role);
  const text = textOf(bytes);
  try {
    return createPrivateKey(text.includes(PEM_START) ? text : { key: bytes, format: 'der', type: 'pkcs8' });
  } catch (error) {
    const isEncrypted = text.includes('ENCRYPTED') || (error as { code?: string }).code === 'ERR_MISSING_PASSPHRASE';
    const problem = isEncrypted ? 'is encrypted' : 'is damaged, or is no private key in PEM or PKCS#8 DER';
    const fix = 'Unencrypted PEM is wanted: openssl pkey -in FILE -out key.pem';
    throw UsageError.at(path, undefined, `the ${role} ${problem}. ${fix}`);
  }
}

type KeyPair = Record<'cert' | 'key', string>;

export async function readClientCertificate(paths: KeyPair): Promise<KeyPair> {
  const cert = await readCertificates(paths.cert, 'client certificate');
  const key = await readKey(paths.key);
  if (!new X509Certificate(cert).checkPrivateKey(key)) {
    const problem = `the client key does not belong to the first certificate in ${paths.cert}.`;
    throw UsageError.at(paths.key, undefined, problem);
  }
  return { cert, key: key.export({ type: 'pkcs8', format: 'pem' }).toString() };
}
