/** Who a pod is to other systems: its account, the cloud role behind that, and the secrets that it receives. */
import type { Cluster, Pod } from './kubernetes-objects.ts';
import type { SecretReference, Written } from './model.ts';
import { type ManifestNode, textsOf } from './node.ts';

const CLOUD_ROLE = /\/(?:role-arn|gcp-service-account|client-id)$/;
const CA_CERTIFICATE = /^(?:root-?)?ca(?:[-_](?:bundle|cert\w*))?\.(?:crt|pem)$/;

export function secretReferencesOf(container: ManifestNode, volumes: ManifestNode[], pod: Pod): SecretReference[] {
  const blocks = [
    ...container.at('env').items.map((item) => item.at('valueFrom', 'secretKeyRef')),
    ...container.at('envFrom').items.map((item) => item.at('secretRef')),
    ...volumes
      .flatMap((volume) => [volume, ...volume.at('projected', 'sources').items])
      .map((item) => item.at('secret')),
  ];
  const secrets = blocks.flatMap((block): SecretReference[] => {
    const name = [block.at('name'), block.at('secretName')].find(({ isSet }) => isSet);
    const parts = textsOf([block, ...block.at('items').items].map((item) => item.at('key')));
    if (!name || (parts.length > 0 && parts.every((part) => CA_CERTIFICATE.test(part)))) return [];
    return [{ ...qualified('Secret', name.text ?? '', pod, name), parts: parts.length > 0 ? parts : undefined }];
  });
  const classes = volumes.map((volume) => volume.at('csi', 'volumeAttributes', 'secretProviderClass'));
  return [
    ...secrets,
    ...classes.flatMap((name) => (name.text ? qualified('SecretProviderClass', name.text, pod, name) : [])),
  ];
}

export function cloudRolesOf(pod: Pod, cluster: Cluster): Written[] {
  const name = accountOf(pod)?.text ?? 'default';
  return cluster
    .ofKind('ServiceAccount', pod.namespace)
    .filter((account) => account.at('metadata', 'name').text === name)
    .flatMap((account) => account.at('metadata', 'annotations').fields)
    .flatMap((role) =>
      role.text && CLOUD_ROLE.test(role.key) ? role.fact(`role ${role.text}`, `uses the role ${role.text}`) : [],
    );
}

function accountOf({ spec }: Pod): ManifestNode | undefined {
  return [spec.at('serviceAccountName'), spec.at('serviceAccount')].find(({ text }) => text);
}

export function identityOf(pod: Pod): Written {
  const named = accountOf(pod);
  return qualified('ServiceAccount', named?.text ?? 'default', pod, named ?? pod.spec);
}

function qualified(kind: string, name: string, { namespace = 'default' }: Pod, place: ManifestNode): Written {
  const value = `${kind} ${namespace}/${name}`;
  return place.fact(value, `uses ${value}`);
}
