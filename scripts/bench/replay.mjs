// The floor for a fleet scan: its requests through undici, round by round, with nothing parsed or judged.
import { readFileSync } from 'node:fs';
import pLimit from 'p-limit';
import { Pool } from 'undici';

const { origins, rounds, concurrency, connections } = JSON.parse(readFileSync(process.argv[2], 'utf8'));

async function replayTo(origin) {
  const pool = new Pool(origin, { connections });
  for (const requests of rounds) {
    await Promise.all(
      requests.map(async (request) => {
        const { body } = await pool.request(request);
        // A listening stream never ends.
        if (request.headers['mcp-method'] === 'subscriptions/listen') body.on('error', () => {}).destroy();
        else await body.text();
      }),
    );
  }
  await pool.destroy();
}

await pLimit(concurrency).map(origins, replayTo);
