import type { Report } from './model.ts';

const SERVERS = '\n  "servers": [';

/** One server at a time: as a single string, the report of a large fleet would take more memory than its scan. */
export function* renderJson(report: Report): Iterable<string> {
  const [head, tail] = JSON.stringify({ ...report, servers: [] }, null, 2).split(SERVERS);
  yield `${head}${SERVERS}`;
  for (const [index, server] of report.servers.entries()) {
    // Nested as deep as in the report, it is indented alike.
    yield `${index === 0 ? '' : ','}${JSON.stringify([[server]], null, 2).slice('[\n  ['.length, -'\n  ]\n]'.length)}`;
  }
  yield `\n  ${tail}\n`;
}
