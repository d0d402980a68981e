/** `--login`: the authorization code flow with PKCE, through the user's browser. */

import { spawn } from 'node:child_process';
import {
  exchangeAuthorization,
  type OAuthClientInformationMixed,
  registerClient,
  startAuthorization,
} from '@modelcontextprotocol/client';
import { requestAsClient } from '../../engine/sign-in/client-authentication.ts';
import { requireSafe } from '../../engine/sign-in/guarded-fetch.ts';
import { type Attempt, fetchWithin, type Issuer, keepToken, readIssuer } from '../../engine/sign-in/issuer.ts';
import { firstDocument, textsIn } from '../../engine/sign-in/metadata.ts';
import { identifierOf, MAX_CHALLENGED, resourceMetadataUrls } from '../../evidence/auth/metadata-urls.ts';
import { approvedIssuers, canonicalUri, isParentResource, isSameResource } from '../../evidence/auth/names.ts';
import { isText } from '../../model/json.ts';
import { PRODUCT } from '../../model/product.ts';
import { listSome, quote } from '../../model/words.ts';
import { modernMeta, newId } from '../../protocol/call.ts';
import { tokenChallenges, valuesOf } from '../../protocol/challenge.ts';
import { MODERN } from '../../protocol/revisions.ts';
import { parseHttpUrl } from '../../readers/urls.ts';
import { approvedEntry } from '../../settings/approval.ts';
import type { Context } from '../context.ts';
import { listenForCallback } from './callback.ts';

const OPENERS: Partial<Record<NodeJS.Platform, string[]>> = {
  darwin: ['open'],
  win32: ['rundll32', 'url.dll,FileProtocolHandler'],
};

/** What the server asks of clients. */
interface Advice {
  issuers: string[];
  scope?: string;
  resource?: string;
}

async function askServer(attempt: Attempt): Promise<Advice> {
  const { url, target } = attempt;
  const origins = [url, ...approvedIssuers(target)].flatMap((name) => parseHttpUrl(String(name))?.origin ?? []);
  const fetchFn = fetchWithin(origins, attempt);
  const method = 'server/discover';
  const refusal = await fetchFn(url, {
    method: 'POST',
    headers: {
      ...target.credentials.plainHeaders,
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      'mcp-protocol-version': MODERN,
      'mcp-method': method,
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: newId(), method, params: { _meta: modernMeta(MODERN, { method }) } }),
  });
  const challenges = tokenChallenges({ headers: Object.fromEntries(refusal.headers) });
  const named = valuesOf('resource_metadata', challenges)
    .flatMap((uri) => parseHttpUrl(uri) ?? [])
    .filter(({ origin }) => origins.includes(origin))
    .slice(0, MAX_CHALLENGED);
  const metadata = await firstDocument([...named, ...resourceMetadataUrls(url).all], 'resource', fetchFn).catch(
    (error: unknown) => {
      // The challenge's scope is of use without it, if the settings name the issuer.
      if (!target.settings.signIn) throw error;
      return undefined;
    },
  );
  return {
    issuers: textsIn(metadata?.authorization_servers) ?? [],
    scope: valuesOf('scope', challenges)[0] ?? textsIn(metadata?.scopes_supported)?.join(' '),
    resource: metadata && String(metadata.resource),
  };
}

function chooseIssuer({ issuers }: Advice, { target, url }: Attempt): string {
  const approved = approvedEntry(target)?.issuers;
  const chosen =
    target.settings.signIn?.issuer ??
    issuers.find((issuer) => (approved ? approved.includes(issuer) : parseHttpUrl(issuer)?.origin === url.origin));
  if (chosen) return chosen;
  if (issuers.length === 0) throw new Error('the server names no issuer. Name it as signIn.issuer in the settings');
  throw new Error(
    `the server wants a sign-in at ${listSome(issuers.map(quote))}. If you trust that issuer, name it as signIn.issuer in the settings`,
  );
}

