import type { Report } from './model.ts';

const SERVERS = '\n  "servers": [';

/** One server at a time: as a single string, the report of a large fleet would take more memory than its scan. */
export function* renderJson(report: Report): Iterable<string> {
  const [head, tail] = JSON.stringify({ ...report, servers: [] }, null, 2).split(SERVERS);
  yield `${head}${SERVERS}`;
  for (const [index, server] of report.servers.entries()) {
    yield `${index === 0 ? '' : ','}\n    ${JSON.stringify(server, null, 2).replaceAll('\n', '\n    ')}`;
  }
  yield `\n  ${tail}\n`;
}
