import { expect, test } from 'vitest';
import { readManifests } from '../../src/readers/manifests/read.ts';
import { scratchFile } from '../support/cli.ts';
import {
  container,
  deployment,
  labels,
  mounting,
  object,
  pods,
  policy,
  secured,
  service,
  template,
  yamlOf,
} from '../support/kubernetes.ts';
import { outcomes, scanFiles } from '../support/manifests.ts';

const marked = (annotations) =>
  object('Deployment', { template: { ...template(), metadata: { labels, annotations } } });
const injecting = object('Namespace', {}, { labels: { 'istio-injection': 'enabled' } });
const denyEgress = { policyTypes: ['Egress'] };

const CASES: [string, object[], Record<string, string>][] = [
  [
    'an injected sidecar is not in view',
    [
      object('Deployment', {
        template: { ...template(), metadata: { labels: { 'sidecar.istio.io/inject': 'true' } } },
      }),
    ],
    { '9.1/non-root': 'undecided' },
  ],
  [
    'a seccomp profile may only log',
    [secured({ seccompProfile: { type: 'Localhost', localhostProfile: 'profiles/audit.json' } })],
    { '9.1/kernel-profiles': 'undecided' },
  ],
  [
    'a tunnel in the pod goes around the gateway',
    [
      deployment({ containers: [container(), container({}, { name: 'side', image: 'cloudflare/cloudflared' })] }),
      policy({ ingress: [{ from: [pods('gateway')] }] }),
    ],
    { '9.1/gateway-only': 'undecided' },
  ],
  [
    "the node's processes",
    [deployment({ hostPID: true })],
    { '9.2/mechanism': 'undecided', '9.1/no-new-privileges': 'undecided', '9.1/non-root': 'pass' },
  ],
  ['a namespace may ask for a sidecar', [deployment(), injecting], { '9.1/non-root': 'undecided' }],
  ['and a pod may opt out', [marked({ 'sidecar.istio.io/inject': 'false' }), injecting], { '9.1/non-root': 'pass' }],
  ['any injector counts', [marked({ 'kuma.io/sidecar-injection': 'enabled' })], { '9.1/non-root': 'undecided' }],
  [
    'no policy covers a second network',
    [marked({ 'k8s.v1.cni.cncf.io/networks': 'lan' }), policy({ policyTypes: ['Ingress', 'Egress'] })],
    { '6.3/egress-policy': 'undecided', '9.1/gateway-only': 'undecided' },
  ],
  [
    'a hardened pod passes',
    [deployment()],
    {
      '9.1/non-root': 'pass',
      '9.1/read-only-root': 'pass',
      '9.1/capabilities': 'pass',
      '9.1/no-new-privileges': 'pass',
      '9.1/kernel-profiles': 'pass',
      '4.2.1/default-deny': 'pass',
      '9.2/mechanism': 'pass',
    },
  ],
  [
    'a bare pod fails what it leaves unset, but the image and the node are unknown',
    [deployment({ containers: [{ name: 'a', image: 'a' }] })],
    {
      '9.1/non-root': 'undecided',
      '9.1/read-only-root': 'fail',
      '9.1/capabilities': 'fail',
      '9.1/no-new-privileges': 'fail',
      '9.1/kernel-profiles': 'undecided',
    },
  ],
  [
    'a container overrides its pod',
    [deployment({ securityContext: { runAsUser: 1000 }, containers: [container({ runAsUser: 0 })] })],
    { '9.1/non-root': 'fail' },
  ],
  [
    'a pod fills in for its container',
    [
      deployment({
        securityContext: { seccompProfile: { type: 'Unconfined' } },
        containers: [container({ seccompProfile: undefined })],
      }),
    ],
    { '9.1/kernel-profiles': 'fail' },
  ],
  [
    'pod-level readOnlyRootFilesystem does nothing',
    [
      deployment({
        securityContext: { readOnlyRootFilesystem: true },
        containers: [container({ readOnlyRootFilesystem: undefined })],
      }),
    ],
    { '9.1/read-only-root': 'fail' },
  ],
  [
    'an init container counts',
    [deployment({ initContainers: [container({ runAsUser: 0 }, { name: 'setup' })] })],
    { '9.1/non-root': 'fail' },
  ],
  [
    'privileged outweighs the rest',
    [secured({ privileged: true })],
    {
      '9.1/capabilities': 'fail',
      '9.1/no-new-privileges': 'fail',
      '9.1/kernel-profiles': 'fail',
      '4.2.1/default-deny': 'fail',
    },
  ],
  [
    'case and CAP_ do not matter',
    [secured({ capabilities: { drop: ['all'], add: ['cap_net_bind_service'] } })],
    { '9.1/capabilities': 'pass' },
  ],
  [
    'SELinux stands in for AppArmor',
    [secured({ appArmorProfile: undefined, seLinuxOptions: { type: 'container_t' } })],
    { '9.1/kernel-profiles': 'pass' },
  ],
  ['spc_t confines nothing', [secured({ seLinuxOptions: { type: 'spc_t' } })], { '9.1/kernel-profiles': 'fail' }],
  [
    'a variable is not guessed',
    [secured({ readOnlyRootFilesystem: '$READ_ONLY' })],
    { '9.1/read-only-root': 'undecided' },
  ],
  ['an approved host path', [mounting('/srv', { subPath: 'orders/a' })], { '4.2.1/grants-in-scope': 'pass' }],
  ['a host path that climbs out', [mounting('/srv/orders/../other')], { '4.2.1/grants-in-scope': 'fail' }],
  ['a host path that only starts alike', [mounting('/srv/orders-old')], { '4.2.1/grants-in-scope': 'fail' }],
  ["the host's root", [mounting('/')], { '9.2/mechanism': 'fail', '4.2.1/default-deny': 'fail' }],
  [
    'a read-only time zone is no grant',
    [mounting('/etc/localtime', { readOnly: true })],
    { '4.2.1/grants-in-scope': 'pass' },
  ],
  ['no policy leaves egress open', [deployment()], { '6.3/egress-policy': 'fail', '9.1/gateway-only': 'undecided' }],
  [
    'no egress needs no proxy',
    [deployment(), policy(denyEgress)],
    { '6.3/egress-policy': 'pass', '6.3/direct-blocked': 'not-applicable', '6.3/resolvers-approved': 'not-applicable' },
  ],
  [
    'an empty egress list without policyTypes limits nothing',
    [deployment(), policy({ egress: [] })],
    { '6.3/egress-policy': 'fail' },
  ],
  [
    'a policy for other pods',
    [deployment(), policy({ ...denyEgress, ...pods('other') })],
    { '6.3/egress-policy': 'fail' },
  ],
  [
    'a policy by expression',
    [
      deployment(),
      policy({
        ...denyEgress,
        podSelector: { matchExpressions: [{ key: 'app', operator: 'In', values: ['orders'] }] },
      }),
    ],
    { '6.3/egress-policy': 'pass' },
  ],
  [
    'a policy in another namespace',
    [deployment({}, { namespace: 'a' }), policy(denyEgress, { namespace: 'b' })],
    { '6.3/egress-policy': 'fail' },
  ],
  [
    'a policy that names no namespace',
    [deployment({}, { namespace: 'a' }), policy(denyEgress)],
    { '6.3/egress-policy': 'undecided' },
  ],
  [
    'policies add up',
    [deployment(), policy(denyEgress), policy({ egress: [{ ports: [{ port: 443 }] }] })],
    { '6.3/egress-policy': 'fail' },
  ],
  [
    'egress to the proxy and cluster DNS',
    [deployment(), policy({ egress: [{ to: [pods('proxy')] }, { to: [pods('dns')], ports: [{ port: 53 }] }] })],
    { '6.3/egress-policy': 'pass', '6.3/direct-blocked': 'undecided' },
  ],
  [
    "the proxy's label in any namespace",
    [deployment(), policy({ egress: [{ to: [{ ...pods('proxy'), namespaceSelector: {} }] }] })],
    { '6.3/egress-policy': 'undecided' },
  ],
  ...[
    [{ key: 'kubernetes.io/metadata.name', operator: 'Exists' }, 'undecided'],
    [{ key: 'team', operator: 'NotIn', values: ['lab'] }, 'undecided'],
    [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: ['shop'] }, 'pass'],
  ].map(([term, outcome]) => [
    `the proxy's label in namespaces by ${term.operator}`,
    [
      deployment(),
      policy({ egress: [{ to: [{ ...pods('proxy'), namespaceSelector: { matchExpressions: [term] } }] }] }),
    ],
    { '6.3/egress-policy': outcome },
  ]),
  [
    'a label that is not approved, in any namespace',
    [deployment(), policy({ egress: [{ to: [{ ...pods('other'), namespaceSelector: {} }] }] })],
    { '6.3/egress-policy': 'fail' },
  ],
  ...[
    [
      "the resolver's label in its namespace",
      { matchLabels: { 'kubernetes.io/metadata.name': 'kube-system' } },
      'pass',
    ],
    ["the resolver's label in any namespace", {}, 'undecided'],
  ].map(([title, namespaceSelector, outcome]) => [
    title,
    [deployment(), policy({ egress: [{ to: [{ ...pods('kube-dns'), namespaceSelector }], ports: [{ port: 53 }] }] })],
    { '6.3/egress-policy': outcome },
  ]),
  [
    'a policy that is a Helm hook may be gone',
    [deployment(), policy(denyEgress, { annotations: { 'helm.sh/hook': 'pre-install' } })],
    { '6.3/egress-policy': 'undecided' },
  ],
  [
    'a second network hides no destination',
    [marked({ 'k8s.v1.cni.cncf.io/networks': 'lan' }), policy({ egress: [{ to: [pods('other')] }] })],
    { '6.3/egress-policy': 'fail' },
  ],
  [
    'a host process on Windows is privileged',
    [deployment({ securityContext: { windowsOptions: { hostProcess: true } } })],
    { '9.1/capabilities': 'fail', '4.2.1/default-deny': 'fail' },
  ],
  ...[
    ['shop', 'pass'],
    ['lab', 'fail'],
  ].map(([namespace, outcome]) => [
    `a label alone means the own namespace, ${namespace}`,
    [deployment({}, { namespace }), policy({ egress: [{ to: [pods('mail')] }] }, { namespace })],
    { '6.3/egress-policy': outcome },
  ]),
  [
    "the cluster's DNS beside resolvers of its own",
    [
      deployment({ dnsPolicy: 'None', dnsConfig: { nameservers: ['192.0.2.53'] } }),
      policy({ egress: [{ to: [pods('dns')], ports: [{ port: 53 }] }] }),
    ],
    { '6.3/egress-policy': 'undecided' },
  ],
  [
    'a selector that is narrower than the approved one',
    [
      deployment(),
      policy({
        egress: [
          {
            to: [
              {
                podSelector: { matchLabels: { tier: 'infra', app: 'proxy' } },
                namespaceSelector: { matchLabels: { team: 'a' } },
              },
            ],
          },
        ],
      }),
    ],
    { '6.3/egress-policy': 'pass' },
  ],
  [
    'port 53 of every pod',
    [deployment(), policy({ egress: [{ to: [{ namespaceSelector: {} }], ports: [{ port: 53 }] }] })],
    { '6.3/egress-policy': 'undecided' },
  ],
  [
    'egress to something else',
    [deployment(), policy({ egress: [{ to: [{ ipBlock: { cidr: '198.51.100.0/24' } }] }] })],
    { '6.3/egress-policy': 'fail' },
  ],
  [
    'the host network escapes policies',
    [deployment({ hostNetwork: true }), policy(denyEgress)],
    { '6.3/egress-policy': 'fail' },
  ],
  [
    "a plugin's policy is not read",
    [deployment(), object('CiliumNetworkPolicy', {}, {}, 'cilium.io/v2')],
    { '6.3/egress-policy': 'undecided' },
  ],
  [
    'only the gateway gets in',
    [deployment(), service({}), policy({ ingress: [{ from: [pods('gateway')] }] })],
    { '9.1/gateway-only': 'pass' },
  ],
  ...['prometheus', 'payment-gateway'].map((app) => [
    `only ${app} gets in`,
    [deployment(), policy({ ingress: [{ from: [pods(app)] }] })],
    { '9.1/gateway-only': 'undecided' },
  ]),
  [
    'two peers get in',
    [deployment(), policy({ ingress: [{ from: [pods('gateway'), pods('other')] }] })],
    { '9.1/gateway-only': 'undecided' },
  ],
  ['a NodePort', [deployment(), service({ type: 'NodePort' })], { '9.1/gateway-only': 'fail' }],
  [
    "another pod's LoadBalancer",
    [deployment(), service({ type: 'LoadBalancer', selector: { app: 'gateway' } })],
    { '9.1/gateway-only': 'undecided' },
  ],
  [
    'a private LoadBalancer',
    [deployment(), service({ type: 'LoadBalancer', loadBalancerSourceRanges: ['192.0.2.0/24'] })],
    { '9.1/gateway-only': 'undecided' },
  ],
  [
    'a patch is not a whole pod',
    [deployment({ containers: [{ name: 'server', env: [] }] })],
    { '9.1/read-only-root': 'undecided', '6.3/egress-policy': 'undecided' },
  ],
  [
    'a Kustomization with patches',
    [secured({ readOnlyRootFilesystem: undefined }), { ...object('Kustomization'), patches: [{ path: 'a' }] }],
    { '9.1/read-only-root': 'undecided', '9.1/non-root': 'undecided' },
  ],
  [
    'a Kustomization that only sets images hides no breach',
    [secured({ readOnlyRootFilesystem: undefined }), { ...object('Kustomization'), images: [{ name: 'a' }] }],
    { '9.1/read-only-root': 'fail' },
  ],
  [
    'OpenShift adds settings on admission',
    [deployment({ containers: [{ name: 'a', image: 'a' }] }), object('Route', {}, {}, 'route.openshift.io/v1')],
    { '9.1/capabilities': 'undecided', '9.1/no-new-privileges': 'undecided', '9.1/read-only-root': 'fail' },
  ],
  [
    'also beside a variable for privileged',
    [
      deployment({ containers: [{ name: 'a', image: 'a', securityContext: { privileged: '${RAISE}' } }] }),
      object('Route', {}, {}, 'route.openshift.io/v1'),
    ],
    { '9.1/capabilities': 'undecided' },
  ],
  [
    "an operator's pods are out of view",
    [deployment(), object('MCPServer', { image: 'a' })],
    { '9.1/non-root': 'undecided' },
  ],
];

