import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scratchFolder, tmaegis } from '../support/cli.ts';
import { folderWith, scanFiles } from '../support/clients.ts';

const pod = (user: number, labels = '{}') => `apiVersion: v1
kind: Pod
metadata: { name: user-${user}, labels: ${labels} }
spec:
  containers:
    - { name: server, image: registry.example.com/orders:1, securityContext: { runAsUser: ${user} } }
`;
const service = (user: number, image = 'image: a,') => `services:\n  orders: { ${image} user: "${user}" }\n`;

async function scanFolder(files: Record<string, unknown>, manifest = ['deploy'], folder = scratchFolder()) {
  folderWith(files, join(folder, 'deploy'));
  const result = await scanFiles('9.1', {}, { manifest, declare: { manifestsDeployed: true } }, folder);
  return { ...result.assertion('9.1/non-root'), notes: result.report.servers[0].notes };
}

test.each([
  [{ 'pod.yaml': pod(1000), 'README.md': '# Ours', '.gitignore': '', '.env': 'A=1' }, 'compliant'],
  [{ 'pod.yaml': pod(1000), 'charts/db/pod.yml': pod(0) }, 'non-compliant'],
  [{ 'pod.yaml': pod(1000), 'task.json': { containerDefinitions: [] } }, 'undecided'],
  [{ 'pod.yaml': pod(1000), 'chart.tgz': Buffer.from([0x1f, 0x8b, 0xff]) }, 'undecided'],
  [{ 'pod.yaml': pod(0), 'start.py': 'from os import system\nsystem("a")\n' }, 'non-compliant'],
  [{ 'pod.yaml': `${pod(0)}---\nreplicas: 2\n` }, 'non-compliant'],
  [{ 'pod.yaml': pod(0), 'kustomization.yaml': 'resources: [pod.yaml]\n' }, 'non-compliant'],
  [{ 'compose.override.yaml': service(1000, ''), 'compose.yaml': service(0) }, 'compliant'],
  [{ 'compose.yaml': service(0), 'compose.prod.yaml': service(1000, '') }, 'undecided'],
  [
    { 'a/compose.yaml': service(1000), 'b/compose.yaml': service(0), 'a/compose.override.yaml': service(1, '') },
    'non-compliant',
  ],
  [
    { 'a.service': '[Service]\nExecStart=/bin/a\nUser=a\n', 'a.service.d/user.conf': '[Service]\nUser=root\n' },
    'non-compliant',
  ],
])('the folder %# is %j', async (files, status) => {
  expect((await scanFolder(files)).status).toBe(status);
});

test('a Compose file that is named beside its folder is known to be used', async () => {
  const files = { 'compose.yaml': service(0), 'compose.prod.yaml': service(1000, '') };
  expect((await scanFolder(files, ['deploy', 'deploy/compose.prod.yaml'])).status).toBe('compliant');
});

test.each([
  ['other/pod.yaml', 'non-compliant'],
  ['other', 'undecided'],
  ['gone.yaml', 'undecided'],
])('with a link to %s, the folder is %s', async (target, status) => {
  const folder = folderWith({ 'other/pod.yaml': pod(0), 'deploy/a.yaml': pod(1000) });
  symlinkSync(join(folder, target), join(folder, 'deploy/link.yaml'));
  expect((await scanFolder({}, ['deploy'], folder)).status).toBe(status);
});

test.each([
  [{ 'README.md': '' }, /deploy: this folder holds no manifest/],
  [{ 'a.yaml': 'a: [\n' }, /a\.yaml:\d: not valid YAML/],
  [Object.fromEntries(Array.from({ length: 2001 }, (_, at) => [`${at}.yaml`, ''])), /holds over 2000 files/],
])('the folder %# is refused', async (files, message) => {
  await expect(scanFolder(files)).rejects.toThrow(message);
});

test('an unknown file in a folder holds back a pass by name, and hides no breach', async () => {
  const name = fc.stringMatching(/^[a-z]{1,6}\.(?:x[a-z]{1,3}|tf|sh|yaml|json)$/);
  const holds = async (unknown: string, user: number) => {
    const { status, message } = await scanFolder({ 'the-pod.yaml': pod(user), [unknown]: '{ "run": "a" }' });
    expect(status).toBe(user === 0 ? 'non-compliant' : 'undecided');
    if (user !== 0) expect(message).toContain(unknown);
  };
  await fc.assert(fc.asyncProperty(name, fc.constantFrom(0, 1000), holds), { seed: 1, numRuns: 12 });
});

