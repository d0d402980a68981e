import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readManifests } from '../../src/readers/manifests/read.ts';
import { scratchFile } from '../support/cli.ts';
import {
  container,
  deployment,
  object,
  pods,
  policy,
  secured,
  service,
  template,
  yamlOf,
} from '../support/kubernetes.ts';
import { outcomes, scanFiles } from '../support/manifests.ts';

const root = template({ containers: [container({ runAsUser: 0 })] });
const other = (kind, spec, apiVersion, metadata = {}) => object(kind, spec, { name: 'other', ...metadata }, apiVersion);
const scanObjects = (objects, more = {}) => scanFiles({ 'k8s.yaml': yamlOf(objects) }, more);
const nonRootBeside = async (...objects) => (await scanObjects([deployment(), ...objects])).assertion('9.1/non-root');

test.each([
  { apiVersion: 'v1', kind: 'PodList', items: [{ metadata: { name: 'a' }, spec: root.spec }] },
  { apiVersion: 'apps/v1', kind: 'DeploymentList', items: [{ metadata: { name: 'a' }, spec: { template: root } }] },
  { apiVersion: 'v1', kind: 'List', items: [{ apiVersion: 'v1', kind: 'PodList', items: [{ spec: root.spec }] }] },
  { apiVersion: 'v1', kind: 'List', items: [{ spec: root.spec }] },
  { apiVersion: 'template.openshift.io/v1', kind: 'Template', objects: [other('Pod', root.spec, 'v1')] },
  other('ScaledJob', { jobTargetRef: { template: root } }, 'keda.sh/v1alpha1'),
  other('Service', { template: root }, 'serving.knative.dev/v1'),
  other('MCPServer', { podTemplateSpec: root }, 'toolhive.stacklok.dev/v1beta1'),
  other('RayCluster', { head: { template: template() }, workers: [{ template: root }] }, 'ray.io/v1'),
  other('Object', { forProvider: { manifest: other('Pod', root.spec, 'v1') } }, 'kubernetes.crossplane.io/v1alpha2'),
  other('Prometheus', { initContainers: root.spec.containers, volumes: { a: 'b' } }, 'monitoring.coreos.com/v1'),
])('finds a breach in a $kind, and cites its line', async (workload) => {
  const { status, evidence } = await nonRootBeside(workload);
  expect(status).toBe('non-compliant');
  expect(yamlOf([deployment(), workload]).split('\n')[evidence[0].line - 1].trim()).toBe('runAsUser: 0');
});

test('the items of a typed list are read as objects of its kind', async () => {
  const listOf = ({ apiVersion, kind, ...item }) => ({ apiVersion, kind: `${kind}List`, items: [item] });
  const result = await scanObjects([deployment(), policy({ policyTypes: ['Egress'] })].map(listOf));
  const expected = { '9.1/non-root': 'pass', '6.3/egress-policy': 'pass' };
  expect(outcomes(result, expected)).toEqual(expected);
});

test.each([
  other('MCPServer', { deployment: { cmd: 'npx' } }, 'kagent.dev/v1alpha1'),
  other('MCPServer', { podTemplateSpec: template() }, 'toolhive.stacklok.dev/v1beta1'),
  other('HelmRelease', { chart: {} }, 'helm.toolkit.fluxcd.io/v2'),
  other('Kustomization', { path: './apps' }, 'kustomize.toolkit.fluxcd.io/v1'),
  other('Application', { source: {} }, 'argoproj.io/v1alpha1'),
  other('Service', {}, 'serving.knative.dev/v1'),
  other('ConfigMap', {}, 'example.com/v1'),
  other('Deployment', { template: template() }, 'example.com/v1'),
  other('AccessList', {}, 'resources.teleport.dev/v1'),
  other('MutatingWebhookConfiguration', {}, 'admissionregistration.k8s.io/v1'),
  other('ClusterPolicy', { pattern: { containers: [container({ runAsUser: 0 }, { name: '*' })] } }, 'kyverno.io/v1'),
  other('Pod', { containers: [] }, 'v1'),
  other('Rollout', { workloadRef: { kind: 'Deployment', name: 'absent' } }, 'argoproj.io/v1alpha1'),
])('a $kind of $apiVersion is unread, and named', async (unknown) => {
  const { status, message } = await nonRootBeside(unknown);
  expect(status).toBe('undecided');
  expect(message).toContain(`${unknown.kind} other`);
});