/** The server's own spelling, if that names the scanned URL or a parent of it on the same origin. */
function chooseResource({ resource: advised }: Advice, { target, resource, url }: Attempt): string {
  if (canonicalUri(target) !== undefined || parseHttpUrl(advised ?? '')?.origin !== url.origin) return resource;
  const isOurs = (name: string): boolean =>
    isSameResource(name, resource) || isSameResource(name, identifierOf(url).href) || isParentResource(name, resource);
  return advised && isOurs(advised) ? advised : resource;
}

async function identifyClient(
  { id, metadata, fetchFn }: Issuer,
  redirectUrl: string,
  { target, clientSecret }: Attempt,
): Promise<OAuthClientInformationMixed> {
  const clientId = target.settings.signIn?.clientId;
  if (clientId) return { client_id: clientId, client_secret: clientSecret };
  if (!metadata.registration_endpoint) {
    throw new Error(
      `${quote(id)} does not register clients. Register one, and name it as signIn.clientId in the settings`,
    );
  }
  const clientMetadata = {
    client_name: PRODUCT.name,
    application_type: 'native',
    redirect_uris: [redirectUrl],
    grant_types: ['authorization_code'],
    response_types: ['code'],
    token_endpoint_auth_method: 'none',
  };
  const client = await registerClient(id, { metadata, clientMetadata, fetchFn });
  target.secrets.add(client.client_secret ?? '');
  return client;
}

function openBrowser(url: URL, { env, secrets, stderr }: Context): void {
  // Past the redaction, which would blank its query. It holds no secret, and a parsed URL has no control characters.
  stderr.write(`Sign in with your browser. If none opens, go to:\n${url.href}\n`);
  const [program = 'xdg-open', ...args] = env.BROWSER ? [env.BROWSER] : (OPENERS[process.platform] ?? []);
  const inherited = Object.fromEntries(Object.entries(env).filter(([name]) => !secrets.variables.has(name)));
  if (!env.BROWSER && !stderr.isTTY) return;
  spawn(program, [...args, url.href], { env: inherited, stdio: 'ignore', detached: true })
    .on('error', () => {})
    .unref();
}

export async function signInWithBrowser(attempt: Attempt, context: Context): Promise<void> {
  const { target, interrupt } = attempt;
  const { scopes, callbackPort } = target.settings.signIn ?? {};
  const advice = await askServer(attempt).catch((error: unknown): Advice => {
    // A server behind mutual TLS tells a stranger nothing, and the settings may name all that is needed.
    if (target.settings.signIn) return { issuers: [] };
    throw error;
  });
  const issuer = await readIssuer(chooseIssuer(advice, attempt), attempt);
  const { id, metadata, origins, fetchFn } = issuer;
  // Before the user is asked for anything.
  if (!metadata.authorization_endpoint) {
    throw new Error(
      `${quote(id)} has no authorization endpoint for a browser. Leave out --login, and set signIn.clientId and signIn.clientSecret`,
    );
  }
  for (const endpoint of [metadata.authorization_endpoint, metadata.token_endpoint])
    requireSafe(new URL(endpoint), origins);

  const callback = await listenForCallback(callbackPort);
  try {
    const { redirectUrl, state } = callback;
    const clientInformation = await identifyClient(issuer, redirectUrl, attempt);
    const shared = { metadata, clientInformation, resource: chooseResource(advice, attempt) };
    const scope = scopes?.join(' ') ?? advice.scope;
    const { authorizationUrl, codeVerifier } = await startAuthorization(id, { ...shared, redirectUrl, state, scope });
    target.secrets.add(codeVerifier);
    openBrowser(authorizationUrl, context);

    const answer = await callback.answer(interrupt);
    const authorizationCode = answer.get('code');
    if (!isText(authorizationCode))
      throw new Error(`the issuer answered ${quote(answer.get('error') ?? 'with no code')}`);
    target.secrets.add(authorizationCode);
    const proof = { authorizationCode, codeVerifier, iss: answer.get('iss') ?? undefined, redirectUri: redirectUrl };
    const tokens = await requestAsClient(shared, target.secrets, (caller) =>
      exchangeAuthorization(id, { ...shared, ...caller, ...proof, fetchFn }),
    );
    keepToken(tokens, issuer, target);
  } finally {
    callback.close();
  }
}
