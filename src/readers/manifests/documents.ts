/** The Kubernetes and Compose documents of a YAML or JSON file. */
import { basename } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import { isObject } from '../../model/json.ts';
import { type Document, parseDocuments } from '../document.ts';
import type { TextFile } from '../files.ts';
import { ManifestNode } from './node.ts';

const KUSTOMIZATION = { apiVersion: 'kustomize.config.k8s.io/v1beta1', kind: 'Kustomization' };

/** Charts often render a key twice, and Helm installs the last value. `repeated` gets the line of each. */
export function documentsOf(file: TextFile, repeated: number[]): ManifestNode[] {
  const documents = parseDocuments(file, (line) => repeated.push(line));
  if (documents.some(({ value }) => hasTemplateKey(value))) {
    throw UsageError.at(file.path, undefined, 'a key of the manifest is not plain text.');
  }
  return documents
    .filter((document) => !isPullPreamble(document))
    .map((document) => new ManifestNode(withKind(document)));
}

/** Helm prints these ahead of a chart that it pulled from a registry. */
function isPullPreamble({ value }: Document): boolean {
  return (
    isObject(value) && 'Pulled' in value && Object.keys(value).every((key) => key === 'Pulled' || key === 'Digest')
  );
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
