import { expect, test } from 'vitest';
import {
  container,
  deployment,
  labels,
  object,
  pods,
  policy,
  service,
  template,
  yamlOf,
} from '../support/kubernetes.ts';
import { outcomes, scanFiles } from '../support/manifests.ts';

const outcomeOf = async (assertion, objects, declare = {}) =>
  outcomes(await scanFiles({ 'k8s.yaml': yamlOf(objects) }, { declare }), { [assertion]: '' })[assertion];

const denyAll = (metadata = {}) => policy({ podSelector: {}, policyTypes: ['Egress'] }, { name: 'deny', ...metadata });
const openTo = (matchLabels) => policy({ podSelector: { matchLabels }, egress: [{}] }, { name: 'open' });
const stateful = object('StatefulSet', { template: template() });
const FIRST_POD = { 'statefulset.kubernetes.io/pod-name': 'orders-0' };
const labelled = (app) => object('Deployment', { template: { ...template(), metadata: { labels: { app } } } });
const marked = (key, value) => denyAll({ annotations: { [key]: value } });

test.each([
  ['a policy that denies', [deployment(), denyAll()], 'pass'],
  ['the same twice', [deployment(), denyAll(), denyAll()], 'pass'],
  ['one that a namesake replaces', [deployment(), denyAll(), policy({}, { name: 'deny' })], 'undecided'],
  ['another that denies too', [deployment(), denyAll(), policy({}, { name: 'deny' }), denyAll({ name: 'b' })], 'pass'],
  ['a hook of Helm', [deployment(), marked('helm.sh/hook', 'pre-install')], 'undecided'],
  ['a hook of Argo CD', [deployment(), marked('argocd.argoproj.io/hook', 'PreSync')], 'undecided'],
  ['one that Kustomize drops', [deployment(), marked('config.kubernetes.io/local-config', 'true')], 'undecided'],
  ['rules beside its spec', [deployment(), { ...denyAll(), egress: [{}] }], 'undecided'],
  ["an opening for a StatefulSet's pod", [stateful, denyAll(), openTo(FIRST_POD)], 'undecided'],
  ['the same, of another app', [stateful, denyAll(), openTo({ ...FIRST_POD, app: 'db' })], 'pass'],
  ['the same, beside a Deployment', [deployment(), denyAll(), openTo(FIRST_POD)], 'pass'],
  ['a label that is a variable', [labelled('${APP}'), denyAll(), openTo(labels)], 'undecided'],
  [
    "a policy for a Job's name",
    [
      object('Job', { template: template() }),
      policy({ podSelector: { matchLabels: { 'job-name': 'orders' } }, policyTypes: ['Egress'] }),
    ],
    'undecided',
  ],
])('egress with %s', async (_, objects, expected) => {
  expect(await outcomeOf('6.3/egress-policy', objects)).toBe(expected);
});

test.each([
  ['ClusterIP', 'pass'],
  ['NodePort', 'undecided'],
])("a %s Service for one of a StatefulSet's pods", async (type, expected) => {
  const objects = [
    stateful,
    policy({ ingress: [{ from: [pods('gateway')] }] }),
    service({ type, selector: FIRST_POD }),
  ];
  expect(await outcomeOf('9.1/gateway-only', objects, { gateway: true })).toBe(expected);
});

test.each([
  [false, 'pass', 'not-applicable'],
  [true, 'undecided', 'undecided'],
])("a sidecar with privileged: %s shares the server's network", async (privileged, egress, direct) => {
  const sidecar = container({ privileged }, { name: 'builds', image: 'builds:1' });
  const files = { 'k8s.yaml': yamlOf([deployment({ containers: [container(), sidecar] }), denyAll()]) };
  const expected = { '6.3/egress-policy': egress, '6.3/direct-blocked': direct };
  expect(outcomes(await scanFiles(files, { declare: { workloads: ['orders/server'] } }), expected)).toEqual(expected);
});

const mountingAt = (mountPath, source) =>
  deployment({
    containers: [container({}, { volumeMounts: [{ name: 'v', mountPath }] })],
    volumes: [{ name: 'v', ...source }],
  });
const claiming = (path) => [
  mountingAt('/data', { persistentVolumeClaim: { claimName: 'orders' } }),
  object('PersistentVolumeClaim', {}),
  object('PersistentVolume', { hostPath: { path } }),
];

test.each([
  ['a working directory', claiming('/srv/orders'), 'pass'],
  ["the host's root", claiming('/'), 'undecided'],
  ['data', [mountingAt('/data', { hostPath: { path: '${DATA}' } })], 'pass'],
  ["the runtime's socket", [mountingAt('/var/run/docker.sock', { hostPath: { path: '${SOCKET}' } })], 'undecided'],
])('egress beside a mount that may be %s', async (_, objects, expected) => {
  expect(await outcomeOf('6.3/egress-policy', [...objects, denyAll()])).toBe(expected);
});
