import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFile, scratchFolder, spawnTmaegis } from '../support/cli.ts';
import { changingServer } from '../support/governance.ts';

const MIB = 2 ** 20;
/** About 1 MiB for each server. */
const TOOLS = Array.from({ length: 100 }, (_, index) => ({
  name: `t${index}`,
  description: 'Finds one. '.repeat(930),
}));

async function recordFleet(size: number, name: string) {
  const { origin, requests } = await changingServer({ pages: [TOOLS] });
  const servers = Array.from({ length: size }, (_, index) => ({ name: `s${100 + index}`, url: `${origin}/${index}` }));
  const [inventory, file] = [scratchFile('fleet.json', { servers }), join(scratchFolder(), name)];
  const recording = await spawnTmaegis(['baseline', '--inventory', inventory, '-o', file]).finished;
  const contacted = new Set(requests.filter(({ method }) => method === 'POST').map(({ url }) => url)).size;
  const { stdout } = await spawnTmaegis([
    'scan',
    '--inventory',
    inventory,
    '--baseline',
    file,
    '--check',
    '1.2',
    '-f',
    'json',
  ]).finished;
  const compared = JSON.parse(stdout).servers.filter(
    ({ results: [{ assertions }] }) => assertions.some(({ message }) => /no entry/.test(message)) === false,
  );
  return { ...recording, contacted, compared: compared.length, bytes: statSync(file).size };
}

test.each(['baseline.yaml', 'baseline.json'])("a fleet's %s may be larger than other files", async (name) => {
  const { code, bytes, compared } = await recordFleet(12, name);
  expect([code, bytes > 8 * MIB, compared]).toEqual([0, true, 12]);
});

test('past its limit, what fits is kept, the rest is named, and no further server is contacted', async () => {
  const { code, stderr, bytes, contacted, compared } = await recordFleet(60, 'baseline.yaml');
  expect([code, Math.ceil(bytes / MIB), contacted < 50]).toEqual([3, 32, true]);
  expect(stderr).toContain(`${60 - compared} servers not recorded, from s${100 + compared} on`);
});
