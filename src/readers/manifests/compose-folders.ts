/** Which Compose files of a folder belong together. `unnamed` holds the paths that were found, and not named. */
import { basename, dirname } from 'node:path';
import type { Evidence } from '../../model/report.ts';
import type { ManifestNode } from './node.ts';

/** Compose takes these from a folder by itself. */
const DEFAULT_NAME = /^(?:docker-)?compose(?:\.override)?\.ya?ml$/;

/** Each folder is a project of its own, unless the operator named a file, which may override any of them. */
export function groupsOf(documents: ManifestNode[], unnamed: Set<string>): ManifestNode[][] {
  if (documents.some(({ tree }) => !unnamed.has(tree.path))) return [documents];
  const folders = new Set(documents.map(({ tree }) => dirname(tree.path)));
  return [...folders].map((folder) => documents.filter(({ tree }) => dirname(tree.path) === folder));
}

/** A folder does not say whether compose.dev.yaml or compose.prod.yaml is laid over the rest, or in which order. */
export function variantsAmong(group: ManifestNode[], unnamed: Set<string>): Evidence[] {
  const sharesService = (document: ManifestNode): boolean =>
    document
      .at('services')
      .fields.some(({ key }) => group.some((other) => other !== document && other.at('services', key).isSet));
  return group
    .filter(({ tree }) => unnamed.has(tree.path) && !DEFAULT_NAME.test(basename(tree.path)))
    .filter(sharesService)
    .map((document) => document.cite('nothing shows whether this Compose file is used; name those that are, in order'));
}
