import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scratchFolder, spawnTmaegis } from './support/cli.ts';
import { mockServer } from './support/mock-server.ts';

test("the demo passes one server and fails the other, whatever the user's own inputs", async () => {
  const [folder, proxy] = [scratchFolder(), await mockServer((_, response) => response.writeHead(502).end())];
  const env = {
    TMPDIR: folder,
    HTTPS_PROXY: proxy.origin,
    TMAEGIS_TOKEN: 'for-another-server',
    MCP_CONFIG: 'absent.json',
  };
  const { code, stdout, stderr } = await spawnTmaegis(['demo'], env, folder).finished;
  expect([code, stderr]).toEqual([0, '']);
  const [hardened, faulty] = stdout.split('Demo 2 of 2');
  expect(hardened).toMatch(/7\.1\.2 .* compliant[^]*Exit 0/);
  expect(hardened).not.toContain('non-compliant');
  expect(faulty.match(/✗ \S+/g)).toEqual(['✗ name-mismatch', '✗ null-id']);
  expect(stdout.split('\n').filter((line) => line.length > 80)).toEqual([]);
  expect(readdirSync(folder)).toEqual([]);
});
