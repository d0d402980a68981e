/** A Kustomization is not rendered. What it would change or add is unread. */
import { dirname, resolve } from 'node:path';
import type { Evidence } from '../../model/report.ts';
import { quote } from '../../model/words.ts';
import { isOfKind } from './kubernetes-kinds.ts';
import type { ManifestNode } from './node.ts';

/** They change no container, and add none that `missingResourcesOf` does not see. */
const HARMLESS_KEYS = [
  'apiVersion',
  'bases',
  'buildMetadata',
  'commonAnnotations',
  'commonLabels',
  'configMapGenerator',
  'generatorOptions',
  'kind',
  'labels',
  'metadata',
  'namePrefix',
  'nameSuffix',
  'namespace',
  'resources',
  'secretGenerator',
  'sortOptions',
];

export function isKustomization(object: ManifestNode): boolean {
  return isOfKind(object, 'kustomize.config.k8s.io', 'Kustomization', 'Component');
}

/** What may set a key that a pod leaves out. */
export function patchesOf(kustomization: ManifestNode): ManifestNode[] {
  return changesOf(kustomization).filter(({ key }) =>
    /^(?:patches|components|transformers|replacements|helm)/.test(key),
  );
}

function changesOf(kustomization: ManifestNode): ManifestNode[] {
  const isEmpty = ({ value }: ManifestNode): boolean =>
    value === undefined || (Array.isArray(value) && value.length === 0);
  return kustomization.fields.filter((field) => !HARMLESS_KEYS.includes(field.key) && !isEmpty(field));
}

export function changeBy(kustomization: ManifestNode): Evidence[] {
  const [change] = changesOf(kustomization);
  return change
    ? [change.cite(`this Kustomization changes its resources by ${quote(change.key)}; render it first`)]
    : [];
}

export function labelsAddedBy(kustomization: ManifestNode): ManifestNode[] {
  const blocks = [
    kustomization.at('commonLabels'),
    ...kustomization.at('labels').items.map((item) => item.at('pairs')),
  ];
  return blocks.flatMap(({ fields }) => fields);
}

function folderOf({ tree }: ManifestNode): string {
  return resolve(dirname(tree.path));
}

function resourcesOf(kustomization: ManifestNode): { item: ManifestNode; path: string }[] {
  const items = [...kustomization.at('resources').items, ...kustomization.at('bases').items];
  return items.map((item) => ({ item, path: resolve(folderOf(kustomization), item.text ?? '') }));
}

/** The files, folders and URLs that the Kustomizations list, and that are not among the documents. */
export function missingResourcesOf(kustomizations: ManifestNode[], documents: ManifestNode[]): Evidence[] {
  const given = new Set([...documents.map(({ tree }) => resolve(tree.path)), ...kustomizations.map(folderOf)]);
  const missing = kustomizations.flatMap(resourcesOf).filter(({ path }) => !given.has(path));
  // A URL may hold a credential, so the line stands for it.
  return missing.map(({ item }) =>
    item.cite('this Kustomization lists a resource that was not given; render it first'),
  );
}

/** Kustomize applies only what is listed, so a policy that merely lies beside a Kustomization may confine nothing. */
export function unlistedAmong(policies: ManifestNode[], kustomizations: ManifestNode[]): Evidence[] {
  const folders = new Set(kustomizations.map(folderOf));
  const listed = new Set(kustomizations.flatMap(resourcesOf).map(({ path }) => path));
  return policies
    .filter((policy) => folders.has(folderOf(policy)) && !listed.has(resolve(policy.tree.path)))
    .map((policy) => policy.cite('no Kustomization lists this NetworkPolicy; list it, or leave it out'));
}
