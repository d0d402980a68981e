/** The services that come of Compose files, with `extends` and `include`. */

import { basename, resolve } from 'node:path';
import { indexBy, type Lookup, oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import type { Fact } from '../confinement/model.ts';
import { groupsOf } from './compose-folders.ts';
import { asWritten, clearedBy, Merged, merge } from './compose-merge.ts';
import { type Project, Service } from './compose-service.ts';
import {
  folderOf,
  hasDefaultName,
  hasOverrideName,
  isOverride,
  isWhole,
  namesIn,
  pathOf,
  type Stack,
  stacksOf,
} from './compose-stacks.ts';
import type { ManifestNode } from './node.ts';

export const ADVICE = 'use the output of docker compose config';

const MAX_DEPTH = 50;
const LIBRARY_NAME = /\b(?:base|common|defaults|extends|shared|templates?)\b/i;

/** An item of `include` names a file, or a file and its overrides. */
function referencesOf(item: ManifestNode): ManifestNode[] {
  return item.text === undefined ? item.at('path').items : [item];
}

function includesOf(document: ManifestNode): ManifestNode[] {
  return document.at('include').items.flatMap(referencesOf);
}

/** Each `extends` that names a file. */
function extensionsOf(document: ManifestNode): ManifestNode[] {
  const parents = document.at('services').fields.map((block) => block.at('extends'));
  return parents.filter((parent) => parent.at('file').isSet);
}

function fileNamedBy(reference: ManifestNode): string {
  return resolve(folderOf(reference), reference.text ?? '');
}

/** The files that Compose would load for this one. Some may not exist here. */
export function filesNamedIn(document: ManifestNode): string[] {
  const extended = extensionsOf(document).map((parent) => parent.at('file'));
  return [...includesOf(document), ...extended].map(fileNamedBy);
}

/** Reads files into one merged value, and keeps what it could not follow. */
class Loader {
  readonly documents = new Set<ManifestNode>();
  readonly folders = new Map<string, string>();
  readonly gaps: Evidence[] = [];
  readonly #included = new Set<string>();

  constructor(readonly documentsAt: Lookup<ManifestNode>) {}

  /** Relative paths in all of the files start from one folder: that of the first, unless another is named. */
  load(files: readonly ManifestNode[], folder?: string): Merged | undefined {
    let merged: Merged | undefined;
    for (const document of files) {
      this.documents.add(document);
      this.folders.set(document.tree.path, folder ?? folderOf(files[0] ?? document));
      for (const included of this.#includedIn(document)) merged = merge(merged, included);
      merged = merge(clearedBy(merged, document), this.#withExtensions(document));
    }
    return merged;
  }

  /** From the folder of its project, which for an override is not its own. */
  #pathIn(reference: ManifestNode): string {
    return resolve(this.folders.get(reference.tree.path) ?? folderOf(reference), reference.text ?? '');
  }

  #includedIn(document: ManifestNode): Merged[] {
    return document.at('include').items.flatMap((item) => {
      const paths = referencesOf(item).map((reference) => this.#pathIn(reference));
      const files = paths.map((path) => this.documentsAt(path));
      const folder = item.at('project_directory');
      if (files.length === 0 || files.some(({ length }) => length === 0) || folder.isUnresolved) {
        this.gaps.push(item.cite(`it includes a file that cannot be read from here; ${ADVICE}`));
        return [];
      }
      // Once each, which also ends a cycle.
      const key = paths.join('\n');
      if (this.#included.has(key)) return [];
      this.#included.add(key);
      return this.load(files.flat(), folder.isSet ? this.#pathIn(folder) : undefined) ?? [];
    });
  }

  #withExtensions(document: ManifestNode): Merged {
    const written = asWritten(document);
    const services = written.at('services');
    if (!services) return written;
    const extended = [...services.fields].map(([name, { node }]) => [name, this.#extended(node, 0)] as const);
    return written.with('services', new Merged(services.node, new Map(extended)));
  }

  /** An `extends` stays only where it could not be followed. */
  #extended(block: ManifestNode, depth: number): Merged {
    const own = asWritten(block);
    const [parent, file] = [block.at('extends'), block.at('extends', 'file')];
    if (!own.at('extends')?.node.isSet || depth > MAX_DEPTH) return own;
    const name = parent.text ?? parent.at('service').text ?? '';
    const base = this.documentsAt(file.isSet ? this.#pathIn(file) : pathOf(block))
      .map((document) => document.at('services', name))
      .findLast(({ isSet }) => isSet);
    if (!base) return own;
    const rest = new Merged(own.node, new Map([...own.fields].filter(([key]) => key !== 'extends')));
    return merge(clearedBy(this.#extended(base, depth + 1), block), rest);
  }
}

function doubtAbout(settings: Merged, isLoose: boolean): Fact<never> | undefined {
  const [parent, provider] = ['extends', 'provider'].map((key) => settings.at(key)?.node);
  if (parent?.isSet) return parent.unknown(`it extends a service that cannot be read from here; ${ADVICE}`);
  if (provider?.isSet) return provider.unknown('a plugin runs it, in a way that the file does not show');
  if (isLoose || !isWhole(settings)) return settings.node.unknown('this file overrides another, which was not given');
  return undefined;
}

export interface LoadedProject extends Project {
  stack: Stack;
  gaps: Evidence[];
  /** The same files as overrides of one another, where that is as likely as each standing alone. */
  ifMerged?: Project;
}

function projectOf(files: ManifestNode[], documentsAt: Lookup<ManifestNode>): Omit<LoadedProject, 'stack'> {
  const loader = new Loader(documentsAt);
  const settings = loader.load(files);
  // Without the file below it, even a service that names its image may have more settings there.
  const isLoose = files.every(hasOverrideName);
  const isPartial = [...(settings?.at('services')?.fields.values() ?? [])].some((service) => !isWhole(service));
  const lacksBase = isLoose || (isPartial && files.every(isOverride));
  const services = [...(settings?.at('services')?.fields ?? [])].map(
    ([name, merged]) => new Service(name, merged, doubtAbout(merged, lacksBase)),
  );
  // What is out of view may add to a list, or hold a secret, whatever these files say.
  const unseen = services.flatMap((service) => (service.one('provider').isSet ? [] : (service.doubt?.evidence ?? [])));
  const gaps = [...loader.gaps, ...unseen];
  return { documents: [...loader.documents], settings, folders: loader.folders, services, gaps };
}

/** At any depth. None if it comes to include itself, so that a cycle does not lose all of its files. */
function includedBy(file: ManifestNode, documentsAt: Lookup<ManifestNode>): ManifestNode[] {
  const next = (document: ManifestNode): readonly ManifestNode[] =>
    documentsAt(...includesOf(document).map(fileNamedBy));
  const reached = new Set(next(file));
  for (const document of reached) for (const other of next(document)) reached.add(other);
  return reached.has(file) ? [] : [...reached];
}

/**
 * Files that only hold services for other files to extend. A complete service may also run itself, so it must stand
 * in a file with a library's name, or give way to a service of its own name.
 */
export function librariesAmong(all: ManifestNode[]): ManifestNode[] {
  const extensions = all.flatMap(extensionsOf).filter((parent) => fileNamedBy(parent.at('file')) !== pathOf(parent));
  const extensionsAt = indexBy(extensions, (parent) => [
    `${fileNamedBy(parent.at('file'))}\n${parent.at('service').text}`,
  ]);
  const extending = new Set(extensions.map(pathOf));
  return all.filter((document) => {
    if (hasDefaultName(document) || extending.has(pathOf(document))) return false;
    const blocks = document.at('services').fields;
    const heirsOf = ({ key }: ManifestNode): unknown[] =>
      extensionsAt(`${pathOf(document)}\n${key}`).map(({ path: [, name] }) => name);
    const isExtended = (block: ManifestNode): boolean => heirsOf(block).length > 0;
    const isOnlyExtended = (block: ManifestNode): boolean =>
      LIBRARY_NAME.test(basename(document.tree.path)) ? isExtended(block) : heirsOf(block).includes(block.key);
    return blocks.some(isExtended) && blocks.every((block) => isOnlyExtended(block) || !isWhole(asWritten(block)));
  });
}

/** `referenced` were read only because another file names them. */
export function projectsOf(given: ManifestNode[], referenced: ManifestNode[], unnamed: Set<string>): LoadedProject[] {
  const all = [...given, ...referenced];
  const documentsAt = indexBy(all, (document) => [pathOf(document)]);
  const libraries = new Set(librariesAmong(all));
  const running = given.filter((document) => !libraries.has(document));
  const parts = new Set([...libraries, ...running.flatMap((document) => includedBy(document, documentsAt))]);
  return groupsOf(given, unnamed).flatMap((group) => {
    const stacks = stacksOf(
      group.filter((document) => !parts.has(document)),
      unnamed,
    );
    const placesOf = (stack: Stack): string[] => namesIn(stack).map((name) => `${folderOf(stack[0])}\n${name}`);
    const stacksAt = indexBy(stacks, placesOf);
    const merged = oncePer((rivals: readonly Stack[]) => projectOf(rivals.flat(), documentsAt));
    return stacks.map((stack) => {
      const rivals = stacksAt(...placesOf(stack));
      return { ...projectOf(stack, documentsAt), stack, ifMerged: rivals.length > 1 ? merged(rivals) : undefined };
    });
  });
}
