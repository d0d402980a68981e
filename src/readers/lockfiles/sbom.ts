/** Where an SPDX or CycloneDX bill of materials says that each component was downloaded. */
import { dig, isText, type JsonPath } from '../../model/json.ts';
import { parseDocument } from '../document.ts';
import type { TextFile } from '../files.ts';
import { type Dependency, dependencyAt, sourceAt } from './model.ts';

function listAt(value: unknown, ...path: JsonPath): unknown[] {
  return [dig(value, ...path) ?? []].flat();
}

function placesOf(component: unknown): string[] {
  const references = listAt(component, 'externalRefs').map((reference) => dig(reference, 'referenceLocator'));
  const packageUrls = [dig(component, 'purl'), ...references].filter(isText);
  const archives = packageUrls.map((url) => new URLSearchParams(/\?([^#]*)/.exec(url)?.[1]).get('download_url'));
  return [dig(component, 'downloadLocation'), ...archives].filter(isText);
}

export function readSbom(file: TextFile): Dependency[] | undefined {
  const document = parseDocument(file);
  const key = ['packages', 'components'].find((name) => Array.isArray(dig(document.value, name)));
  if (key === undefined) return undefined;
  const under = (path: JsonPath): Dependency[] =>
    listAt(document.value, ...path).flatMap((component, index) => [
      dependencyAt(document, [...path, index], ...placesOf(component).map(sourceAt)),
      ...under([...path, index, key]),
    ]);
  return under([key]);
}
