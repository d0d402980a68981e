/** What each kind of Kubernetes object does about pods. A kind that is in no table here is unread. */
import type { JsonPath } from '../../model/json.ts';
import type { ManifestNode } from './node.ts';

/** Stands for `v1`, `apps/v1` and the other groups without a dot, between which kinds have moved. */
const BUILT_IN = '';

const TEMPLATE = ['spec', 'template'];
const CONTROLLERS = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'Job'];

/** Where the template stands, for the kinds that start it as it is written. */
const POD_TEMPLATES: Record<string, Record<string, JsonPath>> = {
  [BUILT_IN]: {
    Pod: [],
    PodTemplate: ['template'],
    CronJob: ['spec', 'jobTemplate', ...TEMPLATE],
    DeploymentConfig: TEMPLATE,
    ...Object.fromEntries(CONTROLLERS.map((kind) => [kind, TEMPLATE])),
  },
  'apps.kruise.io': { CloneSet: TEMPLATE, DaemonSet: TEMPLATE, StatefulSet: TEMPLATE },
  'apps.openshift.io': { DeploymentConfig: TEMPLATE },
  'argoproj.io': { Rollout: TEMPLATE },
  'keda.sh': { ScaledJob: ['spec', 'jobTargetRef', 'template'] },
};

const CALICO = 'NetworkPolicy GlobalNetworkPolicy NetworkSet GlobalNetworkSet';

/** By group, the kinds that neither make a pod nor change one. */
const PODLESS: Record<string, string> = {
  [BUILT_IN]: `ConfigMap Endpoints Event HorizontalPodAutoscaler ImageStream Ingress LimitRange Namespace NetworkPolicy
    Node PersistentVolume PersistentVolumeClaim PodDisruptionBudget PodSecurityPolicy ResourceQuota Route Secret Service
    ServiceAccount Template`,
  'admissionregistration.k8s.io':
    'ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration',
  'apiextensions.k8s.io': 'CustomResourceDefinition',
  'apiregistration.k8s.io': 'APIService',
  'autoscaling.k8s.io': 'VerticalPodAutoscaler',
  'certificates.k8s.io': 'CertificateSigningRequest ClusterTrustBundle',
  'coordination.k8s.io': 'Lease',
  'discovery.k8s.io': 'EndpointSlice',
  'events.k8s.io': 'Event',
  'flowcontrol.apiserver.k8s.io': 'FlowSchema PriorityLevelConfiguration',
  // For a Gateway, a controller may start a proxy. Like an ingress controller, that belongs to the cluster.
  'gateway.networking.k8s.io': `BackendTLSPolicy Gateway GatewayClass GRPCRoute HTTPRoute ListenerSet ReferenceGrant
    TCPRoute TLSRoute UDPRoute`,
  'networking.k8s.io': 'Ingress IngressClass IPAddress NetworkPolicy ServiceCIDR',
  'node.k8s.io': 'RuntimeClass',
  'policy.networking.k8s.io': 'AdminNetworkPolicy BaselineAdminNetworkPolicy ClusterNetworkPolicy',
  'rbac.authorization.k8s.io': 'ClusterRole ClusterRoleBinding Role RoleBinding',
  'resource.k8s.io': 'DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice',
  'scheduling.k8s.io': 'PriorityClass',
  'snapshot.storage.k8s.io': 'VolumeSnapshot VolumeSnapshotClass VolumeSnapshotContent',
  'storage.k8s.io': 'CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass',

  'argoproj.io': 'AppProject',
  'bitnami.com': 'SealedSecret',
  'cert-manager.io': 'Certificate CertificateRequest ClusterIssuer Issuer',
  'cilium.io': 'CiliumClusterwideNetworkPolicy CiliumNetworkPolicy',
  'cloud.google.com': 'BackendConfig',
  'configuration.konghq.com': 'KongClusterPlugin KongConsumer KongIngress KongPlugin',
  'crd.antrea.io': 'ClusterNetworkPolicy NetworkPolicy',
  'crd.projectcalico.org': CALICO,
  'elbv2.k8s.aws': 'IngressClassParams TargetGroupBinding',
  'external-secrets.io': 'ClusterExternalSecret ClusterSecretStore ExternalSecret PushSecret SecretStore',
  'externaldns.k8s.io': 'DNSEndpoint',
  'gateway.envoyproxy.io': 'Backend BackendTrafficPolicy ClientTrafficPolicy HTTPRouteFilter SecurityPolicy',
  'grafana.integreatly.org': 'GrafanaAlertRuleGroup GrafanaDashboard GrafanaFolder',
  'image.openshift.io': 'ImageStream',
  'k8s.cni.cncf.io': 'NetworkAttachmentDefinition',
  'kagent.dev': 'ModelConfig RemoteMCPServer',
  'keda.sh': 'ClusterTriggerAuthentication ScaledObject TriggerAuthentication',
  'monitoring.coreos.com': 'AlertmanagerConfig PodMonitor Probe PrometheusRule ScrapeConfig ServiceMonitor',
  'monitoring.googleapis.com': 'ClusterPodMonitoring PodMonitoring Rules',
  'networking.gke.io': 'FQDNNetworkPolicy FrontendConfig GCPBackendPolicy HealthCheckPolicy ManagedCertificate',
  'networking.istio.io': 'DestinationRule EnvoyFilter Gateway ServiceEntry Sidecar VirtualService',
  'onepassword.com': 'OnePasswordItem',
  'operator.victoriametrics.com': 'VMPodScrape VMProbe VMRule VMServiceScrape',
  'policy.linkerd.io': 'AuthorizationPolicy HTTPRoute MeshTLSAuthentication NetworkAuthentication Server',
  'projectcalico.org': CALICO,
  'projectcontour.io': 'HTTPProxy',
  'route.openshift.io': 'Route',
  'secrets-store.csi.x-k8s.io': 'SecretProviderClass',
  'secrets.hashicorp.com': 'VaultAuth VaultConnection VaultDynamicSecret VaultPKISecret VaultStaticSecret',
  'security.istio.io': 'AuthorizationPolicy PeerAuthentication RequestAuthentication',
  'source.toolkit.fluxcd.io': 'Bucket GitRepository HelmChart HelmRepository OCIRepository',
  'telemetry.istio.io': 'Telemetry',
  'template.openshift.io': 'Template',
  'toolhive.stacklok.dev': `MCPAuthzConfig MCPExternalAuthConfig MCPGroup MCPOIDCConfig MCPServerEntry MCPTelemetryConfig
    MCPToolConfig MCPWebhookConfig VirtualMCPCompositeToolDefinition`,
  'traefik.containo.us': 'IngressRoute IngressRouteTCP Middleware ServersTransport TLSOption',
  'traefik.io': 'IngressRoute IngressRouteTCP Middleware ServersTransport TLSOption',
};

