/** Which Compose files of a folder belong together. `unnamed` holds the paths that were found, and not named. */
import { basename, dirname, join } from 'node:path';
import { indexBy } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { isFile } from '../folders.ts';
import { hasDefaultName, namesIn, pathOf, type Stack } from './compose-stacks.ts';
import type { ManifestNode } from './node.ts';

/** Compose lays one of these over the default file of a folder, whatever that is called. */
const DEFAULT_OVERRIDES = ['compose', 'docker-compose', 'podman-compose'].flatMap((stem) => [
  `${stem}.override.yml`,
  `${stem}.override.yaml`,
]);

/** Each folder is a project of its own, unless the operator named a file, which may override any of them. */
export function groupsOf(documents: ManifestNode[], unnamed: Set<string>): ManifestNode[][] {
  if (documents.some(({ tree }) => !unnamed.has(tree.path))) return [documents];
  const folders = new Set(documents.map(({ tree }) => dirname(tree.path)));
  return [...folders].map((folder) => documents.filter(({ tree }) => dirname(tree.path) === folder));
}

/** A folder does not say whether compose.dev.yaml or compose.prod.yaml is laid over the rest, or in which order. */
export function variantsAmong(group: ManifestNode[], unnamed: Set<string>): Evidence[] {
  const definers = indexBy(group, (document) => namesIn([document]));
  const isDefault = (document: ManifestNode): boolean =>
    hasDefaultName(document) || DEFAULT_OVERRIDES.includes(basename(document.tree.path));
  return group
    .filter((document) => unnamed.has(document.tree.path) && !isDefault(document))
    .filter((document) => namesIn([document]).some((name) => definers(name).length > 1))
    .map((document) => document.cite('nothing shows whether this Compose file is used; name those that are, in order'));
}

/** A default file that is named alone may be started with `-f`, or without, which applies the override beside it. */
export async function overridesBeside(stack: Stack, unnamed: Set<string>): Promise<Evidence[]> {
  const [base] = stack;
  const isAlone = stack.every((document) => pathOf(document) === pathOf(base));
  if (!isAlone || !hasDefaultName(base) || unnamed.has(base.tree.path)) return [];
  const why = 'there may be settings that docker compose applies; give it too, or the output of docker compose config';
  const gaps: Evidence[] = [];
  for (const path of DEFAULT_OVERRIDES.map((name) => join(dirname(base.tree.path), name))) {
    if (await isFile(path)) gaps.push(inFile(path, undefined, why));
  }
  return gaps;
}
