import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { rethrowIfOutOfDescriptors, UsageError } from '../../model/errors.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { parseDocuments } from '../document.ts';
import { readTextFile, type TextFile, tidyPath } from '../files.ts';
import { isCompose, readCompose } from './compose.ts';
import { isDockerfile, readDockerfile } from './dockerfile.ts';
import { isKubernetes, readKubernetes } from './kubernetes.ts';
import { joinContents, type Manifests } from './model.ts';
import { ManifestNode } from './node.ts';
import { isUnit, readUnits } from './systemd.ts';

/** Each file is recognised by its name or its content. A missing or invalid one is a usage error. */
export async function readManifests(paths: readonly string[]): Promise<Manifests> {
  const files: TextFile[] = [];
  const withDropIns = await Promise.all(paths.map(async (path) => [path, ...(await dropInsOf(path))]));
  for (const path of new Set(withDropIns.flat().map(tidyPath))) files.push(await readTextFile(path, 'manifest'));

  const gaps: Evidence[] = [];
  /** A template is often not valid in its own format. That is no mistake, but nothing in it can be judged. */
  const unlessTemplate = <Result>(file: TextFile, read: () => Result[]): Result[] => {
    try {
      return read();
    } catch (error) {
      const line = file.text.split('\n').findIndex((text) => /^(?!\s*#).*(?:\{\{|\{%)/.test(text)) + 1;
      if (!(error instanceof UsageError) || line === 0) throw error;
      gaps.push(inFile(file.path, line, 'this is a template; render it first'));
      return [];
    }
  };
  const dockerfiles = files.filter(isDockerfile);
  const units = files.filter((file) => !dockerfiles.includes(file) && isUnit(file));
  const others = files.filter((file) => !dockerfiles.includes(file) && !units.includes(file));
  const documents = others.flatMap((file) => unlessTemplate(file, () => documentsOf(file)));
  const images = joinContents(dockerfiles.flatMap((file) => unlessTemplate(file, () => [readDockerfile(file)])));
  const validUnits = units.filter((file) => unlessTemplate(file, () => [readUnits([file])]).length > 0);
  const composeFiles = documents.filter((document) => !isKubernetes(document));
  const contents = joinContents([
    readKubernetes(documents.filter(isKubernetes), gaps.length > 0),
    readCompose(composeFiles, images.workloads),
    readUnits(validUnits),
    images,
    { gaps },
  ]);
  return { ...contents, files };
}

/** systemd applies these whether or not anyone names them. */
async function dropInsOf(path: string): Promise<string[]> {
  if (!/\.(?:service|socket)$/.test(path)) return [];
  const names = (await readdir(`${path}.d`).catch(rethrowIfOutOfDescriptors)) ?? [];
  return names.filter((name) => name.endsWith('.conf')).map((name) => join(`${path}.d`, name));
}

function documentsOf(file: TextFile): ManifestNode[] {
  const documents = parseDocuments(file).map((document) => new ManifestNode(document));
  if (documents.some(({ value }) => hasTemplateKey(value))) {
    throw UsageError.at(file.path, undefined, 'a key of the manifest is not plain text.');
  }
  const stranger = documents.find((document) => !isKubernetes(document) && !isCompose(document));
  if (stranger) {
    throw stranger.invalid(
      'this is not a manifest. Give Kubernetes objects (with apiVersion and kind), a Compose file (with services), a Dockerfile or a systemd unit.',
    );
  }
  return documents;
}

/** To YAML, an unquoted `{{ name }}` is a map whose key is a map. */
function hasTemplateKey(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return Object.entries(value).some(([key, item]) => /^(?:\{\s|%)/.test(key) || hasTemplateKey(item));
}
