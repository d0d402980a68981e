import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { scan, scratchFile, tmaegis } from '../support/cli.ts';

const RECORDS = '{"timestamp":"2026-01-05T10:00:00Z","method":"tools/list","id":1,"user":"ann"}\n'.repeat(50);
const whole = () => scratchFile('audit.jsonl', RECORDS);
const mapped = (time: string) => ({ auditLog: whole(), map: { log: { time } } });
const DAMAGED = [
  ['a gzip log cut short', () => ({ auditLog: scratchFile('audit.gz', gzipSync(RECORDS).subarray(0, 60)) }), 'gzip'],
  ['a mapping that fails on a record', () => mapped('.user | tonumber'), 'map.log.time'],
  ['a mapping that runs out of memory', () => mapped('"x" * 2000000000 | . + .'), 'map.log.time'],
] as const;

test.each(DAMAGED)('in a fleet, %s is an error of its server alone', async (_, damaged, cause) => {
  const servers = [
    { name: 'bad', ...damaged() },
    { name: 'good', ...mapped('.timestamp | tostring') },
  ];
  const { code, report } = await scan(['--inventory', scratchFile('fleet.json', { servers }), '--check', '7.1.3']);
  const alone = await scan(['--settings', scratchFile('good.json', servers[1]), '--check', '7.1.3']);
  const [[bad], [good]] = report.servers.map(({ results }) => results);
  expect([code, bad.status]).toEqual([3, 'error']);
  expect(bad.assertions.find(({ status }) => status === 'error').message).toContain(cause);
  expect(good.assertions).toMatchObject(alone.check('7.1.3').assertions.map(({ id, status }) => ({ id, status })));
});

test.each(DAMAGED.slice(0, 2))('for a single server, %s is exit 2', async (_, damaged, cause) => {
  const args = ['scan', '--settings', scratchFile('settings.json', damaged()), '--check', '7.1.3'];
  expect(await tmaegis(args)).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
});
