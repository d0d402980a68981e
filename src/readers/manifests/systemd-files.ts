/** Which files make up each unit, in the order in which systemd applies them. */

import type { Dirent } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { indexBy } from '../../model/lookup.ts';
import type { TextFile } from '../files.ts';

export interface UnitFiles {
  name: string;
  files: TextFile[];
  /** Where its path shows which manager runs it. */
  scope?: 'system' | 'user';
}

const UNIT_NAME = /^(.+)\.(service|socket)$/;
/** Of two files with one name, systemd reads only the one whose folder comes first here. */
const LOAD_ORDER = [/\.control$/, /\/\.config\/systemd\//, /\/etc\//, /\/run\//, /\/(?:usr\/|\.)local\//, /^/];

/** `orders.service` for a file in `orders.service.d`, and `service` for one that is for every service. */
export function dropInTargetOf(path: string): string | undefined {
  return /^((?:.+\.)?(?:service|socket))\.d$/.exec(basename(dirname(resolve(path))))?.[1];
}

/** The folder in which systemd would look for the unit. */
function homeOf({ path }: TextFile): string {
  return resolve(path, dropInTargetOf(path) ? '../..' : '..').replaceAll('\\', '/');
}

function scopeOf(file: TextFile): UnitFiles['scope'] {
  return /\/systemd\/(system|user)(?:\.control)?$/.exec(homeOf(file))?.[1] as UnitFiles['scope'];
}

function rankOf(file: TextFile): number {
  return LOAD_ORDER.findIndex((folder) => folder.test(homeOf(file)));
}

function templateOf(name: string): string {
  return name.replace(/@.*(?=\.\w+$)/, '@');
}

/** Whose drop-ins a unit gets, the closest first: its own, its template's, those of `a-.service` for `a-b`, and all. */
function targetsOf(name: string): string[] {
  const [, stem = '', type = ''] = UNIT_NAME.exec(name) ?? [];
  const prefix = stem.replace(/@.*/, '');
  const families = [...prefix.matchAll(/-/g)].map(({ index }) => `${prefix.slice(0, index + 1)}.${type}`);
  return [...new Set([name, templateOf(name), ...families.reverse(), type])];
}

/** systemd applies these whether or not anyone names them. Those of its instances count for a template. */
export async function dropInsOf(path: string): Promise<string[]> {
  const [name, home] = [basename(path), dirname(path)];
  if (!UNIT_NAME.test(name)) return [];
  const list = async (folder: string): Promise<Dirent[]> =>
    (await readdir(folder, { withFileTypes: true }).catch(rethrowIfOutOfDescriptors)) ?? [];
  const instances = name.includes('@.') ? (await list(home)).map((entry) => entry.name) : [];
  const folders = new Set([
    ...targetsOf(name).map((target) => `${target}.d`),
    ...instances.filter((entry) => entry.endsWith('.d') && templateOf(entry.slice(0, -2)) === name),
  ]);
  const found = [...folders].map(async (folder) =>
    (await list(join(home, folder)))
      .filter((entry) => (entry.isFile() || entry.isSymbolicLink()) && isApplied(entry.name))
      .map((entry) => join(home, folder, entry.name)),
  );
  return (await Promise.all(found)).flat();
}

function isApplied(name: string): boolean {
  return name.endsWith('.conf') && !name.startsWith('.');
}

/** By file name, whatever the folder. */
function inOrder(dropIns: readonly TextFile[], targets: string[]): TextFile[] {
  const closeness = (file: TextFile): number => targets.indexOf(dropInTargetOf(file.path) ?? '');
  const isForAll = (file: TextFile): number => Number(closeness(file) === targets.length - 1);
  const strongestLast = dropIns.toSorted(
    (a, b) => isForAll(b) - isForAll(a) || rankOf(b) - rankOf(a) || closeness(b) - closeness(a),
  );
  const byName = new Map(strongestLast.map((file) => [basename(file.path), file]));
  return [...byName].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, file]) => file);
}

/** `unused` are the files that systemd would pass over. */
export function unitsAmong(all: TextFile[]): { units: UnitFiles[]; unused: TextFile[] } {
  const dropIns = all.filter(({ path }) => dropInTargetOf(path) && isApplied(basename(path)));
  const written = all.filter(({ path }) => !dropInTargetOf(path));
  const writtenAs = indexBy(written, ({ path }) => [basename(path)]);
  const isSameManager = (a: TextFile, b: TextFile): boolean => scopeOf(a) !== undefined && scopeOf(a) === scopeOf(b);
  const mains = written.filter(
    (file) =>
      !writtenAs(basename(file.path)).some((rival) => isSameManager(file, rival) && rankOf(rival) < rankOf(file)),
  );
  const mainsUnder = indexBy(mains, ({ path }) => targetsOf(basename(path)));
  const mainsFor = (dropIn: TextFile): readonly TextFile[] => {
    const target = dropInTargetOf(dropIn.path) ?? '';
    const named = mainsUnder(target, templateOf(target));
    // Two folders may each hold a unit of this name, as for staging and for production.
    const near = named.filter((main) => homeOf(main) === homeOf(dropIn) || isSameManager(main, dropIn));
    return near.length > 0 ? near : named.filter((main) => !scopeOf(main) || !scopeOf(dropIn));
  };
  const dropInsFor = indexBy(dropIns, (dropIn) => [...mainsFor(dropIn)]);
  const unitOf = (name: string, main: TextFile[], offered: readonly TextFile[]): UnitFiles => {
    const targets = targetsOf(name);
    const own = offered.filter(({ path }) => targets.includes(dropInTargetOf(path) ?? ''));
    const files = [...main, ...inOrder(own, targets)];
    return { name, files, scope: files.map(scopeOf).find(Boolean) };
  };
  const targetsIn = (files: readonly TextFile[]): string[] => [
    ...new Set(files.flatMap(({ path }) => dropInTargetOf(path) ?? [])),
  ];
  const orphans = dropIns.filter((dropIn) => mainsFor(dropIn).length === 0);
  const units = [
    ...mains.flatMap((main) => {
      const [name, offered] = [basename(main.path), dropInsFor(main)];
      const instances = targetsIn(offered).filter((target) => target !== name && templateOf(target) === name);
      return [name, ...instances].map((unit) => unitOf(unit, [main], offered));
    }),
    ...targetsIn(orphans).map((name) => unitOf(name, [], orphans)),
  ];
  const used = new Set(units.flatMap(({ files }) => files));
  return { units, unused: all.filter((file) => !used.has(file)) };
}