test('the lines that Helm prints ahead of a pulled chart are skipped, and no others', async () => {
  const preamble = 'Pulled: registry.example.com/charts/orders:1\nDigest: sha256:00\n';
  const named = (text: string) => scanFolder({ 'a.yaml': `${text}---\n${pod(1000)}` }, ['deploy/a.yaml']);
  expect((await named(preamble)).status).toBe('compliant');
  const update = 'Saving 1 charts\r\nDownloading db from repo oci://registry.example.com\r\n';
  const twoCharts = `${update}${preamble}Deleting outdated charts\n---\n${pod(1001)}${preamble}`;
  expect(await named(twoCharts)).toMatchObject({ status: 'compliant', notes: [] });
  await expect(named(`${preamble}containers: []\n`)).rejects.toThrow(/this is not a manifest/);
});

test.each([
  ['a.yaml', pod(1000).replace('runAsUser: 1000', '$&, runAsUser: 0'), 'non-compliant', 6],
  ['a.yaml', pod(1000, '{ app: a, app: b }'), 'compliant', 3],
  [
    'a.yaml',
    `x-a: &a { user: "1" }\nx-b: &b { user: "0" }\nservices:\n  a: { image: a, <<: *a, <<: *b }`,
    'non-compliant',
    4,
  ],
  ['a.json', '{ "services": { "a": { "image": "a", "user": "1",\n"user": "0" } } }', 'non-compliant', 2],
])('in %s, a repeated key takes its last value, with a note', async (name, text, status, line) => {
  expect(await scanFolder({ [name]: text })).toMatchObject({
    status,
    notes: [expect.stringMatching(`repeated at .*${name}:${line}\\. Its last value counts`)],
  });
});

test.each([
  [['deploy'], 'compliant'],
  [['deploy/a.yaml', 'deploy/empty.yaml'], 'undecided'],
])('with an empty file in %j, as a failed export leaves, a good pod is %s', async (manifest, status) => {
  expect((await scanFolder({ 'a.yaml': pod(1000), 'empty.yaml': '# Source: a\n' }, manifest)).status).toBe(status);
});

test.each([
  [pod(0) + pod(1000), 'undecided'],
  [service(0) + service(1000), 'undecided'],
  [pod(1000) + pod(0), 'non-compliant'],
])('files that were joined without a separator, %#, are %s', async (text, status) => {
  expect((await scanFolder({ 'all.yaml': text })).status).toBe(status);
});

test.each([
  ['runAsUser: 1000, <<: { runAsUser: 0 }', 'undecided'],
  ['runAsUser: 1000, <<: [{ runAsGroup: 1 }, { <<: { runAsUser: 0 } }]', 'undecided'],
  ['<<: { runAsGroup: 1 }, runAsUser: 1000, <<: { runAsUser: 0 }', 'undecided'],
  ['<<: { runAsUser: 0 }, runAsUser: 1000', 'compliant'],
  ['runAsUser: 1000, <<: { runAsUser: 1000, runAsGroup: 1 }', 'compliant'],
  ['runAsUser: 0, <<: { runAsGroup: 1 }', 'non-compliant'],
])('a pod with { %s } is %s', async (context, status) => {
  const result = await scanFolder({ 'a.yaml': pod(1000).replace('runAsUser: 1000', context) });
  expect(result.status).toBe(status);
  if (status === 'undecided') expect(result.message).toMatch(/runAsUser.* a later <</);
});

test('in Compose, a key outranks a later merge', async () => {
  const text = 'services:\n  a: { image: a, user: "1000", <<: { user: "0" } }';
  expect((await scanFolder({ 'compose.yaml': text })).status).toBe('compliant');
});

test.each([
  ['onepassword.com', 'OnePasswordItem', 'compliant'],
  ['grafana.integreatly.org', 'GrafanaDashboard', 'compliant'],
  ['grafana.integreatly.org', 'Grafana', 'undecided'],
  ['operator.victoriametrics.com', 'VMServiceScrape', 'compliant'],
  ['operator.victoriametrics.com', 'VMAgent', 'undecided'],
])('beside an object of %s, %s, a good pod is %s', async (group, kind, status) => {
  const other = { apiVersion: `${group}/v1`, kind, metadata: { name: 'a' } };
  expect((await scanFolder({ 'a.yaml': pod(1000), 'b.json': other })).status).toBe(status);
});

test('reports that were written into the folder are no manifests, and are written again', async () => {
  const folder = folderWith({ 'deploy/a.yaml': pod(1000) });
  const outputs = ['json', 'sarif', 'xml', 'html', 'csv', 'md', 'txt'].map((end) => `-o${folder}/deploy/report.${end}`);
  const run = () => tmaegis(['scan', '--manifest', join(folder, 'deploy'), '--check', '9.1', ...outputs]);
  expect([(await run()).code, (await run()).code]).toEqual([1, 1]);
  expect((await scanFolder({}, ['deploy'], folder)).status).toBe('compliant');
});

test('a manifest that names the scanner as its tool is still judged', async () => {
  const lookAlike = { tool: { name: 'tmaegis' }, services: { a: { image: 'a', user: '0' } } };
  expect((await scanFolder({ 'a.yaml': pod(1000), 'b.json': lookAlike })).status).toBe('non-compliant');
});
