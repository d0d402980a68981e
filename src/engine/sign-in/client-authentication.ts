/** How a client with a secret proves itself at the token endpoint. */
import {
  type AuthorizationServerMetadata,
  type OAuthClientInformationMixed,
  OAuthError,
  type OAuthTokens,
  selectClientAuthMethod,
} from '@modelcontextprotocol/client';
import type { Secrets } from '../../secrets/secrets.ts';

interface Caller {
  clientInformation: OAuthClientInformationMixed;
  metadata: AuthorizationServerMetadata;
}

function formEncoded(text: string): string {
  return encodeURIComponent(text).replaceAll('%20', '+');
}

/** Issuers have many words for a client that they do not know, so this lists the errors that are about something else. */
const ABOUT_THE_REQUEST =
  /^(?:invalid_(?:grant|scope|target)|unsupported_grant_type|server_error|temporarily_unavailable)$/;

function isClientRefused(error: unknown): boolean {
  return error instanceof OAuthError && (!ABOUT_THE_REQUEST.test(error.code) || error.message.startsWith('HTTP 401'));
}

/**
 * RFC 6749 has the id and the secret form-encoded inside a Basic header, which the SDK leaves to us. Some issuers
 * never decode them, so one that refuses the encoded pair is asked again: as is, and in the body if it takes that.
 */
export async function requestAsClient(
  { clientInformation, metadata }: Caller,
  secrets: Secrets,
  request: (caller: Caller) => Promise<OAuthTokens>,
): Promise<OAuthTokens> {
  const { client_id: id, client_secret: secret = '' } = clientInformation;
  const methods = metadata.token_endpoint_auth_methods_supported ?? [];
  const encoded = { client_id: formEncoded(id), client_secret: formEncoded(secret) };
  const isBasic = selectClientAuthMethod(clientInformation, methods) === 'client_secret_basic';
  if (!isBasic || (encoded.client_id === id && encoded.client_secret === secret))
    return request({ clientInformation, metadata });

  secrets.add(encoded.client_secret);
  const orWith = (method: string) => (error: unknown) => {
    const isOffered = method === 'client_secret_basic' || methods.includes(method);
    if (!isClientRefused(error) || !isOffered) throw error;
    return request({ clientInformation, metadata: { ...metadata, token_endpoint_auth_methods_supported: [method] } });
  };
  return request({ clientInformation: { ...clientInformation, ...encoded }, metadata })
    .catch(orWith('client_secret_basic'))
    .catch(orWith('client_secret_post'));
}
