import { ClientCredentialsProvider, fetchToken } from '@modelcontextprotocol/client';
import { type Attempt, keepToken, readIssuer } from './issuer.ts';

interface Client {
  issuer: string;
  clientId: string;
  clientSecret: string;
  scopes?: string[];
}

/** The server has no say in this: the settings name the issuer, the scopes and the resource. */
export async function signInAsClient(
  { issuer: id, clientId, clientSecret, scopes }: Client,
  attempt: Attempt,
): Promise<void> {
  const issuer = await readIssuer(id, attempt);
  const { metadata, fetchFn } = issuer;
  const provider = new ClientCredentialsProvider({ clientId, clientSecret, expectedIssuer: metadata.issuer });
  const tokens = await fetchToken(provider, id, {
    metadata,
    resource: attempt.resource,
    scope: scopes?.join(' '),
    fetchFn,
  });
  keepToken(tokens, issuer, attempt.target);
}
