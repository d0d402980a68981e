import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { META } from '../../src/protocol/revisions.ts';
import { FORMAT_NAMES } from '../../src/report/formats.ts';
import { scratchFolder, tmaegis } from '../support/cli.ts';
import { modernServer, sendError, sendResult } from '../support/mock-server.ts';

export const TOKEN = 'canary-5f1c9d2e7b8a4c36';
export const PAYLOADS = [
  '=1+1',
  '</style><script>alert(1)</script><img src=x onerror=alert(1)>',
  ']]> &nbsp; "quoted" | piped',
  '\u001b[2J\u001b]8;;https://evil.example\u0007 \u202e \u0000 \ud800 \uffff',
  '[click](https://evil.example) ![](//evil.example) www.evil.example @everyone',
  `\n::error::planted\r\n${'::error::wrapped '.repeat(7)}`,
  '##[error]planted ##vso[task.complete] [[ATTACHMENT|secret.txt]] x;=2+2',
  `your token is ${TOKEN}`,
];

/** Scans a server that puts every payload into its name and its errors, and returns the report in each format. */
export async function scanHostileServer() {
  const serverInfo = { name: PAYLOADS.join(' '), version: '1' };
  let errors = 0;
  const { url } = await modernServer((request, response) => {
    const { method } = request.message;
    if (method === 'server/discover' && request.headers['mcp-method'] === method) {
      const result = { supportedVersions: ['2026-07-28'], capabilities: { tools: {}, prompts: {}, resources: {} } };
      return sendResult(request, response, { ...result, _meta: { [META.serverInfo]: serverInfo } });
    }
    if (request.method !== 'POST' || method === 'tools/list') return undefined;
    errors += 1;
    return sendError(request, response, 200, -32602, PAYLOADS[errors % PAYLOADS.length]);
  });
  const folder = scratchFolder();
  const outputs = FORMAT_NAMES.flatMap((format) => ['-o', `${format}=${join(folder, format)}`]);
  const outcome = await tmaegis(['scan', '--url', url, '--check', '2.4', ...outputs], { TMAEGIS_TOKEN: TOKEN });
  const files = Object.fromEntries(FORMAT_NAMES.map((format) => [format, readFileSync(join(folder, format), 'utf8')]));
  return { ...outcome, files };
}
