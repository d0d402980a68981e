/** Which Compose files are laid over one another, and in which order. */

import { basename, dirname, resolve } from 'node:path';
import { indexBy, oncePer } from '../../model/lookup.ts';
import { asWritten, type Merged } from './compose-merge.ts';
import type { ManifestNode } from './node.ts';

/** What `docker compose -f a -f b` would be given. */
export type Stack = [ManifestNode, ...ManifestNode[]];

export function pathOf({ tree }: ManifestNode): string {
  return resolve(tree.path);
}

export function folderOf(node: ManifestNode): string {
  return dirname(pathOf(node));
}

function stemOf(document: ManifestNode): string {
  return pathOf(document).replace(/\.ya?ml$/, '');
}

/** Compose takes such a file from its folder when it is given none. */
export function hasDefaultName({ tree }: ManifestNode): boolean {
  return /^(?:docker-|podman-)?compose\.ya?ml$/.test(basename(tree.path));
}

export function hasOverrideName({ tree }: ManifestNode): boolean {
  return /override/i.test(basename(tree.path));
}

export function isWhole(service: Merged): boolean {
  return ['image', 'build', 'extends', 'provider'].some((key) => service.at(key)?.node.isSet);
}

function hasMergeTag(node: ManifestNode): boolean {
  return node.tag !== undefined || node.fields.some(hasMergeTag);
}

/** It makes sense only on top of another file. */
export const isOverride = oncePer((document: ManifestNode): boolean => {
  if (hasOverrideName(document)) return true;
  if (document.at('include').isSet) return false;
  const blocks = document.at('services').fields;
  const isPartial = (block: ManifestNode): boolean =>
    !isWhole(asWritten(block)) || (!block.at('extends').isSet && hasMergeTag(block));
  return blocks.length === 0 || blocks.some(isPartial);
});

export function namesIn(files: ManifestNode[]): string[] {
  return files.flatMap((document) => document.at('services').fields.map(({ key }) => key));
}

function sharesService(files: ManifestNode[], others: ManifestNode[]): boolean {
  const names = new Set(namesIn(files));
  return namesIn(others).some((name) => names.has(name));
}

/** By the best sign there is. Among equals, the last file before the override. */
function stackFor(override: ManifestNode, stacks: Stack[], order: ManifestNode[]): Stack | undefined {
  const isBeside = ([base]: Stack): boolean => folderOf(base) === folderOf(override);
  const signs: ((stack: Stack) => boolean)[] = [
    ([base]) => stemOf(base) === stemOf(override).replace(/[._-]override$/i, ''),
    (stack) => isBeside(stack) && sharesService(stack, [override]),
    (stack) => sharesService(stack, [override]),
    isBeside,
    () => namesIn([override]).length === 0,
  ];
  const fitting = signs.map((sign) => stacks.filter(sign)).find(({ length }) => length > 0) ?? [];
  return fitting.findLast(([base]) => order.indexOf(base) < order.indexOf(override)) ?? fitting[0];
}

/**
 * The default file that a named one follows in its folder. The two are one project, so if both are what runs,
 * the second is laid over the first even where it could stand alone.
 */
function baseOf(file: ManifestNode, before: ManifestNode[]): ManifestNode | undefined {
  const base = before.findLast((other) => hasDefaultName(other) && folderOf(other) === folderOf(file));
  const name = file.at('name').text;
  return hasDefaultName(file) || (name !== undefined && name !== base?.at('name').text) ? undefined : base;
}

/** As given, since a base may leave the image to a later file. Only a name puts a file behind one that follows it. */
function inOrder(stack: Stack, order: ManifestNode[], unnamed: Set<string>): Stack {
  const given = order.filter((file) => stack.includes(file));
  const isNamedAsLayer = (file: ManifestNode): boolean =>
    hasOverrideName(file) ||
    given.some((other) => ['.', '-', '_'].some((mark) => stemOf(file).startsWith(stemOf(other) + mark)));
  // The order of a folder is only that of the alphabet.
  const hasItsPlace = (file: ManifestNode): boolean => !unnamed.has(file.tree.path) || hasDefaultName(file);
  const first = given.find((file) => hasItsPlace(file) && !isNamedAsLayer(file)) ?? stack[0];
  return [first, ...given.filter((file) => file !== first)];
}

/** `unnamed` holds the paths that were only found in a folder. */
export function stacksOf(roots: ManifestNode[], unnamed: Set<string>): Stack[] {
  const inFile = indexBy(roots, (document) => [pathOf(document)]);
  const files = roots.filter((document) => inFile(pathOf(document))[0] === document);
  const bases = new Map(
    files.map((file, at) => [file, unnamed.has(file.tree.path) ? undefined : baseOf(file, files.slice(0, at))]),
  );
  const isLayer = (file: ManifestNode): boolean => bases.get(file) !== undefined || isOverride(file);
  const stacks = files.filter((file) => !isLayer(file)).map((file): Stack => [file]);
  for (const layer of files.filter(isLayer)) {
    const base = bases.get(layer);
    const stack =
      base && !isOverride(layer) ? stacks.find((one) => one.includes(base)) : stackFor(layer, stacks, files);
    if (stack) stack.push(layer);
    else stacks.push([layer]);
  }
  // The documents of one file are merged, whatever they hold.
  return stacks.map((stack) => inOrder(stack, files, unnamed).flatMap((file) => inFile(pathOf(file))) as Stack);
}