const TEMPLATE_PATHS = new Map<string, JsonPath>(
  Object.entries(POD_TEMPLATES).flatMap(([group, kinds]) =>
    Object.entries(kinds).map(([kind, path]) => [`${group}/${kind}`, path] as const),
  ),
);
const PODLESS_TYPES = new Set(
  Object.entries(PODLESS).flatMap(([group, kinds]) => kinds.split(/\s+/).map((kind) => `${group}/${kind}`)),
);

/** Those whose absence would change a verdict. */
export const READ_KINDS = ['Pod', 'PodTemplate', 'CronJob', ...CONTROLLERS, 'Service', 'NetworkPolicy', 'Secret'];

/** Empty for a built-in group without a dot. */
export function groupOf(object: ManifestNode): string {
  const [group = ''] = (object.at('apiVersion').text ?? '').split('/');
  return group.includes('.') ? group : BUILT_IN;
}

/** A kind means something only within its group: Knative has a Service too, and Flux a Kustomization. */
function typeOf(object: ManifestNode): string {
  return `${groupOf(object)}/${object.at('kind').text}`;
}

export function isOfKind(object: ManifestNode, group: string, ...kinds: string[]): boolean {
  return [group, BUILT_IN].includes(groupOf(object)) && kinds.includes(object.at('kind').text ?? '');
}

export function templatePathOf(object: ManifestNode): JsonPath | undefined {
  return TEMPLATE_PATHS.get(typeOf(object));
}

export function makesNoPod(object: ManifestNode): boolean {
  return PODLESS_TYPES.has(typeOf(object));
}
