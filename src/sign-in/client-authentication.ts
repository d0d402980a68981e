/** How a client with a secret proves itself at the token endpoint. */
import {
  type AuthorizationServerMetadata,
  type OAuthClientInformationMixed,
  OAuthError,
  type OAuthTokens,
  selectClientAuthMethod,
} from '@modelcontextprotocol/client';
import type { Secrets } from '../settings/secrets.ts';

interface Caller {
  clientInformation: OAuthClientInformationMixed;
  metadata: AuthorizationServerMetadata;
}

function formEncoded(text: string): string {
  return encodeURIComponent(text).replaceAll('%20', '+');
}

function isClientRefused(error: unknown): boolean {
  return error instanceof OAuthError && (error.code === 'invalid_client' || error.message.startsWith('HTTP 401'));
}

/**
 * RFC 6749 has the id and the secret form-encoded inside a Basic header, which the SDK leaves to us. Some issuers
 * never decode them, so one that refuses the encoded pair is asked once more: in the body if it takes that, else as is.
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
  return request({ clientInformation: { ...clientInformation, ...encoded }, metadata }).catch((error: unknown) => {
    if (!isClientRefused(error)) throw error;
    const inBody = methods.filter((method) => method === 'client_secret_post');
    return request({ clientInformation, metadata: { ...metadata, token_endpoint_auth_methods_supported: inBody } });
  });
}
