/** One scan against the MCP inspector's listing of tools, over HTTP and stdio, and against itself over a slow link. */
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type Figure, type Job, runOnce, scratch, sideBySide, TMAEGIS, timeRatio } from './measure.ts';
import { answerBySdk, serve } from './sdk-server.ts';

const INSPECTOR = '@modelcontextprotocol/inspector';
const DELAY_MS = 100;
const EVERYTHING = resolve(
  import.meta.dirname,
  '../../node_modules/@modelcontextprotocol/server-everything/dist/index.js',
);

function installInspector(): string {
  execFileSync('npm', ['install', '--prefix', scratch, '--silent', '--ignore-scripts', `${INSPECTOR}@2.19.0`]);
  const folder = join(scratch, 'node_modules', INSPECTOR);
  const { bin } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as { bin: Record<string, string> };
  return join(folder, bin['mcp-inspector'] ?? '');
}

function listTools(...server: string[]): Job {
  return {
    args: [installInspector(), '--cli', ...server, '--method', 'tools/list'],
    env: { MCP_INSPECTOR_SECRET_STORE: 'memory' },
    exitCodes: [0],
  };
}

export async function benchOneServer(): Promise<Figure[]> {
  const [near, far] = await Promise.all([serve(answerBySdk, 0), serve(answerBySdk, DELAY_MS)]);
  const scanOf = (origin: string, ...more: string[]): Job => ({
    args: [TMAEGIS, 'scan', '--include-manual', '--url', `${origin}/mcp`, ...more],
  });
  const { scan, asJson, slowScan, inspector } = await sideBySide(
    {
      scan: scanOf(near.origin),
      asJson: scanOf(near.origin, '-f', 'json'),
      slowScan: scanOf(far.origin),
      inspector: listTools(`${near.origin}/mcp`),
    },
    21,
  );
  await Promise.all([near.close(), far.close()]);
  return [
    timeRatio("A whole scan, against the inspector's tools/list", scan, inspector, 0.5),
    timeRatio('The same with -f json', asJson, inspector, 0.5),
    {
      work: 'Its memory, against the inspector',
      value: scan.megabytes / inspector.megabytes,
      unit: 'x',
      atMost: 1,
      detail: `${Math.round(scan.megabytes)} MB against ${Math.round(inspector.megabytes)} MB`,
    },
    {
      work: `The same scan with ${DELAY_MS} ms added to each reply`,
      value: (slowScan.milliseconds - scan.milliseconds) / DELAY_MS,
      unit: ' round trips',
      atMost: 15,
      detail: `${Math.round(slowScan.milliseconds)} ms against ${Math.round(scan.milliseconds)} ms`,
    },
  ];
}

export async function benchStdio(): Promise<Figure[]> {
  const command = [process.execPath, EVERYTHING, 'stdio'];
  const scanOf = (...words: string[]): Job => ({ args: [TMAEGIS, 'scan', '--include-manual', '--', ...words] });
  const { scan, inspector } = await sideBySide({ scan: scanOf(...command), inspector: listTools(...command) }, 15);
  const tally = join(scratch, 'starts');
  await runOnce(scanOf('sh', '-c', 'printf x >> "$0" && exec "$@"', tally, ...command));
  return [
    timeRatio("A whole scan of server-everything over stdio, against the inspector's tools/list", scan, inspector, 1),
    { work: 'Its starts of the server', value: readFileSync(tally).length, unit: '', atMost: 3, detail: '' },
  ];
}

export async function benchStartUp(): Promise<Figure[]> {
  const { version, bare } = await sideBySide(
    { version: { args: [TMAEGIS, '--version'] }, bare: { args: ['-e', '0'] } },
    31,
  );
  return [timeRatio('--version, against node -e 0', version, bare, 1.5)];
}
