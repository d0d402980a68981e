import { expect, test } from 'vitest';
import { scanWith, scratchFile } from '../support/cli.ts';

test.each([
  '3.3.5/redirect-exact',
  '6.1/minimal-and-scrubbed',
  '6.1/no-secrets',
  '10.1/static-cached',
  '10.2/request-cap',
])("%s is signed for the server's image", async (name) => {
  const digestWith = async (service: object) => {
    const manifest = scratchFile('compose.yaml', { services: { orders: service } });
    return (await scanWith(name.replace(/\/.*/, ''), { manifest })).assertion(name).digest;
  };
  const signed = await digestWith({ image: 'orders:1.4.0' });
  expect(await digestWith({ image: 'orders:1.4.0', read_only: true })).toBe(signed);
  expect(await digestWith({ image: 'orders:2.0.0' })).not.toBe(signed);
  expect(await digestWith({ build: '.' })).toBeUndefined();
});

test('a sign-off on the request cap is for the mapped limit', async () => {
  const digestWith = async (limit: string) => {
    const settings = { config: { limit }, map: { config: { bodyLimit: '.limit' } } };
    return (await scanWith('10.2', settings)).assertion('10.2/request-cap').digest;
  };
  expect(await digestWith('100kb')).not.toBe(await digestWith('500mb'));
});
