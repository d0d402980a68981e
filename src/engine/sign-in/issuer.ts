/** What both ways of signing in share: the issuer's metadata, the resource to ask for, and keeping the token. */
import type { AuthorizationServerMetadata, OAuthTokens } from '@modelcontextprotocol/client';
import { issuerMetadataUrls } from '../../evidence/auth/metadata-urls.ts';
import { timeoutOf } from '../../evidence/server/connection.ts';
import { quote } from '../../model/words.ts';
import type { Retries } from '../../protocol/retry.ts';
import { parseHttpUrl } from '../../readers/urls.ts';
import type { Target } from '../../settings/target.ts';
import { type Fetch, guardedFetch, withRetries } from './guarded-fetch.ts';
import { firstDocument, textsIn } from './metadata.ts';

/** One sign-in to one HTTP server. */
export interface Attempt {
  target: Target;
  url: URL;
  /** Never taken from the server unchecked: it could name another service, and would then be handed that one's token. */
  resource: string;
  clientSecret?: string;
  interrupt: AbortSignal;
  retries: Retries;
}

export interface Issuer {
  id: string;
  metadata: AuthorizationServerMetadata;
  /** Where its endpoints may be. */
  origins: string[];
  fetchFn: Fetch;
}

export function fetchWithin(origins: string[], { target, interrupt, retries }: Attempt): Fetch {
  return withRetries(guardedFetch(target, origins, timeoutOf(target), interrupt), retries, interrupt);
}

export async function readIssuer(id: string, attempt: Attempt): Promise<Issuer> {
  const origins = [id, ...(attempt.target.settings.signIn?.origins ?? [])].map((url) => new URL(url).origin);
  const fetchFn = fetchWithin(origins, attempt);
  const document = await firstDocument(issuerMetadataUrls(new URL(id)), 'issuer', fetchFn);
  if (!document) throw new Error(`${quote(id)} publishes no OAuth metadata`);
  const issuer = String(document.issuer);
  if (issuer !== id && `${issuer}/` !== id)
    throw new Error(`issuer mismatch: the metadata of ${quote(id)} names ${quote(issuer)}`);
  const endpoint = (name: string): string => parseHttpUrl(String(document[`${name}_endpoint`]))?.href ?? '';
  if (!endpoint('token')) throw new Error(`the metadata of ${quote(id)} names no token_endpoint`);
  const metadata = {
    issuer,
    token_endpoint: endpoint('token'),
    // Empty for an issuer that serves only other services.
    authorization_endpoint: endpoint('authorization'),
    registration_endpoint: endpoint('registration'),
    response_types_supported: textsIn(document.response_types_supported) ?? ['code'],
    code_challenge_methods_supported: textsIn(document.code_challenge_methods_supported),
    token_endpoint_auth_methods_supported: textsIn(document.token_endpoint_auth_methods_supported),
    authorization_response_iss_parameter_supported: document.authorization_response_iss_parameter_supported === true,
  };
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
