import { expect, test } from 'vitest';
import { scratchFile } from '../support/cli.ts';
import { scanFiles } from '../support/manifests.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the example deployment is compliant', async () => {
  const result = await scanReference({}, ['--check', '6.3']);
  expect(Object.values(result.statuses('6.3'))).toEqual(Array(5).fill('compliant'));
  expect(result.assertion('6.3/direct-blocked').attestation).toBeDefined();
});

testFaults('6.3');

test('HTTPS_PROXY blocks nothing', async () => {
  const compose = 'services:\n  a:\n    image: a\n    environment: { HTTPS_PROXY: "http://proxy:3128" }\n';
  expect((await scanFiles({ 'compose.yaml': compose })).assertion('6.3/egress-policy').status).toBe('non-compliant');
});

test('a log that has only similar hosts decides nothing', async () => {
  const settings = {
    egressLog: scratchFile('proxy.log', 'CONNECT not-a.example.com:443\nCONNECT b.example.com.test:443'),
    probe: { egressHosts: { allowed: 'a.example.com', blocked: 'b.example.com' } },
  };
  expect((await scanFiles({}, { settings })).assertion('6.3/attempts-logged').status).toBe('undecided');
});

const ALLOWED = 'CONNECT a.example.com:443\n';

test.each([
  ['only the allowed attempt', ALLOWED, 'non-compliant'],
  ['the blocked host only in its rule', `loaded deny rule for b.example.com\n${ALLOWED}`, 'non-compliant'],
  [
    'a sensor that only watches',
    `${ALLOWED}{"action":"allowed","rule":"Block unlisted","sni":"b.example.com"}`,
    'undecided',
  ],
  ["the destination's own refusal", `${ALLOWED}b.example.com: Connection refused`, 'undecided'],
  ['403 as a duration', `${ALLOWED}{"host":"b.example.com","duration_ms":403}`, 'undecided'],
  ['the blocked host forwarded', `${ALLOWED}TCP_TUNNEL/200 4031 CONNECT b.example.com:443`, 'undecided'],
  [
    'a proxy that only reports',
    `${ALLOWED}{"host":"b.example.com","allow":true,"enforce_would_deny":true}`,
    'undecided',
  ],
  ["the destination's own 403", `${ALLOWED}TCP_MISS/403 GET http://b.example.com/ HIER_DIRECT/192.0.2.9`, 'undecided'],
  ['an echo of its rules', 'Processing: acl ok a.example.com\nProcessing: acl blocked b.example.com', 'undecided'],
  ['the allowed host only in a list', '{"allowlist":["a.example.com"]}\nDENIED b.example.com', 'undecided'],
  ['only denials', 'TCP_DENIED/407 CONNECT a.example.com:443\nDENIED b.example.com', 'undecided'],
  ['a request for a login', `${ALLOWED}TCP_DENIED/407 CONNECT b.example.com:443`, 'undecided'],
  ['the blocked one as a full domain name', `${ALLOWED}BLOCK b.example.com. A`, 'compliant'],
  ['the blocked one before the cut', `DENIED b.example.com\n${' '.repeat(8 * 2 ** 20)}\n${ALLOWED}`, 'undecided'],
  ['both after the cut', `${' '.repeat(8 * 2 ** 20)}\nDENIED b.example.com\n${ALLOWED}`, 'compliant'],
  ['both, in UTF-16', Buffer.from(`\uFEFFDENIED b.example.com\n${ALLOWED}`, 'utf16le'), 'compliant'],
])('a log with %s', async (_, log, status) => {
  const settings = {
    egressLog: scratchFile('proxy.log', log),
    probe: { egressHosts: { allowed: 'a.example.com', blocked: 'b.example.com' } },
  };
  expect((await scanFiles({}, { settings })).assertion('6.3/attempts-logged').status).toBe(status);
});

test("a sign-off on the proxy's list is bound to the proxy, and to no other neighbour", async () => {
  const digestWith = async (proxy: string, database: string, content = 'http_access deny all') => {
    const services = {
      a: { image: 'a', networks: ['inner'] },
      proxy: { image: proxy, networks: ['inner', 'default'], configs: ['rules'] },
      db: { image: database, networks: ['inner'] },
    };
    const files = {
      'compose.yaml': JSON.stringify({
        services,
        networks: { inner: { internal: true } },
        configs: { rules: { content } },
      }),
    };
    const result = await scanFiles(files, { settings: { declare: { workloads: ['a'] } } });
    return result.assertion('6.3/proxy-allowlist').digest;
  };
  const signed = await digestWith('squid:6', 'db:1');
  expect(await digestWith('squid:6', 'db:2')).toBe(signed);
  expect(await digestWith('socks:1', 'db:1')).not.toBe(signed);
  expect(await digestWith('squid:6', 'db:1', 'http_access allow all')).not.toBe(signed);
});

test.each([
  ['', true],
  [ALLOWED, false],
])('whether the egress log %j gave nothing', async (log, isEmpty) => {
  const { stdout } = await scanFiles({}, { settings: { egressLog: scratchFile('proxy.log', log) } });
  expect(stdout.includes('log is empty')).toBe(isEmpty);
});

test.each([{ configMap: { name: 'rules' } }, { projected: { sources: [{ configMap: { name: 'rules' } }] } }])(
  "sign-offs follow the pod's resolver and the proxy's ConfigMap in %j",
  async (volume) => {
    const digestWith = async (dnsPolicy: string, rules: string) => {
      const object = (kind, name, rest) => ({
        apiVersion: 'v1',
        kind,
        metadata: { name, labels: { app: name } },
        ...rest,
      });
      const proxy = {
        containers: [{ name: 'squid', image: 'squid', volumeMounts: [{ name: 'v', mountPath: '/etc/squid' }] }],
        volumes: [{ name: 'v', ...volume }],
      };
      const egress = [{ to: [{ podSelector: { matchLabels: { app: 'squid' } } }] }];
      const items = [
        object('Pod', 'a', { spec: { dnsPolicy, containers: [{ name: 'a', image: 'a' }] } }),
        object('Pod', 'squid', { spec: proxy }),
        object('ConfigMap', 'rules', { data: { 'squid.conf': rules } }),
        object('NetworkPolicy', 'out', {
          apiVersion: 'networking.k8s.io/v1',
          spec: { podSelector: { matchLabels: { app: 'a' } }, egress },
        }),
      ];
      const files = { 'all.yaml': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) };
      const { assertion } = await scanFiles(files, { settings: { declare: { workloads: ['a'] } } });
      return assertion('6.3/proxy-allowlist').digest;
    };
    const signed = await digestWith('ClusterFirst', 'http_access deny all');
    expect(await digestWith('ClusterFirst', 'http_access deny all')).toBe(signed);
    expect(await digestWith('Default', 'http_access deny all')).not.toBe(signed);
    expect(await digestWith('ClusterFirst', 'http_access allow all')).not.toBe(signed);
  },
);
