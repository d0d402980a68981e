import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { randomHex } from '../../protocol/call.ts';

const WAIT_MINUTES = 5;
const PAGE_HEADERS = { 'content-type': 'text/plain', 'cache-control': 'no-store', connection: 'close' };

export interface Callback {
  redirectUrl: string;
  state: string;
  /** The query of the first request that carries our state. Nobody else's request can end the wait. */
  answer(interrupt: AbortSignal): Promise<URLSearchParams>;
  close(): void;
}

/** Listens on loopback for the browser's return from the issuer. */
export async function listenForCallback(port = 0): Promise<Callback> {
  const state = randomHex(16);
  let received: URLSearchParams | undefined;
  const server = createServer(({ url = '' }, response) => {
    const query = new URLSearchParams(url.startsWith('/callback?') ? url.slice(url.indexOf('?')) : '');
    if (received || query.get('state') !== state) {
      response.writeHead(400, PAGE_HEADERS).end('This is not the sign-in that tmaegis is waiting for.\n');
      return;
    }
    received = query;
    response.once('close', () => server.emit('answered'));
    response.writeHead(200, PAGE_HEADERS).end('You can close this tab and go back to the terminal.\n');
  }).listen(port, '127.0.0.1');
  await once(server, 'listening');

  return {
    redirectUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`,
    state,
    async answer(interrupt) {
      const timeUp = new Error(`the browser did not come back within ${WAIT_MINUTES} minutes`);
      const timer = setTimeout(() => server.emit('error', timeUp), WAIT_MINUTES * 60_000);
      await once(server, 'answered', { signal: interrupt }).finally(() => clearTimeout(timer));
      return received ?? new URLSearchParams();
    },
    close: () => server.close().closeAllConnections(),
  };
}
