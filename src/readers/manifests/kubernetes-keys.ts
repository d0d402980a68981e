/** The keys that the Kubernetes API has where they bear on confinement. Any other may loosen a pod, and is unread. */
import { isObject } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { quote } from '../../model/words.ts';
import { groupOf, templatePathOf } from './kubernetes-kinds.ts';
import type { Pod } from './kubernetes-objects.ts';
import type { ManifestNode } from './node.ts';

/** By key, the shape of its block or of each item of its list, if that is looked into. */
type Shape = ReadonlyMap<string, Shape | undefined>;

function shape(keys: string, blocks: Record<string, Shape> = {}): Shape {
  return new Map([...keys.split(/\s+/).map((key) => [key, undefined] as const), ...Object.entries(blocks)]);
}

const METADATA = shape(
  `annotations clusterName creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName generation
  labels managedFields name namespace ownerReferences resourceVersion selfLink uid`,
);

/** An object, or the template of one. */
function objectWith(blocks: Record<string, Shape> = {}): Shape {
  return shape('apiVersion kind spec status', { metadata: METADATA, ...blocks });
}

/** Of all built-in controllers together. A key of the pod that is indented too little lands among them. */
const CONTROLLER_KEYS = `activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions concurrencyPolicy
  failedJobsHistoryLimit managedBy manualSelector maxFailedIndexes minReadySeconds ordinals parallelism paused
  persistentVolumeClaimRetentionPolicy podFailurePolicy podManagementPolicy podReplacementPolicy progressDeadlineSeconds
  replicas revisionHistoryLimit rollbackTo schedule scheduling selector serviceName startingDeadlineSeconds strategy
  successPolicy successfulJobsHistoryLimit suspend templateGeneration test timeZone triggers ttlSecondsAfterFinished
  updateStrategy volumeClaimTemplates`;
const template = objectWith();
const jobTemplate = objectWith({ spec: shape(CONTROLLER_KEYS, { template }) });
const CONTROLLER = objectWith({ template, spec: shape(CONTROLLER_KEYS, { template, jobTemplate }) });

const PROFILE = shape('type localhostProfile');
const PROFILES = {
  appArmorProfile: PROFILE,
  seccompProfile: PROFILE,
  seLinuxOptions: shape('level role type user'),
  windowsOptions: shape('gmsaCredentialSpec gmsaCredentialSpecName hostProcess runAsUserName'),
};

const CONTAINER = shape(
  `args command env envFrom image imagePullPolicy lifecycle livenessProbe name readinessProbe resizePolicy restartPolicy
  restartPolicyRules startupProbe stdin stdinOnce targetContainerName terminationMessagePath terminationMessagePolicy tty
  workingDir`,
  {
    ports: shape('containerPort hostIP hostPort name protocol'),
    resources: shape('claims limits requests'),
    securityContext: shape(
      'allowPrivilegeEscalation privileged procMount readOnlyRootFilesystem runAsGroup runAsNonRoot runAsUser',
      { ...PROFILES, capabilities: shape('add drop') },
    ),
    volumeDevices: shape('devicePath name'),
    volumeMounts: shape(
      'bindMountOptions mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr',
    ),
  },
);

/** The sources that a pod's volume and a PersistentVolume both have. */
const STORAGE = `awsElasticBlockStore azureDisk azureFile cephfs cinder csi fc flexVolume flocker gcePersistentDisk glusterfs
  iscsi nfs photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos vsphereVolume`;
const HOST_PATH = shape('path type');

const POD = shape(
  `activeDeadlineSeconds affinity automountServiceAccountToken containers dnsPolicy enableServiceLinks ephemeralContainers
  evictionResponders hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets
  initContainers nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates
  resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates schedulingGroup serviceAccount
  serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations
  topologySpreadConstraints`,
  {
    dnsConfig: shape('nameservers options searches'),
    securityContext: shape(
      `fsGroup fsGroupChangePolicy runAsGroup runAsNonRoot runAsUser seLinuxChangePolicy supplementalGroups
      supplementalGroupsPolicy sysctls`,
      PROFILES,
    ),
    volumes: shape(`${STORAGE} configMap downwardAPI emptyDir ephemeral gitRepo image name projected secret`, {
      hostPath: HOST_PATH,
      persistentVolumeClaim: shape('claimName readOnly'),
    }),
  },
);

const PERSISTENT_VOLUME = shape(
  `${STORAGE} accessModes capacity claimRef mountOptions nodeAffinity persistentVolumeReclaimPolicy storageClassName
  volumeAttributesClassName volumeMode`,
  { hostPath: HOST_PATH, local: shape('fsType path') },
);

const CLAIM = shape(
  'accessModes dataSource dataSourceRef resources selector storageClassName volumeAttributesClassName volumeMode volumeName',
);

const SELECTOR = shape('matchLabels', { matchExpressions: shape('key operator values') });
const PEER = shape('ipBlock', { namespaceSelector: SELECTOR, podSelector: SELECTOR });
const NETWORK_POLICY = shape('policyTypes', {
  podSelector: SELECTOR,
  egress: shape('ports', { to: PEER }),
  ingress: shape('ports', { from: PEER }),
});

const SHAPES = {
  NetworkPolicy: objectWith({ spec: NETWORK_POLICY }),
  container: CONTAINER,
  claim: CLAIM,
  PersistentVolume: PERSISTENT_VOLUME,
};

/** For a claim and a PersistentVolume, `block` is the spec. */
export function unreadKeysOf(what: keyof typeof SHAPES, block: ManifestNode): Evidence[] {
  return unreadIn(block, SHAPES[what], `the ${what}`);
}

/** Those of its spec and of the blocks around that. Of an operator's controller, only the template is known. */
export function unreadKeysOfPod({ object, kind, spec }: Pod): Evidence[] {
  const around =
    kind === 'Pod' || groupOf(object)
      ? unreadIn(object.at(...(templatePathOf(object) ?? [])), template, `the ${kind}`)
      : unreadIn(object, CONTROLLER, `the ${kind}`);
  return [...around, ...unreadIn(spec, POD, 'the pod')];
}

function unreadIn(block: ManifestNode, known: Shape, owner: string): Evidence[] {
  if (!block.isSet) return [];
  if (Array.isArray(block.value)) return block.items.flatMap((item) => unreadIn(item, known, owner));
  if (!isObject(block.value)) return [block.cite(`text in place of a block in ${owner}`)];
  return block.fields.flatMap((field) => {
    if (!known.has(field.key)) return [field.cite(`the unknown key ${quote(field.key)} in ${owner}`)];
    const inner = known.get(field.key);
    return inner ? unreadIn(field, inner, field.key) : [];
  });
}
