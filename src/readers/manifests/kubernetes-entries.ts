/** The named values of Kubernetes objects, apart from those of their containers. */
import { dirname, resolve } from 'node:path';
import type { JsonPath } from '../../model/json.ts';
import { leavesOf } from '../../secrets/leaves.ts';
import { kindOfName } from '../../secrets/literals.ts';
import { nameOf } from './kubernetes-objects.ts';
import type { Entry, FileUse } from './model.ts';
import type { ManifestNode } from './node.ts';

const CONTAINER_LIST = /^(?:containers|initContainers|ephemeralContainers)$/;
const PASSED_TO_A_PROGRAM = /^(?:\w*[Ee]nv(?:Vars|ironment)?|\w*[Aa]rgs|command|headers)$/;

export function storedEntries(object: ManifestNode): Entry[] {
  switch (object.at('kind').text) {
    case 'ConfigMap':
      return [...dataOf(object, ['data'], 'literal'), ...dataOf(object, ['binaryData'], 'literal', true)];
    case 'Secret':
      return [...dataOf(object, ['data'], 'secret', true), ...dataOf(object, ['stringData'], 'secret')];
    case 'SealedSecret':
      return dataOf(object, ['spec', 'encryptedData'], 'encrypted');
    case 'Kustomization':
    case 'Component':
      return [
        ...object.at('secretGenerator').items.flatMap((generator) => generatedBy(generator, true)),
        ...object.at('configMapGenerator').items.flatMap((generator) => generatedBy(generator, false)),
        ...settingsOf(object, 'spec'),
        ...settingsOf(object, 'helmCharts'),
      ];
    // Their controllers fill in the templates from a store.
    case 'ExternalSecret':
    case 'ClusterExternalSecret':
    case 'VaultStaticSecret':
    case 'VaultDynamicSecret':
      return settingsOf(object, 'spec').filter(({ value }) => !value.includes('{{'));
    case 'CustomResourceDefinition':
      return [];
    default:
      return settingsOf(object, 'spec');
  }
}

function dataOf(object: ManifestNode, path: JsonPath, form: Entry['form'], isBase64 = false): Entry[] {
  return object.at(...path).fields.map((field) => {
    const { key: name, text = '' } = field;
    const evidence = field.cite(`${name} in ${nameOf(object)}`);
    if (text.startsWith('ENC[')) return { name, form: 'encrypted', value: text, evidence };
    if (!isBase64 || !/^[a-z\d+/\s]+={0,2}\s*$/i.test(text)) return { name, form, value: text, evidence };
    return { name, form, value: Buffer.from(text, 'base64').toString(), encoded: text, evidence };
  });
}

/** A custom resource has a schema of its own, so only names tell which of its values may hold a credential. */
function settingsOf(object: ManifestNode, key: string): Entry[] {
  return leavesOf(object.at(key).value, [key]).flatMap(({ name = '', path, text }): Entry[] => {
    const isUnder = (pattern: RegExp): boolean => path.some((step) => pattern.test(String(step)));
    const isPassedOn = isUnder(PASSED_TO_A_PROGRAM) && path.at(-1) !== 'name' && !isUnder(/(?:From|Ref)$/);
    // A selector's `key`, or that of a reference to a Secret, is a name.
    const isNamed = kindOfName(name) !== undefined && name !== 'key' && !isUnder(/(?:Ref|[Ss]elector|[Ll]abels)$/);
    if (isUnder(CONTAINER_LIST) || !(isPassedOn || isNamed)) return [];
    const evidence = object.at(...path).cite(`${name || 'an argument'} in ${nameOf(object)}`);
    return [{ name, form: text.startsWith('ENC[') ? 'encrypted' : 'literal', value: text, evidence }];
  });
}

/** Kustomize takes `key=value` under `literals`, `key=path` or a path under `files`, and paths under `envs`. */
function generatedBy(generator: ManifestNode, isSecret: boolean): Entry[] {
  const made = `the generated ${isSecret ? 'Secret' : 'ConfigMap'} ${generator.at('name').text ?? '(unnamed)'}`;
  const literals = generator.at('literals').items.map((item): Entry => {
    const [, name = '', , value = ''] = /^([^=]*)=(["']?)(.*)\2$/s.exec(item.text ?? '') ?? [];
    return { name, form: isSecret ? 'secret' : 'literal', ...item.fact(value, `${name} in ${made}`) };
  });
  const fromFile = (item: ManifestNode, holds: FileUse['holds']): Entry => {
    const [, key, written = ''] = /^(?:([^=]*)=)?(.*)$/s.exec(item.text ?? '') ?? [];
    const file = { path: resolve(dirname(item.tree.path), written), holds, isSecret, key };
    return { name: '*', form: 'reference', file, ...item.fact(`file ${written}`, `a file of ${made}`) };
  };
  return [
    ...literals,
    ...[...generator.at('envs').items, ...generator.at('env').items].map((item) => fromFile(item, 'variables')),
    ...generator.at('files').items.map((item) => fromFile(item, 'one value')),
  ];
}
