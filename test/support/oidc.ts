import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createRemoteJWKSet, jwtVerify } from 'jose';
import Provider from 'oidc-provider';
import { onTestFinished } from 'vitest';
import { modernServer, sendJson, sendResult } from './mock-server.ts';

export const CLIENT = { id: 'pipeline', secret: 'c1ient+secret%41-9f27b0d4e6' };
export const PUBLIC_CLIENT = 'terminal';
const SCOPES = ['tools:call', 'reports:read'];

/** A real OAuth issuer on loopback. `grants` holds the form of each token request that it granted. */
export async function oidcIssuer({ accessTokenFormat = 'jwt', lifetime = 600, registration = true } = {}) {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  onTestFinished(() => listener.close().closeAllConnections());
  const server = { origin: `http://127.0.0.1:${listener.address().port}`, requests: [] };
  const provider = new Provider(server.origin, {
    jwks: { keys: [generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ format: 'jwk' })] },
    clientDefaults: { id_token_signed_response_alg: 'ES256' },
    clients: [
      {
        client_id: CLIENT.id,
        client_secret: CLIENT.secret,
        grant_types: ['client_credentials'],
        response_types: [],
        redirect_uris: [],
      },
      {
        client_id: PUBLIC_CLIENT,
        application_type: 'native',
        token_endpoint_auth_method: 'none',
        redirect_uris: ['http://127.0.0.1/callback'],
      },
    ],
    cookies: { keys: ['test'] },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    ttl: { AccessToken: lifetime, ClientCredentials: lifetime, Grant: 600, Interaction: 600, Session: 600 },
    features: {
      clientCredentials: { enabled: true },
      registration: { enabled: registration },
      resourceIndicators: {
        getResourceServerInfo: () => ({ scope: SCOPES.join(' '), accessTokenFormat, jwt: { sign: { alg: 'ES256' } } }),
      },
    },
  });
  listener.on('request', provider.callback()).on('request', ({ url }) => server.requests.push(url));
  const grants = [];
  provider.on('grant.success', ({ oidc, body }) => grants.push({ ...oidc.body, token: body.access_token }));

  async function token(resource: string, scope = SCOPES.join(' ')) {
    const form = {
      grant_type: 'client_credentials',
      client_id: CLIENT.id,
      client_secret: CLIENT.secret,
      resource,
      scope,
    };
    const response = await fetch(`${server.origin}/token`, { method: 'POST', body: new URLSearchParams(form) });
    return (await response.json()).access_token;
  }
  const keys = createRemoteJWKSet(new URL('/jwks', server.origin));
  async function scopesOf(bearer: string, audience: string) {
    if (accessTokenFormat === 'opaque') return (await provider.ClientCredentials.find(bearer))?.scope;
    const verified = await jwtVerify(bearer, keys, { issuer: server.origin, audience }).catch(() => undefined);
    return verified && (verified.payload.scope ?? '');
  }
  return { ...server, grants, token, scopesOf };
}

/** An MCP server that takes that issuer's tokens. Its tool `report` needs the scope `reports:read`. */
export async function serverBehind(issuer, metadata = {}) {
  const server = await modernServer(async (request, response) => {
    if (request.url.startsWith('/.well-known/oauth-protected-resource')) {
      const document = {
        resource: server.url,
        authorization_servers: [issuer.origin],
        scopes_supported: ['tools:call'],
      };
      return sendJson(response, 200, { ...document, ...metadata });
    }
    const scopes = await issuer.scopesOf(request.headers.authorization?.slice('Bearer '.length) ?? '', server.url);
    const refuse = (status, challenge) =>
      response.writeHead(status, { 'www-authenticate': `Bearer ${challenge}` }).end();
    if (scopes === undefined)
      return refuse(401, `resource_metadata="${server.origin}/.well-known/oauth-protected-resource/mcp"`);
    const { method } = request.message;
    if (method === 'tools/list') return sendResult(request, response, { tools: [{ name: 'report' }] });
    if (method !== 'tools/call') return undefined;
    return scopes.includes('reports:read')
      ? sendResult(request, response, { content: [] })
      : refuse(403, 'error="insufficient_scope", scope="reports:read"');
  });
  return server;
}

/** Plays the user: signs in, consents, and returns the URL to which the issuer sends the browser back. */
export async function playBrowser(start: string, { consents = true } = {}) {
  const cookies = new Map();
  const { origin } = new URL(start);
  let url = new URL(start);
  let body;
  while (url.origin === origin) {
    const headers = { cookie: [...cookies.values()].join('; ') };
    const response = await fetch(url, { method: body ? 'POST' : 'GET', body, headers, redirect: 'manual' });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
    const page = await response.text();
    const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
    const next = response.headers.get('location') ?? (prompt && (consents ? url.href : `${url.href}/abort`));
    if (!next) throw new Error(`the issuer stopped with HTTP ${response.status}: ${page}`);
    body = prompt && consents ? new URLSearchParams({ prompt, login: 'user', password: 'any' }) : undefined;
    url = new URL(next, url);
  }
  return url;
}