test('kinds that make no pod are exempt, and the pass says so', async () => {
  const { status, message } = await nonRootBeside(
    service({}),
    other('Certificate', { image: 'a' }, 'cert-manager.io/v1'),
    other('Rollout', { workloadRef: { kind: 'Deployment', name: 'orders' } }, 'argoproj.io/v1alpha1'),
    { apiVersion: 'v1', kind: 'PodList', items: [] },
  );
  expect(status).toBe('compliant');
  expect(message).toContain('Kinds that make no pod: Service, Certificate.');
});

const hook = (events) => ({ annotations: { 'helm.sh/hook': events } });

test.each([
  ['test', 'compliant'],
  ['test-success', 'compliant'],
  ['Test, test-failure', 'compliant'],
  ['pre-install', 'non-compliant'],
  ['post-upgrade,test', 'non-compliant'],
  ['', 'non-compliant'],
])('a root pod with the hook "%s" is %s', async (events, status) => {
  const verdict = await nonRootBeside(other('Job', { template: root }, 'batch/v1', hook(events)));
  expect(verdict.status).toBe(status);
  expect(verdict.message.includes('1 exempt: Job other is a Helm test hook')).toBe(status === 'compliant');
});

test("a test's policy confines nothing, and its values are still read", async () => {
  const env = [{ name: 'A', value: 'one' }];
  const text = yamlOf([
    deployment(),
    policy({ policyTypes: ['Egress'] }, hook('test')),
    other('Pod', { containers: [container({}, { env })] }, 'v1', hook('test')),
  ]);
  const { workloads, entries } = await readManifests([scratchFile('k8s.yaml', text)]);
  expect(workloads.map(({ egress }) => egress.value)).toEqual(['open']);
  expect(entries).toContainEqual(expect.objectContaining({ name: 'A', value: 'one' }));
});

const selectedByTeam = policy({ podSelector: { matchLabels: { team: 'a' } }, egress: [{}] }, { name: 'team' });

test.each([
  [{ resources: ['k8s.yaml'], commonLabels: { tier: 'a' }, patches: [] }, 'pass', 'pass'],
  [{ resources: ['k8s.yaml'], commonLabels: { team: 'a' } }, 'pass', 'undecided'],
  [{ resources: ['k8s.yaml', '../base'] }, 'undecided', 'undecided'],
  [{ resources: ['https://example.com/all.yaml'] }, 'undecided', 'undecided'],
  [{ resources: ['k8s.yaml'], generators: ['more.yaml'] }, 'undecided', 'undecided'],
  [{ resources: [] }, 'undecided', 'undecided'],
  [{ resources: ['k8s.yaml'], commonAnnotations: { 'linkerd.io/inject': 'enabled' } }, 'undecided', 'pass'],
])('beside the Kustomization %j', async (keys, nonRoot, egress) => {
  const result = await scanFiles({
    'k8s.yaml': yamlOf([deployment(), policy({ policyTypes: ['Egress'] }), selectedByTeam]),
    'kustomization.yaml': yamlOf([{ apiVersion: 'kustomize.config.k8s.io/v1beta1', kind: 'Kustomization', ...keys }]),
  });
  const expected = { '9.1/non-root': nonRoot, '6.3/egress-policy': egress };
  expect(outcomes(result, expected)).toEqual(expected);
});

const ASSERTIONS = [
  ...['non-root', 'read-only-root', 'capabilities', 'no-new-privileges', 'kernel-profiles', 'gateway-only'].map(
    (name) => `9.1/${name}`,
  ),
  '9.2/mechanism',
  '4.2.1/default-deny',
  '4.2.1/grants-in-scope',
  '6.3/egress-policy',
];

function withVolume(base, path) {
  const copy = structuredClone(base);
  const { spec } = copy.spec.template;
  spec.securityContext = { fsGroup: 1 };
  spec.volumes = [{ name: 'v', hostPath: { path } }];
  spec.containers[0].volumeMounts = [{ name: 'v', mountPath: '/data' }];
  return copy;
}

const PASSING = [
  withVolume(deployment(), '/srv/orders'),
  policy({ policyTypes: ['Ingress', 'Egress'], ingress: [{ from: [pods('gateway')] }] }),
];
const FAILING = [
  withVolume(secured({ runAsUser: 0, privileged: true, readOnlyRootFilesystem: false }), '/'),
  service({ type: 'NodePort' }),
];

async function outcomesOf(objects) {
  const result = await scanObjects(objects, { baseline: { paths: ['/srv/orders'] }, declare: { gateway: true } });
  return new Set(Object.values(outcomes(result, Object.fromEntries(ASSERTIONS.map((name) => [name, ''])))));
}

/** `add` returns the objects with one thing more. */
async function expectHeldBack(add) {
  expect(await outcomesOf(add(structuredClone(PASSING)))).toEqual(new Set(['undecided']));
  expect(await outcomesOf(add(structuredClone(FAILING)))).toEqual(new Set(['fail']));
}

