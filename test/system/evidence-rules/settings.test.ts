/** No key of `map.config` decides anything from a value that the file does not hold, or that its type cannot read. */
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKS } from '../../../checks/index.ts';
import { planFor } from '../../../src/engine/plan.ts';
import { mapped } from '../../../src/evidence/operator/config.ts';
import { readMapped } from '../../../src/settings/config.ts';
import { SHARED_SETTINGS } from '../../../src/settings/keys/config.ts';
import { scratchFile } from '../../support/cli.ts';
import { scanExample } from '../../support/example.ts';

const STDIO_SERVER = resolve(import.meta.dirname, '../../../fixtures/stdio-server.mjs');
/** Good values of the keys that the example does not map. */
const NOT_IN_EXAMPLE = {
  samplingApproval: 'ask',
  logDestination: 'stderr',
  endpoint: 'https://mcp.example.com/mcp',
  bindAddress: '127.0.0.1',
  taskTtl: 60_000,
};

const readers = CHECKS.flatMap((check) => {
  const shared = Object.values(SHARED_SETTINGS).filter((key) => planFor([check]).sources.has(mapped(key)));
  return [...Object.keys(check.keys?.definitions.config ?? {}), ...shared.map(({ name }) => name)].map((key) => [
    key,
    check.id,
  ]);
});

/** Each form of a good value that shows nothing, as the file's content and the filter. */
function spoiled(good) {
  const [item] = [good].flat();
  const variable = `\${VALUE:-${typeof item === 'object' ? 'on' : item}}`;
  return {
    'a constant': [{}, JSON.stringify(good)],
    'a default of the filter': [{}, `.value // ${JSON.stringify(good)}`],
    'a variable': [{ value: variable }, '.value'],
    'an unknown word': [{ value: 'TODO' }, '.value'],
    'a block': [{ value: { mode: 'off', note: 'later' } }, '.value'],
    ...(Array.isArray(good) && { 'a variable in a list': [{ value: [...good, variable] }, '.value'] }),
  };
}

test.for(readers)('%s, in %s', async ([key, id]) => {
  const isStdio = (await scanExample([id])).check(id).status === 'not-applicable';
  let good = NOT_IN_EXAMPLE[key];
  const scanWith = (mapping) =>
    scanExample([id], async (target) => {
      const { config } = target.settings.map;
      if (config[key]) good = (await readMapped(key, config[key], target.config, () => {})).value;
      config[key] = mapping;
      if (isStdio)
        target.endpoint = { kind: 'stdio', command: process.execPath, args: [STDIO_SERVER], mayLaunch: true };
    });
  const unmapped = await scanWith(undefined);
  expect(good, 'give the key a value in the example, or in NOT_IN_EXAMPLE').toBeDefined();

  for (const [form, [content, jq]] of Object.entries(spoiled(good))) {
    const result = await scanWith({ file: scratchFile('spoiled.json', content), jq });
    const gained = result
      .assertionsThatAre('compliant')
      .filter((name) => unmapped.assertion(name)?.status !== 'compliant');
    const citing = result
      .assertionsThatAre('compliant')
      .filter((name) => JSON.stringify(result.assertion(name)).includes('spoiled.json'));
    expect.soft([...gained, ...citing], `passed on ${form}`).toEqual([]);
    expect
      .soft(result.assertionsThatAre('non-compliant'), `failed on ${form}`)
      .toEqual(unmapped.assertionsThatAre('non-compliant'));
    expect.soft(result.assertionsThatAre('error'), `broke on ${form}`).toEqual([]);
  }
});