test.each(CASES)('%s', async (_, objects, expected) => {
  const baseline = {
    paths: ['/srv/orders'],
    destinations: ['app=proxy', 'app=mail in namespace shop'],
    linuxCapabilities: ['NET_BIND_SERVICE'],
  };
  const result = await scanFiles({ 'k8s.yaml': yamlOf(objects) }, { baseline, declare: { gateway: true } });
  expect(outcomes(result, expected)).toEqual(expected);
});

const root = template({ containers: [container({ runAsUser: 0 })] });
test.each([
  ...['StatefulSet', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'Job', 'DeploymentConfig'].map((kind) =>
    object(kind, { template: root }),
  ),
  object('Pod', root.spec),
  object('CronJob', { jobTemplate: { spec: { template: root } } }),
  { apiVersion: 'v1', kind: 'List', items: [object('Pod', root.spec)] },
])('finds the container of a $kind, and cites its line', async (workload) => {
  const text = yamlOf([service({}), workload]);
  const { status, evidence } = (await scanFiles({ 'k8s.yaml': text })).assertion('9.1/non-root');
  expect(status).toBe('non-compliant');
  expect(text.split('\n')[evidence[0].line - 1].trim()).toBe('runAsUser: 0');
});

test("a sidecar's published port is not the server's", async () => {
  const ports = (containerPort) => ({ ports: [{ containerPort }] });
  const pod = deployment({
    containers: [container({}, ports(3000)), container({ runAsUser: 0 }, { name: 'gateway', ...ports(80) })],
  });
  const files = { 'k8s.yaml': yamlOf([pod, service({ type: 'LoadBalancer' })]) };
  const named = (name) => scanFiles(files, { declare: { gateway: true, workloads: [name] } });
  const expected = { '9.1/gateway-only': 'undecided', '9.1/non-root': 'fail' };
  expect(outcomes(await named('orders/server'), expected)).toEqual(expected);
  expect((await named('orders/gateway')).assertion('9.1/gateway-only').status).toBe('non-compliant');
});

