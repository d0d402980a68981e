import { request as send } from 'node:http';
import { pipeline } from 'node:stream';
import { mockServer } from './mock-server.ts';

/**
 * A reverse proxy in front of a loopback server. `intercept` returns something truthy to answer in the server's place.
 * It may call `forward` to let the server act on the request first.
 */
export async function gatewayTo(url: string, intercept: (request, response, forward) => unknown) {
  const gateway = await mockServer(async (request, response) => {
    const { method, headers, body } = request;
    let sent;
    const forward = () =>
      new Promise((resolve, reject) => {
        const upstream = send(new URL(request.url, url), { method, headers, agent: false }, resolve);
        response.once('close', () => upstream.destroy());
        upstream.on('error', reject).end(body);
      });
    if (await intercept(request, response, () => (sent ??= forward()))) return;
    const reply = await (sent ?? forward());
    response.writeHead(reply.statusCode, { ...reply.headers, connection: 'keep-alive' }).flushHeaders();
    pipeline(reply, response, () => {});
  });
  return { ...gateway, url: gateway.origin + new URL(url).pathname };
}

/** Each assertion's status, as `check/assertion: status`. */
export function verdictsOf({ server, code }) {
  const assertions = server.results.flatMap(({ id, assertions }) =>
    assertions.map((assertion) => `${id}/${assertion.id}: ${assertion.status}`),
  );
  return [`exit ${code}`, `revisions ${server.revisions}`, ...assertions];
}
