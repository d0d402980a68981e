/** Kubernetes objects for tests. As they come, they make a hardened pod. */
import { stringify } from 'yaml';

const HARDENED = {
  runAsNonRoot: true,
  readOnlyRootFilesystem: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
  appArmorProfile: { type: 'RuntimeDefault' },
};
export const labels = { app: 'orders' };

export const container = (securityContext = {}, more = {}) => ({
  name: 'server',
  image: 'orders:1',
  securityContext: { ...HARDENED, ...securityContext },
  ...more,
});
export const object = (kind, spec, metadata = {}, apiVersion = 'v1') => ({
  apiVersion,
  kind,
  metadata: { name: 'orders', ...metadata },
  spec,
});
export const template = (spec = {}) => ({ metadata: { labels }, spec: { containers: [container()], ...spec } });
export const deployment = (spec = {}, metadata = {}) => object('Deployment', { template: template(spec) }, metadata);
export const secured = (securityContext) => deployment({ containers: [container(securityContext)] });
export const policy = (spec, metadata = {}) =>
  object('NetworkPolicy', { podSelector: { matchLabels: labels }, ...spec }, metadata, 'networking.k8s.io/v1');
export const service = (spec, metadata = {}) =>
  object('Service', { selector: labels, ports: [{ port: 80 }], ...spec }, metadata);
export const pods = (app) => ({ podSelector: { matchLabels: { app } } });
export const mounting = (path, mount = {}) =>
  deployment({
    containers: [container({}, { volumeMounts: [{ name: 'v', ...mount }] })],
    volumes: [{ name: 'v', hostPath: { path } }],
  });
export const yamlOf = (objects) =>
  objects.map((item) => stringify(item, { aliasDuplicateObjects: false })).join('---\n');
