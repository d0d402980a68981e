import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { madeUpKey } from '../../fixtures/deployment/installed-server.ts';
import { inspect, scan, scratchFile, scratchFolder } from './cli.ts';

export { madeUpKey };

export const githubToken = (seed = 'github') => ['ghp', madeUpKey(seed)].join('_');
export const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');

export function folderWith(files: Record<string, unknown>, folder = scratchFolder()) {
  for (const [path, content] of Object.entries(files)) scratchFile(path, content, folder);
  return folder;
}

/** Scans with these settings, whose paths are relative to a scratch folder that holds the files. */
export async function scanFiles(
  checks: string,
  files: Record<string, unknown>,
  settings: object,
  folder = scratchFolder(),
) {
  folderWith({ ...files, 'tmaegis.json': settings }, folder);
  const result = await scan(['--settings', join(folder, 'tmaegis.json'), '--check', checks, '--include-manual']);
  const of = (name: string) =>
    inspect({ ...result.report, servers: result.report.servers.filter((server) => server.name === name) });
  return { ...result, of, names: result.report.servers.map(({ name }) => name) };
}

/** Scans a Claude Code project whose only server is this entry. */
export function scanEntry(checks: string, entry: object, settings: object = {}, files: Record<string, unknown> = {}) {
  return scanFiles(
    checks,
    { '.mcp.json': { mcpServers: { notes: entry } }, ...files },
    { clientConfig: '.mcp.json', ...settings },
  );
}

export function command(line: string, more: object = {}) {
  const [program, ...args] = line.split(' ');
  return { command: program, args, ...more };
}
