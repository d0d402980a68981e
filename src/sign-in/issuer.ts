/** What both ways of signing in share: the issuer's metadata, the resource to ask for, and keeping the token. */
import {
  type AuthorizationServerMetadata,
  discoverAuthorizationServerMetadata,
  type OAuthTokens,
} from '@modelcontextprotocol/client';
import { DEFAULT_TIMEOUT_SECONDS } from '../evidence/connection.ts';
import type { Target } from '../settings/target.ts';
import { quote } from '../words.ts';
import { type Fetch, guardedFetch } from './guarded-fetch.ts';

/** One sign-in to one HTTP server. */
export interface Attempt {
  target: Target;
  url: URL;
  /** Never taken from the server unchecked: it could name another service, and would then be handed that one's token. */
  resource: string;
  clientSecret?: string;
  interrupt: AbortSignal;
}

export interface Issuer {
  id: string;
  metadata: AuthorizationServerMetadata;
  /** Where its endpoints may be. */
  origins: string[];
  fetchFn: Fetch;
}

export function fetchWithin(origins: string[], { target, interrupt }: Attempt): Fetch {
  return guardedFetch(target, origins, (target.settings.timeout ?? DEFAULT_TIMEOUT_SECONDS) * 1000, interrupt);
}

export async function readIssuer(id: string, attempt: Attempt): Promise<Issuer> {
  const origins = [id, ...(attempt.target.settings.signIn?.origins ?? [])].map((url) => new URL(url).origin);
  const fetchFn = fetchWithin(origins, attempt);
  const metadata = await discoverAuthorizationServerMetadata(id, { fetchFn });
  if (!metadata) throw new Error(`${quote(id)} publishes no OAuth metadata`);
  // The SDK leaves a secret unencoded in a Basic header, where some issuers decode it and others do not.
  const methods = metadata.token_endpoint_auth_methods_supported;
  if (/[+%]/.test(attempt.clientSecret ?? '') && methods?.includes('client_secret_post')) {
    metadata.token_endpoint_auth_methods_supported = ['client_secret_post'];
  }
  return { id, metadata, origins, fetchFn };
}

/** Makes the access token the first identity's. It lives in this process and nowhere else. */
export function keepToken(tokens: OAuthTokens, { metadata }: Issuer, { credentials, secrets }: Target): void {
  for (const token of [tokens.access_token, tokens.refresh_token, tokens.id_token]) secrets.add(token ?? '');
  if (!/^bearer$/i.test(tokens.token_type) || !/^[\x21-\x7e]+$/.test(tokens.access_token)) {
    throw new Error('the issuer gave no bearer token');
  }
  credentials.tokens.token = tokens.access_token;
  credentials.grant = { issuer: metadata.issuer, lifetime: tokens.expires_in, scope: tokens.scope };
}
