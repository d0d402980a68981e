/** A fleet scan against a bare replay of its requests. */
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { request } from 'undici';
import { LIMITS } from '../../src/protocol/limits.ts';
import { type Figure, type Job, runOnce, scratch, sideBySide, TMAEGIS, timeRatio } from './measure.ts';
import { type Answer, answerBySdk, type Sent, serve } from './sdk-server.ts';

const SERVERS = 1000;
const DELAY_MS = 20;
const RECORDING_DELAY_MS = 500;
const CONCURRENCY = 32;
const RANDOM_PART = /[\da-f]{8,}|127\.0\.0\.1:\d+/g;

interface Reply {
  status: number;
  type: string;
  body: string;
  randomParts: string[];
}

function withoutConnectionHeaders({ headers, ...sent }: Sent): Sent {
  const { connection: _connection, 'content-length': _length, host = '', ...rest } = headers;
  return { ...sent, headers: host.startsWith('127.0.0.1:') ? rest : { ...rest, host } };
}

/**
 * The SDK's own replies, remembered by the shape of the request. A thousand real servers would not share the
 * scanner's cores; one that did would be the bottleneck of both runs, and hide the scanner's cost.
 */
function remembering(sdkOrigin: string): Answer {
  const replies = new Map<string, Promise<Reply>>();
  const ask = async (sent: Sent, randomParts: string[]): Promise<Reply> => {
    const { statusCode, headers, body } = await request(sdkOrigin, withoutConnectionHeaders(sent));
    return {
      status: statusCode,
      type: String(headers['content-type'] ?? 'text/plain'),
      body: await body.text(),
      randomParts,
    };
  };
  return async (sent, incoming, response) => {
    if (sent.headers['mcp-method'] === 'subscriptions/listen') return answerBySdk(sent, incoming, response);
    const text = JSON.stringify(sent).replace(
      /=\?base64\?(.*?)\?=/g,
      (_, encoded: string) => `encoded ${atob(encoded)}`,
    );
    const randomParts = [...new Set(text.match(RANDOM_PART))];
    const shape = text.replace(RANDOM_PART, (part) => `<${randomParts.indexOf(part)}>`);
    const known = replies.get(shape) ?? ask(sent, randomParts);
    replies.set(shape, known);
    const reply = await known;
    const body = reply.body.replace(RANDOM_PART, (part) => randomParts[reply.randomParts.indexOf(part)] ?? part);
    return response.writeHead(reply.status, { 'content-type': reply.type }).end(body);
  };
}

function writeJson(name: string, content: unknown): string {
  writeFileSync(join(scratch, name), JSON.stringify(content));
  return join(scratch, name);
}

function scanOf(origins: string[]): Job {
  const inventory = writeJson(`fleet-${origins.length}.json`, {
    servers: origins.map((origin) => ({ url: `${origin}/mcp` })),
  });
  // All of these servers share one host name.
  const limits = ['--concurrency', String(CONCURRENCY), '--host-concurrency', String(CONCURRENCY)];
  return { args: [TMAEGIS, 'scan', '--inventory', inventory, ...limits, '-f', 'json'] };
}

/** The requests of one scan, in the rounds in which they went out. A long delay keeps the rounds apart. */
async function recordOneScan(answer: Answer): Promise<Sent[][]> {
  const rounds: Sent[][] = [];
  let latest = 0;
  const recorder = await serve((sent, ...rest) => {
    if (Date.now() - latest > RECORDING_DELAY_MS / 2) rounds.push([]);
    latest = Date.now();
    rounds.at(-1)?.push(withoutConnectionHeaders(sent));
    return answer(sent, ...rest);
  }, RECORDING_DELAY_MS);
  await runOnce(scanOf([recorder.origin]));
  await recorder.close();
  return rounds;
}

function replayOf(origins: string[], rounds: Sent[][]): Job {
  const plan = { origins, rounds, concurrency: CONCURRENCY, connections: LIMITS.parallelRequests };
  const file = writeJson('replay.json', plan);
  return { args: [resolve(import.meta.dirname, 'replay.mjs'), file], exitCodes: [0] };
}

export async function benchFleet(): Promise<Figure[]> {
  const sdk = await serve(answerBySdk, 0);
  const answer = remembering(sdk.origin);
  const rounds = await recordOneScan(answer);
  const listeners = await Promise.all(Array.from({ length: SERVERS }, () => serve(answer, DELAY_MS)));
  const origins = listeners.map(({ origin }) => origin);
  const { whole, tenth, replay } = await sideBySide(
    {
      whole: scanOf(origins),
      tenth: scanOf(origins.slice(0, SERVERS / 10)),
      replay: replayOf(origins, rounds),
    },
    3,
  );
  await Promise.all([sdk, ...listeners].map((listener) => listener.close()));
  const requests = `the ${rounds.flat().length} requests to each, in the scan's ${rounds.length} rounds`;
  return [
    timeRatio(`1,000 servers, against a replay of ${requests}`, whole, replay, 2),
    timeRatio('1,000 servers, against 100', whole, tenth, 12),
    { work: 'Memory for 1,000 servers', value: whole.megabytes, unit: ' MB', atMost: 500, detail: '' },
  ];
}
