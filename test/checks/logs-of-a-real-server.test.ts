import { expect, test } from 'vitest';
import { scan, scratchFile } from '../support/cli.ts';
import { EVERYTHING } from '../support/real-servers.ts';

/** Stands before a stdio server, and logs the raw messages of both directions. */
const LOGGING_PROXY = `
  const [log, ...command] = process.argv.slice(2);
  const child = require('node:child_process').spawn(process.execPath, command, { stdio: ['pipe', 'pipe', 'ignore'] });
  const relay = (input, output, event) =>
    require('node:readline').createInterface({ input }).on('line', (line) => {
      const record = { time: new Date(), pid: process.pid, name: 'everything', event, message: JSON.parse(line) };
      require('node:fs').appendFileSync(log, JSON.stringify(record) + '\\n');
      output.write(line + '\\n');
    });
  relay(process.stdin, child.stdin, 'received').on('close', () => child.kill());
  relay(child.stdout, process.stdout, 'sent');`;

test('a 2025 stdio server behind a logging proxy', { timeout: 120_000 }, async () => {
  const auditLog = scratchFile('audit.log', '');
  const slow = { name: 'trigger-long-running-operation', arguments: { duration: 0.6, steps: 2 } };
  const tools = {
    safe: { name: 'echo', arguments: { message: 'hello' } },
    slow: { ...slow, arguments: { duration: 5, steps: 1 } },
    streaming: slow,
    eliciting: { name: 'trigger-elicitation-request' },
    sampling: { name: 'trigger-sampling-request', arguments: { prompt: 'hello' } },
  };
  const settings = scratchFile('settings.json', { auditLog, tools, timeout: 30 });
  const command = [process.execPath, scratchFile('proxy.cjs', LOGGING_PROXY), auditLog, EVERYTHING, 'stdio'];
  const result = await scan([
    '--settings',
    settings,
    '--check',
    '4.1.3,6.1,7.1.1,7.1.2,7.1.3,7.2.2',
    '--active',
    '--',
    ...command,
  ]);

  expect(result.assertionsThatAre('compliant')).toEqual(
    expect.arrayContaining([
      '6.1/include-context',
      '6.1/typed-binary',
      '6.1/no-secrets',
      '7.1.1/discovery-logged',
      '7.1.1/reads-logged',
      '7.1.1/tool-call-logged',
      '7.1.2/id-logged',
      '7.1.2/id-on-every-record',
      '7.2.2/signals-correlate',
      '7.2.2/cancel-logged',
      '7.2.2/progress-logged',
    ]),
  );
  expect(result.check('7.1.3').status).toBe('compliant');
  expect(result.assertion('4.1.3/live-form-secrets')).toBeUndefined();
  expect(result.assertionsThatAre('error')).toEqual([]);
});
