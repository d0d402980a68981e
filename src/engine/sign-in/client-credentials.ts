import { ClientCredentialsProvider, fetchToken } from '@modelcontextprotocol/client';
import { requestAsClient } from './client-authentication.ts';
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
  const caller = { clientInformation: { client_id: clientId, client_secret: clientSecret }, metadata: issuer.metadata };
  const tokens = await requestAsClient(caller, attempt.target.secrets, ({ clientInformation: client, metadata }) => {
    const provider = new ClientCredentialsProvider({
      clientId: client.client_id,
      clientSecret: client.client_secret ?? '',
      expectedIssuer: metadata.issuer,
    });
    const { resource } = attempt;
    return fetchToken(provider, id, { metadata, resource, scope: scopes?.join(' '), fetchFn: issuer.fetchFn });
  });
  keepToken(tokens, issuer, attempt.target);
}