test('exposes commands and values, each with its line', async () => {
  const env = [
    { name: 'A', value: 'one' },
    { name: 'B', valueFrom: { secretKeyRef: { name: 'db', key: 'b' } } },
  ];
  const text = yamlOf([
    deployment({ serviceAccountName: 'shop', containers: [container({}, { command: ['node'], args: ['a.js'], env })] }),
    { ...object('Secret'), data: { C: btoa('two') } },
    object('SealedSecret', { encryptedData: { D: 'AgB' } }),
  ]);
  const { commands, entries, workloads } = await readManifests([scratchFile('k8s.yaml', text)]);
  expect(commands).toMatchObject([{ value: ['node', 'a.js'] }]);
  expect(entries.map(({ name, form, value }) => `${name} ${form} ${value}`)).toEqual([
    'A literal one',
    'B reference Secret db',
    'C secret two',
    'D encrypted AgB',
  ]);
  expect(text.split('\n')[entries[0].evidence.line - 1].trim()).toBe('value: one');
  expect(workloads).toMatchObject([
    { identity: { value: 'ServiceAccount default/shop' }, secretReferences: [{ value: 'Secret default/db' }] },
  ]);
});

const cilium = (rule, metadata = {}) => object('CiliumNetworkPolicy', { egress: [rule] }, metadata, 'cilium.io/v2');
const toProxy = cilium({ toFQDNs: [{ matchName: 'proxy' }] });
const plugin = (password) => object('KongPlugin', { password }, {}, 'configuration.konghq.com/v1');
const egressOn = (port) => policy({ egress: [{ to: [pods('proxy')], ports: [{ port }] }] });

