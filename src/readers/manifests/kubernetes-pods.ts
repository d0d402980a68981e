/** Finds the objects in a document, and the pod templates in an object, wherever they stand. */
import { isObject, type JsonPath } from '../../model/json.ts';
import { isOfKind, makesNoPod, templatePathOf } from './kubernetes-kinds.ts';
import type { Pod } from './kubernetes-objects.ts';
import type { ManifestNode } from './node.ts';

export const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'];

/** The document itself, or what it lists. */
export function objectsIn(object: ManifestNode): ManifestNode[] {
  if (isOfKind(object, 'template.openshift.io', 'Template')) {
    object.expect('list', 'objects');
    return [object.with({ objects: undefined }), ...object.at('objects').items.flatMap(objectsIn)];
  }
  const [kind = '', items] = [object.at('kind').text, object.at('items')];
  // A custom kind may end in List too, as Teleport's AccessList does.
  const isList = kind.endsWith('List') && (Array.isArray(items.value) || (!items.isSet && !object.at('spec').isSet));
  if (!isList) return [object, ...(Array.isArray(items.value) ? items.items.flatMap(objectsIn) : [])];
  // The API leaves the kind off the items of a typed list.
  const implied = { apiVersion: object.at('apiVersion').value, kind: kind.slice(0, -'List'.length) || undefined };
  return items.items.flatMap((item) => {
    const isBare = isObject(item.value) && !item.at('kind').text;
    return objectsIn(isBare ? item.with(implied) : item);
  });
}

/** Only `helm test` starts it. A hook that also has another event runs with the release. */
export function isHelmTest(object: ManifestNode): boolean {
  const events = object.at('metadata', 'annotations', 'helm.sh/hook').text?.toLowerCase().split(',');
  return events?.every((event) => ['test', 'test-success', 'test-failure'].includes(event.trim())) ?? false;
}

/** The one template of a known kind, or else every block of the object that has the shape of a pod's spec. */
export function podsOf(object: ManifestNode): Pod[] {
  if (makesNoPod(object)) return [];
  const metadata = object.at('metadata');
  const shared = {
    object,
    kind: object.at('kind').text ?? 'Object',
    name: metadata.at('name').text ?? metadata.at('generateName').text ?? '(unnamed)',
    namespace: metadata.at('namespace').text,
  };
  const path = templatePathOf(object);
  if (path) {
    const [template, spec] = [object.at(...path), object.at(...path, 'spec')];
    refuseWrongShapes(spec);
    if (spec.at('containers').items.length > 0) return [{ ...shared, metadata: template.at('metadata'), spec }];
  }
  const paths = object.fields.flatMap(({ key, value }) => (key === 'status' ? [] : specPathsIn(value, [key])));
  return paths.map((at) => ({
    ...shared,
    isFragment: true,
    place: paths.length > 1 ? at.join('.') : undefined,
    metadata: object.at(...at.slice(0, -1), 'metadata'),
    spec: object.at(...at),
  }));
}

function refuseWrongShapes(spec: ManifestNode): void {
  spec.expect('list', ...CONTAINER_LISTS, 'volumes');
  spec.expect('block', 'securityContext');
  for (const container of CONTAINER_LISTS.flatMap((key) => spec.at(key).items)) {
    container.expect('block', 'securityContext');
    container.expect('list', 'env', 'envFrom', 'volumeMounts', 'ports');
  }
}

function specPathsIn(value: unknown, path: JsonPath): JsonPath[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => specPathsIn(item, [...path, index]));
  if (!isObject(value)) return [];
  const isSpec = CONTAINER_LISTS.map((key) => value[key]).some((list) => Array.isArray(list) && list.some(isContainer));
  const below = Object.entries(value).flatMap(([key, item]) => specPathsIn(item, [...path, key]));
  return isSpec ? [path, ...below] : below;
}

/** An admission policy has patterns in these places, such as `name: "*"`. */
function isContainer(item: unknown): boolean {
  const names = isObject(item) ? [item.name, item.image].filter((name) => typeof name === 'string') : [];
  return names.length > 0 && !names.some((name) => /[*?!]/.test(name));
}