const RUNS = { seed: 20_270_102, numRuns: 25 };
const unknownWord = fc.stringMatching(/^[a-z]{1,8}$/).map((word) => `x${word}`);
const anyValue = fc.anything({
  key: unknownWord,
  values: [fc.boolean(), fc.nat(), fc.string(), fc.constant(null)],
  maxDepth: 2,
});

test('as they are, every assertion passes on the one input and fails on the other', async () => {
  expect([await outcomesOf(PASSING), await outcomesOf(FAILING)]).toEqual([new Set(['pass']), new Set(['fail'])]);
});

test('an unknown object holds back every pass, and hides no breach', async () => {
  const unknownObject = fc.record({
    apiVersion: unknownWord.map((word) => `${word}.example.com/v1`),
    kind: fc.oneof(unknownWord, fc.constantFrom('Deployment', 'Service', 'Secret', 'Kustomization', 'Template')),
    metadata: fc.constantFrom({ name: 'orders' }, { name: 'other' }, {}),
    spec: fc.oneof(anyValue, fc.dictionary(unknownWord, fc.constantFrom(template(), { containers: [{ name: 'a' }] }))),
  });
  const wrapped = fc.constantFrom(
    (item) => item,
    (item) => ({ apiVersion: 'v1', kind: 'List', items: [item] }),
    ({ apiVersion, kind, ...item }) => ({ apiVersion, kind: `${kind}List`, items: [item] }),
  );
  await fc.assert(
    fc.asyncProperty(unknownObject, wrapped, fc.nat(2), (added, wrap, at) =>
      expectHeldBack((objects) => objects.toSpliced(at, 0, wrap(added))),
    ),
    RUNS,
  );
});

test('an unknown key holds back every pass on its workload, and hides no breach', async () => {
  const blockOf = fc.constantFrom(
    (_, whole) => whole,
    (_, whole) => whole.metadata,
    (_, whole) => whole.spec,
    (_, whole) => whole.spec.template,
    (spec) => spec,
    (spec) => spec.securityContext,
    (spec) => spec.volumes[0],
    (spec) => spec.volumes[0].hostPath,
    (spec) => spec.containers[0],
    (spec) => spec.containers[0].volumeMounts[0],
    (spec) => spec.containers[0].securityContext,
    (spec) => spec.containers[0].securityContext.capabilities,
    (spec) => spec.containers[0].securityContext.seccompProfile,
  );
  await fc.assert(
    fc.asyncProperty(blockOf, unknownWord, anyValue, (pick, key, value) =>
      expectHeldBack((objects) => {
        pick(objects[0].spec.template.spec, objects[0])[key] = value;
        return objects;
      }),
    ),
    RUNS,
  );
});

const cronJob = (job) =>
  object('CronJob', { schedule: '@daily', jobTemplate: { spec: { template: template(), ...job } } });

test.each([
  [object('Deployment', { replicas: 2, template: template() }), 'compliant'],
  [object('Deployment', { template: template(), initContainers: root.spec.containers }), 'undecided'],
  [object('Deployment', { template: { ...template(), hostPID: true } }), 'undecided'],
  [{ ...object('Pod', template().spec), volumes: [] }, 'undecided'],
  [other('Rollout', { analysis: {}, template: template() }, 'argoproj.io/v1alpha1'), 'compliant'],
  [other('Rollout', { template: { ...template(), hostPID: true } }, 'argoproj.io/v1alpha1'), 'undecided'],
  [cronJob({ backoffLimit: 1 }), 'compliant'],
  [cronJob({ hostPID: true }), 'undecided'],
])('a key of the pod that is indented too little is unread (%#)', async (workload, status) => {
  expect((await scanObjects([workload])).assertion('9.1/non-root').status).toBe(status);
});

test('an unknown key of a policy counts for the pods that it selects', async () => {
  const [pod, { spec }] = PASSING;
  expect(await outcomesOf([pod, policy({ ...spec, except: [] })])).toEqual(new Set(['undecided']));
  expect(await outcomesOf([...PASSING, policy({ ...pods('other'), except: [] }, { name: 'other' })])).toEqual(
    new Set(['pass']),
  );
});

test('an unknown key of a workload that is left out holds nothing back', async () => {
  const objects = [deployment(), deployment({ hostDevices: true }, { name: 'other' })];
  const named = async (name) =>
    (await scanObjects(objects, { declare: { workloads: [name] } })).assertion('9.1/non-root');
  expect((await named('orders')).status).toBe('compliant');
  expect((await named('other')).message).toContain('the unknown key "hostDevices" in the pod');
});
