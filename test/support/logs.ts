import { appendFileSync } from 'node:fs';
import { scan, scratchFile } from './cli.ts';
import { modernServer } from './mock-server.ts';

/** Text stands as it is; anything else becomes a JSON line. */
export function jsonLines(records: unknown[]) {
  return records.map((record) => `${typeof record === 'string' ? record : JSON.stringify(record)}\n`).join('');
}

export function scanWith(check: string, settings: object, ...args: string[]) {
  return scan(['--settings', scratchFile('settings.json', settings), '--check', check, ...args]);
}

/** One row, named `check/assertion`, from a scan of an audit log. */
export async function auditRow(name: string, records: unknown[], settings = {}) {
  const auditLog = scratchFile('audit.log', jsonLines(records));
  return (await scanWith(name.split('/')[0], { auditLog, ...settings })).row(name);
}

export function hostRow(name: string, records: unknown[], settings = {}) {
  const hostLog = scratchFile('host.log', jsonLines(records));
  return scanWith(name.split('/')[0], { hostLog, ...settings }).then((result) => result.row(name));
}

/** A server that appends to a log whatever `describe` makes of each request. */
export async function loggingServer(describe: (message, request) => unknown, intercept?, capabilities?) {
  const auditLog = scratchFile('audit.log', '');
  const write = (...records) => appendFileSync(auditLog, jsonLines(records.filter(Boolean)));
  const server = await modernServer(async (request, response) => {
    write(...[await describe(request.message, request)].flat());
    return intercept?.(request, response);
  }, capabilities);
  return { ...server, auditLog, write, settings: { url: server.url, auditLog, probe: { logWait: 0.2 } } };
}
