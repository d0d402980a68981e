import { UsageError } from '../model/errors.ts';
import { isObject, type JsonObject } from '../model/json.ts';
import { readCertificates, readClientCertificate } from '../readers/certificates.ts';
import type { Document } from '../readers/document.ts';
import { readTextFile } from '../readers/files.ts';
import { isUnexpanded, variableIn } from '../readers/placeholders.ts';
import { isCredentialHeader } from '../secrets/literals.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Settings } from './schema.ts';

const TOKEN_KEYS = [
  'token',
  'otherToken',
  'expiredToken',
  'revokedToken',
  'wrongAudienceToken',
  'lowScopeToken',
] as const;

export type TokenKey = (typeof TOKEN_KEYS)[number];
export type CredentialName = NonNullable<Settings['token']>;

export interface Credentials {
  tokens: Partial<Record<TokenKey, string>>;
  /** Headers that hold a credential. An anonymous probe goes without them. */
  secretHeaders: Record<string, string>;
  plainHeaders: Record<string, string>;
  ca?: string;
  clientCertificate?: { cert: string; key: string };
  /** What the issuer says of `tokens.token`, as the operator saved it. */
  introspection?: Document & { value: JsonObject };
  /** What the issuer said of `tokens.token` at the sign-in. */
  grant?: { issuer: string; lifetime?: number; scope?: string };
  /** Gets `tokens.token` from an issuer, once. It resolves to the reason if that failed. */
  signIn?(this: void, endsAt: number): Promise<string | undefined>;
}

export interface CredentialContext {
  env: NodeJS.ProcessEnv;
  secrets: Secrets;
}

/** The text of the variable or the file that the settings name. `role` names it in messages. */
export async function readNamedValue(name: CredentialName, role: string, env: NodeJS.ProcessEnv): Promise<string> {
  const place = name.env ?? name.file ?? '';
  if (name.env !== undefined) {
    // A token pasted in place of the variable's name must not be printed back.
    if (!/^[A-Za-z_]\w*$/.test(place)) {
      const other = isUnexpanded(place) ? `without $, % or braces: { env: ${variableIn(place)} }` : 'not its value';
      throw new UsageError(`${role}: "env" takes the name of a variable, ${other}.`);
    }
  }
  const written = name.env === undefined ? (await readTextFile(place, `file for ${role}`)).text : env[place];
  if (written === undefined) throw new UsageError(`${place} is not set, but the settings name it for ${role}.`);
  return name.env === undefined ? written.trim() : written;
}

/** Reads a credential and registers it for redaction. */
export async function readCredential(name: CredentialName, role: string, context: CredentialContext): Promise<string> {
  const place = name.env ?? name.file ?? '';
  const value = (await readNamedValue(name, role, context.env)).trim();
  if (value === '') throw new UsageError(`${place} is empty. Give it the ${role}, or leave it unset.`);
  if (isUnexpanded(value.replace(/^Bearer +/i, ''))) {
    throw new UsageError(`${place} holds a variable that was never filled in. Give it the ${role} itself.`);
  }
  context.secrets.add(value);
  if (/[^\x20-\x7e]/.test(value)) {
    throw new UsageError(`${place} holds a line break or another character that a header cannot carry.`);
  }
  return value;
}

async function readIntrospection(path: string): Promise<Credentials['introspection']> {
  const document = await (await import('../readers/document.ts')).readDocument(path, 'introspection result');
  const { value } = document;
  if (isObject(value) && typeof value.active === 'boolean') return Object.assign(document, { value });
  throw UsageError.at(path, undefined, 'this is no introspection result: it needs "active": true.');
}

export async function readCredentials(settings: Settings, context: CredentialContext): Promise<Credentials> {
  const credentials: Credentials = { tokens: {}, secretHeaders: {}, plainHeaders: {} };
  for (const key of TOKEN_KEYS) {
    const name = settings[key];
    if (name) credentials.tokens[key] = (await readCredential(name, key, context)).replace(/^Bearer +/i, '');
  }
  for (const [written, value] of Object.entries(settings.headers ?? {})) {
    const header = written.toLowerCase();
    if (typeof value !== 'string') {
      credentials.secretHeaders[header] = await readCredential(value, `header ${written}`, context);
    } else if (isCredentialHeader(header)) {
      context.secrets.add(value);
      credentials.secretHeaders[header] = value;
    } else {
      credentials.plainHeaders[header] = value;
    }
  }
  if (settings.introspection) credentials.introspection = await readIntrospection(settings.introspection);
  const { ca, clientCertificate } = settings;
  if (ca) credentials.ca = await readCertificates(ca, 'CA file');
  if (clientCertificate) credentials.clientCertificate = await readClientCertificate(clientCertificate);
  return credentials;
}

export function holdsCredential({ tokens, secretHeaders, clientCertificate, signIn }: Credentials): boolean {
  return Object.keys({ ...tokens, ...secretHeaders }).length > 0 || (clientCertificate ?? signIn) !== undefined;
}
