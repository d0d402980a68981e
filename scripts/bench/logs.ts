/** Every check that reads the audit log, over 1 GB and over 100 MB of it. */
import { closeSync, openSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { type Figure, type Job, scratch, sideBySide, TMAEGIS, timeRatio } from './measure.ts';

const SERVER = { name: 'orders', version: '2.4.0' };
const CLIENTS = ['desktop', 'editor', 'batch'].map((name) => ({ name, version: '1.0.0' }));
const TOOLS = ['search', 'get-order', 'refund'];
const CALLS_PER_WRITE = 2000;

const BARE_LOOP = `
  const lines = require('node:readline').createInterface({ input: require('node:fs').createReadStream(process.argv[1]) });
  lines.on('line', (line) => JSON.parse(line));`;

/** The records of one call on a busy, compliant server: no check can stop early, and no two calls share an id. */
function recordsOfCall(call: number, start: number): object[] {
  const tool = call % 10 < 7 ? TOOLS[call % TOOLS.length] : undefined;
  const unique = (Math.imul(call, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0');
  const record = (event: string, fields: object): object => ({
    timestamp: new Date(start + call * 5).toISOString(),
    event,
    server: SERVER,
    correlation_id: `${unique}-7c1d-4b9e-a3f2-5d6e${unique}`,
    rpc_id: call % 2 === 0 ? call : `request-${unique}`,
    caller: `user-${call % 977}`,
    ...fields,
  });
  const isRefused = call % 50 === 49;
  const progress = call % 20 === 0 ? { progress_token: `progress-${call}` } : undefined;
  return [
    record('request', {
      method: tool ? 'tools/call' : 'tools/list',
      protocol_version: '2026-07-28',
      client: CLIENTS[call % CLIENTS.length],
      client_capabilities: { elicitation: {} },
      tool,
      ...progress,
      status: isRefused ? 403 : 200,
      outcome: isRefused ? 'refused' : 'served',
      duration_ms: call % 311,
    }),
    call % 5 === 0 && record('authorization', { tool, decision: 'allow', rule: 'scopes tools:call' }),
    progress && record('progress', { method: 'notifications/progress', ...progress }),
    call % 100 === 1 && record('cancellation', {}),
    call % 100 === 2 && record('sampling_payload', { payload_bytes: 4096 }),
    call % 1000 === 3 && record('notification', { method: 'notifications/tools/list_changed', stream_id: 'stream-1' }),
  ].filter((item) => typeof item === 'object');
}

export function writeLog(path: string, megabytes: number): void {
  const file = openSync(path, 'w');
  const start = Date.now() - 86_400_000;
  for (let call = 0, bytes = 0; bytes < megabytes * 1e6; call += CALLS_PER_WRITE) {
    const records = Array.from({ length: CALLS_PER_WRITE }, (_, index) => recordsOfCall(call + index, start)).flat();
    bytes += writeSync(file, records.map((record) => `${JSON.stringify(record)}\n`).join(''));
  }
  closeSync(file);
}

/** A scan of all checks, with the baseline and the limits that some log assertions wait for. */
export function scanOf(log: string, folder: string): Job {
  const write = (name: string, content: object): string => {
    writeFileSync(join(folder, name), JSON.stringify(content));
    return join(folder, name);
  };
  const tools = TOOLS.map((name) => ({ name, sensitive: name === 'refund' }));
  const settings = write('log-settings.json', {
    name: SERVER.name,
    baseline: write('log-baseline.json', {
      servers: [{ name: SERVER.name, identity: SERVER, clients: CLIENTS, tools }],
    }),
    config: write('log-config.json', { contextLimit: '64kb', interval: 1000 }),
    map: { config: { contextLimit: '.contextLimit', listChangedInterval: '.interval' } },
  });
  return { args: [TMAEGIS, 'scan', '--settings', settings, '--audit-log', log, '--include-manual', '-q'] };
}

export async function benchLogs(): Promise<Figure[]> {
  const [large, small] = [join(scratch, 'large.log'), join(scratch, 'small.log')];
  try {
    writeLog(large, 1000);
    writeLog(small, 100);
    const jobs = {
      ours: scanOf(large, scratch),
      bare: { args: ['-e', BARE_LOOP, large] },
      tenth: scanOf(small, scratch),
    };
    const { ours, bare, tenth } = await sideBySide(jobs, 3);
    const memory = `${Math.round(tenth.megabytes)} MB for a log of 100 MB`;
    return [
      timeRatio('All log checks over 1 GB, against reading and parsing it', ours, bare, 2),
      { work: 'Peak memory over 1 GB', value: ours.megabytes, unit: ' MB', atMost: 200, detail: memory },
    ];
  } finally {
    for (const log of [large, small]) rmSync(log, { force: true });
  }
}
