import { describe, expect, test } from 'vitest';
import { CHECKS } from '../../checks/index.ts';
import { overHttp, overStdio, surelyOverStdio } from '../../src/evidence/server/transport.ts';
import { scanWith, scratchFile } from '../support/cli.ts';

const checksUnder = (...conditions) =>
  CHECKS.filter(({ applies = [] }) => applies.some((item) => conditions.includes(item))).map(({ id }) => id);
const ONLY_OVER = { http: checksUnder(overHttp), stdio: checksUnder(overStdio, surelyOverStdio) };
const ALL = [...ONLY_OVER.http, ...ONLY_OVER.stdio];

const manifestsSaying = (...transports: string[]) =>
  transports.map((name) => scratchFile('Dockerfile', `FROM node:20\nCMD ["server", "--transport", "${name}"]\n`));

/** The checks that the transport rules out in a scan with no endpoint. */
async function ruledOutBy(settings) {
  const { check } = await scanWith(ALL.join(), { config: {}, ...settings });
  return ALL.filter((id) => check(id).status === 'not-applicable' && /runs over/.test(JSON.stringify(check(id))));
}

describe.for([
  ['stdio', 'stdio', ONLY_OVER.http],
  ['http', 'streamable-http', ONLY_OVER.stdio],
] as const)('with no endpoint, %s', ([flag, recorded, others]) => {
  test(`in the baseline (${recorded}) rules out every check of the other transport, and no more`, async () => {
    expect(others.length).toBeGreaterThan(2);
    expect(await ruledOutBy({ baseline: { transport: recorded } })).toEqual(others);
  });

  test(`in the manifests (${flag}) rules out the same checks`, async () => {
    expect(await ruledOutBy({ manifest: manifestsSaying(flag) })).toEqual(others);
  });
});

test("a baseline's transport that the manifests contradict rules out no check", async () => {
  const settings = { baseline: { transport: 'stdio' }, manifest: manifestsSaying('http') };
  expect(await ruledOutBy(settings)).toEqual([]);
});

test('manifests that disagree about the transport rule out no check', async () => {
  expect(await ruledOutBy({ manifest: manifestsSaying('http', 'stdio') })).toEqual([]);
});