test.for([
  ['a rule of a Cilium policy', toProxy, cilium({ toEntities: ['world'] }), true],
  ['the removal of a Cilium policy', toProxy, object('ConfigMap'), true],
  ['a port of a NetworkPolicy', egressOn(3128), egressOn(443), true],
  [
    'what the cluster adds',
    toProxy,
    { ...cilium(toProxy.spec.egress[0], { resourceVersion: '7' }), status: {} },
    false,
  ],
  ['a password', plugin('kX9v2Lq7Zt4w'), plugin('Rm3c8Hn5Yp1d'), false],
])('whether %s reopens a sign-off', async ([, signed, changed, reopens]) => {
  const digestWith = async (other) =>
    (await scanFiles({ 'all.yaml': yamlOf([deployment(), other]) })).assertion('6.3/direct-blocked').digest;
  expect((await digestWith(changed)) !== (await digestWith(signed))).toBe(reopens);
});

const workloadIn = async (...objects) => (await readManifests([scratchFile('k8s.yaml', yamlOf(objects))])).workloads[0];

test.each([
  ['HorizontalPodAutoscaler', { maxReplicas: 4 }, 4],
  ['ScaledObject', { maxReplicaCount: 6 }, 6],
  ['ScaledObject', {}, undefined],
  ['ScaledObject', { scaleTargetRef: { name: 'other' } }, 1],
])('a %s with %j makes for %s replicas', async (kind, spec, replicas) => {
  const scaler = object(kind, { scaleTargetRef: { name: 'orders' }, ...spec });
  expect((await workloadIn(deployment(), scaler)).replicas.value).toBe(replicas);
});

test.each([
  ['/data', ['192.0.2.53']],
  ['/etc/resolv.conf', ['192.0.2.53', undefined]],
])('with a mount at %s, the resolvers are %j', async (mountPath, expected) => {
  const containers = [container({}, { volumeMounts: [{ name: 'v', mountPath }] })];
  const pod = deployment({ containers, dnsPolicy: 'None', dnsConfig: { nameservers: ['192.0.2.53'] } });
  expect((await workloadIn(pod)).resolvers.map(({ value }) => value)).toEqual(expected);
});
