import { expect, test } from 'vitest';
import { scan, scratchFile, tmaegis } from '../support/cli.ts';
import { DEPLOYMENT_CHECKS, outcomes, scanFiles } from '../support/manifests.ts';
import { modernServer } from '../support/mock-server.ts';

const COMPOSE = 'services:\n  orders:\n    image: a\n    user: "1000"\n    read_only: false\n';
const HELM = 'apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {{ .Release.Name }}\n';

test.each([
  ['a.yaml', 'services:\n  a: [\n', /a\.yaml:\d: not valid YAML/],
  ['a.yaml', 'replicas: 2\n', /a\.yaml:1: this is not a manifest/],
  ['a.yaml', 'services:\n  a:\n    image: a\n    ports: 80:80\n', /a\.yaml:4: ports must be a list/],
  ['a.yaml', 'apiVersion: v1\nkind: Pod\nspec:\n  containers: { name: a }\n', /a\.yaml:4: containers must be a list/],
  ['a.yaml', 'apiVersion: v1\nkind: pod\n', /a\.yaml:2: Kubernetes knows no kind "pod". Write Pod/],
  ['Dockerfile', 'FROM a\nUSR 1\n', /Dockerfile:2: this is not a Dockerfile instruction/],
  ['a.service', '[Service]\nUser orders\n', /a\.service:2: this line/],
])('an invalid %s ends the scan before any request', async (name, text, message) => {
  const server = await modernServer();
  const { code, stderr } = await tmaegis(['scan', '--url', server.url, '--manifest', scratchFile(name, text)]);
  expect({ code, stderr, requests: server.requests }).toEqual({
    code: 2,
    stderr: expect.stringMatching(message),
    requests: [],
  });
});

test.each([
  [['--manifest', 'no-such.yaml'], /missing no-such\.yaml/],
  [['--pid', '99999999'], /no process has the id 99999999/],
])('%j is missing', async (args, message) => {
  expect(await tmaegis(['scan', ...args])).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test('a declared workload must exist', async () => {
  await expect(scanFiles({ 'a.yaml': COMPOSE }, { declare: { workloads: ['order'] } })).rejects.toThrow(
    /exit 2.*"order".*They have: orders/s,
  );
});

test.each([
  ['an empty file', ''],
  ['only a ConfigMap', 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\n'],
  ['no services', 'services: {}\n'],
  ['a template that parses', HELM],
  ['a template that does not', `{{- if .Values.on }}\n${HELM}{{- end }}\n`],
])('%s decides nothing', async (_, text) => {
  const result = await scanFiles({ 'a.yaml': text });
  expect([...result.assertionsThatAre('compliant'), ...result.assertionsThatAre('non-compliant')]).toEqual([]);
  expect(result.code).toBe(3);
});

test.each([
  ['unconfirmed', { 'a.yaml': COMPOSE }, { manifestsDeployed: undefined }],
  ['beside a template', { 'a.yaml': COMPOSE, 'b.yaml': HELM }, {}],
])('a manifest that is %s shows a breach, and no pass', async (_, files, declare) => {
  const result = await scanFiles(files, { declare });
  expect(result.assertionsThatAre('compliant')).toEqual([]);
  expect(result.assertion('9.1/read-only-root').status).toBe('non-compliant');
});

test('braces in a quoted value do not make a template', async () => {
  const result = await scanFiles({ 'a.yaml': `${COMPOSE}    logging: { options: { tag: "{{.Name}}" } }\n` });
  expect(result.assertion('9.1/non-root').message).toContain('rests on the manifests');
});

test.each([
  ['compose', COMPOSE],
  ['image', '# syntax=docker/dockerfile:1\nFROM a\nRUN a \\\n  b\nUSER 1000\n'],
  ['unit', '[Service]\nExecStart=/bin/a \\\n  b\nUser=1000\n'],
])('a %s file is known by its content, also with a BOM and CRLF', async (name, text) => {
  const result = await scanFiles({ [name]: `\uFEFF${text.replaceAll('\n', '\r\n')}` });
  expect(result.assertion('9.1/non-root').status).toBe('compliant');
});

test('with only a URL, no isolation assertion is decided', async () => {
  const result = await scan(['--url', (await modernServer()).url, '--include-manual', '--check', DEPLOYMENT_CHECKS]);
  expect([...result.assertionsThatAre('compliant'), ...result.assertionsThatAre('non-compliant')]).toEqual([]);
});

test("a third party's server is out of scope", async () => {
  const result = await scanFiles({}, { declare: { selfHosted: false, gateway: false } });
  expect(['4.2.1', '6.3', '9.1', '9.2', '9.3'].map((id) => result.check(id).status)).toEqual(
    Array(5).fill('not-applicable'),
  );
});

test('a breach in a given manifest outweighs that', async () => {
  const result = await scanFiles({ 'a.yaml': COMPOSE }, { declare: { selfHosted: false } });
  expect(result.check('9.1').status).toBe('non-compliant');
});

test('a config can fail the bind address, but not pass it', async () => {
  const boundTo = async (host) => {
    const settings = { config: scratchFile('server.json', { bind: host }), map: { config: { bindAddress: '.bind' } } };
    return outcomes(await scanFiles({}, { settings, declare: { gateway: true } }), { '9.1/gateway-only': '' })[
      '9.1/gateway-only'
    ];
  };
  expect([await boundTo('0.0.0.0:80'), await boundTo('127.0.0.1')]).toEqual(['fail', 'undecided']);
});

test.each([
  ['127.0.0.1:80:80', 'compliant'],
  ['192.0.2.1:80:80', 'non-compliant'],
])('a local container that binds every address and publishes %s is %s', async (port, status) => {
  const files = { 'a.yaml': `${COMPOSE}    command: --host 0.0.0.0\n    ports: ["${port}"]\n` };
  const settings = { url: (await modernServer()).url };
  const result = await scanFiles(files, { settings, declare: { local: true }, args: ['--check', '2.5'] });
  expect(result.assertion('2.5/local-bind').status).toBe(status);
});

test('no value of a manifest is shown, and a weak password does not blank out a name', async () => {
  const files = {
    'a.yaml':
      'services:\n  postgres:\n    image: a\n    environment: { DB_PASSWORD: postgres, DB: "pg://a:postgres@b" }\n',
    'a.service': '[Service]\nExecStart=/bin/a --api-key /plum+orchard\nEnvironment=TOKEN=pear-orchard-7',
  };
  const { stdout } = await scanFiles(files);
  expect(stdout).toContain('Service postgres');
  expect(stdout).not.toContain('orchard');
});

test('a published port bypasses only a gateway that is declared', async () => {
  const result = await scanFiles({ 'a.yaml': `${COMPOSE}    ports: ["80:80"]\n` }, { args: ['--check', '5.2.3,9.1'] });
  const expected = { '5.2.3/no-gateway-bypass': 'undecided', '9.1/gateway-only': 'fail' };
  expect(outcomes(result, expected)).toEqual(expected);
});
