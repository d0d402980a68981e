/** The Kubernetes and Compose documents of a YAML or JSON file. */
import { basename } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import { isObject } from '../../model/json.ts';
import { inFile } from '../../model/verdict.ts';
import { listSome } from '../../model/words.ts';
import { type Document, parseDocuments } from '../document.ts';
import type { TextFile } from '../files.ts';
import type { Contents } from './model.ts';
import { ManifestNode } from './node.ts';

const KUSTOMIZATION = { apiVersion: 'kustomize.config.k8s.io/v1beta1', kind: 'Kustomization' };

/** What Helm prints ahead of a chart when it pulls that chart or its dependencies. */
const HELM_PROGRESS = [
  /^(?:Pulled: \S+|Digest: sha256:\w+)$/,
  /^(?:Saving \d+ charts|Downloading \S+ from repo \S+|Deleting outdated charts)$/,
  /^(?:Hang tight while we grab|Getting updates for unmanaged|\.{3}Successfully got an update|Update Complete\.) /,
];

/** Charts often render a key twice, and Helm installs the last value. */
export function documentsOf(file: TextFile, { gaps, notes }: Pick<Contents, 'gaps' | 'notes'>): ManifestNode[] {
  const text = file.text.replace(/^.+/gm, (line) => (HELM_PROGRESS.some((known) => known.test(line)) ? '' : line));
  const repeated: { line: number; key: string }[] = [];
  const documents = parseDocuments({ ...file, text }, (line, key) => repeated.push({ line, key }));
  if (documents.some(({ value }) => hasTemplateKey(value))) {
    throw UsageError.at(file.path, undefined, 'a key of the manifest is not plain text.');
  }
  if (repeated.length > 0) {
    const places = listSome(repeated.map(({ line }) => `${file.path}:${line}`));
    notes.push(`A key is repeated at ${places}. Its last value counts.`);
  }
  // Files that were joined without `---` read as the last of them alone.
  for (const mainKey of ['kind', 'services']) {
    const lines = new Set(repeated.filter(({ key }) => key === mainKey).map(({ line }) => line));
    for (const line of documents.map(({ lineOf }) => lineOf([mainKey])).filter((at) => lines.has(at)))
      gaps.push(inFile(file.path, line, `a second "${mainKey}" hides what stands before it; put --- between them`));
  }
  return documents.map((document) => new ManifestNode(withKind(document)));
}

/** Kustomize knows its file by the name. */
function withKind(document: Document): Document {
  const { path, value } = document;
  const isKustomization = /^kustomization(?:\.ya?ml)?$/i.test(basename(path)) && isObject(value);
  return isKustomization ? { ...document, value: { ...KUSTOMIZATION, ...value } } : document;
}

/** To YAML, an unquoted `{{ name }}` is a map whose key is a map. */
function hasTemplateKey(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return Object.entries(value).some(([key, item]) => /^(?:\{\s|%)/.test(key) || hasTemplateKey(item));
}
