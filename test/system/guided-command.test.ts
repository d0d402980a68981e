import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { tmaegis } from '../support/cli.ts';
import { TASK_TOKENS, tasksServer } from '../support/real-servers.ts';

test('the curl command of 5.5.1 runs as the report prints it', async () => {
  const server = await tasksServer();
  const { stdout: report } = await tmaegis(['scan', '--url', server.url, '--check', '5.5.1'], TASK_TOKENS);
  const [command] = /for token in[^]*?; done/.exec(report);
  const env = { ...TASK_TOKENS, PATH: process.env.PATH, MCP_URL: server.url, TASK_ID: await server.createTask() };
  const { stdout } = await promisify(execFile)('sh', ['-c', command], { env });
  expect(stdout).toMatch(/"status":"completed"[^]*"code":-32602/);
});
