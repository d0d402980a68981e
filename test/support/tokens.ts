import { randomBytes } from 'node:crypto';
import { modernServer } from './mock-server.ts';

export const now = () => Math.floor(Date.now() / 1000);

/** Shaped like a JWT, for servers that know their tokens by heart. */
export function jwt(claims: object) {
  const payload = { iss: 'issuer', iat: now(), exp: now() + 600, ...claims };
  const parts = [{ alg: 'ES256' }, payload].map((part) => Buffer.from(JSON.stringify(part)));
  return [...parts, randomBytes(32)].map((part) => part.toString('base64url')).join('.');
}

export function bearerOf({ headers }) {
  return headers.authorization?.replace(/^Bearer /, '');
}

export function refuse(response, status = 401, challenge = 'Bearer') {
  return response.writeHead(status, { 'www-authenticate': challenge }).end();
}

/** Serves the tokens in `accepted`. A GET is 404, a stranger gets 401. `intercept` may answer first. */
export async function tokenServer(intercept = (_request, _response): unknown => undefined) {
  const accepted = new Set<string>();
  const server = await modernServer(async (request, response) => {
    if (await intercept(request, response)) return true;
    if (request.method === 'GET') return response.writeHead(404).end();
    return accepted.has(bearerOf(request)) ? undefined : refuse(response);
  });
  const accept = (token: string) => {
    accepted.add(token);
    return token;
  };
  return { ...server, accept };
}
