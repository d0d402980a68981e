import { expect, test } from 'vitest';
import { readManifests } from '../../src/readers/manifests/read.ts';
import { scratchFile } from '../support/cli.ts';
import { scanFiles } from '../support/clients.ts';
import { container, deployment, mounting, object, secured, template, yamlOf } from '../support/kubernetes.ts';

const UNKNOWN = undefined;

const containers = [container({}, { volumeMounts: [{ name: 'v', mountPath: '/data' }] })];
const using = (source, metadata = {}) => deployment({ containers, volumes: [{ name: 'v', ...source }] }, metadata);
const claiming = using({ persistentVolumeClaim: { claimName: 'data' } }, { namespace: 'shop' });
const asking = (more) => deployment({ containers: [container({}, more)] });

const ASKED = {
  storageClassName: 'disks',
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage: '1Gi' } },
};
const claim = (spec = {}, metadata = {}) =>
  object('PersistentVolumeClaim', { ...ASKED, ...spec }, { name: 'data', ...metadata });
const OFFERED = { storageClassName: 'disks', accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' } };
const volume = (spec = {}, metadata = {}) =>
  object('PersistentVolume', { ...OFFERED, hostPath: { path: '/' }, ...spec }, { name: 'node', ...metadata });
const stateful = object('StatefulSet', {
  template: template({ containers }),
  volumeClaimTemplates: [{ metadata: { name: 'v' }, spec: ASKED }],
});
const NO_PROVISIONER = 'kubernetes.io/no-provisioner';
const annotations = { 'storageclass.kubernetes.io/is-default-class': 'true' };
const storageClass = (provisioner) => ({
  ...object('StorageClass', undefined, { name: 'disks', annotations }, 'storage.k8s.io/v1'),
  provisioner,
});
const selector = { matchLabels: { use: 'orders' } };

test.each([
  ['a claim that binds by class', [claiming, claim(), volume()], ['/']],
  ['by name', [claiming, claim({ volumeName: 'node' }), volume({ storageClassName: 'other' })], ['/']],
  ['by a selector', [claiming, claim({ selector }), volume({}, { labels: selector.matchLabels })], ['/']],
  [
    'by the older annotation',
    [
      claiming,
      claim({ storageClassName: 'a' }, { annotations: { 'volume.beta.kubernetes.io/storage-class': 'disks' } }),
      volume(),
    ],
    ['/'],
  ],
  ['a volume that is reserved for it', [claiming, volume({ claimRef: { name: 'data', namespace: 'shop' } })], ['/']],
  [
    'one reserved in another namespace',
    [claiming, claim(), volume({ claimRef: { name: 'data', namespace: 'lab' } })],
    [],
  ],
  ['one of another class', [claiming, claim(), volume({ storageClassName: 'other' })], []],
  ['one that is too small', [claiming, claim(), volume({ capacity: { storage: '1G' } })], [UNKNOWN]],
  ['one that is larger', [claiming, claim(), volume({ capacity: { storage: '2Ti' } })], ['/']],
  ['one with other modes', [claiming, claim(), volume({ accessModes: ['ReadOnlyMany'] })], [UNKNOWN]],
  [
    'the same, where a provisioner steps in',
    [claiming, claim(), volume({ accessModes: ['ReadOnlyMany'] }), storageClass('ebs.csi.aws.com')],
    [],
  ],
  [
    "one in a cloud's storage",
    [claiming, claim(), volume({ hostPath: undefined, csi: { driver: 'ebs.csi.aws.com' } })],
    [],
  ],
  ['one with an unknown source', [claiming, claim(), volume({ hostPath: undefined, nodeDisk: {} })], [UNKNOWN]],
  ['either of two', [claiming, claim(), volume(), volume({ hostPath: { path: '/srv' } }, { name: 'b' })], [UNKNOWN]],
  ['too many to compare', [claiming, claim(), ...Array(31).fill(volume({ accessModes: ['ReadOnlyMany'] }))], [UNKNOWN]],
  ['a claim that names no class', [claiming, claim({ storageClassName: undefined }), volume()], [UNKNOWN]],
  ['a class that is a variable', [claiming, claim({ storageClassName: '${CLASS}' }), volume()], [UNKNOWN]],
  ['a claim that a provisioner serves', [claiming, claim()], []],
  ['a claim that is not given', [claiming], [UNKNOWN]],
  ['a volume that is not given', [claiming, claim({ volumeName: 'node' })], [UNKNOWN]],
  ['a selector that finds none', [claiming, claim({ selector }), volume()], [UNKNOWN]],
  ['a class without a provisioner', [claiming, claim(), storageClass(NO_PROVISIONER)], [UNKNOWN]],
  [
    'the same, as the default',
    [claiming, claim({ storageClassName: undefined }), storageClass(NO_PROVISIONER)],
    [UNKNOWN],
  ],
  [
    'a default class that has one',
    [claiming, claim({ storageClassName: undefined }), storageClass('ebs.csi.aws.com')],
    [],
  ],
  ['a variable for a class, and no volume', [claiming, claim({ storageClassName: '${CLASS}' })], [UNKNOWN]],
  ['a claim with an unknown key', [claiming, claim({ volumename: 'node' })], [UNKNOWN]],
  ["a StatefulSet's claim", [stateful, volume()], ['/']],
  ['the same, reserved', [stateful, volume({ storageClassName: 'a', claimRef: { name: 'v-orders-0' } })], ['/']],
  [
    'the same, made beforehand',
    [stateful, claim({ volumeName: 'node' }, { name: 'v-orders-1' }), volume({ storageClassName: 'a' })],
    ['/'],
  ],
  ['an ephemeral claim', [using({ ephemeral: { volumeClaimTemplate: { spec: ASKED } } }), volume()], ['/']],
  [
    'a disk as a device',
    [
      deployment({
        ...claiming.spec.template.spec,
        containers: [container({}, { volumeDevices: [{ name: 'v', devicePath: '/dev/a' }] })],
      }),
      claim({ volumeMode: 'Block' }),
      volume({ volumeMode: 'Block', hostPath: undefined, local: { path: '/dev/sda' } }),
    ],
    ['/dev/sda'],
  ],
  ['a volume that the pod does not define', [deployment({ containers })], [UNKNOWN]],
  ['a path that a chart left empty', [using({ hostPath: { path: null } })], [UNKNOWN]],
  [
    'two sources',
    [using({ persistentVolumeClaim: { claimName: 'data' }, hostPath: { path: '/' } }), claim()],
    ['/', UNKNOWN],
  ],
  ['an empty folder', [using({ emptyDir: {} })], []],
  ['a store of secrets', [using({ csi: { driver: 'secrets-store.csi.k8s.io' } })], []],
  ['another driver', [using({ csi: { driver: 'files.example.com' } })], [UNKNOWN]],
  ['a plugin on the node', [using({ flexVolume: { driver: 'example/lvm' } })], [UNKNOWN]],
  ['a share', [using({ nfs: { server: 'files', path: '/exports/orders' } })], []],
  ["a share of everyone's homes", [using({ nfs: { server: 'files', path: '/home' } })], [UNKNOWN]],
  ['a way out of a system folder', [mounting('/usr/local', { readOnly: true, subPath: 'etc' })], ['/usr/local/etc']],
  ["the node's shared memory", [deployment({ hostIPC: true })], ['/dev/shm']],
  ['a GPU', [asking({ resources: { limits: { 'nvidia.com/gpu': 1, memory: '1Gi' } } })], []],
  ['another device', [asking({ resources: { limits: { 'smarter-devices/sda': 1 } } })], [UNKNOWN]],
  ['a claim for a device', [asking({ resources: { claims: [{ name: 'a' }] } })], [UNKNOWN]],
  ['/proc unmasked', [secured({ procMount: 'Unmasked' })], [UNKNOWN]],
])('what a container gets of its node through %s', async (_, objects, expected) => {
  const { workloads } = await readManifests([scratchFile('k8s.yaml', yamlOf(objects))]);
  expect(workloads[0].mounts.map(({ value }) => value)).toEqual(expected);
});

test.each([
  ['Socket', 'undecided'],
  ['BlockDevice', 'undecided'],
  ['CharDevice', 'undecided'],
  ['Directory', 'compliant'],
])('with a hostPath of type %s under a plain name, the mechanism is %s', async (type, status) => {
  const manifest = scratchFile('a.yaml', yamlOf([using({ hostPath: { path: '/opt/agent/control', type } })]));
  const result = await scanFiles('9.2', {}, { manifest, declare: { manifestsDeployed: true } });
  expect(result.assertion('9.2/mechanism').status).toBe(status);
});
